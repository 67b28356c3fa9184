"""Answers in JAX's arrays, also under `jit` and `grad`. None of those is ever written in place."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jax.dtypes import canonicalize_dtype

from eagle import SimResult
from eagle.diff import reverse
from eagle.ode import Solution
from eagle.wrapping import Call, Outcome
from eagle_interop.deferring import deferred, eval_shape
from eagle_interop.subnormals import current_mode, in_mode
from eagle_interop.writing import require_gradients, require_pure, targets_of, write_back
from hawk.errors import BadValue

_Arrays = dict[str, Any]
_WIDEN = 'call jax.config.update("jax_enable_x64", True) first'


def _register(result: type) -> None:
    """Makes a class of results a pytree, so that it can leave `jit`."""
    fields = dataclasses.fields(result)  # its arrays are those that may hold anything
    arrays = [field.name for field in fields if field.type in (Any, dict[str, Any])]
    others = [field.name for field in fields if field.name not in arrays]
    jax.tree_util.register_dataclass(result, arrays, others)


_register(SimResult)
_register(Solution)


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
    outputs = {
        name: jnp.asarray(_narrowed(call, name, array, canonicalize_dtype(array.dtype)))
        if isinstance(array, np.ndarray)
        else jnp.from_dlpack(array)
        for name, array in outcome.outputs.items()
    }
    write_back(call, targets, outcome.outputs)
    return outcome._replace(outputs=outputs)


def _narrowed(call: Call, name: str, array: Any, dtype: np.dtype[Any]) -> Any:
    """Converts a result to JAX's type, which may have 32 bits. Only floats may round."""
    with np.errstate(over="ignore"):
        narrow = np.asarray(array).astype(dtype, copy=False)
    if narrow is not array and dtype.kind != "f" and not np.array_equal(narrow, array):
        raise BadValue(
            f"{call.name}: {name!r} ends with a value that JAX's {dtype} cannot hold; {_WIDEN}"
        )
    return narrow


def _traced(call: Call, theirs: _Arrays) -> Outcome:
    """Makes the call a step of the program that JAX is tracing."""
    if call.record:
        raise BadValue(f"{call.name}: a traced call leaves no record; use jax.grad instead")
    callbacks = _Callbacks(call, theirs)
    launch = jax.custom_vjp(callbacks.launch)
    launch.defvjp(callbacks.launch_and_keep, callbacks.pull_back, symbolic_zeros=True)
    return Outcome(launch(theirs))


class _Callbacks:
    """A run as a step of a JAX program, and its reverse, which runs it again with a record.

    It outlives the trace, so it keeps no tracer.
    """

    def __init__(self, call: Call, theirs: _Arrays) -> None:
        self.outputs = {
            name: jax.ShapeDtypeStruct(shape, canonicalize_dtype(dtype))
            for name, (shape, dtype) in eval_shape(call, theirs).items()
        }
        self.inputs = {name: jax.ShapeDtypeStruct(x.shape, x.dtype) for name, x in theirs.items()}
        self.call, self.mode = deferred(call, theirs), current_mode()

    def launch(self, inputs: _Arrays) -> _Arrays:
        return self._callback(self._forward, self.outputs, inputs)

    def launch_and_keep(self, primals: _Arrays) -> tuple[_Arrays, tuple[_Arrays, _Arrays]]:
        inputs = {name: primal.value for name, primal in primals.items()}
        varied = {name: x for name, x in inputs.items() if primals[name].perturbed and _is_float(x)}
        require_gradients(self.call, varied, "it through jax.lax.stop_gradient")
        return self.launch(inputs), (inputs, varied)

    def pull_back(self, kept: tuple[_Arrays, _Arrays], bars: _Arrays) -> tuple[_Arrays]:
        inputs, varied = kept
        seeds = {
            name: bar
            for name, bar in bars.items()
            if _is_float(self.outputs[name]) and not isinstance(bar, SymbolicZero)
        }
        wanted = {name: self.inputs[name] for name in varied}
        found = self._callback(partial(self._backward, [*wanted]), wanted, inputs, seeds)
        return (dict.fromkeys(inputs) | found,)

    def _run(self, inputs: _Arrays, *, record: bool) -> Outcome:
        return self.call.replace(arguments={**self.call.arguments, **inputs}, record=record).run()

    def _forward(self, inputs: _Arrays) -> Mapping[str, Any]:
        return self._run(inputs, record=False).outputs

    def _backward(self, wanted: list[str], inputs: _Arrays, seeds: _Arrays) -> Mapping[str, Any]:
        return reverse(self._run(inputs, record=True).record, seeds, wanted)

    def _callback(
        self, work: Callable[..., Mapping[str, Any]], results: _Arrays, *operands: _Arrays
    ) -> _Arrays:
        """Has JAX call `work` with NumPy's arrays, when the `operands` have values."""
        types = [x.dtype for x in jax.tree.leaves((results, operands))]

        def on_host(*arrays: _Arrays) -> _Arrays:
            if any(canonicalize_dtype(dtype) != dtype for dtype in types):
                raise BadValue(
                    f"{self.call.name}: JAX runs it on a thread that is not in 64-bit mode, and "
                    f"would round its arrays; {_WIDEN}"
                )
            with in_mode(self.mode):
                made = work(*jax.tree.map(np.asarray, arrays))
                return {n: _narrowed(self.call, n, made[n], x.dtype) for n, x in results.items()}

        return dict(jax.pure_callback(on_host, results, *operands, vmap_method="sequential"))


def _is_float(array: Any) -> bool:
    return bool(jnp.issubdtype(array.dtype, jnp.floating))
