"""A node's structure: a leaf, or a conditional around other trees."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from eagle.graph.leaf import Leaf
from hawk.errors import BadValue
from hawk.ir import Array

#: The most nodes in one graph, with those inside conditionals.
MAX_NODES = 100_000
# A leaf's path is as long as it is deep, so it counts again for every so many levels.
_LEVELS_PER_NODE = 100


class Conditional:
    """Runs its `body` if `guard[0]` is not zero. With a `limit`, it repeats up to so often."""

    is_leaf: Literal[False] = False

    def __init__(self, who: str, body: Sequence["Tree"], guard: Array, limit: int | None) -> None:
        self.body, self.guard, self.limit = body, guard, limit
        self.size: tuple[int, int] = checked_size(who, body)
        first, is_single = body[0], len(body) == 1
        self.has_one_leaf: bool = is_single and (first.is_leaf or first.has_one_leaf)
        self.name: str = first.name if is_single else who.rpartition(".")[2]
        self.is_named: bool = self.has_one_leaf and first.is_named
        #: The `tally` of its `While` in the graph that launched it last.
        self.tally: Array = np.zeros(2, np.int64)


Tree = Leaf | Conditional


def checked_size(who: str, trees: Sequence[Tree]) -> tuple[int, int]:
    """Counts the nodes of some trees, and sums their depths. It refuses too many."""
    sizes = [tree.size for tree in trees if not tree.is_leaf]
    count = len(trees) + sum(nodes for nodes, _ in sizes)
    levels = sum(nodes + depths for nodes, depths in sizes)
    if count + levels // _LEVELS_PER_NODE > MAX_NODES:
        raise BadValue(
            f"{who}: that makes {count:,} nodes, inside {levels // count:,} conditionals on "
            f"average. The limit is {MAX_NODES:,}, and a node counts again for every "
            f"{_LEVELS_PER_NODE} around it; repeat steps with repeat_while or launch(times=), "
            "join guards into one, or split the graph"
        )
    return count, levels


def inner_names(tree: Tree) -> Iterator[str]:
    """Gives the names that the user gave to the leaves of a tree that has several."""
    pending = [] if tree.is_leaf or tree.has_one_leaf else [tree]
    while pending:
        for inner in pending.pop().body:
            if not inner.is_leaf:
                pending.append(inner)
            elif inner.is_named:
                yield inner.name
