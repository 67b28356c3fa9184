"""What a call that runs later needs now: its arguments as they are, and its outputs' shapes."""

import copy
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from eagle.wrapping import Call
from hawk.arrays.elements import as_array
from hawk.arrays.reading import is_literal
from hawk.definition import Like
from hawk.errors import BadData, BadType, BadValue
from hawk.running.options import whole_number


class Output(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


def postponed(call: Call, lazy: Collection[str]) -> Call:
    """The call without its `lazy` arguments. It writes none of the rest, nor sees them change."""
    arguments = {
        name: copy.deepcopy(value)
        if is_literal(value) or isinstance(value, Like)
        else as_array(call.name, call.slots[name], value).copy()
        for name, value in call.arguments.items()
        if name not in lazy
    }
    return call.replace(arguments=arguments, inplace=False, progress=False)


def samples_of(call: Call) -> int:
    lengths = {
        repr(name): call.shape(name)[-1] for name in call.arguments if call.has_samples(name)
    }
    if (asked := call.options.get("samples")) is not None:
        lengths["samples="] = whole_number(call.name, "samples", asked)
    if not lengths:
        raise BadType(
            f"{call.name}: no argument has an axis of samples; pass an array, or samples="
        )
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise BadValue(f"{call.name}: the samples differ in number ({listed}); make them alike")
    return int(lengths.popitem()[1])


def rehearse(call: Call, lazy: Collection[str]) -> dict[str, Output]:
    """The outputs, by a run over no samples, which also checks the arguments and compiles."""
    stand_ins = {
        name: _like(call, name) if name in lazy else _emptied(call, name) for name in call.arguments
    }
    options = {**call.options, "samples": 0}
    empty = call.replace(arguments=stand_ins, options=options, inplace=False, progress=False).run()
    samples = samples_of(call)
    return {
        name: Output((*array.shape[:-1], samples), array.dtype)
        if name not in call.slots or not call.slots[name].role.is_shared
        else Output(array.shape, array.dtype)
        for name, array in empty.outputs.items()
    }


def _ends_in_samples(call: Call, name: str) -> bool:
    """An argument of a wrong shape keeps it, so that the refusal and its advice fit."""
    slot = call.slots[name]
    return call.has_samples(name) and call.shape(name)[slot.axes : -1] == slot.shape


def _like(call: Call, name: str) -> object:
    """In place of a lazy array. Ones pass any check that a value be positive."""
    shape, dtype = call.shape(name), call.arguments[name].dtype
    if not isinstance(dtype, np.dtype):
        raise BadData(f"{call.name}: {name!r} holds {dtype} data; pass real numbers")
    if dtype.kind == "f" and not call.slots[name].type.is_float:
        raise BadData(
            f"{call.name}: {name!r} holds floats; convert it to {call.slots[name].type.dtype} "
            "yourself, or declare it a float"
        )
    shape = (*shape[:-1], 0) if _ends_in_samples(call, name) else shape
    return np.broadcast_to(np.ones((), dtype), shape)


def _emptied(call: Call, name: str) -> object:
    """An argument without its samples. A list stays one, for it has no say in the precision."""
    value = call.arguments[name]
    if not _ends_in_samples(call, name):
        return value
    array = as_array(call.name, call.slots[name], value)[..., :0]
    return array.tolist() if is_literal(value) else array
