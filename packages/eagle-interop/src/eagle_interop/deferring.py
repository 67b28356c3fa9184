"""Prepares a call that runs later: copies its arguments, and finds its outputs' shapes."""

import copy
from collections.abc import Collection
from typing import Any

import numpy as np

from eagle.wrapping import Call
from hawk.arrays import as_array, is_literal
from hawk.errors import BadData, BadType, BadValue
from hawk.running import whole_number

ShapeDtype = tuple[tuple[int, ...], np.dtype[Any]]


def deferred(call: Call, lazy: Collection[str]) -> Call:
    """Gives the call without its `lazy` arguments, and with copies of the rest."""
    arguments = {
        name: copy.deepcopy(value)
        if is_literal(value)
        else as_array(call.name, call.slots[name], value).copy()
        for name, value in call.arguments.items()
        if name not in lazy
    }
    return call.replace(arguments=arguments, inplace=False, progress=False)


def samples_of(call: Call) -> int:
    """Counts a call's samples from its arguments' shapes alone."""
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


def eval_shape(call: Call, lazy: Collection[str]) -> dict[str, ShapeDtype]:
    """Finds the outputs' shapes and dtypes by a run over no samples, which checks and compiles."""
    stand_ins = {
        name: _like(call, name) if name in lazy else _emptied(call, name) for name in call.arguments
    }
    options = {**call.options, "samples": 0}
    empty = call.replace(arguments=stand_ins, options=options, inplace=False, progress=False).run()
    samples = samples_of(call)
    shared = {name for name, slot in call.slots.items() if slot.role.is_shared}
    return {
        name: (array.shape if name in shared else (*array.shape[:-1], samples), array.dtype)
        for name, array in empty.outputs.items()
    }


def _ends_in_samples(call: Call, name: str) -> bool:
    """Tells whether an argument has the declared shape, and then an axis of samples.

    Only such a one is emptied. Any other keeps its shape, so that the error quotes that.
    """
    slot = call.slots[name]
    return call.has_samples(name) and call.shape(name)[slot.axes : -1] == slot.shape


def _like(call: Call, name: str) -> object:
    """Makes a stand-in for a lazy array: ones, which pass any check that a value be positive."""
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
    """Drops an argument's samples. A list stays a list, which has no say in the precision."""
    value = call.arguments[name]
    if not _ends_in_samples(call, name):
        return value
    array = as_array(call.name, call.slots[name], value)[..., :0]
    return array.tolist() if is_literal(value) else array
