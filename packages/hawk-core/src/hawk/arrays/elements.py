"""Takes an argument as an array of real numbers, and converts those without losing any silently."""

import numbers
from typing import Any

import numpy as np

from hawk.arrays.reading import inner_axes, read
from hawk.arrays.transfers import copied
from hawk.backend.device import on_host
from hawk.declarations import Declaration
from hawk.errors import BadData, BadValue
from hawk.groups import whole_of
from hawk.ir import Array, Slot, Type

_KINDS = {
    "c": "complex numbers",
    "U": "text",
    "S": "text",
    "T": "text",
    "M": "dates",
    "m": "durations",
}


def as_array(who: str, slot: Slot, value: Any) -> Array:
    """Reads `value` as an array of real numbers. An array is viewed if it allows that."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return value
    name = f"{who}: {whole_of(slot.name)!r}"
    array = read(name, value)
    if inner := inner_axes(value):
        _require_elements(name, slot, array.shape[-inner:])
        array = _samples_last(slot, array, inner)

    if array.dtype.kind == "O" and all(isinstance(x, numbers.Real) for x in array.flat):
        if slot.type.is_float or not all(isinstance(x, numbers.Integral) for x in array.flat):
            try:
                return array.astype(np.float64)
            except OverflowError:
                raise BadValue(f"{name} holds a number too large for a float; use inf") from None
        _require_range(name, slot, array)
        return array.astype(np.int64)
    if array.dtype.kind not in "biuf":
        held = _KINDS.get(array.dtype.kind, f"{array.dtype} data")
        found = f"holds {held}" if array.ndim else f"is {value!r:.40}"
        remedy = "pass real numbers" + (
            ", or declare it Complex" if array.dtype.kind == "c" else ""
        )
        raise BadData(f"{name} {found}, but is declared {Declaration.of(slot)}; {remedy}")
    return array


def shape_of(who: str, slot: Slot, value: Any) -> tuple[int, ...]:
    """Gives the shape that `as_array` would, without looking into an array, which may be lazy."""
    if not hasattr(value, "shape"):
        return as_array(who, slot, value).shape
    if inner := inner_axes(value):
        return _samples_last(slot, read(f"{who}: {slot.name!r}", value), inner).shape
    return tuple(value.shape)


def _require_elements(what: str, slot: Slot, shape: tuple[int, ...]) -> None:
    """Refuses elements of another shape, whose axes could pass for those of the samples."""
    if (slot.shape or slot.axes) and shape != slot.shape:
        raise BadValue(
            f"{what} has elements of the shape {shape}, but is declared "
            f"{Declaration.of(slot)}; make them alike"
        )


def _samples_last(slot: Slot, array: Array, inner: int) -> Array:
    """Moves the samples behind the `inner` axes of elements that are vectors or matrices."""
    has_samples = array.ndim == slot.axes + 1 + inner and not slot.role.is_shared
    return np.moveaxis(array, slot.axes, -1) if has_samples else array


def converted(who: str, slot: Slot, array: Array, type: Type) -> Array:
    """Gives a copy with elements of `type`. Floats may round; nothing else may change."""
    if array.dtype != type.dtype and not type.is_float and array.size:
        name = f"{who}: {slot.name!r}"
        if array.dtype.kind == "f":
            raise BadData(
                f"{name} holds floats, but is declared {Declaration.of(slot)}; "
                f"convert it to {type.dtype} yourself, or declare it a float"
            )
        if not np.can_cast(array.dtype, type.dtype):
            _require_range(name, slot, on_host(array))
    return copied(array, type.dtype)


def _require_range(name: str, slot: Slot, array: Array) -> None:
    low, high = (0, 1) if slot.type is Type.BOOL else (slot.type.lowest, slot.type.highest)
    if array.size and not low <= int(array.min()) <= int(array.max()) <= high:
        remedy = "mend the value, or declare a wider type"
        if slot.type is Type.I64:
            remedy = "mend the value, as no integer is wider"
            if array.dtype.kind == "u":
                remedy += "; for seeds, .astype(np.int64) keeps all 64 bits"
        raise BadValue(
            f"{name} holds a value outside {low} to {high}, which {Declaration.of(slot)} "
            f"cannot hold; {remedy}"
        )
