"""The derivative of a ready-made node. It loads only when a graph records."""

from collections.abc import Collection, Mapping

import numpy as np

from eagle.graph.autodiff.derivative import Derivative, Snapshot
from eagle.graph.autodiff.shadows import Shadows
from eagle.nodes.vjps import Vjp
from eagle.records import Rule
from eagle.records.gradients import accumulate, take, unbroadcast
from hawk.ir import Array, Type
from hawk.running import covered

_Arrays = Mapping[str, Array]


class ReadyMadeDerivative(Derivative[tuple[int, Array | None]]):
    """Applies the node's `Vjp`. It saves the limit, and `x` if the `Vjp` needs that."""

    is_ours = True

    def __init__(
        self, name: str, reads: _Arrays, writes: _Arrays, limit: Array | None, vjp: Vjp
    ) -> None:
        super().__init__(name, reads, writes)
        self._limit, self._vjp = limit, vjp

    def save(self, snapshot: Snapshot) -> tuple[int, Array | None]:
        x = snapshot(self.reads["x"]) if self._vjp.needs_x and self.reads else None
        return covered(Type.I64.highest, self._limit), x

    def pull_back(
        self,
        saved: tuple[int, Array | None],
        varied: Collection[str],
        shadows: Shadows,
        vjps: Mapping[str, Rule],
    ) -> None:
        (samples, x), out = saved, shadows[self.writes["out"]]
        bar = take(out if self._vjp.reduces else _first(samples, out))
        if varied and self._vjp.to_x:
            target = _first(samples, shadows[self.reads["x"]])
            if target.size:
                with np.errstate(all="ignore"):
                    bar = self._vjp.to_x(bar, target if x is None else _first(samples, x))
                    accumulate(target, unbroadcast(bar, target.shape))


def _first(samples: int, array: Array) -> Array:
    """Gives the first samples. An array with no axis is one sample."""
    return (array if array.ndim else array[None])[..., :samples]
