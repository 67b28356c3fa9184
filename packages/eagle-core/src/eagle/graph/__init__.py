"""Graphs: nodes in stages, with edges that follow from the bytes that they touch."""

from eagle.graph.foreign import child, opaque
from eagle.graph.hazards import Edge
from eagle.graph.node import Node

__all__ = ["Edge", "Node", "child", "opaque"]
