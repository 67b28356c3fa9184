"""Gradients through a launch of a graph, or through a whole simulation."""

from eagle.diff.reversing import reverse
from eagle.records import Record

__all__ = ["Record", "reverse"]
