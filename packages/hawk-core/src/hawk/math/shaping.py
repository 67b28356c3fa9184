"""Makes, joins and shifts arrays whose sizes only a run can tell, in the kernel language.

Each function has the signature of NumPy's of its name, less the options that a kernel lacks.
"""

import math
from typing import Any

import numpy as np

from hawk.math.intrinsics import known, require, type_of


def _is_float(x: Any) -> bool:
    return bool(type_of(x).is_float)


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    first, end = (0, start) if stop is None else (start, stop)
    require(step != 0, "the step of arange is zero")
    is_float = _is_float(first + end + step)
    count = math.ceil((end - first) / step) if is_float else -((first - end) // step)
    result = np.zeros(max(count, 0), float if is_float else int)
    # NumPy steps by the difference of its first two items, and rounds the product by itself.
    gap = (first + step) - first
    for i in range(len(result)):
        distance = i * gap
        result[i] = first + distance
    return result if dtype is None else result.astype(dtype)


def linspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Any:
    require(np.ndim(start) == np.ndim(stop) == 0, "linspace takes two numbers here; write a loop")
    result = np.zeros(num)
    step = (stop - start) / max(num - 1 if endpoint else num, 1)
    for i in range(num):
        distance = i * step
        result[i] = stop if endpoint and 0 < i == num - 1 else distance + start
    return result


def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    result = np.zeros((N, N if M is None else M), dtype)
    for i in range(max(-k, 0), min(N, result.shape[1] - k)):
        result[i, i + k] = 1
    return result


def identity(n: Any, dtype: Any = float) -> Any:
    return eye(n, dtype=dtype)


def diag(v: Any, k: Any = 0) -> Any:
    require(np.ndim(v) in (1, 2), "diag needs a vector or a matrix")
    above, below = max(k, 0), max(-k, 0)
    if np.ndim(v) == 2:
        return np.diagonal(v[below:, above:])
    result = np.zeros((len(v) + above + below,) * 2, v.dtype)
    for i in range(len(v)):
        result[i + below, i + above] = v[i]
    return result


def tril(m: Any, k: Any = 0) -> Any:
    result = _matrix(m, "tril")
    for i in range(len(result)):
        result[i, max(i + k + 1, 0) :] = 0
    return result


def triu(m: Any, k: Any = 0) -> Any:
    result = _matrix(m, "triu")
    for i in range(len(result)):
        result[i, : max(i + k, 0)] = 0
    return result


def _matrix(m: Any, name: str) -> Any:
    require(np.ndim(m) == 2, f"{name} needs a matrix here")
    return m.copy()


def _first(a: Any, axis: Any) -> Any:
    """Gives a view with an axis in front."""
    return np.moveaxis(a, known(axis, "an axis"), 0)


def concatenate(arrays: Any, axis: Any = 0) -> Any:
    if axis is None:
        return concatenate([np.asarray(a).flatten() for a in arrays])
    parts = [_first(np.asarray(a), axis) for a in arrays]
    rest, total = parts[0].shape[1:], sum([len(part) for part in parts])
    shape = [*rest]
    place = axis % (len(rest) + 1)
    dtype = np.result_type(*[part.dtype for part in parts])
    result = np.zeros((*shape[:place], total, *shape[place:]), dtype)
    rows, start = _first(result, axis), 0
    for part in parts:
        require(part.ndim == len(rest) + 1, "concatenate needs arrays with as many axes")
        require(part.shape[1:] == rest, "concatenate needs arrays whose other axes agree")
        for i in range(len(part)):
            rows[start + i] = part[i]
        start += len(part)
    return result


def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return concatenate([np.atleast_1d(arr), np.atleast_1d(values)], axis)


def stack(arrays: Any, axis: Any = 0) -> Any:
    return concatenate([np.expand_dims(a, axis) for a in arrays], axis)


def hstack(tup: Any) -> Any:
    parts = [np.atleast_1d(a) for a in tup]
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1)


def vstack(tup: Any) -> Any:
    return concatenate([np.atleast_2d(a) for a in tup])


def column_stack(tup: Any) -> Any:
    return concatenate([a if np.ndim(a) > 1 else np.expand_dims(a, 1) for a in tup], 1)


def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    require(np.ndim(shift) == 0, "roll takes one shift here; roll once for each axis")
    if axis is None and np.ndim(a) > 1:
        return roll(a.flatten(), shift).reshape(a.shape)
    result = np.zeros_like(a)
    source, target = _first(a.copy(), axis or 0), _first(result, axis or 0)
    count = len(source)
    turn = shift % max(count, 1)
    for i in range(count):
        target[i] = source[i - turn]
    return result


def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    require(np.ndim(repeats) == 0, "repeat takes one count here; write a for loop")
    require(repeats >= 0, "the count of repeat cannot be negative")
    if axis is None:
        return repeat(a.flatten(), repeats, 0)
    return np.moveaxis(_first(a, axis)[arange(a.shape[axis] * repeats) // repeats], 0, axis)


def tile(A: Any, reps: Any) -> Any:
    require(np.ndim(A) == 1 and np.ndim(reps) == 0, "tile takes a vector and one count here")
    require(reps >= 0, "the count of tile cannot be negative")
    return A[arange(len(A) * reps) % len(A)]
