"""Looking at a result, whose arrays may be any library's, on a device, lazy or traced."""

from typing import Any

import numpy as np

from hawk.arrays.reading import in_place, is_on_device
from hawk.backend.device import on_host
from hawk.errors import BadType
from hawk.ir.types import Array


def near(array: Any) -> Array:
    """Any library's array in main memory, apart from its gradient. A lazy one is computed."""
    if is_traced(array):
        raise BadType(
            "a result has no values yet under a transform such as jax.jit; compute with its "
            "arrays, as in result.finished.all(), or return it and ask outside"
        )
    array = array.detach() if hasattr(array, "detach") else array
    is_memory = is_on_device(array) or hasattr(array, "__array_interface__")
    return on_host(in_place("a result", array)) if is_memory else np.asarray(array)


def is_lazy(array: Any) -> bool:
    """Whether looking into an array would start a computation, or is not possible yet."""
    try:
        return not is_on_device(array) and not array.__dlpack_device__()
    except Exception:  # a tracer raises an error of its own
        return True


def is_traced(array: Any) -> bool:
    """Whether it has an abstract value, and no other."""
    return hasattr(array, "aval") and is_lazy(array)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
