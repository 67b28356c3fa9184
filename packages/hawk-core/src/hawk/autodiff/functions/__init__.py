"""Derivatives of a helper inside a kernel. Its code is differentiated as a program."""
