"""How each ready-made node takes the gradient of its `out` to its `x`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from hawk.arrays import on_host
from hawk.ir import Array


class Vjp(NamedTuple):
    """A node's vector-Jacobian product."""

    #: `to_x(bar, x)` gives the gradient of `x`, as it was broadcast. It is None if there is none.
    to_x: Callable[[Array, Array], Array] | None = None
    #: Whether `out` has one item for all the samples, so that a limit does not shorten it.
    reduces: bool = False
    #: Whether `to_x` reads the values of `x`. Otherwise it gets only an array of that shape.
    needs_x: bool = False


def _to_each(bar: Array, x: Array) -> Array:
    return np.broadcast_to(on_host(bar).reshape(*x.shape[:-1], 1), x.shape)


def _to_winner(find: Callable[..., Array], bar: Array, x: Array) -> Array:
    """Gives all to the sample that `find` picks, which in a tie is the first."""
    is_winner = np.arange(x.shape[-1]) == find(on_host(x), axis=-1, keepdims=True)
    return np.where(is_winner, _to_each(bar, x), -0.0)  # a strong zero: see `records.gradients`


COPY = Vjp(lambda bar, x: bar)
SCAN = Vjp(lambda bar, x: np.cumsum(on_host(bar)[..., ::-1], axis=-1, dtype=np.float64)[..., ::-1])
#: By the `op` of a reduce.
REDUCTIONS = {
    "sum": Vjp(_to_each, reduces=True),
    "min": Vjp(partial(_to_winner, np.argmin), reduces=True, needs_x=True),
    "max": Vjp(partial(_to_winner, np.argmax), reduces=True, needs_x=True),
    "mean": Vjp(lambda bar, x: _to_each(on_host(bar) / x.shape[-1], x), reduces=True),
    "any": Vjp(reduces=True),
    "all": Vjp(reduces=True),
}
