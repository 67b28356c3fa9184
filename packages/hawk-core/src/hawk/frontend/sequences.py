"""Iterating, indexing and updating sequences, by constants and by run-time integers."""

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from hawk.frontend import tensors
from hawk.frontend.refusal import NeedsConstant, Refusal, in_python
from hawk.frontend.scalars import Scalars, merge
from hawk.frontend.values import (
    BOOL,
    INT,
    Kind,
    LocalList,
    Num,
    Scalar,
    Tensor,
    adopt,
    as_python,
    children,
    constant,
    describe,
    is_array,
    is_scalar,
    leaves,
    rebuilt,
    require_unrollable,
)
from hawk.ir.nodes import Table
from hawk.ir.types import Array, Type


class Span:
    """A `range` whose length is known only at run time. A `count` below zero means none."""

    def __init__(self, start: Scalar, step: Scalar, count: Scalar) -> None:
        self.start, self.step, self.count = start, step, count

    def item(self, scalars: Scalars, index: object) -> Scalar:
        return scalars.binary("add", scalars.binary("mul", index, self.step), self.start)


def elements(value: object) -> Sequence[Any]:
    """The items that iterating over `value` gives. A range stays one: it may be long."""
    if isinstance(value, range):
        return value
    if isinstance(value, Span):
        raise NeedsConstant("only a for statement can go over a run-time range; write one")
    if isinstance(value, Tensor):
        return [tensors.value_of(item) for item in value.items]
    if isinstance(value, Iterator | set | frozenset):
        raise Refusal(f"{describe(value)} has no fixed order or length; use a tuple or a list")
    if not isinstance(value, Iterable):
        raise Refusal(f"{describe(value)} has no items; use range(...), a tuple or a vector")
    return [adopt(item) for item in value]


def unrolled(value: object) -> list[Any]:
    items = elements(value)
    require_unrollable(in_python(len, items), "this sequence")
    return list(items)


def get_item(scalars: Scalars, container: Any, index: object) -> object:
    if is_scalar(container):
        raise Refusal(
            f"{describe(container)} cannot be indexed: a kernel sees one sample, so use it as it is"
        )
    if any(isinstance(part, Num) and constant(part) is None for part in leaves(index)):
        return _get_at_run_time(scalars, container, index)
    index = as_python(index, "an index")
    if isinstance(container, Tensor):
        return tensors.value_of(in_python(operator.getitem, container.items, index))
    item = adopt(in_python(operator.getitem, container, index))
    is_copy = isinstance(index, slice) and isinstance(container, list)
    return LocalList(item, scalars.builder.block) if is_copy else item


def with_item(scalars: Scalars, container: object, index: object, value: object) -> Tensor:
    """A vector like `container` with some items replaced."""
    if not is_array(container):
        raise Refusal(f"the items of {describe(container)} cannot be assigned; use vec(...)")
    items = tensors.items_of(container).copy()
    kind = scalars.kind(items.flat[0])

    def stored(x: object) -> Scalar:
        if kind == BOOL:
            return scalars.flag(scalars.truth(x))
        if scalars.kind(x).type.is_float and not kind.type.is_float:
            raise Refusal("this array holds integers and would cut a float short; use vec(...)")
        return scalars.cast(x, kind)

    new = tensors.elementwise(stored, value)
    index = as_python(index, "the index of an item that is assigned")
    if is_array(new) and not isinstance(in_python(operator.getitem, items, index), np.ndarray):
        raise Refusal(f"one item cannot hold {describe(new)}; assign a number, or to a slice")
    in_python(operator.setitem, items, index, new.items if isinstance(new, Tensor) else new)
    return Tensor(items.flat, items.shape)


def changeable(scalars: Scalars, items: list[object]) -> list[object]:
    if not isinstance(items, LocalList) or items.block is not scalars.builder.block:
        raise NeedsConstant(
            "a list can change only where the kernel made it, outside any run-time branch and "
            "any loop over it; use a vector, or assign a new list"
        )
    return items


@contextmanager
def frozen(value: object) -> Iterator[None]:
    """Keep a list from changing while a loop goes over it."""
    if not isinstance(value, LocalList):
        yield
        return
    block, value.block = value.block, None
    try:
        yield
    finally:
        value.block = block


def _get_at_run_time(scalars: Scalars, container: object, index: object) -> object:
    indices = list(index) if isinstance(index, tuple) else [index]
    if not all(map(is_scalar, indices)):
        raise NeedsConstant("a run-time index must be one integer for each axis; index one by one")
    types = [scalars.kind(i).type for i in indices]
    if any(type.is_float or (type is Type.BOOL and is_array(container)) for type in types):
        raise Refusal("an index must be an integer; use int(x), or // in place of /")
    if isinstance(container, Tensor):
        container = as_python(container, "a vector with a run-time index")
    if isinstance(container, np.ndarray):
        return _gather_array(scalars, container, indices)
    if not isinstance(container, tuple | list | range) or len(indices) > 1 or not container:
        raise NeedsConstant(f"{describe(container)} needs a constant index")
    position = scalars.cast(indices[0], INT)
    if scalars.checked:
        wrapped = scalars.binary("add", position, len(container))
        position = scalars.select(scalars.compare("lt", position, 0), wrapped, position)
    _check_bounds(scalars, position, len(container))
    return pick(scalars, elements(container), position)


def _check_bounds(scalars: Scalars, index: Scalar, length: int) -> None:
    inside = scalars.compare("le", 0, index), scalars.compare("lt", index, length)
    scalars.check(scalars.binary("and", *inside), "index", f"an index is outside 0 to {length - 1}")


def _gather_array(scalars: Scalars, array: Array, indices: list[object]) -> object:
    tensors.require_numbers(array)
    if len(indices) > array.ndim or not array.size:
        raise Refusal(f"{describe(array)} cannot take {len(indices)} indices")
    position: Scalar = 0
    for given, length in zip(indices, array.shape, strict=False):
        index = scalars.cast(given, INT)
        if isinstance(index, int):
            index = in_python(range(length).__getitem__, index)
        _check_bounds(scalars, index, length)
        position = scalars.binary("add", scalars.binary("mul", position, length), index)
    shape = array.shape[len(indices) :]
    kind = scalars.kind(adopt(array.flat[0]))
    columns = array.reshape(-1, math.prod(shape)).T
    items = Tensor([_gather(scalars, column, kind, position) for column in columns], shape)
    return tensors.value_of(items.items)


def _gather(scalars: Scalars, values: Array, kind: Kind, index: object) -> Num:
    table, position = Table.of(values, kind.type), scalars.lift(index, Type.I64)
    return Num(scalars.builder.op("gather", position, type=kind.type, attribute=table), kind)


def pick(scalars: Scalars, items: Sequence[Any], index: object) -> object:
    """`items[index]` for a run-time index that is in bounds. The items must be constants."""
    if isinstance(items, range):
        return Span(items.start, items.step, len(items)).item(scalars, index)
    first = items[0]
    if all(item is first for item in items):
        return first
    if all(constant(item) is not None for item in items):
        kind = BOOL
        for item in items:
            kind = merge(kind, scalars.kind(item))
        values = [constant(Num(scalars.lift(item, kind.type))) for item in items]
        return _gather(scalars, np.array(values, kind.type.dtype), kind, index)
    if all(is_array(item) for item in items):
        array = as_python(tensors.array(scalars, items), "a list with a run-time index")
        return _gather_array(scalars, array, [index])
    rows = [children(item) or [] for item in items if type(item) is type(first)]
    alike = len(rows) == len(items) and len({len(row) for row in rows}) == 1
    if alike and rows[0] and isinstance(first, tuple | list):
        return rebuilt(first, [pick(scalars, column, index) for column in zip(*rows, strict=True)])
    raise NeedsConstant("only a sequence of constant numbers can take a run-time index")
