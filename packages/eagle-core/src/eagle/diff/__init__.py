"""Derivatives through a launch of a graph, or through a whole simulation."""

from eagle.diff.derivatives import forward, jacobian, reverse
from eagle.records import Record

__all__ = ["Record", "forward", "jacobian", "reverse"]
