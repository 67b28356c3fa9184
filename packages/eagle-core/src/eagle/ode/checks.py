"""Checks what hawk's checker cannot know of a solve's arguments: their forms, and their values."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from eagle.ode.slots import WHO
from hawk.arrays import on_host
from hawk.errors import BadValue
from hawk.ir import Array, Slot, Type

_Shape = tuple[int, ...]


def _require(fits: bool, name: str, shape: _Shape, form: str) -> None:
    """Refuses a shape. hawk's own words would tell of a declaration that nobody made."""
    if not fits:
        raise BadValue(f"{WHO}: {name!r} has the shape {shape}; give {form}")


def require_number(name: str, shape: _Shape) -> None:
    _require(len(shape) < 2, name, shape, "a number, or (n,) with one for each sample")


def require_times(name: str, shape: _Shape) -> None:
    _require(len(shape) in (1, 2), name, shape, "(K,), or (K, n) padded with NaN")


def require_state(name: str, shape: _Shape, width: int) -> None:
    form = f"a number, or ({width},) with one for each component, or ({width}, n)"
    _require(not shape or (shape[0] == width and len(shape) < 3), name, shape, form)


def values_of(array: Array) -> Array:
    """Gives an array in main memory, with one sample for all where they share it."""
    return on_host(array if array.strides[-1] else array[..., :1])


def per_item(slot: Slot, array: Array) -> Array:
    """Gives an argument with a row for each item, and a column for all samples or for each."""
    values = on_host(array)[..., None] if slot.role.is_shared else values_of(array)
    return values.reshape(math.prod(values.shape[:-1]), values.shape[-1])


def require_positive(arrays: Mapping[str, Array], *names: str) -> dict[str, float]:
    """Refuses a value that is not above 0, and gives the least of each array."""
    least = {}
    for name in names:
        values = values_of(arrays[name])
        least[name] = values.min(initial=math.inf)
        if not least[name] > 0:
            raise BadValue(f"{WHO}: {name} is {values[~(values > 0)][0]}; give a number above 0")
    return least


def ordered_times(
    arrays: Mapping[str, Array], schedules: Collection[str], precision: Type, first_sample: int
) -> dict[str, Array]:
    """Refuses times that are out of order, and gives the arrays that must change."""
    changed = {}
    if "tstops" in arrays:
        changed["tstops"] = np.sort(values_of(arrays["tstops"]), axis=0)
    if schedules or "t_eval" in arrays:
        span = _Span(values_of(arrays["t0"]), values_of(arrays["t1"]), first_sample)
        for name in schedules:
            span.require_sorted(name, values_of(arrays[name]))
    if "t_eval" in arrays:
        times = values_of(arrays["t_eval"])
        if precision is Type.F32 and span.is_left_by(times).any():
            changed["t_eval"] = times = span.with_rounded_ends(times)
        span.require_sorted("t_eval", times)
        problem = "has a time outside the span{}; keep it from t0 to t1, or pad it with NaN"
        span.refuse("t_eval", span.is_left_by(times), problem)
    return {name: np.broadcast_to(times, arrays[name].shape) for name, times in changed.items()}


class _Span:
    """The spans of all the samples."""

    def __init__(self, start: Array, end: Array, first_sample: int) -> None:
        self.earliest, self.latest = np.minimum(start, end), np.maximum(start, end)
        self.is_backward, self.is_empty, self.first_sample = end < start, end == start, first_sample

    def refuse(self, name: str, wrong: Array, problem: str) -> None:
        if wrong.any():
            where = (
                f" in sample {self.first_sample + int(wrong.argmax())}" if wrong.size > 1 else ""
            )
            raise BadValue(f"{WHO}: {name} {problem.format(where)}")

    def require_sorted(self, name: str, times: Array) -> None:
        earlier, later = times[:-1], times[1:]
        rises, falls = (later > earlier).any(axis=0), (later < earlier).any(axis=0)
        is_padding = np.isnan(times)
        has_gap = (is_padding[:-1] > is_padding[1:]).any(axis=0)
        wrong = np.where(self.is_backward, rises, falls & (rises | ~self.is_empty)) | has_gap
        problem = "is not sorted from t0 towards t1{}; sort it, and put any NaN last"
        self.refuse(name, wrong, problem)

    def is_left_by(self, times: Array) -> Array:
        """Tells for each sample whether a time lies outside."""
        least, most = np.fmin.reduce(times, initial=np.inf), np.fmax.reduce(times, initial=-np.inf)
        outside: Array = (
            (least < self.earliest) | (most > self.latest) | np.isinf(times).any(axis=0)
        )
        return outside

    def with_rounded_ends(self, times: Array) -> Array:
        """Moves to an end of the span the times beyond it that float32 cannot tell from it."""
        inside = np.clip(times, self.earliest, self.latest)
        with np.errstate(over="ignore"):
            is_rounded = (times == inside.astype(np.float32)) | (times.astype(np.float32) == inside)
        return np.where(is_rounded, inside, times)
