"""Nodes that run other nodes while, or if, a cell is not zero."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from eagle.graph.node import Node
from eagle.graph.steps import as_node
from eagle.plans import cells
from hawk.errors import BadData, BadValue
from hawk.ir.types import Array, Type
from hawk.running.options import whole_number

#: The most nodes in one graph, with those inside conditionals.
MAX_NODES = 100_000
# A node's place is as long as it is deep, so it counts again for every so many levels.
_LEVELS_PER_NODE = 100


class SkipGuard(NamedTuple):
    """A condition that is read at each launch, so one build serves every outcome."""

    cell: object

    @classmethod
    def nonzero(cls, cell: object) -> "SkipGuard":
        """Holds while `cell[0]` is not zero. A cell is a `(1,)` array of integers or bools."""
        return cls(cell)


class Conditional(Node):
    """`limit` is the most passes of a loop, or None for a step that may be skipped."""

    def __init__(self, who: str, step: object, guard: object, limit: int | None) -> None:
        self._body = sequence(who, step)
        self._nodes: int
        self._levels: int
        self._nodes, self._levels = extent(who, self._body)
        first, is_single = self._body[0], len(self._body) == 1
        name = first._name if is_single else who.rpartition(".")[2]
        self._is_one_box: bool = is_single and getattr(first, "_is_one_box", True)
        super().__init__(name, self._is_one_box and first._is_named)
        self._guard = _cell(f"{who}: the guard of node {first._name!r}", guard)
        self._limit = limit
        #: The tally of the graph that launched it last.
        self._latest: list[Array] = [np.zeros(2, np.int64)]


class Loop(Conditional):
    """What `repeat_while` returns."""

    def iterations(self) -> int:
        """How many passes its latest launch made."""
        return int(self._latest[0][0])

    def capped(self) -> bool:
        """Whether its latest launch stopped at `max_iters` with the guard still holding."""
        return bool(self._latest[0][1])


def skippable(step: object, guard: SkipGuard) -> Node:
    """A node that runs `step` only if `guard` holds when its turn comes.

    `step` is a node, a bound kernel, a callable, or a list of them to run in order.

    >>> flag = np.array([0])
    >>> node = skippable(lambda: print("ran"), SkipGuard.nonzero(flag))
    >>> _ = node.launch()
    >>> flag[0] = 1
    >>> _ = node.launch()
    ran
    """
    return Conditional("eagle.skippable", step, guard, None)


def repeat_while(step: object, guard: SkipGuard, max_iters: int) -> Loop:
    """A node that repeats `step` while `guard` holds before a pass, `max_iters` times at most.

    >>> left = np.array([3])
    >>> loop = repeat_while(lambda: np.subtract(left, 1, out=left), SkipGuard.nonzero(left), 10)
    >>> loop.launch().iterations(), loop.capped()
    (3, False)
    """
    limit = min(whole_number("eagle.repeat_while", "max_iters", max_iters), Type.I64.highest)
    return Loop("eagle.repeat_while", step, guard, limit)


def extent(who: str, nodes: Sequence[Node]) -> tuple[int, int]:
    """How many nodes these make when laid flat, and their depths in all. Too many are refused."""
    inner = [node for node in nodes if isinstance(node, Conditional)]
    count = len(nodes) + sum(node._nodes for node in inner)
    levels = sum(node._nodes + node._levels for node in inner)
    if count + levels // _LEVELS_PER_NODE > MAX_NODES:
        raise BadValue(
            f"{who}: that makes {count:,} nodes, inside {levels // count:,} conditionals on "
            f"average. The limit is {MAX_NODES:,}, and a node counts again for every "
            f"{_LEVELS_PER_NODE} around it; repeat steps with repeat_while or launch(times=), "
            "join guards into one, or split the graph"
        )
    return count, levels


def inner_names(node: Node) -> Iterator[str]:
    """The names that the user gave to the leaves of a node that has several."""
    pending = [node] if isinstance(node, Conditional) and not node._is_one_box else []
    while pending:
        for inner in pending.pop()._body:
            if isinstance(inner, Conditional):
                pending.append(inner)
            elif inner._is_named:
                yield inner._name


def sequence(who: str, step: object) -> list[Node]:
    """The nodes of a step, or of a list of steps."""
    steps = step if isinstance(step, list | tuple) else [step]
    if not steps:
        raise BadValue(f"{who}: the list of steps is empty; give at least one")
    return [as_node(who, one) for one in steps]


def _cell(what: str, guard: object) -> Array:
    remedy = f"use eagle.SkipGuard.nonzero(cell) with {cells.EXAMPLE}"
    if not isinstance(guard, SkipGuard):
        raise BadData(f"{what} is a {type(guard).__name__}; {remedy}")
    return cells.guard_cell(what, guard.cell, remedy)
