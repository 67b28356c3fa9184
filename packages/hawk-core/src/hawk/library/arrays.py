"""The functions and methods that make vectors and matrices, or move their items."""

from functools import partial
from typing import Any

import numpy as np

import hawk.math
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import indexing, tensors
from hawk.frontend.values.budget import require_room
from hawk.frontend.values.iteration import unrolled
from hawk.frontend.values.model import INT, LocalList, Num, Tensor
from hawk.frontend.values.objects import describe, is_array
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.tables import TableView
from hawk.frontend.values.trees import as_python, is_constant
from hawk.ir import Type
from hawk.library import builtins, elementary
from hawk.library.builtins import Handler

_INTEGERS = {type.dtype: type for type in (Type.I64, Type.I32, Type.U32)}


def _vec(scalars: Scalars, first: object, *rest: object) -> Tensor:
    parts = [tensors.items_of(part) for part in (first, *rest)]
    if any(part.ndim > 1 for part in parts):
        raise Refusal("vec takes numbers and vectors; use mat for a matrix")
    return Tensor(builtins.float_(scalars, x) for part in parts for x in part.flat)


def _mat(scalars: Scalars, first: object, *rest: object) -> object:
    rows = tensors.items_of([first, *rest] if rest else first)
    if rows.ndim not in (1, 2):
        raise Refusal("mat takes its rows, each a vector or a sequence, as in mat([a, b], [c, d])")
    return Tensor((builtins.float_(scalars, x) for x in rows.flat), (-1, rows.shape[-1]))


def _array(scalars: Scalars, value: object, dtype: object = None) -> object:
    if not any(dtype is known for known in (None, float, np.float64, np.float32)):
        raise Refusal("an array in a kernel takes its type from its items; leave dtype out")
    if isinstance(value, TableView) and (not dtype or value.slot.type.is_float):
        return value
    if isinstance(value, np.ndarray):  # it may be a table, too large to dissolve
        tensors.require_numbers(value)
        return value.astype(float) if dtype else value
    result = tensors.array(scalars, value)
    return tensors.elementwise(partial(builtins.float_, scalars), result) if dtype else result


def _rearrange(function: Any, scalars: Scalars, /, first: Any, *args: Any, **named: Any) -> object:
    """Applies a NumPy function that only moves the items of one array, or joins several."""
    args, named = as_python((args, named), f"each further argument of {function.__name__}")
    if isinstance(first, np.ndarray):
        return in_python(function, first, *args, **named)
    joins = function in _JOINING
    items = [*map(tensors.items_of, unrolled(first))] if joins else tensors.items_of(first)
    if function in (np.tile, np.repeat):
        given = args[0] if args else named.get("reps", named.get("repeats", 1))
        copies = in_python(np.asarray, given, float)
        times = copies.prod() if function is np.tile else copies.mean() if copies.size else 0
        require_room(int(np.size(items) * times), f"this {function.__name__}")
    moved = in_python(function, items, *args, **named)
    require_room(getattr(moved, "size", 1), "this array")
    return tensors.array(scalars, tensors.value_of(moved))


def _append(scalars: Scalars, arr: object, values: object, axis: object = None) -> object:
    parts = [arr, values]
    if axis is None:
        parts = [Tensor(tensors.items_of(part).flat) for part in parts if not _is_nothing(part)]
    joined = _rearrange(np.concatenate, scalars, parts, 0 if axis is None else axis)
    return joined if len(parts) == 2 else _array(scalars, joined, float)  # to NumPy, [] is floats


def _is_nothing(value: object) -> bool:
    return isinstance(value, list | tuple) and not value


def _python_number(scalars: Scalars, x: object) -> object:
    """A narrow integer as Python's, which does not wrap at that width."""
    is_integer = isinstance(x, Num) and x.kind.type.is_integer
    return scalars.cast(x, INT) if is_integer else x


def _item(scalars: Scalars, a: object) -> object:
    items = tensors.items_of(a)
    if items.size != 1:
        raise Refusal(f"{describe(a)} has no single item; index it, as in v[0]")
    return _python_number(scalars, items.flat[0])


def _full_like(scalars: Scalars, a: object, fill_value: object) -> object:
    wrapped = tensors.array(scalars, [a])  # so that a number has an item too
    return tensors.value_of(indexing.with_item(scalars, wrapped, ..., fill_value).items[0])


def _shape(scalars: Scalars, a: object) -> tuple[object, ...]:
    if isinstance(a, TableView):
        return a.shape(scalars)
    return tuple((a if isinstance(a, np.ndarray) else tensors.items_of(a)).shape)


def _filled_like(number: int, scalars: Scalars, like: object) -> object:
    return tensors.elementwise(lambda x: scalars.cast(number, scalars.kind(x)), like)


def _astype(scalars: Scalars, a: object, dtype: Any) -> object:
    if is_constant(a):
        return builtins.on_constants(np.ndarray.astype, scalars, a, dtype)
    wanted = in_python(np.dtype, dtype)
    if wanted in (np.float64, np.float32):
        return _array(scalars, a, float)
    if wanted.kind == "b":
        return tensors.elementwise(partial(builtins.bool_, scalars), a)
    if wanted not in _INTEGERS:
        raise Refusal(f"a kernel has no {wanted}; use float, bool, int, np.int32 or np.uint32")
    return tensors.elementwise(partial(elementary.integer, _INTEGERS[wanted], scalars), a)


def _tolist(scalars: Scalars, a: object) -> object:
    if is_constant(a):
        return builtins.on_constants(np.ndarray.tolist, scalars, a)
    rows = ((_tolist if is_array(row) else _python_number)(scalars, row) for row in unrolled(a))
    return LocalList(rows, scalars.builder.block)


def _full(scalars: Scalars, shape: object, fill_value: object, dtype: object = None) -> object:
    if is_constant(fill_value):
        return builtins.on_constants(np.full, scalars, shape, fill_value, dtype)
    return _array(scalars, _rearrange(np.broadcast_to, scalars, fill_value, shape), dtype)


def _as_value(function: Any, scalars: Scalars, /, *args: object, **named: object) -> object:
    """The constant array that `function` gives, as a vector or a matrix."""
    return tensors.array(scalars, builtins.on_constants(function, scalars, *args, **named))


_MOVING_METHODS = "diagonal", "flatten", "ravel", "reshape", "squeeze", "swapaxes", "transpose"

METHODS: dict[str, Handler] = {
    "astype": _astype,
    "clip": elementary.clip,
    "copy": lambda scalars, a: a,
    "item": _item,
    "tolist": _tolist,
    **{name: partial(_rearrange, getattr(np.ndarray, name)) for name in _MOVING_METHODS},
}

_MOVING = (
    *(np.atleast_1d, np.atleast_2d, np.broadcast_to, np.diag, np.diagonal, np.flip, np.ravel),
    *(np.repeat, np.reshape, np.roll, np.squeeze, np.swapaxes, np.tile, np.transpose),
    *(np.tril, np.triu, np.delete, np.expand_dims, np.moveaxis),
)
_JOINING = np.column_stack, np.concatenate, np.hstack, np.stack, np.vstack
HANDLERS: dict[object, Handler] = {
    **{function: partial(_rearrange, function) for function in (*_MOVING, *_JOINING)},
    np.append: _append,
    np.array: _array,
    np.asarray: _array,
    np.copy: METHODS["copy"],
    np.full: _full,
    np.full_like: _full_like,
    # Whatever memory held must not reach a result.
    np.empty: partial(builtins.on_constants, np.zeros),
    np.empty_like: partial(_filled_like, 0),
    np.zeros_like: partial(_filled_like, 0),
    np.ones_like: partial(_filled_like, 1),
    np.shape: _shape,
    np.ndim: lambda scalars, a: len(_shape(scalars, a)),
    np.size: lambda scalars, a: builtins.product(scalars, _shape(scalars, a)),
    hawk.math.vec: _vec,
    hawk.math.mat: _mat,
    hawk.math.eye: partial(_as_value, hawk.math.eye),
    hawk.math.zeros: partial(_as_value, hawk.math.zeros),
}
