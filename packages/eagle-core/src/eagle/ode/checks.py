"""What the times and the tolerances of a solve must be, beyond their shapes."""

from collections.abc import Mapping

import numpy as np

from eagle.ode.equations import WHO
from hawk.arrays import on_host
from hawk.errors import BadValue
from hawk.ir import Array


def _values(array: Array) -> Array:
    """Gives an array in main memory, with one sample for all where they share it."""
    return on_host(array if array.strides[-1] else array[..., :1])


def require_positive(arrays: Mapping[str, Array], *names: str) -> None:
    for name in names:
        values = _values(arrays[name])
        if (wrong := values[~(values > 0)]).size:
            raise BadValue(f"{WHO}: {name} is {wrong[0]}; give a number above 0")


def require_times(t_eval: Array, t0: Array, t1: Array, first_sample: int) -> None:
    """Refuses times that are not in order from `t0` to `t1`. NaN may pad the end."""
    times, start, end = map(_values, (t_eval, t0, t1))
    way = np.where(end < start, -1.0, 1.0)
    is_padding = np.isnan(times)
    if times.shape[-1] == 1 and len(times):  # then its ends and its own order tell all
        with np.errstate(invalid="ignore"):
            rises, falls = (np.any(sign * np.diff(times, axis=0) > 0) for sign in (1, -1))
        unsorted = np.where(way > 0, falls, rises)
        times = np.array([np.fmin.reduce(times), np.fmax.reduce(times)])
    else:
        unsorted = np.any(way * times[1:] < way * times[:-1], axis=0)
    unsorted = unsorted | np.any(is_padding[:-1] & ~is_padding[1:], axis=0)
    earliest, latest = np.minimum(start, end), np.maximum(start, end)
    outside = np.any((times < earliest) | (times > latest) | np.isinf(times), axis=0)
    for wrong, problem in (
        (unsorted, "is not sorted from t0 towards t1{}; sort it, and put any NaN last"),
        (outside, "has a time outside the span{}; keep it from t0 to t1, or pad it with NaN"),
    ):
        if wrong.any():
            where = f" in sample {first_sample + int(wrong.argmax())}" if wrong.size > 1 else ""
            raise BadValue(f"{WHO}: t_eval {problem.format(where)}")
