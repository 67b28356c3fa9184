"""The derivative of a ready-made node. It loads only when a graph records."""

from collections.abc import Collection, Mapping

import numpy as np

from eagle.graph.autodiff.derivative import Derivative, Snapshot
from eagle.graph.autodiff.shadows import Shadows
from eagle.nodes.slopes import Slopes
from eagle.records import Rule
from eagle.records.gradients import STRONG_ZERO, accumulate, take, unbroadcast
from hawk.arrays import transfers
from hawk.ir import Array, Type
from hawk.running import covered

_Arrays = Mapping[str, Array]


class ReadyMadeDerivative(Derivative[tuple[int, Array | None]]):
    """Applies the node's `Slopes`. It saves the limit, and `x` if those need that."""

    is_ours = True

    def __init__(
        self, name: str, reads: _Arrays, writes: _Arrays, limit: Array | None, slopes: Slopes
    ) -> None:
        super().__init__(name, reads, writes)
        self._limit, self._slopes = limit, slopes

    def save(self, snapshot: Snapshot) -> tuple[int, Array | None]:
        x = snapshot(self.reads["x"]) if self._slopes.needs_x and self.reads else None
        return covered(Type.I64.highest, self._limit), x

    def pull_back(
        self,
        saved: tuple[int, Array | None],
        varied: Collection[str],
        shadows: Shadows,
        vjps: Mapping[str, Rule],
    ) -> None:
        (samples, x), out = saved, shadows[self.writes["out"]]
        bar = take(out if self._slopes.reduces else _first(samples, out))
        if varied and self._slopes.to_x:
            target = _first(samples, shadows[self.reads["x"]])
            if target.size:
                with np.errstate(all="ignore"):
                    bar = self._slopes.to_x(bar, target if x is None else _first(samples, x))
                    accumulate(target, unbroadcast(bar, target.shape))

    def push_forward(
        self,
        saved: tuple[int, Array | None],
        varied: Collection[str],
        shadows: Shadows,
        jvps: Mapping[str, Rule],
    ) -> None:
        (samples, x), out, slopes = saved, shadows[self.writes["out"]], self._slopes
        target, dot = out if slopes.reduces else _first(samples, out), STRONG_ZERO
        source = _first(samples, shadows[self.reads["x"]]) if varied else None
        if source is not None and source.size and slopes.to_out:
            with np.errstate(all="ignore"):
                dot = slopes.to_out(source, source if x is None else _first(samples, x))
        transfers.assign(target, dot.reshape(target.shape) if slopes.reduces and dot.ndim else dot)


def _first(samples: int, array: Array) -> Array:
    """Gives the first samples. An array with no axis is one sample."""
    return (array if array.ndim else array[None])[..., :samples]
