"""Finds the results whose state lies in memory that a run writes in place."""

import array
import threading
import weakref
from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np
from numpy.lib.array_utils import byte_bounds

from eagle.plans.inspection import is_lazy
from hawk.arrays import in_place, layout_of, overlap
from hawk.errors import HawkError
from hawk.ir import Array
from hawk.system import forks


class Holder(Protocol):
    """A result, as far as this module needs one."""

    @property
    def state(self) -> dict[str, Any]: ...


class _Index:
    """The address ranges of the living results' state, which one NumPy comparison searches.

    Most programs never write in place, so a result enters only when some run does.
    """

    def __init__(self) -> None:
        self.new: weakref.WeakSet[Holder] = weakref.WeakSet()
        self.lock = threading.Lock()
        self._holders: list[weakref.ref[Holder]] = []
        self._bounds = array.array("Q")
        self._living = 0

    def near(self, written: Array) -> set[Holder]:
        """Finds the results with some state between the first and the last byte of an array."""
        self._update()
        low, high = byte_bounds(layout_of(written))
        lows, highs = np.array(self._bounds).reshape(-1, 2).T
        found = (self._holders[i]() for i in np.flatnonzero((lows < high) & (highs > low)))
        return {holder for holder in found if holder is not None}

    def _update(self) -> None:
        if len(self._holders) > 2 * self._living + 64:
            kept = [i for i, holder in enumerate(self._holders) if holder() is not None]
            bounds = array.array("Q", np.array(self._bounds).reshape(-1, 2)[kept].tobytes())
            self._holders, self._bounds = [self._holders[i] for i in kept], bounds
            self._living = len(kept)
        while self.new:
            try:
                holder = self.new.pop()
            except KeyError:  # the last one has just died
                break
            for view in _views(holder.state.values()):
                self._bounds[2 * len(self._holders) :] = array.array(
                    "Q", byte_bounds(layout_of(view))
                )
                self._holders.append(weakref.ref(holder))


def track(holder: Holder) -> None:
    _index.new.add(holder)


def holders_of(arrays: Iterable[Any]) -> list[Any]:
    """Gives the living results whose state shares memory with some of these arrays."""
    with _index.lock:
        return [
            holder
            for written in _views(arrays)
            for holder in _index.near(written)
            if any(overlap(written, own) for own in _views(holder.state.values()))
        ]


def _views(arrays: Iterable[Any]) -> list[Array]:
    """Gives views of those arrays that have memory which a run could write."""
    views = []
    for value in arrays:
        if type(value) is np.ndarray:
            views.append(value)
        elif not is_lazy(value):
            try:
                views.append(in_place("", value.detach() if hasattr(value, "detach") else value))
            except HawkError:  # then no run could take it either
                continue
    return views


def _unlock() -> None:
    _index.lock = threading.Lock()


_index = _Index()
forks.in_child(_unlock)
