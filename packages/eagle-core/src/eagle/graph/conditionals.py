"""`skippable` and `repeat_while`: nodes that run other nodes if, or while, a cell is not zero."""

from typing import NamedTuple

from eagle.graph.node import Node
from eagle.graph.steps import trees_of
from eagle.graph.tree import Conditional
from eagle.plans import cells
from hawk.errors import BadData
from hawk.ir import Type
from hawk.running import whole_number


class SkipGuard(NamedTuple):
    """A condition that is read at each launch, so that one build serves every outcome.

    Args:
        cell: A `(1,)` array of integers or bools. The guard holds while `cell[0]` is not zero.

    Examples:
        >>> import numpy as np
        >>> SkipGuard(np.array([1])).cell
        array([1])
    """

    cell: object

    @classmethod
    def nonzero(cls, cell: object) -> "SkipGuard":
        """Makes a guard that holds while `cell[0]` is not zero.

        Args:
            cell: A `(1,)` array of integers or bools.

        Returns:
            The guard, for `skippable` or `repeat_while`.

        Examples:
            >>> import numpy as np
            >>> SkipGuard.nonzero(np.array([True]))
            SkipGuard(cell=array([ True]))
        """
        return cls(cell)


class Loop(Node):
    """The node that `repeat_while` makes. It tells how its latest launch ended."""

    _tree: Conditional

    def iterations(self) -> int:
        """Counts the iterations of its latest launch.

        Returns:
            How often the step ran. It is 0 before the first launch.

        Examples:
            >>> import numpy as np
            >>> repeat_while(lambda: None, SkipGuard(np.array([1])), 4).launch().iterations()
            4
        """
        return int(self._tree.tally[0])

    def capped(self) -> bool:
        """Tells whether `max_iters` ended its latest launch.

        Returns:
            True if it stopped there with the guard still holding.

        Examples:
            >>> import numpy as np
            >>> repeat_while(lambda: None, SkipGuard(np.array([1])), 4).launch().capped()
            True
        """
        return bool(self._tree.tally[1])


def skippable(step: object, guard: SkipGuard) -> Node:
    """Makes a node that runs a step only if a guard holds.

    Args:
        step: A node, a bound kernel, a callable, or a list of them to run in order.
        guard: It is read when the launch reaches the node.

    Returns:
        The node.

    Examples:
        >>> import numpy as np
        >>> flag = np.array([0])
        >>> node = skippable(lambda: print("ran"), SkipGuard.nonzero(flag))
        >>> _ = node.launch()
        >>> flag[0] = 1
        >>> _ = node.launch()
        ran
    """
    return Node(_conditional("eagle.skippable", step, guard, None))


def repeat_while(step: object, guard: SkipGuard, max_iters: int) -> Loop:
    """Makes a node that repeats a step while a guard holds.

    Args:
        step: A node, a bound kernel, a callable, or a list of them to run in order.
        guard: It is read before each iteration.
        max_iters: The most iterations in one launch.

    Returns:
        The node. After a launch it tells its `iterations()`, and whether it was `capped()`.

    Examples:
        >>> import numpy as np
        >>> left = np.array([3])
        >>> loop = repeat_while(lambda: np.subtract(left, 1, out=left), SkipGuard.nonzero(left), 10)
        >>> loop.launch().iterations(), loop.capped()
        (3, False)
    """
    limit = min(whole_number("eagle.repeat_while", "max_iters", max_iters), Type.I64.highest)
    return Loop(_conditional("eagle.repeat_while", step, guard, limit))


def _conditional(who: str, step: object, guard: object, limit: int | None) -> Conditional:
    body = trees_of(who, step)
    what = f"{who}: the guard of node {body[0].name!r}"
    remedy = f"use eagle.SkipGuard.nonzero(cell) with {cells.EXAMPLE}"
    if not isinstance(guard, SkipGuard):
        raise BadData(f"{what} is a {type(guard).__name__}; {remedy}")
    return Conditional(who, body, cells.guard_cell(what, guard.cell, remedy), limit)
