"""`GraphPipeline`: a graph seen as a chain of stages."""

from collections.abc import Sequence
from typing import Self

from eagle.graph.graph import Graph


class GraphPipeline:
    """Stages in order, each one step or several side by side. `graph` is the `Graph` behind it."""

    def __init__(self) -> None:
        self.graph = Graph()

    def add(self, step: object, name: str | None = None) -> Self:
        """As `Graph.add`."""
        self.graph.add(step, name)
        return self

    def add_concurrent(
        self, steps: Sequence[object], names: Sequence[object] | None = None
    ) -> Self:
        """As `Graph.add_group`."""
        self.graph.add_group(steps, names)
        return self

    def build(self) -> Self:
        """As `Graph.build`."""
        self.graph.build()
        return self

    def launch(self, times: int = 1) -> Self:
        """As `Graph.launch`."""
        self.graph.launch(times)
        return self

    def __repr__(self) -> str:
        return repr(self.graph).replace("Graph", "GraphPipeline", 1)
