"""What `resume=` gives a simulation, and the checks that it goes on as the same run."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from eagle.plans.inspection import counted
from eagle.simulation.models import Model
from eagle.simulation.results import SimResult
from eagle.wrapping import Call
from hawk.arrays import (
    as_array,
    device_of,
    in_place,
    is_literal,
    is_on_device,
    same_view,
    shape_of,
    structured,
    transfers,
)
from hawk.errors import BadData, BadType, BadValue
from hawk.groups import IMAG, PARTS, REAL, whole_of
from hawk.ir import Role
from hawk.running import Checked, Declaration, Like, schedule, whole_number

_SAME_MODEL = "resume it with the model that made it"
_KINDS = {"f": "floats", "i": "integers", "u": "integers", "b": "bools"}


def resumed(
    model: Model, earlier: object, given: Mapping[str, Any], options: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Gives the arguments and the options, with what an earlier result puts in their place."""
    who = model.signature.name
    if not isinstance(earlier, SimResult):
        raise BadType(
            f"{who}: resume is a {type(earlier).__name__}; "
            "pass what simulate or eagle.SimResult.load(path) gives"
        )
    earlier._require_intact(f"{who}: cannot resume")
    state = _by_slots(earlier)
    _require_same_state(model, earlier, state)
    first = whole_number(who, "first_sample", options.get("first_sample", earlier.first_sample))
    if first != earlier.first_sample:
        raise BadValue(
            f"{who}: first_sample is {first}, but was {earlier.first_sample} in the run to "
            "resume; leave it out"
        )
    for name, array in state.items() if options.get("inplace") else ():
        passed = given.get(name, array)
        is_other = passed is not array and not (isinstance(passed, Like) or is_literal(passed))
        if is_other and not (name.endswith(PARTS) and _are_same(passed, array)):
            raise BadValue(
                f"{who}: inplace=True writes to the arrays of the run to resume, so the {name!r} "
                "that was passed would not change; leave it out"
            )
    steps, finished = (slot.name for slot in schedule.RESUMED)
    taken = {**state, steps: earlier.sample_steps, finished: earlier.finished}
    return {**given, **taken}, {**options, "first_sample": first}


def _by_slots(earlier: SimResult) -> dict[str, Any]:
    """Gives a result's state, with the two parts of what is complex."""
    state: dict[str, Any] = {}
    for name, array in earlier.state.items():
        if structured.is_complex(array):
            state[name + REAL], state[name + IMAG] = structured.complex_parts(repr(name), array)
        else:
            state[name] = array
    return state


def _are_same(a: object, b: object) -> bool:
    return same_view(in_place("the state", a), in_place("the state", b))


def _require_same_state(model: Model, earlier: SimResult, state: Mapping[str, Any]) -> None:
    who, names = model.signature.name, [slot.name for slot in model.state]
    if set(names) != set(state):
        is_refinement = schedule.STOP_STEPS.name in set(names) ^ set(state)
        raise BadValue(
            f"{who}: its state is {', '.join(names) or 'nothing'}, but that of the run to resume "
            f"is {', '.join(state) or 'nothing'}; {_SAME_MODEL}"
            + (", and with the same refine_stop" if is_refinement else "")
        )
    # The checker would take a plane of three samples for one vector that they all share.
    for slot in model.state:
        shape = shape_of(who, slot, state[slot.name])
        each = slot.shape if slot.role.is_shared else (*slot.shape, earlier.n)
        if shape[slot.axes :] != each or bool(slot.axes) != (
            whole_of(slot.name) in earlier._indexed
        ):
            raise BadValue(
                f"{who}: {slot.name!r} is declared {Declaration.of(slot)}, and was declared "
                f"otherwise in the run to resume, where it has the shape {shape}; {_SAME_MODEL}"
            )


def require_same_samples(call: Call) -> None:
    (n,) = call.shape(schedule.RESUMED[0].name)
    lengths = {
        repr(name): call.shape(name)[-1] for name in call.arguments if call.has_samples(name)
    }
    if "samples" in call.options:
        lengths["samples="] = whole_number(call.name, "samples", call.options["samples"])
    for name, length in lengths.items():
        if length != n:
            raise BadValue(
                f"{call.name}: {name} has {counted(length, 'sample')}, but the run to resume has "
                f"{n:,}; pass the arguments of those same samples"
            )


def on_one_device(call: Call, state: Collection[str]) -> dict[str, Any]:
    """Gives the arguments, with state that came from a file moved to the others' device."""
    arguments = dict(call.arguments)
    taken = {*state, *(slot.name for slot in schedule.RESUMED)}
    far = [
        name
        for name, value in arguments.items()
        if name not in taken and call.slots[name].role is not Role.PARAM and is_on_device(value)
    ]
    if call.inplace or not far:
        return arguments
    like = arguments[far[0]]
    device = device_of(as_array(call.name, call.slots[far[0]], like))
    for name in taken:
        if device and isinstance(array := arguments[name], np.ndarray):
            transfers.assign(copy := device.empty(array.shape, array.dtype, like), array)
            arguments[name] = device.export(copy, like)
    return arguments


def require_same_types(call: Call, state: Collection[str], checked: Checked) -> None:
    """Refuses state that the checker has converted, for the run would go on with other bits."""
    for name in state:
        before = as_array(call.name, call.slots[name], call.arguments[name]).dtype
        now = checked.arrays[name].dtype
        if _KINDS.get(before.kind) != _KINDS[now.kind]:
            raise BadData(
                f"{call.name}: {name!r} holds {_KINDS[now.kind]}, but {before} in the run to "
                f"resume; {_SAME_MODEL}"
            )
        if now.kind == "f" and before.itemsize != now.itemsize:
            raise BadData(
                f"{call.name}: the run to resume was in {before.name}, and would go on in {now}; "
                f"deploy the model with scalar_type={before.name!r}"
            )
