"""Shadow memory: a graph's gradients, laid out as its arrays are, so that they overlap alike."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.lib.array_utils import byte_bounds

from eagle.graph.bytesets import clusters
from eagle.records.gradients import STRONG_ZERO, strong_zeros
from hawk.arrays import address, device_of, layout_of, overlap, transfers
from hawk.backend import DeviceArray
from hawk.errors import NotDifferentiable
from hawk.ir import Array

_LINE = 64


def view_key(array: Array) -> Hashable:
    """Gives a key that is equal for arrays with the same elements in the same order."""
    strides = [stride for size, stride in zip(array.shape, array.strides, strict=True) if size > 1]
    return device_of(array), address(array), array.dtype, array.shape, *strides


@dataclass(frozen=True, eq=False)
class Span:
    """Views whose bytes interleave or overlap, each with a name for errors."""

    low: int
    high: int
    views: list[tuple[str, Array]]

    def require_alike(self) -> None:
        """Refuses floats whose bytes another view reads as other numbers."""
        kinds = defaultdict(list)
        for name, view in self.views:
            kinds[view.dtype, address(view) % view.itemsize].append((name, view))
        for ones, others in itertools.combinations(kinds.values(), 2):
            for (name, a), (other, b) in itertools.product(ones, others):
                if "f" in (a.dtype.kind, b.dtype.kind) and overlap(a, b):
                    raise NotDifferentiable(
                        f"eagle.diff: {name!r} and {other!r} read the same bytes as different "
                        "numbers, which has no derivative; give each its own array"
                    )


def spans_of(views: Iterable[tuple[str, Array]]) -> dict[Hashable, Span]:
    """Gathers named views into spans, and gives each view's span by its key."""
    distinct = {view_key(view): (name, view) for name, view in views}
    bounds: dict[Hashable, dict[Hashable, tuple[int, int]]] = defaultdict(dict)
    for key, (_, view) in distinct.items():
        address_space = device_of(view) if view.size else key  # an empty view overlaps nothing
        bounds[address_space][key] = byte_bounds(layout_of(view))
    spans: dict[Hashable, Span] = {}
    for own in bounds.values():
        for keys in clusters(own):
            low, high = own[keys[0]][0], max(own[key][1] for key in keys)
            spans |= dict.fromkeys(keys, Span(low, high, [distinct[key] for key in keys]))
    return spans


class Shadows:
    """Each array's gradient, by the array. A span gets memory when one is first asked for."""

    def __init__(self, spans: dict[Hashable, Span]) -> None:
        self.spans = spans
        self._shadows: dict[Hashable, Array] = {}

    def __contains__(self, array: Array) -> bool:
        return view_key(array) in self._shadows

    def __getitem__(self, array: Array) -> Array:
        if (key := view_key(array)) not in self._shadows:
            self._make(self.spans[key])
        return self._shadows[key]

    def _make(self, span: Span) -> None:
        (_, first), *others = span.views
        device = device_of(first)
        if not others:  # then even a broadcast array gets a gradient for each element
            self._shadows[view_key(first)] = strong_zeros(device, first.shape, first.dtype)
            return
        span.require_alike()
        room = transfers.empty(device, (span.high - span.low + _LINE,), np.dtype(np.uint8))
        for _, view in span.views:
            offset = (span.low - address(room)) % _LINE + address(view) - span.low
            if view.dtype.kind == "f":
                self._shadows[view_key(view)] = shadow = _laid_over(room, offset, view)
                transfers.assign(shadow, STRONG_ZERO)


def _laid_over(room: Array, offset: int, like: Array) -> Array:
    """Views the bytes of `room` from `offset` on, with the layout of another array."""
    if isinstance(room, DeviceArray) and (device := device_of(room)):
        start = address(room) + offset
        return room.at(start, like.shape, like.dtype, like.strides, device=device, keeper=room)
    return np.ndarray(like.shape, like.dtype, room, offset, like.strides)
