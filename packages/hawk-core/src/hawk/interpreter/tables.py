"""What the operations on tables and series mean. Samples that collide go in their order."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hawk.ir import Array, Slot


def _least(a: Any, b: Any) -> Any:
    return b if b != b or b < a or (a == b and np.signbit(b)) else a


def _greatest(a: Any, b: Any) -> Any:
    return b if b != b or a < b or (a == b and np.signbit(a)) else a


_CHANGES: dict[str, Callable[..., Any]] = {
    "write": lambda old, new: new,
    "atomic_add": np.add,
    "atomic_min": _least,
    "atomic_max": _greatest,
    "atomic_exchange": lambda old, new: new,
    "atomic_cas": lambda old, expected, new: new if old.tobytes() == expected.tobytes() else old,
}


def access(
    name: str, array: Array, slot: Slot, component: int, operands: list[Array], samples: Array
) -> Sequence[Array]:
    """Does the operation `name` for each of the samples, and gives its results."""
    indices, values = operands[: slot.axes], operands[slot.axes :]
    if not array.size:
        array = np.zeros([max(length, 1) for length in array.shape], array.dtype)
    place = [np.where((i >= 0) & (i < n), i, 0) for i, n in zip(indices, array.shape, strict=False)]
    place += [np.full(len(samples), i) for i in np.unravel_index(component, slot.shape)]
    if not slot.role.is_shared:
        place.append(samples)

    old = array[tuple(place)]
    if values and not slot.role.is_shared:
        array[tuple(place)] = values[0]
    elif values:
        for i, where in enumerate(zip(*place, strict=True)):
            old[i] = array[where]
            array[where] = _CHANGES[name](old[i], *(value[i] for value in values))
    # A bool's byte may be any number.
    return () if name == "write" else [old.view(np.uint8) != 0 if old.dtype == bool else old]
