"""How each ready-made node takes a derivative between its `x` and its `out`, in either mode."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from hawk.arrays import on_host
from hawk.ir import Array


class Slopes(NamedTuple):
    """A node's two products with its Jacobian. They are None if it has none."""

    #: `to_x(bar, x)` gives the gradient of `x`, as it was broadcast.
    to_x: Callable[[Array, Array], Array] | None = None
    #: `to_out(dot, x)` gives the tangent of `out`.
    to_out: Callable[[Array, Array], Array] | None = None
    #: Whether `out` has one item for all the samples, so that a limit does not shorten it.
    reduces: bool = False
    #: Whether they read the values of `x`. Otherwise they get only an array of that shape.
    needs_x: bool = False


def _to_each(bar: Array, x: Array) -> Array:
    return np.broadcast_to(on_host(bar).reshape(*x.shape[:-1], 1), x.shape)


def _to_winner(find: Callable[..., Array], bar: Array, x: Array) -> Array:
    """Gives all to the sample that `find` picks, which in a tie is the first."""
    is_winner = np.arange(x.shape[-1]) == find(on_host(x), axis=-1, keepdims=True)
    return np.where(is_winner, _to_each(bar, x), -0.0)  # a strong zero: see `records.gradients`


def _of_winner(find: Callable[..., Array], dot: Array, x: Array) -> Array:
    return np.take_along_axis(on_host(dot), find(on_host(x), axis=-1, keepdims=True), axis=-1)


def _extreme(find: Callable[..., Array]) -> Slopes:
    return Slopes(partial(_to_winner, find), partial(_of_winner, find), reduces=True, needs_x=True)


def _running_sums(array: Array) -> Array:
    return np.cumsum(on_host(array), axis=-1, dtype=np.float64)


def _total(dot: Array) -> Array:
    from eagle.records.gradients import pairwise_sum  # only a graph that records loads that

    return pairwise_sum(dot)


COPY = Slopes(lambda bar, x: bar, lambda dot, x: dot)
SCAN = Slopes(
    lambda bar, x: _running_sums(bar[..., ::-1])[..., ::-1], lambda dot, x: _running_sums(dot)
)
#: By the `op` of a reduce.
REDUCTIONS = {
    "sum": Slopes(_to_each, lambda dot, x: _total(dot), reduces=True),
    "min": _extreme(np.argmin),
    "max": _extreme(np.argmax),
    "mean": Slopes(
        lambda bar, x: _to_each(on_host(bar) / x.shape[-1], x),
        lambda dot, x: np.asarray(_total(dot) / x.shape[-1]),
        reduces=True,
    ),
    "any": Slopes(reduces=True),
    "all": Slopes(reduces=True),
}
