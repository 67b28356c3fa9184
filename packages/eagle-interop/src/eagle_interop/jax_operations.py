"""A run and its derivatives as one primitive of JAX's, with its rules for each transform."""

import dataclasses
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.dtypes import canonicalize_dtype, float0
from jax.experimental import io_callback
from jax.extend.core import ClosedJaxpr, Primitive
from jax.interpreters import ad, batching, mlir

from eagle.wrapping import Call
from eagle_interop.batches import batch_shape, folded, one_by_one
from eagle_interop.derivatives import Form, Term
from eagle_interop.subnormals import current_mode, in_mode
from hawk.errors import BadValue, NotDifferentiable

_WIDEN = 'call jax.config.update("jax_enable_x64", True) first'
_RUN = Primitive("eagle_run")
# JAX's caches keep a primitive's parameters alive, unless those are jaxprs. A form holds copies of
# tables, so an empty jaxpr stands for it, and it goes when the last program that has that does.
_FORMS: weakref.WeakKeyDictionary[ClosedJaxpr, Form] = weakref.WeakKeyDictionary()
_EMPTY = jax.make_jaxpr(lambda: ())().jaxpr


def bind(form: Form, operands: Sequence[Any]) -> Any:
    """Applies a form to arrays or tracers, and gives its results."""
    _FORMS[key := ClosedJaxpr(_EMPTY, ())] = form
    return _RUN.bind(*operands, key=key)


def narrowed(call: Call, name: str, array: Any, dtype: np.dtype[Any]) -> Any:
    """Converts a result to JAX's type, which may have 32 bits. Only floats may round."""
    with np.errstate(over="ignore"):
        narrow = array if array.dtype == dtype else array.astype(dtype)
    if narrow is not array and dtype.kind != "f" and not (narrow == array).all():
        raise BadValue(
            f"{call.name}: {name!r} ends with a value that JAX's {dtype} cannot hold; {_WIDEN}"
        )
    return narrow


def _shapes(form: Form, *operands: Any) -> list[Any]:
    """Gives the shape and the type of each result."""
    if form.open.is_of_outputs:
        items = [form.run.outputs[name] for name in form.open.names]
    else:
        inputs = (operands[form.run.inputs.index(name)] for name in form.open.names)
        items = [(x.shape[form.batch_axes :], x.dtype) for x in inputs]
    batch = batch_shape(form, operands)
    return [
        jax.core.ShapedArray(batch + shape, canonicalize_dtype(dtype)) for shape, dtype in items
    ]


def _on_host(form: Form, operands: Sequence[Any], shapes: Sequence[Any]) -> list[Any]:
    """Gives the results as NumPy's arrays."""

    def converted(results: Iterable[Any], axes: int = 0) -> list[Any]:
        return [
            np.zeros(like.shape[axes:], like.dtype)
            if x is None
            else narrowed(form.run.call, name, np.asarray(x), like.dtype)
            for name, x, like in zip(form.open.names, results, shapes, strict=True)
        ]

    arrays = [*map(np.asarray, operands)]
    if not form.batch_axes:
        return converted(form.evaluated(arrays))
    if (results := folded(form, arrays)) is not None:
        return converted(results)
    stacks = one_by_one(form, arrays, lambda item: converted(item, form.batch_axes))
    return [np.array(x, y.dtype).reshape(y.shape) for x, y in zip(stacks, shapes, strict=True)]


def _now(form: Form, *operands: Any) -> list[Any]:
    """Runs outside `jit`, where nothing need be compiled and an error is simply raised."""
    arrays = [*map(jnp.asarray, operands)]
    return [*map(jnp.asarray, _on_host(form, arrays, _shapes(form, *arrays)))]


def _later(form: Form, *operands: Any) -> Any:
    """Runs from compiled code. A fault is an effect, which only an impure callback may have."""
    shapes, mode = _shapes(form, *operands), current_mode()
    types = [x.dtype for x in (*operands, *shapes)]

    def callback(*arrays: Any) -> list[Any]:
        if any(canonicalize_dtype(dtype) != dtype for dtype in types):
            raise BadValue(
                f"{form.run.call.name}: JAX runs it on a thread that is not in 64-bit mode, and "
                f"would round its arrays; {_WIDEN}"
            )
        with in_mode(mode):
            return _on_host(form, arrays, shapes)

    return io_callback(
        callback, [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in shapes], *operands
    )


def _summed(terms: Iterable[Term], count: int) -> list[Any]:
    """Gives the sum of the terms at each place, or None where there is none."""
    totals: list[Any] = [None] * count
    for form, operands, places in terms:
        for place, x in zip(places, bind(form, operands), strict=True):
            totals[place] = x if totals[place] is None else totals[place] + x
    return totals


def _known(arrays: Iterable[Any]) -> list[Any]:
    """Gives None for each derivative that is zero for certain, as that of an integer is."""
    return [None if type(x) is ad.Zero or jax.typeof(x).dtype == float0 else x for x in arrays]


def _jvp(form: Form, operands: Sequence[Any], dots: Sequence[Any]) -> tuple[Any, Any]:
    terms, results = [*form.tangent_terms(operands, _known(dots))], bind(form, operands)
    return results, [
        ad.Zero(jax.typeof(x).to_tangent_aval()) if dot is None else jnp.broadcast_to(dot, x.shape)
        for x, dot in zip(results, _summed(terms, len(results)), strict=True)
    ]


def _transposed(form: Form, bars: Sequence[Any], *operands: Any) -> list[Any]:
    wanted = [*map(ad.is_undefined_primal, operands)]
    if any(wanted[: len(form.run.inputs)]):
        raise NotDifferentiable(f"{form}: a run is not known to be linear; use jax.vjp")
    found = _summed(form.cotangent_terms(operands, _known(bars), wanted), len(operands))
    for place, bar in enumerate(found):
        if bar is not None:
            like = operands[place].aval
            axes = tuple(i for i in range(form.batch_axes) if like.shape[i] != bar.shape[i])
            found[place] = bar.sum(axes, keepdims=True) if axes else bar
    return found


def _batched(form: Form, operands: Sequence[Any], axes: Sequence[int | None]) -> tuple[Any, Any]:
    pairs = zip(operands, axes, strict=True)
    stacks = [
        jnp.expand_dims(x, 0) if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in pairs
    ]
    results = bind(dataclasses.replace(form, batch_axes=form.batch_axes + 1), stacks)
    return results, [0] * len(results)


def _by_key(rule: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, key: rule(_FORMS[key], *args)


_RUN.multiple_results = True
_RUN.def_abstract_eval(_by_key(_shapes))
_RUN.def_impl(_by_key(_now))
mlir.register_lowering(_RUN, mlir.lower_fun(_by_key(_later), multiple_results=True))
ad.primitive_jvps[_RUN] = _by_key(_jvp)
ad.primitive_transposes[_RUN] = _by_key(_transposed)
batching.primitive_batchers[_RUN] = _by_key(_batched)
