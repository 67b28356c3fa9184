"""Makes and copies arrays wherever they lie. On a device, a tiny kernel does what has strides."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from hawk.backend import Arguments, Backend, ControlBlock, Device, Executable
from hawk.backend.device import device_of, layout_of, on_host, viewed
from hawk.backend.driving import drive
from hawk.ir import Array, Program, Role, Row, Slot, Type
from hawk.ir.builder import Builder
from hawk.system.cache import Cache

__all__ = ["assign", "copied", "empty", "frozen", "placed", "reshaped", "rows", "transfer", "zeros"]

#: The elements that a kernel's arrays may have.
TYPES = {t.dtype: t for t in (Type.F64, Type.F32, Type.I64, Type.I32, Type.U32, Type.BOOL)}


def empty(
    device: Device | None, shape: Sequence[int], dtype: np.dtype[Any], like: object = None
) -> Array:
    return device.empty(shape, dtype, like) if device else np.empty(shape, dtype)


def zeros(device: Device | None, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    if device is None:
        return np.zeros(shape, dtype)  # it costs nothing until it is touched
    assign(array := device.empty(shape, dtype), np.zeros((), dtype))
    return array


def placed(device: Device | None, array: Array) -> Array:
    """Puts an array on a device: it is copied, unless it is there. What is broadcast stays so."""
    if device is None or device_of(array):
        return array
    core = np.asarray(_core(array), order="C")
    copy = device.empty(core.shape, core.dtype)
    device.upload(copy, core)
    return copy if core.shape == array.shape else np.broadcast_to(copy, array.shape)


def copied(array: Array, dtype: np.dtype[Any] | None = None, like: object = None) -> Array:
    """Makes a contiguous copy on the array's device, with elements of `dtype` if that is given."""
    copy = empty(device_of(array), array.shape, dtype or array.dtype, like)
    assign(copy, array)
    return copy


def reshaped(array: Array, shape: Sequence[int]) -> Array:
    """Gives an array in another shape. It is a view if the array is contiguous."""
    if device_of(array) and not array.flags.c_contiguous:
        array = copied(array)
    return viewed(array, layout_of(array).reshape(shape))


def frozen(array: Array) -> Array:
    """Makes a copy on the array's device. What is broadcast stays so."""
    core = copied(_core(array))
    return core if core.shape == array.shape else np.broadcast_to(core, array.shape)


def _core(array: Array) -> Array:
    return array[(..., *(slice(None if stride else 1) for stride in array.strides))]


def assign(target: Array, source: Array, *, adding: bool = False) -> None:
    """Does `target[...] = source`, or `target += source`."""
    device = device_of(target)
    if device is None:
        with np.errstate(all="ignore"):
            if adding:
                target += on_host(source).astype(target.dtype, copy=False)
            else:
                target[...] = on_host(source)
        return
    is_elsewhere = device_of(source) not in (None, device)
    if is_elsewhere or source.dtype not in TYPES or not source.flags.aligned:
        source = copied(on_host(source), target.dtype)
    role = Role.INPUT if source.ndim or device_of(source) else Role.PARAM
    executable = _compiled(device.backend, role, TYPES[source.dtype], TYPES[target.dtype], adding)
    spread = np.broadcast_to(source if role is Role.PARAM else placed(device, source), target.shape)
    for x, out in rows(spread, target):
        arrays = {"x": source if role is Role.PARAM else x, "out": out}
        arguments = Arguments(arrays, len(out), 0, ControlBlock(), device)
        drive(executable.bind(arguments), (0, len(out)), arguments.control)


def rows(source: Array, target: Array, *, merge: bool = True) -> list[tuple[Array, Array]]:
    """Pairs the rows of two arrays of one shape: at least one, and few if it may `merge` axes."""
    pair = [layout_of(source), layout_of(target)]
    if not target.size:
        pair = [layout.reshape(0) for layout in pair]
    elif merge or not target.ndim:
        views = np.nditer(pair, op_flags=[["readonly"], ["readwrite"]]).itviews
        longest = int(np.argmax(np.atleast_1d(views[1]).shape))
        pair = [np.moveaxis(np.atleast_1d(view), longest, -1) for view in views]
    return [
        (viewed(source, pair[0][index]), viewed(target, pair[1][index]))
        for index in np.ndindex(pair[1].shape[:-1])
    ]


def transfer(role: Role, source: Type, target: Type, adding: bool = False) -> Program:
    """Writes the program `out = x` or `out += x`, where `x` has that role."""
    builder = Builder()
    value = builder.op("load", type=source, attribute=Row("x", 0))
    value = builder.op("convert", value, type=target)
    if adding:
        value = builder.op("add", builder.op("load", type=target, attribute=Row("out", 0)), value)
    body = builder.block.region([value])
    slots = Slot("x", role, source), Slot("out", Role.MUTABLE, target)
    return Program("transfer", slots, body, (Row("out", 0),))


@functools.cache
def _compiled(backend: Backend, role: Role, source: Type, target: Type, adding: bool) -> Executable:
    return backend.compile(transfer(role, source, target, adding), Cache())
