"""Gives factorizations their derivatives, without the loops that find them.

The reverse of a loop that overwrites a matrix needs checkpoints of it. So a result is first found
as a constant. Its *replay* is the recurrence that defines it, in which every factor takes its value
from that constant. A replay is the same function, so derivatives of every order are right. None of
its own values is needed, so a plain run drops it, and a reverse keeps nothing for it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from hawk.math.intrinsics import is_known, looped, surrogate

# Nests of loops this short unroll whole, which lets their arrays stay in registers.
_TINY_LOOP = 4


def _each(count: Any, work: Callable[[Any], None]) -> None:
    """Calls `work(i)` in a loop, which unrolls only if it is tiny."""
    for i in range(count) if is_known(count) and count <= _TINY_LOOP else looped(count):
        work(i)


def each_pair(rows: Any, columns: Any, work: Callable[[Any, Any], None]) -> None:
    """Calls `work(i, j)` row by row, in little code."""
    _each(rows, lambda i: _each(columns, lambda j: work(i, j)))


def replayed(found: Any, replay: Any, *index: Any) -> Any:
    """Gives an item of a constant array, with the derivatives of that item of its replay."""
    return surrogate(found[index], replay[index])


def copy_replayed(target: Any, found: Any, replay: Any) -> None:
    """Fills a matrix with a constant one, which takes the derivatives of its replay."""
    for i in range(len(target)):
        for j in range(target.shape[1]):
            target[i, j] = replayed(found, replay, i, j)


def root_near(root: Any, x: Any) -> Any:
    """Gives `sqrt(x)`, which is known to be `root`."""
    # A reverse keeps flags for all that leads to a root, unless that is sure not to be 0.
    return root * np.sqrt(surrogate(1.0, x / root / root))


def replay_lu(a: Any, lu: Any, pivots: Any) -> Any:
    """Gives the replay of the factors of `a`, by Doolittle's recurrence."""
    size = len(a)
    order, replay = np.arange(size), np.empty((size, size))
    for k in range(size):
        order[k], order[pivots[k]] = order[pivots[k]], order[k]

    def step(i: Any, j: Any) -> None:
        total = a[order[i], j]
        for k in range(min(i, j)):
            total -= replayed(lu, replay, i, k) * replayed(lu, replay, k, j)
        if j < i:
            pivot = np.where(lu[j, j] == 0, 1.0, replayed(lu, replay, j, j))
            total = surrogate(lu[i, j] * pivot, total) / pivot
        replay[i, j] = total

    each_pair(size, size, step)
    return replay


def replay_solution(
    t: Any, like: Any, found: Any, x: Any, *, is_lower: Any, is_unit: Any = False
) -> None:
    """Replaces `x` by the replay of the solution `found` of a triangle."""
    size = len(t)

    def step(number: Any, j: Any) -> None:
        k = number if is_lower else size - 1 - number
        total = x[k, j]
        for i in range(k) if is_lower else range(k + 1, size):
            total -= replayed(t, like, k, i) * replayed(found, x, i, j)
        if not is_unit:
            total = surrogate(found[k, j] * t[k, k], total) / replayed(t, like, k, k)
        x[k, j] = surrogate(found[k, j], total)

    each_pair(size, x.shape[1], step)


def replay_cholesky(found: Any, lower: Any) -> None:
    """Replaces a matrix by the replay of its lower factor, which is `found`."""

    def step(i: Any, j: Any) -> None:
        total = 0.0
        if j <= i:
            total = lower[i, j]
            for k in range(j):
                total -= replayed(found, lower, i, k) * replayed(found, lower, j, k)
            if j < i:
                total = surrogate(found[i, j] * found[j, j], total) / replayed(found, lower, j, j)
            else:
                total = root_near(found[j, j], total)
            total = surrogate(found[i, j], total)
        lower[i, j] = total

    each_pair(len(lower), len(lower), step)
