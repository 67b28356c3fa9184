"""Reads the arrays of any library, and makes, copies and compares arrays on any device."""
