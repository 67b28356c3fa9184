"""Answers in JAX's arrays, also under its transforms. None of those is ever written in place."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.dtypes import canonicalize_dtype

from eagle import SimResult
from eagle.ode import Solution
from eagle.wrapping import Call, Outcome
from eagle_interop.deferring import deferred, eval_shape
from eagle_interop.derivatives import Form, Group, Run
from eagle_interop.jax_operations import bind, narrowed
from eagle_interop.writing import require_pure, targets_of, write_back
from hawk.arrays import structured
from hawk.errors import BadValue

_Arrays = dict[str, Any]


def _register(result: type) -> None:
    """Makes a class of results a pytree, so that it can leave `jit`."""
    fields = dataclasses.fields(result)  # its arrays are those that may hold anything
    arrays = [field.name for field in fields if field.type in (Any, dict[str, Any])]
    others = [field.name for field in fields if field.name not in arrays]
    jax.tree_util.register_dataclass(result, arrays, others)


_register(SimResult)
_register(Solution)
jax.tree_util.register_pytree_node(
    structured.Fields,
    lambda fields: ([dict(fields)], tuple(fields.groups.items())),
    lambda groups, arrays: structured.Fields(arrays[0], dict(groups)),
)


def wrap(call: Call) -> Any:
    """Answers a call that has an array or a tracer of JAX."""
    theirs = {name: x for name, x in call.arguments.items() if isinstance(x, jax.Array)}
    is_traced = any(isinstance(array, jax.core.Tracer) for array in theirs.values())
    require_pure(call, "JAX", call.arguments if is_traced else theirs)
    return call.answer(_traced(call, theirs) if is_traced else _eager(call, theirs))


def _eager(call: Call, theirs: _Arrays) -> Outcome:
    """Runs the call now. NumPy's arrays among its arguments are written in place, as ever."""
    if targets := [name for name in targets_of(call) if name not in theirs]:
        call.replace(written=targets).check()
    outcome = call.replace(inplace=False).run()
    outputs = {name: _taken(call, name, array) for name, array in outcome.outputs.items()}
    write_back(call, targets, outcome.outputs)
    return outcome._replace(outputs=outputs)


def _taken(call: Call, name: str, result: Any) -> Any:
    """Makes JAX's array of a result, where that lies."""
    dtype = canonicalize_dtype(result.dtype)
    if isinstance(result, np.ndarray):
        return jnp.asarray(narrowed(call, name, result, dtype))
    with jax.enable_x64(True):  # or JAX would narrow it, with no check
        return narrowed(call, name, jnp.from_dlpack(result), dtype)


def _traced(call: Call, theirs: _Arrays) -> Outcome:
    """Makes the call a step of the program that JAX is tracing."""
    if call.record:
        raise BadValue(f"{call.name}: a traced call leaves no record; use jax.grad instead")
    call = call.with_known_shapes()
    outputs, remedy = eval_shape(call, theirs), "it through jax.lax.stop_gradient"
    run = Run(deferred(call, theirs), [*theirs], remedy, outputs)
    results = bind(Form(run, Group(True, (*outputs,))), [*theirs.values()])
    return Outcome(dict(zip(outputs, results, strict=True)))
