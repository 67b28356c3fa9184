"""The one argument checker under every way to run. It refuses before anything is written."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hawk.arrays import Argument, is_literal, memory, require_aligned
from hawk.backend import Backend, Device
from hawk.backend.discovery import choose
from hawk.definition import Like, Signature
from hawk.errors import BadValue, out_of_memory
from hawk.ir import Array, Role, Slot, Type
from hawk.running.inference import common_device, common_precision, common_samples
from hawk.running.options import Settings, whole_number
from hawk.running.planes import Plane, Use


class Checked(NamedTuple):
    """Arguments as `hawk.backend.Arguments` promises them, and the backend that they chose."""

    backend: Backend
    arrays: dict[str, Array]
    samples: int
    first_sample: int
    precision: Type
    #: Off the host: the device, and an array that the caller gave there, if they gave any.
    device: Device | None = None
    like: object = None
    #: The arrays that are written where the caller has them.
    in_place: Sequence[str] = ()

    def dtype_of(self, slot: Slot) -> np.dtype[Any]:
        """Gives the type of a slot's array, in this precision."""
        return (self.precision if slot.type is Type.FLOAT else slot.type).dtype


def check(
    signature: Signature,
    given: Mapping[str, object],
    options: Mapping[str, object],
    written: Collection[str],
    use: Use,
    settings: Settings,
) -> Checked:
    """Chooses the backend, and gives the arguments as it takes them. `written` names outputs."""
    placed = {
        slot.name: given[slot.name]
        for slot in signature.slots
        if slot.name in given and _chooses_backend(slot, given[slot.name])
    }
    backend = choose(signature.name, settings.targets, placed)
    with out_of_memory(signature.name):
        planes = _planes(signature, given, use, written)
        return _checked(signature.name, planes, options, use, backend, settings.precision)


def _chooses_backend(slot: Slot, value: object) -> bool:
    """Whether an argument's place decides the backend. A value that all samples share has none."""
    if slot.role is Role.PARAM or is_literal(value):
        return False
    return bool(slot.axes) or not isinstance(value, np.ndarray) or value.shape != slot.shape


def _checked(
    who: str,
    planes: list[Plane],
    options: Mapping[str, object],
    use: Use,
    backend: Backend,
    precision: Type | None,
) -> Checked:
    foreign = (
        Argument(plane.slot.name, plane.value, plane.has_samples, bool(plane.slot.axes))
        for plane in planes
        if plane.array is not plane.value and plane.array.ndim
    )
    require_aligned(who, foreign)

    device, like = common_device(who, planes, use, backend)
    asked = options.get("samples")
    asked = None if asked is None else whole_number(who, "samples", asked)
    samples = common_samples(who, planes, asked)
    first_sample = whole_number(who, "first_sample", options.get("first_sample", 0))
    if first_sample + samples > Type.I64.highest:
        raise BadValue(f"{who}: first_sample is {first_sample}; sample numbers must fit an int64")

    cause = "scalar_type says so"
    if precision is None:
        precision, cause = common_precision(who, planes, use)
    outputs = [plane for plane in planes if plane.is_output and use is not Use.READ]
    for plane in outputs:
        plane.prepare_output(samples, precision, use, cause, device, like)
    for a, b in itertools.combinations(outputs, 2):
        if memory.overlap(a.array, b.array):
            raise BadValue(
                f"{who}: the outputs {a.slot.name!r} and {b.slot.name!r} share memory; "
                "give each its own array"
            )
    for plane in planes:
        if plane not in outputs:
            plane.prepare_input(samples, precision, use, outputs)
    arrays = {plane.slot.name: plane.array for plane in planes}
    in_place = [plane.slot.name for plane in outputs]
    return Checked(backend, arrays, samples, first_sample, precision, device, like, in_place)


def _planes(
    signature: Signature, given: Mapping[str, object], use: Use, written: Collection[str]
) -> list[Plane]:
    planes: dict[str, Plane] = {}
    for slot in sorted(signature.slots, key=lambda slot: type(given.get(slot.name)) is Like):
        value: object = given.get(slot.name, False)
        lengths = None
        is_there = slot.name in given or slot.role.is_mask
        if isinstance(value, Like):
            model, value = planes.get(value.name), False
            lengths = model.shape[: slot.axes] if model else None
            is_there = model is not None and not (use is Use.HOLD and slot.name in written)
        if not is_there and (
            slot.role is not Role.MUTABLE or use is Use.HOLD or slot.name in given
        ):
            raise signature.missing(slot)
        planes[slot.name] = Plane(signature.name, slot, value, slot.name in written, lengths)
    return [planes[slot.name] for slot in signature.slots]


def check_param(who: str, slot: Slot, value: object, precision: Type) -> Array:
    """Checks a param's value alone, and gives it as `check` would."""
    plane = Plane(who, slot, value, is_output=False)
    plane.prepare_input(0, precision, Use.CALL, [])
    return plane.array
