"""Answers in Warp's arrays, and tells a `wp.Tape` of the run. Arrays of vectors stay so."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import warp as wp

from eagle.diff import Record, reverse
from eagle.wrapping import Call, Outcome
from eagle_interop.libraries import WARP, paused_tape
from eagle_interop.writing import require_gradients, targets_of
from hawk.arrays import as_array, transfers
from hawk.ir import Slot

_Arrays = Mapping[str, Any]
_NAMED = re.compile(r"(vec|mat)\d+[a-z]+")


def wrap(call: Call) -> Any:
    """Answers a call that has an array of Warp."""
    theirs = {name: x for name, x in call.arguments.items() if isinstance(x, wp.array)}
    with paused_tape() as tape:
        varied = {
            name: x for name, x in theirs.items() if tape and x.requires_grad and _is_float(x)
        }
        require_gradients(call, varied, "an array without requires_grad")
        outcome, packed = (
            call.replace(record=call.record or bool(varied)).run(),
            _to_pack(call, theirs),
        )
        outputs = {name: theirs[name] for name in targets_of(call) if name in theirs}
        for name, array in outcome.outputs.items():
            if name not in outputs:
                outputs[name] = _packed(packed[name], array) if name in packed else _plain(array)
                if varied and _is_float(outputs[name]):
                    # A bound kernel writes the same memory at its next launch.
                    outputs[name] = wp.clone(outputs[name], requires_grad=True)
    if varied:
        seeded = {name: x for name, x in outputs.items() if x.requires_grad and _is_float(x)}
        backward = partial(_pull_back, outcome.record, call.slots, seeded, varied)
        tape.record_func(backward, [*varied.values(), *seeded.values()])
    return call.answer(Outcome(outputs, outcome.record if call.record else None))


def _is_float(array: Any) -> bool:
    return getattr(array.dtype, "_wp_scalar_type_", array.dtype) in (
        wp.float32,
        wp.float64,
        wp.float16,
    )


def _pull_back(
    record: Record | None, slots: Mapping[str, Slot], outputs: _Arrays, inputs: _Arrays
) -> None:
    """Moves the gradients of a run's outputs to its inputs, as a `wp.launch`'s adjoint does."""
    found = reverse(record, {name: array.grad for name, array in outputs.items()}, inputs)
    for array in outputs.values():
        if not getattr(array, "retain_grad", False):
            array.grad.zero_()
    for name, array in inputs.items():
        target, bar = (as_array("", slots[name], side) for side in (array.grad, found[name]))
        transfers.assign(target, bar, adding=True)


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
