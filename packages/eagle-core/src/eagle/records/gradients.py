"""Arithmetic on arrays of gradients, wherever they lie. Every sum has a fixed order."""

from typing import Any

import numpy as np

from eagle.records import Shape
from hawk.arrays import device_of, on_host, overlaps_itself, transfers
from hawk.backend import Device, DeviceArray
from hawk.ir import Array

#: The gradient of what no seed has reached. Unlike 0.0 it stays zero when it meets an inf, and
#: adding to it changes no bit. An adjoint that `is_signed` reads and writes it.
STRONG_ZERO = np.array(-0.0)
_ZERO = np.array(0.0)
_IN_CACHE = 1 << 15  # numbers


def strong_zeros(device: Device | None, shape: Shape, dtype: np.dtype[Any]) -> Array:
    array = transfers.empty(device, shape, dtype)
    transfers.assign(array, STRONG_ZERO)
    return array


def is_strong_zero(bar: Array) -> bool:
    values = on_host(bar)
    return not values.any() and bool(np.signbit(values).all())


def pairwise_sum(array: Array, axis: int = -1) -> Array:
    """Sums along an axis, in main memory, by neighbouring pairs as `eagle.nodes.reduce` does."""
    items = np.moveaxis(on_host(array), axis, -1)
    if not items.size:
        return np.full(items.shape[:-1], STRONG_ZERO)
    rows, sums = items.reshape(-1, items.shape[-1]), np.empty(items.shape[:-1])
    count = max(_IN_CACHE // rows.shape[1], 1)
    with np.errstate(all="ignore"):
        for start in range(0, len(rows), count):
            sums.reshape(-1)[start : start + count] = _sums_of_rows(rows[start : start + count])
    return sums


def _sums_of_rows(rows: Array) -> Array:
    while (length := rows.shape[1]) > 1:
        if length % 2:
            pairs = np.add(rows[:, :-1:2], rows[:, 1::2], dtype=np.float64)
            rows = np.concatenate([pairs, rows[:, -1:]], axis=1)
        else:  # as one long row, which NumPy takes in one go
            flat = rows.reshape(-1)
            rows = np.add(flat[::2], flat[1::2], dtype=np.float64).reshape(len(rows), -1)
    return rows[:, 0]


def unbroadcast(array: Array, shape: Shape) -> Array:
    """Sums over the axes along which NumPy would broadcast an array of `shape` to this one."""
    while array.ndim > len(shape):
        array = pairwise_sum(array, 0)
    for axis, size in enumerate(shape):
        if size != array.shape[axis]:
            array = np.expand_dims(pairwise_sum(array, axis), axis)
    return array


def accumulate(target: Array, source: Array) -> None:
    """Does `target += source`, where an element that the target holds twice gets both."""
    if not overlaps_itself(target):
        transfers.assign(target, source, adding=True)
        return
    axes = [axis for axis, size in enumerate(target.shape) if size > 1]
    # A broadcast axis is one sum. Sliding windows are added in as few slices as can be.
    axis = min(axes, key=lambda axis: (target.strides[axis] != 0, target.shape[axis]))
    targets, sources = (np.moveaxis(array, axis, 0) for array in (target, source))
    if target.strides[axis]:
        for i in range(len(targets)):
            accumulate(targets[i, ...], sources[i, ...])
    else:
        accumulate(targets[0, ...], pairwise_sum(sources, 0))


def take(shadow: Array) -> Array:
    """Gives an output's gradient, and clears it: what the output held before was overwritten."""
    bar = transfers.copied(shadow)
    transfers.assign(shadow, STRONG_ZERO)
    return bar


def exported(array: Array, dtype: np.dtype[Any], like: object, *, is_gradient: bool = True) -> Any:
    """Copies to the caller's kind of array, if they gave one `like` it. One number is a scalar."""
    device = device_of(array) if like is not None else None
    copy = transfers.empty(device, array.shape, dtype, like)
    transfers.assign(copy, array)
    if is_gradient:
        transfers.assign(copy, _ZERO, adding=True)  # a strong zero becomes 0.0
    return device.export(copy, like) if device and isinstance(copy, DeviceArray) else copy[()]


def imported(bar: Array, like: Array) -> Array:
    """Copies a user's gradient beside `like`, with 0.0 for each -0.0, which is no strong zero."""
    copy = transfers.empty(device_of(like), like.shape, like.dtype)
    transfers.assign(copy, bar)
    transfers.assign(copy, _ZERO, adding=True)
    return copy


def source_of(array: Array) -> object:
    """Gives what the caller gave for an array on a device, or None in main memory."""
    if not isinstance(array, DeviceArray):
        return None
    return array if array.source is None else array.source
