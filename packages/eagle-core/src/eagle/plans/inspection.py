"""Looks into a result, whose arrays may be any library's, on a device, lazy or traced."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hawk.arrays import in_place, is_on_device, on_host
from hawk.errors import BadType, BadValue, suggestion
from hawk.ir import Array

if TYPE_CHECKING:

    class ResultArray(np.ndarray[Any, np.dtype[Any]], Any):  # type: ignore[misc]
        """An array of the library that the call was made with. An editor offers NumPy's names."""
else:
    ResultArray = Any


def to_numpy(array: Any) -> Array:
    """Gives any library's array in main memory, without its gradient. It computes a lazy one."""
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


def components(
    who: str, planes: Mapping[str, Array], chosen: Sequence[str], axis: int = 0
) -> dict[str, Array]:
    """Gives the rows of some planes by their labels, such as "r[2]". Their axes begin at `axis`.

    `chosen` has names of planes or labels, in the order wanted, or is empty for all.
    """
    found: dict[tuple[str, ...], Array] = {}
    for name, plane in planes.items():
        parts = (
            {".real": plane.real, ".imag": plane.imag} if np.iscomplexobj(plane) else {"": plane}
        )
        for index, ending in itertools.product(np.ndindex(plane.shape[axis:-1]), parts):
            item = f"{name}{[*index] if index else ''}"
            names = name.partition(".")[0], name, item, item + ending
            found[names] = parts[ending][(slice(None),) * axis + index]
    known = dict.fromkeys(name for names in found for name in names)
    for name in chosen:
        if not isinstance(name, str) or name not in known:
            choice = f"; choose from {', '.join([*known][:20]) or 'none'}"
            hint = suggestion(str(name), known) or choice
            hint = "; give each name as an argument" if isinstance(name, list | tuple) else hint
            raise BadValue(f"{who}: there is no {name!r} to draw{hint}")
    return {
        names[-1]: found[names] for name in chosen or planes for names in found if name in names
    }
