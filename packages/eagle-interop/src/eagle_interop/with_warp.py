"""Answers in Warp's arrays. If the call has arrays of vectors, so does the answer."""

import re
from typing import Any

import numpy as np
import warp as wp

from eagle.wrapping import Call
from eagle_interop.libraries import WARP
from eagle_interop.writing import targets_of
from hawk.arrays import as_array, transfers
from hawk.ir import Slot

_NAMED = re.compile(r"(vec|mat)\d+[a-z]+")


def wrap(call: Call) -> Any:
    """Answers a call that has an array of Warp."""
    theirs = {name: x for name, x in call.arguments.items() if isinstance(x, wp.array)}
    outcome, packed = call.run(), _to_pack(call, theirs)
    outputs = {name: theirs[name] for name in targets_of(call) if name in theirs}
    for name, array in outcome.outputs.items():
        if name not in outputs:
            outputs[name] = _packed(packed[name], array) if name in packed else _plain(array)
    return call.answer(outcome._replace(outputs=outputs))


def _to_pack(call: Call, theirs: dict[str, Any]) -> dict[str, Slot]:
    """Finds the outputs that come back with vectors or matrices for elements. Frames never do."""
    if not any(map(WARP.inner_axes, theirs.values())):
        return {}
    return {
        name: slot
        for name, slot in {**call.slots, **call.results}.items()
        if slot.shape and (name not in theirs or WARP.inner_axes(theirs[name]))
    }


def _plain(array: Any) -> Any:
    """Views an output as an array of Warp's scalars."""
    if isinstance(array, np.ndarray):
        return wp.array(array, dtype=wp.dtype_from_numpy(array.dtype), copy=False, device="cpu")
    return array if isinstance(array, wp.array) else wp.from_dlpack(array)


def _packed(slot: Slot, result: Any) -> Any:
    """Copies an output to an array of vectors or matrices, whose parts Warp keeps together."""
    source = as_array("", slot, result)
    scalar = wp.dtype_from_numpy(source.dtype)
    if len(slot.shape) == 1:
        kind = wp.types.vector(*slot.shape, scalar)
    else:
        kind = wp.types.matrix(slot.shape, scalar)
    # Each of those is a new class, which is not `wp.vec3d` to a user who compares or prints it.
    named = (x for name, x in vars(wp).items() if _NAMED.fullmatch(name))
    kind = next((x for x in named if wp.types.types_equal(x, kind)), kind)
    shape = source.shape[: slot.axes] + source.shape[slot.axes + len(slot.shape) :]
    array = wp.empty(shape, kind, device=_plain(result).device)
    transfers.assign(as_array("", slot, array), source)
    return array
