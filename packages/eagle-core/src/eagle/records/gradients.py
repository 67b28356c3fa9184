"""Arithmetic on arrays of gradients, wherever they lie. Every sum has a fixed order."""

from typing import Any

import numpy as np

from eagle.records import Shape
from hawk.arrays import memory, transfers
from hawk.backend.device import Device, DeviceArray, device_of, on_host
from hawk.ir.types import Array

#: What no seed has reached. Unlike a zero it stays nothing when it meets an inf, and adding to it
#: changes no bit. `hawk.diff` reads and writes it in a request that `is_signed`.
NOTHING = np.array(-0.0)


def nothing(
    device: Device | None, shape: Shape, dtype: np.dtype[Any], like: object = None
) -> Array:
    array = transfers.empty(device, shape, dtype, like)
    transfers.assign(array, NOTHING)
    return array


def total(array: Array, axis: int = -1) -> Array:
    """The sum along an axis, in main memory, by neighbouring pairs as in `eagle.nodes.reduce`."""
    sums = np.moveaxis(on_host(array), axis, 0).astype(np.float64, copy=False)
    with np.errstate(all="ignore"):
        while len(sums) > 1:
            sums, odd = sums[::2].copy(), sums[1::2]
            sums[: len(odd)] += odd
    return sums[0, ...] if len(sums) else np.full(sums.shape[1:], NOTHING)


def unbroadcast(array: Array, shape: Shape) -> Array:
    """The sum over the axes along which NumPy would broadcast an array of `shape` to this one."""
    while array.ndim > len(shape):
        array = total(array, 0)
    for axis, size in enumerate(shape):
        if size != array.shape[axis]:
            array = np.expand_dims(total(array, axis), axis)
    return array


def accumulate(target: Array, source: Array) -> None:
    """`target += source`, where an element that the target holds twice gets both."""
    if not memory.overlaps_itself(target):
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
        accumulate(targets[0, ...], total(sources, 0))


def taken(shadow: Array) -> Array:
    """A gradient, whose place is left with nothing: the value before it was overwritten."""
    bar = transfers.copied(shadow)
    transfers.assign(shadow, NOTHING)
    return bar


def handed_over(array: Array, dtype: np.dtype[Any], like: object, *, is_signed: bool = True) -> Any:
    """A copy as the caller's kind of array, if they gave one `like` it. One number is a scalar."""
    device = device_of(array) if like is not None else None
    copy = transfers.empty(device, array.shape, dtype, like)
    transfers.assign(copy, array)
    if is_signed:
        transfers.assign(copy, np.array(0.0), adding=True)
    return device.export(copy, like) if device and isinstance(copy, DeviceArray) else copy[()]


def is_nothing(bar: Array) -> bool:
    values = on_host(bar)
    return not values.any() and bool(np.signbit(values).all())


def signed(bar: Array, like: Array) -> Array:
    """A user's gradient beside `like`. A -0.0 in it is a zero, and must not pass for nothing."""
    copy = transfers.empty(device_of(like), like.shape, like.dtype)
    transfers.assign(copy, bar)
    transfers.assign(copy, np.array(0.0), adding=True)
    return copy


def source_of(array: Array) -> object:
    """What the caller gave for an array on a device, or None in main memory."""
    if not isinstance(array, DeviceArray):
        return None
    return array if array.source is None else array.source
