"""The default values of a kernel's parameters, as JSON and back with the same bits."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hawk.arrays import as_array, is_literal
from hawk.definition import NEEDED, Like
from hawk.ir import Slot

_DTYPES = {np.dtype(code).name for code in "?bhiqBHIQefd"}  # bool, and sized integers and floats


def encoded(who: str, slot: Slot, value: object) -> object:
    """Gives a default as JSON. An array keeps its dtype, which has a say in the precision."""
    if value is None:
        return None
    if isinstance(value, Like):
        return {"needed": True} if value == NEEDED else {"like": value.name}
    array = as_array(who, slot, value)
    if array.dtype.name not in _DTYPES:  # a long double, which no kernel computes in
        array = array.astype(np.float64)
    if is_literal(value):
        return _finite(array.tolist())
    values = _finite(array.ravel().tolist())
    return {"dtype": array.dtype.name, "shape": [*array.shape], "values": values}


def _finite(value: Any) -> object:
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return value if math.isfinite(value) else str(value)  # JSON has no such numbers


def decoded(value: Any) -> object:
    """Reads a default from its JSON. Raises ValueError for what `encoded` cannot have written."""
    if value is None:
        return None
    try:
        # A further key is a later release's, and to overlook it could give a wrong number.
        match value:
            case {"needed": True, **rest} if not rest:
                return NEEDED
            case {"like": str(name), **rest} if name and not rest:
                return Like(name)
            case {"dtype": str(dtype), "shape": list(shape), "values": list(flat), **rest} if (
                dtype in _DTYPES and not rest
            ):
                with np.errstate(all="ignore"):
                    return np.array(_literal(flat), dtype).reshape(shape)
        return _literal(value)
    except (OverflowError, RecursionError, TypeError) as error:
        raise ValueError(error) from None


def likes_fit(values: Mapping[str, object], slots: Iterable[Slot]) -> bool:
    """Whether each `Like` but `NEEDED` is a table's or a series', and names one of as many axes."""
    axes = {slot.name: slot.axes for slot in slots}
    likes = ((key, value.name) for key, value in values.items() if isinstance(value, Like))
    return all(
        model == NEEDED.name or (key != model and 0 < axes[key] == axes.get(model))
        for key, model in likes
    )


def _literal(value: object) -> object:
    if isinstance(value, list):
        return tuple(map(_literal, value))
    if value in ("inf", "-inf", "nan"):
        return float(str(value))
    if not isinstance(value, int | float):
        raise ValueError(value)
    return value
