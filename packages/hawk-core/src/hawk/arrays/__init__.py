"""Reads the arrays of any library, and makes, copies and compares arrays on any device."""

from hawk.arrays.memory import overlap
from hawk.arrays.reading import require_bare

__all__ = ["overlap", "require_bare"]
