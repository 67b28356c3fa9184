"""`GraphPipeline`: a graph seen as a chain of stages."""

from collections.abc import Sequence
from typing import Self

from eagle.graph.graph import Graph
from eagle.graph.steps import Launchable


class GraphPipeline(Launchable):
    """Stages in order, each one step or several side by side. `graph` is the `Graph` behind it.

    Examples:
        >>> GraphPipeline().add(print).graph
        <eagle.Graph 1 nodes, 1 stages, unbuilt>
    """

    def __init__(self) -> None:
        self.graph = Graph()

    def add(self, step: object, name: str | None = None) -> Self:
        """Adds a stage of one node, as `Graph.add` does.

        Args:
            step: A node, a bound kernel or a callable.
            name: The node's name. By default, the step's own.

        Returns:
            This pipeline.

        Examples:
            >>> GraphPipeline().add(print).add(print)
            <eagle.GraphPipeline 2 nodes, 2 stages, unbuilt>
        """
        self.graph.add(step, name)
        return self

    def add_concurrent(
        self, steps: Sequence[object], names: Sequence[object] | None = None
    ) -> Self:
        """Adds a stage whose steps may run at once, as `Graph.add_group` does.

        Args:
            steps: Each is a step, or a list of steps to run in order.
            names: For each, a name, or for a list, a list of names.

        Returns:
            This pipeline.

        Examples:
            >>> GraphPipeline().add_concurrent([print, print])
            <eagle.GraphPipeline 2 nodes, 1 stages, unbuilt>
        """
        self.graph.add_group(steps, names)
        return self

    def build(self) -> Self:
        """Checks the pipeline and prepares its replay, as `Graph.build` does.

        Returns:
            This pipeline.

        Examples:
            >>> GraphPipeline().add(print).build()
            <eagle.GraphPipeline 1 nodes, 1 stages, cpu>
        """
        self.graph.build()
        return self

    def launch(self, times: int = 1) -> Self:
        """Runs it and waits, as `Graph.launch` does.

        Args:
            times: How often to run it.

        Returns:
            This pipeline.

        Examples:
            >>> _ = GraphPipeline().add(lambda: print("ran")).launch()
            ran
        """
        self.graph.launch(times)
        return self

    def __repr__(self) -> str:
        return repr(self.graph).replace("Graph", "GraphPipeline", 1)
