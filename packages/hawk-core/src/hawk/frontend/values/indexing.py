"""Indexing and updating sequences, by constants and by run-time integers."""

import itertools
import math
import operator
from collections.abc import Sequence
from functools import partial, reduce
from types import FunctionType
from typing import Any

import numpy as np

from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import instances, pairs, sweeps, tensors, trees, views
from hawk.frontend.values.budget import MAX_GATHERED, MAX_UNROLLED
from hawk.frontend.values.buffers import LocalConstant, View, origins_of, with_origins
from hawk.frontend.values.identity import (
    as_value,
    dissolved,
    is_value,
    made_from,
    origins_of_any,
    part_of,
    to_memory,
)
from hawk.frontend.values.iteration import elements
from hawk.frontend.values.model import (
    BOOL,
    INT,
    Composite,
    LocalList,
    Num,
    NumberKind,
    Pair,
    Scalar,
    Symbolic,
    Tensor,
)
from hawk.frontend.values.objects import constant, describe, from_python, is_array, is_scalar
from hawk.frontend.values.scalars import Scalars, merge
from hawk.frontend.values.table_arrays import as_array
from hawk.frontend.values.tables import TableView, split_index
from hawk.frontend.values.trees import as_python, in_method, is_constant
from hawk.ir import Array, Constants, Type
from hawk.ir.extents import larger

Shape = tuple[int, ...]


def get_item(scalars: Scalars, container: Any, index: object) -> object:
    """`container[index]`."""
    if is_scalar(container):
        raise Refusal(
            f"{describe(container)} cannot be indexed: a kernel sees one sample, so use it as it is"
        )
    if isinstance(container, Pair):
        return container.map(lambda part: get_item(scalars, part, index))
    index = as_array(scalars, index)
    if isinstance(container, TableView) and takes_many(container, index):
        container = as_array(scalars, container)
    if isinstance(container, View):
        note_index(scalars, container, index)
        item = views.get_item(scalars, container, index)
        if views.is_basic(index):
            return part_of(scalars, item, container)
        return made_from(scalars, item, [container])
    if is_array(container) and scalars.has_arrays and _needs_memory(scalars, index):
        if is_value(container) and scalars.shortest_rolled <= MAX_UNROLLED:
            # Unrolled, the loop around it may make the index a constant, and need no copy.
            raise Refusal("this index of a vector must be a constant; index a .copy() of it")
        item = get_item(scalars, to_memory(scalars, container), index)
        return (
            as_value(scalars, item) if is_value(container) and not views.is_basic(index) else item
        )
    try:
        item = _get_item(scalars, container, with_constant_slices(index))
    except Refusal as refusal:
        if not is_value(container):
            refusal.unless_in_memory(origins_of(container))
        raise
    if container is np.r_:
        return made_from(scalars, item, index, by_numpy=True)
    if not (is_array(container) and is_array(item)):
        return item
    if views.is_basic(index):
        return part_of(scalars, item, container)
    return made_from(scalars, item, [container])


def note_index(scalars: Scalars, view: View, index: object) -> None:
    """Notes a run-time index into a value, for which a small one would have its loop unrolled."""
    if is_value(view) and not is_constant(index):
        scalars.could_unroll(MAX_UNROLLED)


def takes_many(table: TableView, index: object) -> bool:
    """Whether an index has a slice or an array for one of a table's own axes."""
    parts = index if isinstance(index, tuple) else (index,)
    own = [*itertools.dropwhile(is_scalar, parts[: table.axes])]
    is_row = len(own) < len(parts[: table.axes]) and all(
        isinstance(part, slice) and is_constant(part) and part == slice(None)
        for part in parts[len(parts[: table.axes]) - len(own) :]
    )
    return bool(own) and not is_row


def _needs_memory(scalars: Scalars, index: object) -> bool:
    """Whether an index has a slice, or is an array of integers, that only a run can tell."""
    parts = index if isinstance(index, tuple) else (index,)
    if not views.is_basic(index):
        lists = [part for part in parts if not views.is_basic(part)]
        return not is_constant(index) and all(
            sweeps.kind_of(scalars, part).type.is_integer for part in lists
        )
    return any(isinstance(part, slice) and not is_constant(part) for part in parts)


def with_constant_slices(index: object) -> object:
    """An index for what is not in memory, whose slices must be constants."""
    if type(index) is tuple:
        return tuple(map(with_constant_slices, index))
    return as_python(index, "a slice") if isinstance(index, slice) else index


def _get_item(scalars: Scalars, container: Any, index: object) -> object:
    if isinstance(container, TableView):
        return container.narrowed(scalars, index).value(scalars)
    if not is_constant(index):
        if container is np.r_:
            return _concatenated(scalars, index if isinstance(index, tuple) else (index,))
        return _get_at_run_time(scalars, container, dissolved(index))
    index = as_python(index, "an index")
    if isinstance(container, Tensor):
        return tensors.value_of(in_python(operator.getitem, container.items, index))
    if isinstance(container, Symbolic):
        remedy = "give it a __getitem__" if isinstance(container, Composite) else "loop over it"
        raise Refusal(f"{describe(container)} cannot be indexed here; {remedy}")
    item = from_python(in_method(operator.getitem, container, index))
    is_copy = isinstance(index, slice) and isinstance(container, list)
    return LocalList(item, scalars.builder.block) if is_copy else item


def _concatenated(scalars: Scalars, parts: tuple[object, ...]) -> object:
    """What `np.r_[...]` gives."""
    if any(isinstance(part, slice | str) for part in parts):
        raise Refusal("in a kernel, np.r_ takes numbers and arrays; for a range use np.arange")
    if pairs.has_pair(parts):
        return Pair(*(_concatenated(scalars, part) for part in pairs.parts_of(scalars, parts)))
    rows = [np.atleast_1d(tensors.items_of(part)) for part in parts]
    return tensors.array(scalars, tensors.value_of(in_python(np.concatenate, rows)))


def with_item(scalars: Scalars, container: object, index: object, value: object) -> Tensor:
    """A vector like `container` with some items replaced."""
    if not is_array(container):
        raise Refusal(f"the items of {describe(container)} cannot be assigned; use vec(...)")
    items = tensors.items_of(container).copy()
    stored = partial(views.stored_as, scalars, scalars.kind(next(items.flat, 0.0)))
    new, index = tensors.elementwise(stored, value), with_constant_slices(dissolved(index))
    if not is_constant(index):
        return _set_at_run_time(scalars, items, index, new)
    index = as_python(index, "an index")
    if is_array(new) and not isinstance(in_python(operator.getitem, items, index), np.ndarray):
        raise Refusal(f"one item cannot hold {describe(new)}; assign a number, or to a slice")
    in_python(operator.setitem, items, index, new.items if isinstance(new, Tensor) else new)
    return Tensor(items.flat, items.shape)


def mutable_list(scalars: Scalars, items: list[object]) -> list[object]:
    """The list, if the kernel may change it here."""
    if not isinstance(items, LocalList) or items.block is not scalars.builder.block:
        raise Refusal(
            "a list can change only where the kernel made it, outside any run-time branch, any "
            "loop over it and any function under grad; use a vector, or assign a new list"
        )
    return items


def _get_at_run_time(scalars: Scalars, container: object, index: object) -> object:
    """`container[index]`, where some part of the index is a run-time integer."""
    if isinstance(container, np.ndarray):
        tensors.require_numbers(container)
        wraps = isinstance(container, LocalConstant)  # a global one is a table
        return _gather_array(scalars, *_place(scalars, container, index, wraps=wraps))
    if isinstance(container, Tensor) and is_constant(container):
        return _gather_array(scalars, *_place(scalars, as_python(container, "a vector"), index))
    if isinstance(container, Tensor):
        view, position, shape = _place(scalars, container.items, index)
        columns = view.reshape(-1, math.prod(shape)).T
        return tensors.shaped([_select(scalars, list(c), position) for c in columns], shape)
    if not isinstance(container, tuple | list | range) or not is_scalar(index) or not container:
        remedy = "use np.column_stack" if container is np.c_ else "keep the choices in a tuple"
        raise Refusal(f"{describe(container)} needs a constant index; {remedy}")
    if isinstance(type(container).__getitem__, FunctionType):
        raise Refusal(
            f"{describe(container)} has a __getitem__ of its own, and so needs a constant index; "
            "keep the choices in a plain tuple"
        )
    return pick(scalars, elements(container), _position(scalars, index, len(container)))


def _set_at_run_time(scalars: Scalars, items: Array, index: object, new: object) -> Tensor:
    """Replaces the items at a run-time index by selection. This changes `items`."""
    view, position, shape = _place(scalars, items, index)
    rows, row = view.reshape(-1, *shape), tensors.items_of(new)
    scalars.prefer_unrolling(len(rows))
    pairs = np.broadcast(rows, in_python(np.broadcast_to, row, shape))
    size = math.prod(shape)
    chosen = (
        scalars.select(scalars.compare("eq", position, k // size), fresh, old)
        for k, (old, fresh) in enumerate(pairs)
    )
    view[...] = Tensor(chosen, view.shape).items
    return Tensor(items.flat, items.shape)


def _place(
    scalars: Scalars, array: Array, index: object, *, wraps: bool = True
) -> tuple[Array, Scalar, Shape]:
    """A view of the array, the flat position picked on its first axes, and the rest's shape."""
    view, indices = split_index(array, index)
    shape = view.shape
    if 0 in shape:
        raise Refusal("a run-time index finds no items here; use an array that has some")
    if isinstance(index, tuple) and len(indices) < len(index):
        scalars.prefer_unrolling(math.prod(shape[len(indices) :]))  # a constant slice is free
    position: Scalar = 0
    for given, length in zip(indices, shape, strict=False):
        if scalars.kind(given) == BOOL:
            raise Refusal("NumPy takes a bool for a mask, not for an index; use int(x)")
        before = scalars.binary("mul", position, length)
        position = scalars.binary("add", before, _position(scalars, given, length, wraps))
    return view, position, shape[len(indices) :]


def _position(scalars: Scalars, index: object, length: int, wraps: bool = True) -> Scalar:
    """An index counted from the front, and checked. Into a table, a negative one is a fault."""
    if scalars.is_float(index):
        raise Refusal("an index must be an integer; use int(x), or // in place of /")
    position = scalars.cast(index, INT)
    if isinstance(position, int):
        return int(in_python(range(length).__getitem__, position))
    if not scalars.checked:
        return position
    if wraps:
        position = scalars.from_front(position, length)
    elif scalars.shortest_rolled <= MAX_UNROLLED:
        # Unrolled, the loop around it may make it a constant, which counts from the end.
        known = scalars.intervals.of(position)
        if known and -math.inf < known[0] < 0:
            raise Refusal("this index may count from the end only as a constant; add the length")
    inside = scalars.compare("le", 0, position), scalars.compare("lt", position, length)
    message = f"an index is out of range for {length} items{'' if wraps else ', or negative'}"
    scalars.check(scalars.binary("and", *inside), "index", message)
    return position


def _gather_array(scalars: Scalars, array: Array, position: Scalar, shape: Shape) -> object:
    tensors.require_numbers(array)
    kind = scalars.kind(from_python(array.flat[0]))
    columns = array.reshape(-1, math.prod(shape)).T
    return tensors.shaped([_gather(scalars, column, kind, position) for column in columns], shape)


def _select(scalars: Scalars, items: Sequence[object], index: object) -> object:
    """One of some run-time numbers, by a selection for each."""
    scalars.prefer_unrolling(len(items))
    result = items[0]
    for position, item in enumerate(items[1:], 1):
        result = scalars.select(scalars.compare("eq", index, position), item, result)
    return result


def _gather(scalars: Scalars, values: Array, kind: NumberKind, index: object) -> Num:
    """`values[index]`, as one look-up in a table of constants."""
    table, position = Constants.of(values, kind.type), scalars.lift(index, Type.I64)
    result = Num(scalars.builder.op("gather", position, type=kind.type, attribute=table), kind)
    if kind == INT and scalars.intervals.of(index) is not None:
        scalars.intervals.record(result, (int(values.min()), int(values.max())))
    return result


def pick(scalars: Scalars, items: Sequence[Any], index: object) -> object:
    """`items[index]` for a run-time index that is in bounds."""
    if isinstance(index, int):
        return items[index]
    if isinstance(items, range):
        return scalars.binary("add", scalars.binary("mul", index, items.step), items.start)
    if len(items) > MAX_GATHERED:
        raise Refusal(
            f"this has {len(items):,} items, and the limit is {MAX_GATHERED:,}; "
            "pass it as a Table, or loop over a plain range"
        )
    items = list(items)
    first = items[0]
    if all(item is first for item in items):
        return first
    if all(type(item) is float for item in items):  # a long list of them is common, and slow below
        kind = scalars.kind(first)
        return _gather(scalars, np.array(items, kind.type.dtype), kind, index)
    if all(constant(item) is not None for item in items):
        kind = BOOL
        for item in items:
            kind = merge(kind, scalars.kind(item))
        values = [constant(Num(scalars.lift(item, kind.type))) for item in items]
        return _gather(scalars, np.array(values, kind.type.dtype), kind, index)
    if all(map(is_scalar, items)):
        return _select(scalars, items, index)
    if all(map(is_array, items)) and any(isinstance(item, View) for item in items):
        return _pick_view(scalars, items, index)
    if all(map(is_array, items)):
        items = [tensors.scalarized(item) for item in items]
        first = with_origins(items[0], origins_of_any(items))
    if any(isinstance(item, Pair) for item in items):
        items = [pairs.promoted(scalars, item) for item in items]
        first = items[0]
    elif all(map(instances.is_record, items)):
        items = [instances.adopted(scalars, item) for item in items]
        first = items[0]
    if (
        isinstance(first, tuple | list | Tensor | Composite)
        and len(set(map(trees.layout, items))) == 1
    ):
        for item in items:
            trees.freeze(item)
        columns = zip(*(trees.children(item) or () for item in items), strict=True)
        return trees.rebuilt(first, [pick(scalars, column, index) for column in columns])
    raise Refusal(
        "a sequence with a run-time index must hold numbers, or alike rows of them; use 'if'"
    )


def _pick_view(scalars: Scalars, items: Sequence[Any], index: object) -> View:
    """One of some arrays in memory, by reference."""
    scalars.prefer_unrolling(len(items))
    options = [to_memory(scalars, item) for item in items]
    first = options[0]
    if len({*map(is_value, items)}) > 1 or not all(
        view.kind == first.kind and len(view.shape) == len(first.shape) for view in options
    ):
        raise Refusal(
            "a sequence with a run-time index must hold arrays of one type and as many axes, and "
            "no vector beside them; use 'if'"
        )

    def chosen(numbers: Sequence[object]) -> Any:
        return (
            pick(scalars, numbers, index)
            if len({*map(constant, numbers)} - {None}) != 1 or not is_constant(numbers)
            else numbers[0]
        )

    buffers = tuple(dict.fromkeys(buffer for view in options for buffer in view.buffers))
    numbers = ((view.which, view.offset, *view.shape, *view.strides) for view in options)
    which, offset, *rest = map(chosen, zip(*numbers, strict=True))
    bounds = (reduce(larger, axis) for axis in zip(*(v.bounds for v in options), strict=True))
    is_read_only = any(view.is_read_only for view in options)
    count = len(first.shape)
    layout = (*rest[:count],), (*rest[count:],), (*bounds,), is_read_only
    origins = origins_of_any(items) if is_value(items[0]) else None
    return View(first.heap, buffers, which, offset, *layout, origins)
