"""`Node`: the user's handle on a piece of work."""

from typing import Self

from eagle.graph.graph import Graph
from eagle.graph.steps import Launchable
from eagle.graph.tree import Tree
from hawk.errors import BadType


class Node(Launchable):
    """A piece of work for a graph, which also runs alone.

    `opaque`, `child`, `eagle.skippable`, `eagle.repeat_while` and `eagle.nodes` make them.

    Examples:
        >>> import eagle, numpy as np
        >>> eagle.nodes.fill(np.zeros(3), 7)
        <eagle.graph.Node 'fill'>
    """

    _tree: Tree

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._alone: Graph | None = None

    def launch(self, times: int = 1) -> Self:
        """Runs it as a graph of this one node would, and waits.

        Args:
            times: How often to run it.

        Returns:
            This node.

        Examples:
            >>> import eagle
            >>> _ = eagle.graph.opaque(lambda: print("ran")).launch(times=2)
            ran
            ran
        """
        self._alone = self._alone or Graph().add(self)
        self._alone.launch(times)
        return self

    def limit(self, cell: object) -> "Node":
        """Gives a node like it that covers only the first samples. Those of `eagle.nodes` can.

        Args:
            cell: A `(1,)` array of integers that says how many. Each launch reads it.

        Returns:
            A new node on the same arrays.

        Examples:
            >>> import eagle, numpy as np
            >>> _ = eagle.nodes.fill(x := np.zeros(3), 7).limit(np.array([2])).launch()
            >>> x
            array([7., 7., 0.])
        """
        if self._tree.is_leaf and (limited := self._tree.limited(cell)):
            return Node(limited)
        raise BadType(
            f"node {self._tree.name!r} has no samples of its own to limit; "
            "limit a bound kernel, or a node of eagle.nodes"
        )

    def __repr__(self) -> str:
        return f"<eagle.graph.Node {self._tree.name!r}>"
