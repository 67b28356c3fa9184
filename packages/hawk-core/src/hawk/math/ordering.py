"""Sorting, and running totals, as loops over arrays in the kernel language.

Each function has the signature of NumPy's of its name, less the options that a kernel lacks.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hawk.math.intrinsics import require


def _each_row(work: Callable[..., None], *arrays: Any) -> None:
    """Calls `work` with each set of rows along the last axis."""
    if arrays[0].ndim == 1:
        work(*arrays)
    else:
        for i in range(len(arrays[0])):
            _each_row(work, *[array[i] for array in arrays])


def _last(a: Any, axis: Any) -> Any:
    return a if a.ndim == 1 and axis in (0, -1) else np.moveaxis(a, axis, -1)


def _copy(a: Any, axis: Any) -> Any:
    require(np.ndim(a) > 0, "this function needs a vector or a matrix, not one number")
    return np.array(a).ravel() if axis is None and np.ndim(a) > 1 else np.array(a)


def _network(length: int, order: Callable[[int, int], None]) -> None:
    """Sorts by Batcher's merge exchange, in which `order(i, j)` puts two items in order.

    The pairs depend on no item, so all lanes take the same, and none needs a gather.
    """
    levels = int(math.log2(max(length, 2) - 0.5)) + 1
    level = 0
    while level < levels:  # which, unlike a `for`, never unrolls
        bit = 1 << (levels - 1 - level)
        for merge in range(level + 1):
            gap = bit if merge == 0 else (1 << (levels - merge)) - bit
            for i in range(length - gap):
                if (i & bit != 0) == (merge != 0):
                    order(i, i + gap)
        level += 1


def _sort_row(row: Any) -> None:
    def order(i: int, j: int) -> None:
        x, y = row[i], row[j]
        swaps = (y < x) | (x != x)  # NaN goes last
        row[i], row[j] = np.where(swaps, y, x), np.where(swaps, x, y)

    _network(len(row), order)


def _sort_with_places(row: Any, places: Any) -> None:
    def order(i: int, j: int) -> None:
        x, y, p, q = row[i], row[j], places[i], places[j]
        is_tie = (x == y) | ((x != x) & (y != y))
        swaps = np.where(is_tie, q < p, (y < x) | (x != x))
        row[i], row[j] = np.where(swaps, y, x), np.where(swaps, x, y)
        places[i], places[j] = np.where(swaps, q, p), np.where(swaps, p, q)

    for i in range(len(row)):
        places[i] = i
    _network(len(row), order)


def sort(a: Any, axis: Any = -1, kind: Any = None) -> Any:
    result = _copy(a, axis)
    _each_row(_sort_row, _last(result, axis or 0))
    return result


def sort_in_place(a: Any, axis: Any = -1, kind: Any = None) -> None:
    _each_row(_sort_row, _last(a, axis))


def fill_in_place(a: Any, value: Any) -> None:
    a[...] = value


def argsort(a: Any, axis: Any = -1, kind: Any = None) -> Any:
    """Equal items keep their order, as with NumPy's `kind="stable"`."""
    keys = _copy(a, axis)
    places = np.zeros_like(keys, int)
    _each_row(_sort_with_places, _last(keys, axis or 0), _last(places, axis or 0))
    return places


def median(a: Any, axis: Any = None) -> Any:
    rows = _last(sort(np.multiply(a, 1.0), axis), axis or 0)
    count = rows.shape[-1]
    require(count > 0, "median needs an array that is not empty")
    low, high, last = rows[..., (count - 1) // 2], rows[..., count // 2], rows[..., count - 1]
    return np.where(np.isnan(last), last, low if count % 2 else (low + high) / 2)


def _accumulated(step: Callable[[Any, Any], Any], a: Any, axis: Any) -> Any:
    def accumulate(row: Any) -> None:
        for i in range(1, len(row)):
            row[i] = step(row[i - 1], row[i])

    totals = _copy(a, axis) * np.int64(1)  # which counts bools, and widens integers
    _each_row(accumulate, _last(totals, axis or 0))
    return totals


def cumsum(a: Any, axis: Any = None) -> Any:
    return _accumulated(np.add, a, axis)


def cumprod(a: Any, axis: Any = None) -> Any:
    return _accumulated(np.multiply, a, axis)
