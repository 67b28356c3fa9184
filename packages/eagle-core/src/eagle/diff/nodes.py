"""Takes back one run of a node of `eagle.nodes`."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from eagle.diff.reversals import Keep, Plane, Reversal
from eagle.diff.shadows import Shadows
from eagle.nodes.base import ReadyMade
from eagle.records import Rule, Shape
from eagle.records.gradients import NOTHING, accumulate, taken, unbroadcast
from hawk.backend.commands import covered
from hawk.backend.device import on_host
from hawk.ir.types import Array, Type

_WINNERS = {"min": np.argmin, "max": np.argmax}


class _Noted(NamedTuple):
    samples: int
    #: The input, where its values decide who gets the gradient.
    x: Array | None


class ReadyMadeReversal(Reversal[_Noted]):
    is_ours = True

    def __init__(self, name: str, node: ReadyMade) -> None:
        reads = {plane: array for plane, array, writes in node.declared if not writes}
        writes = {plane: array for plane, array, writes in node.declared if writes}
        super().__init__(name, [Plane(*pair) for pair in (reads | writes).items()], reads, writes)
        self._op, self._limit = node.op, node.cell

    def note(self, keep: Keep) -> _Noted:
        x = keep(self.reads["x"]) if self._op in _WINNERS and self.reads else None
        return _Noted(covered(Type.I64.highest, self._limit), x)

    def undo(
        self, noted: _Noted, varied: Collection[str], shadows: Shadows, vjps: Mapping[str, Rule]
    ) -> None:
        out = shadows[self.writes["out"]]
        bar = taken(_first(noted.samples, out) if self._op in ("copy", "fill", "scan") else out)
        if varied and self._op not in ("any", "all"):
            target = _first(noted.samples, shadows[self.reads["x"]])
            if target.size:
                with np.errstate(all="ignore"):
                    accumulate(target, self._towards_x(bar, target.shape, noted.x))

    def _towards_x(self, bar: Array, shape: Shape, x: Array | None) -> Array:
        if self._op == "copy":
            return unbroadcast(bar, shape)
        if self._op == "scan":
            return np.cumsum(on_host(bar)[..., ::-1], axis=-1, dtype=np.float64)[..., ::-1]
        *rows, samples = shape
        bar = on_host(bar).reshape(*rows, 1)
        if x is not None:  # a tie goes to the first
            winner = _WINNERS[self._op](on_host(x)[..., :samples], axis=-1, keepdims=True)
            return np.where(np.arange(samples) == winner, bar, NOTHING)
        return np.broadcast_to(bar / samples if self._op == "mean" else bar, shape)


def _first(samples: int, array: Array) -> Array:
    """An array with no axis is one sample."""
    return (array if array.ndim else array[None])[..., :samples]
