"""The functions and methods that make vectors and matrices, or move their items."""

import math
from functools import partial
from typing import Any

import numpy as np

import hawk.math
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import reshaping, sweeps, tensors, views
from hawk.frontend.values.budget import require_room
from hawk.frontend.values.buffers import View, require_size
from hawk.frontend.values.identity import fresh, made_from, part_of
from hawk.frontend.values.iteration import unrolled
from hawk.frontend.values.model import INT, LocalList, Num, NumberKind, Tensor
from hawk.frontend.values.objects import constant, describe, from_python, is_array, is_scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.table_arrays import with_arrays
from hawk.frontend.values.tables import TableView
from hawk.frontend.values.trees import as_python, is_constant
from hawk.ir import Type
from hawk.ir.memory import SMALL
from hawk.library import builtins, elementary
from hawk.library.builtins import Handler

_OTHER_TYPES = {type.dtype: type for type in (Type.I64, Type.I32, Type.U32, Type.BOOL)}


def _vec(scalars: Scalars, first: object, *rest: object) -> object:
    parts = first, *rest
    if any(len(_shape(scalars, part)) > 1 for part in parts):
        raise Refusal("vec takes numbers and vectors; use mat for a matrix")
    if any(isinstance(part, View) for part in parts) and sweeps.needs_loop(scalars, *parts):
        joined = views.joined(scalars, [[x] if is_scalar(x) else x for x in parts], np.hstack)
        return _converted(scalars, joined, float)
    return Tensor(
        builtins.float_(scalars, x) for part in parts for x in tensors.items_of(part).flat
    )


def _mat(scalars: Scalars, first: object, *rest: object) -> object:
    given = [first, *rest] if rest else first
    parts = given if isinstance(given, tuple | list) else [given]
    if any(isinstance(part, View) for part in parts) and sweeps.needs_loop(scalars, *parts):
        matrix = _array(scalars, given, float)
        if isinstance(matrix, View) and len(matrix.shape) == 2:
            return matrix
    rows = tensors.items_of(given)
    if rows.ndim not in (1, 2):
        raise Refusal("mat takes its rows, each a vector or a sequence, as in mat([a, b], [c, d])")
    return Tensor((builtins.float_(scalars, x) for x in rows.flat), (-1, rows.shape[-1]))


def _array(scalars: Scalars, value: object, dtype: object = None) -> object:
    """`np.array`, which always copies."""
    if isinstance(value, TableView):
        is_fixed = not value.slot.role.is_written or not scalars.has_arrays
        if is_fixed and (not dtype or _type_of(dtype) is value.slot.type):
            return value  # nothing can tell it from a copy, as it cannot be written
    value = with_arrays(scalars, value)
    if isinstance(value, np.ndarray):  # it may be a table, too large to dissolve
        tensors.require_numbers(value)
        result: object = value.copy()
    elif isinstance(value, View):
        result = builtins.each(scalars, lambda x: x, value)
    elif isinstance(value, tuple | list) and sweeps.needs_loop(scalars, *value):
        result = reshaping.stacked(scalars, value)
    else:
        result = tensors.array(scalars, value)
    return result if dtype is None else _converted(scalars, result, dtype)


def _asarray(scalars: Scalars, a: object, dtype: Any = None) -> object:
    """`np.asarray`, which gives an array of the right type as it is."""
    if isinstance(a, TableView) and (not dtype or _type_of(dtype) is a.slot.type):
        return a
    is_same = dtype is None or (is_array(a) and _type_of(dtype) is sweeps.kind_of(scalars, a).type)
    if is_array(a) and is_same and (scalars.has_arrays or (isinstance(a, View) and a.is_large)):
        return a
    return made_from(scalars, _array(scalars, a, dtype), [a], by_numpy=True)


def transposed(scalars: Scalars, a: Any) -> object:
    """`a.T`."""
    if isinstance(a, View):
        return views.transposed(a, range(len(a.shape))[::-1])
    return part_of(scalars, tensors.value_of(a.items.T) if isinstance(a, Tensor) else a.T, a)


def _rearrange(function: Any, scalars: Scalars, /, first: Any, *args: Any, **named: Any) -> object:
    """Applies a NumPy function that only moves the items of one array, or joins several."""
    if isinstance(first, View) and not (first.has_known_shape and is_constant([args, named])):
        result = reshaping.rearranged(scalars, function, first, args, named)
        return _part_or_copy(scalars, result, first)
    args, named = as_python((args, named), f"each further argument of {function.__name__}")
    orders = {x.upper() for x in (*args, *named.values()) if isinstance(x, str)}
    if orders & {"A", "K"} and not isinstance(first, np.ndarray):
        raise Refusal("the compiler chooses how an array lies in memory; use the order 'C' or 'F'")

    def move(items: Any) -> Any:
        return function(items, *args, **named)

    parts = unrolled(first) if function in _JOINING else [first]
    if function in (np.tile, np.repeat) and not isinstance(first, np.ndarray):
        counts = args[0] if args else named.get("reps", named.get("repeats", 1))
        _require_room_for_copies(function, first, counts)
    if function in _JOINING and not is_constant(parts) and sweeps.needs_loop(scalars, *parts):
        return made_from(scalars, views.joined(scalars, parts, move), parts)
    if isinstance(first, View) and function not in _JOINING and not _fills(function, first):
        return _part_or_copy(scalars, views.rearranged(scalars, first, move), first)
    if (
        isinstance(first, View)
        and first.is_large
        and scalars.has_arrays
        and function not in _JOINING
    ):
        return made_from(scalars, views.padded(scalars, first, move), parts)
    if isinstance(first, np.ndarray):
        source: Any = first
    else:
        source = (
            [*map(tensors.items_of, parts)] if function in _JOINING else tensors.items_of(first)
        )
    result = moved = in_python(move, source)
    if source is not first:
        require_room(getattr(moved, "size", 1), "this array")
        result = tensors.array(scalars, tensors.value_of(moved))
    # A tensor has forgotten its layout, on which it depends whether NumPy copies to reshape.
    may_share = isinstance(first, Tensor) and function.__name__ in ("ravel", "reshape")
    if may_share or (
        function not in _JOINING
        and not _fills(function, first)
        and np.may_share_memory(moved, source)
    ):
        return part_of(scalars, result, first) if is_array(first) else fresh(scalars, result)
    return made_from(scalars, result, parts, by_numpy=True)


def _require_room_for_copies(function: Any, a: object, counts: object) -> None:
    """Refuses a `tile` or a `repeat` before NumPy would run out of memory for it."""
    copies = in_python(np.asarray, counts, float)
    times = copies.prod() if function is np.tile else copies.mean() if copies.size else 0
    if isinstance(a, View):
        require_size(int(math.prod(a.known_shape) * times))
    else:
        require_room(int(tensors.items_of(a).size * times), f"this {function.__name__}")


def _part_or_copy(scalars: Scalars, result: object, whole: View) -> object:
    is_part = isinstance(result, View) and result.buffers == whole.buffers
    return part_of(scalars, result, whole) if is_part else made_from(scalars, result, [whole])


def _fills(function: object, a: object) -> bool:
    """Whether a function adds zeros to the items that it moves."""
    return function in (np.tril, np.triu) or (
        function is np.diag and isinstance(a, View) and len(a.shape) == 1
    )


def _append(scalars: Scalars, arr: object, values: object, axis: object = None) -> object:
    parts = [arr, values]
    if axis is None:
        parts = [
            _rearrange(np.ravel, scalars, x)
            if isinstance(x, View)
            else Tensor(tensors.items_of(x).flat)
            for x in parts
            if not _is_nothing(x)
        ]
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


def _full_like(scalars: Scalars, a: object, fill_value: object, dtype: object = None) -> object:
    """`np.full_like`. A number has no shape, and gives a number."""
    kind = sweeps.kind_of(scalars, a if is_array(a) else tensors.array(scalars, a))
    stored = partial(
        views.stored_as, scalars, kind if dtype is None else NumberKind(_type_of(dtype))
    )
    if (
        isinstance(a, View)
        and a.is_large
        and not (is_constant(a.shape) and is_constant(fill_value))
    ):
        return builtins.each(scalars, lambda _, x: stored(x), a, fill_value)
    return _filled(scalars, _shape(scalars, a), builtins.each(scalars, stored, fill_value))


def _filled(scalars: Scalars, shape: object, fill_value: object) -> object:
    """An array of a shape, with a number or an array broadcast to it."""
    if not is_constant(shape) and scalars.has_arrays:
        lengths, bounds = reshaping.checked_shape(scalars, shape)
        return builtins.each(scalars, lambda _, x: x, sweeps.filled(lengths, bounds, 0), fill_value)
    shape = _new_shape(shape)
    if not scalars.has_arrays or math.prod(shape) <= SMALL:
        return tensors.array(scalars, tensors.value_of(tensors.spread(fill_value, shape)))
    if constant(fill_value) is not None:
        return np.full(shape, constant(fill_value), scalars.kind(fill_value).type.dtype)
    return builtins.each(scalars, lambda _, x: x, sweeps.filled(shape, shape, 0), fill_value)


def _shape(scalars: Scalars, a: object) -> tuple[object, ...]:
    if isinstance(a, TableView):
        return a.shape(scalars)
    return tuple((a if isinstance(a, np.ndarray | View) else tensors.items_of(a)).shape)


def _filled_like(number: int, scalars: Scalars, like: object, dtype: object = None) -> object:
    if is_array(like):
        return _full_like(scalars, like, number, dtype)
    return tensors.elementwise(lambda x: scalars.cast(number, scalars.kind(x)), like)


def _type_of(dtype: Any) -> Type:
    wanted = in_python(np.dtype, dtype)
    if wanted in (np.float64, np.float32):
        return Type.FLOAT
    if wanted not in _OTHER_TYPES:
        raise Refusal(f"a kernel has no {wanted}; use float, bool, int, np.int32 or np.uint32")
    return _OTHER_TYPES[wanted]


def _converted(scalars: Scalars, a: object, dtype: Any) -> object:
    """A new array or number, with items of another type."""
    type = _type_of(dtype)
    if isinstance(a, np.ndarray):
        return a.astype(type.dtype)
    if isinstance(a, View) and a.kind.type is type:
        return a
    convert = {Type.FLOAT: builtins.float_, Type.BOOL: builtins.bool_}.get(type)
    return builtins.each(scalars, partial(convert or partial(elementary.integer, type), scalars), a)


def _astype(scalars: Scalars, a: object, dtype: Any) -> object:
    if is_constant(a):
        return builtins.on_constants(np.ndarray.astype, scalars, a, dtype)
    return _array(scalars, a, dtype)


def _tolist(scalars: Scalars, a: object) -> object:
    if is_constant(a):
        return builtins.on_constants(np.ndarray.tolist, scalars, a)
    rows = ((_tolist if is_array(row) else _python_number)(scalars, row) for row in unrolled(a))
    return LocalList(rows, scalars.builder.block)


def _full(scalars: Scalars, shape: object, fill_value: object, dtype: object = None) -> object:
    if is_constant([shape, fill_value]):
        return _constant(np.full, scalars, shape, fill_value, dtype)
    item = fill_value if dtype is None else _array(scalars, fill_value, dtype)
    return _filled(scalars, shape, item)


def _copy(scalars: Scalars, a: object) -> object:
    return _array(scalars, a) if scalars.has_arrays and is_array(a) else a


def _constant(function: Any, scalars: Scalars, /, shape: object, *args: Any, **named: Any) -> Any:
    """The array of one constant that `function` gives."""
    if not is_constant(shape) and scalars.has_arrays:
        one: Any = builtins.on_constants(function, scalars, 1, *args, **named)
        return _filled(scalars, shape, from_python(one[0]))
    return builtins.on_constants(function, scalars, _new_shape(shape), *args, **named)


def _new_shape(shape: object) -> tuple[int, ...]:
    """Checks the shape of an array that is to be made."""
    known: tuple[int, ...] = in_python(np.broadcast_shapes, as_python(shape, "an array's shape"))
    require_size(math.prod(known))
    return known


def _as_value(function: Any, scalars: Scalars, /, *args: object, **named: object) -> object:
    """The constant array that `function` gives, as a vector or a matrix."""
    array = builtins.on_constants(function, scalars, *args, **named)
    is_large = scalars.has_arrays and sweeps.is_large(array)
    return sweeps.copied(scalars, array) if is_large else tensors.array(scalars, array)


MOVING_METHODS = "diagonal", "flatten", "ravel", "reshape", "squeeze", "swapaxes", "transpose"

METHODS: dict[str, Handler] = {
    "clip": elementary.clip,
    "copy": _copy,
    "item": _item,
    "tolist": _tolist,
    **{name: partial(_rearrange, getattr(np.ndarray, name)) for name in MOVING_METHODS},
}

_MOVING = (
    *(np.atleast_1d, np.atleast_2d, np.broadcast_to, np.diag, np.diagonal, np.flip, np.ravel),
    *(np.repeat, np.reshape, np.roll, np.squeeze, np.swapaxes, np.tile, np.transpose),
    *(np.tril, np.triu, np.delete, np.expand_dims, np.moveaxis),
)
_JOINING = np.column_stack, np.concatenate, np.hstack, np.stack, np.vstack
REARRANGING = *_MOVING, *_JOINING
HANDLERS: dict[object, Handler] = {
    **{function: partial(_rearrange, function) for function in REARRANGING},
    np.astype: _astype,
    np.append: _append,
    np.array: _array,
    np.asarray: _asarray,
    np.copy: METHODS["copy"],
    np.full: _full,
    np.full_like: _full_like,
    # Whatever memory held must not reach a result.
    np.empty: partial(_constant, np.zeros),
    **{function: partial(_constant, function) for function in (np.zeros, np.ones)},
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
#: What these give is a new array, even if they are given a value.
CREATING = {
    *(np.array, np.copy, np.full, np.full_like, np.empty_like, np.zeros_like, np.ones_like),
}
#: What these give is a value, even if they are given arrays.
OF_VALUES = {hawk.math.vec, hawk.math.mat, hawk.math.eye, hawk.math.zeros}
#: These may give a view, and so say themselves what their result is.
CHOOSING = {*REARRANGING, np.asarray, hawk.math.stop_gradient}
