"""What can be iterated over: sequences, run-time ranges and iterators."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import tensors
from hawk.frontend.values.budget import SHORT_LOOP, require_unrollable
from hawk.frontend.values.buffers import LocalConstant, View, exceeds, with_origins
from hawk.frontend.values.identity import as_value, is_value, to_memory
from hawk.frontend.values.model import (
    INT,
    Instance,
    Num,
    NumberKind,
    Pair,
    Scalar,
    Symbolic,
    Tensor,
    shown_as,
)
from hawk.frontend.values.objects import constant, describe, from_python, is_array, is_scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.table_arrays import as_array
from hawk.frontend.values.tables import TableView
from hawk.ir import TRUE, Type, Value
from hawk.ir.builder import Block
from hawk.ir.memory import SMALL


@shown_as("range")
class RuntimeRange(Symbolic):
    """A `range` whose length is known only at run time. A `length` below zero means none.

    The `length` stops at the greatest int64, which no loop reaches. The `count` wraps instead.
    """

    def __init__(self, start: Scalar, step: Scalar, length: Scalar, count: Scalar) -> None:
        self.start, self.step, self.length, self.count = start, step, length, count

    @classmethod
    def of(cls, scalars: Scalars, start: Scalar, stop: Scalar, step: Scalar) -> "RuntimeRange":
        if constant(start) == 0 and constant(step) == 1:
            return cls(start, step, stop, stop)
        # The distance between two int64s may fit only a uint64.
        unsigned, rising = NumberKind(Type.U64), scalars.compare("lt", 0, step)
        low, high = scalars.select(rising, start, stop), scalars.select(rising, stop, start)
        gap = scalars.apply("sub", INT, scalars.apply("sub", INT, high, low), 1)
        stride = scalars.select(rising, step, scalars.negative(step))
        steps = scalars.cast(scalars.apply("quotient", unsigned, gap, stride), INT)
        count, has_items = scalars.binary("add", steps, 1), scalars.compare("lt", low, high)
        length = scalars.select(scalars.compare("lt", 0, count), count, Type.I64.highest)
        length, count = (scalars.select(has_items, x, 0) for x in (length, count))
        heap = scalars.heap
        heap.sizes.spans[heap.lift(length)] = heap.lift(low), heap.lift(high)
        return cls(start, step, length, count)

    def item(self, scalars: Scalars, index: object) -> Scalar:
        return scalars.binary("add", scalars.binary("mul", index, self.step), self.start)


class LoopedRange(RuntimeRange):
    """A range over which a loop stays one, unless it `is_flattened` after the translation."""

    def __init__(self, start: Scalar, count: Scalar, *, is_flattened: bool) -> None:
        super().__init__(start, 1, count, count)
        self.is_flattened = is_flattened


class WrittenOut(tuple[int, ...]):
    """The numbers of a range over which a loop is always unrolled."""


class LazySequence(Sequence[Any]):
    """Items that are read when they are needed, so that a loop sees changes to its list."""

    def __init__(self, length: Callable[[], int], item: Callable[[int], object]) -> None:
        self._length, self._item = length, item

    def __len__(self) -> int:
        return self._length()

    def __getitem__(self, index: Any) -> Any:
        return self._item(index)

    def __iter__(self) -> Iterator[Any]:
        return map(self._item, range(len(self)))


class RuntimeSequence(NamedTuple):
    """A length and a way to get each item: of a table, or of a `zip` or the like over tables."""

    length: Scalar
    item: Callable[[Scalar], object]


@shown_as("iterator")
class LocalIterator(Symbolic):
    """An iterator that the kernel made. A second use, which Python would find empty, is refused.

    The items of a generator expression have been evaluated already, sooner than Python would.
    """

    def __init__(self, scalars: Scalars, items: Sequence[Any], is_generator: bool = False) -> None:
        self._builder, self._items, self.is_generator = scalars.builder, items, is_generator
        self._block: object = scalars.builder.block
        self.is_over_table = isinstance(items, RuntimeSequence)

    @property
    def known_items(self) -> Sequence[Any]:
        """Its items, if they have been evaluated. This does not use it up."""
        return self._items if isinstance(self._items, list) else ()

    def take(self) -> Sequence[Any]:
        if self._block is not self._builder.block:
            raise Refusal("an iterator can be used once, where it is made; wrap it in list(...)")
        self._block = None
        return self._items


def is_over_table(value: object) -> bool:
    """Whether `value` is a table, a long array or an iterator over some, and so needs a loop."""
    if isinstance(value, Pair):
        return is_over_table(value.real)
    if isinstance(value, View):
        return isinstance(value.shape[0], Num) or exceeds(value.bounds[:1], SMALL)
    return value.is_over_table if isinstance(value, LocalIterator) else isinstance(value, TableView)


def runtime_sequence(scalars: Scalars, value: object) -> RuntimeSequence:
    """The items of a value that `is_over_table`. This uses an iterator up."""
    if isinstance(value, Pair):
        (length, real), (_, imag) = (runtime_sequence(scalars, part) for part in value.parts)
        return RuntimeSequence(length, lambda i: Pair(real(i), imag(i)))
    if isinstance(value, TableView):
        return RuntimeSequence(value.length(scalars), partial(value.item, scalars))
    if isinstance(value, LocalIterator) and value.is_over_table:
        return RuntimeSequence(*value.take())
    if is_array(value):
        view = to_memory(scalars, value)  # the loop may write to it
        row = (lambda i: as_value(scalars, view.row(i))) if is_value(value) else view.row
        return RuntimeSequence(view.shape[0], row)
    raise Refusal(
        f"a table pairs only with other tables, not with {describe(value)}; "
        "write 'for i in range(len(...))'"
    )


def fold_table(
    scalars: Scalars,
    sequence: RuntimeSequence,
    step: Callable[[object, object], object],
    start: object,
) -> object:
    """`functools.reduce` over a table, as one loop. `step` does arithmetic and nothing else."""
    builder = scalars.builder
    # A trial iteration, which is dropped, tells the types and the shape that the loop carries.
    with builder.inside(Block()):
        item = sequence.item(Num(builder.variable(Type.I64), INT))
        if not (is_scalar(item) or is_array(item)):
            raise Refusal(f"each item here is {describe(item)}; go over it with a for statement")
        trial = tensors.items_of(step(start, item))
    kinds = [scalars.kind(x) for x in trial.flat]

    def values(total: object) -> list[Value]:
        items = np.broadcast_to(tensors.items_of(total), trial.shape).flat
        return [scalars.lift(x, kind.type) for x, kind in zip(items, kinds, strict=True)]

    def total(carried: Sequence[Value]) -> object:
        return tensors.shaped(map(Num, carried, kinds), trial.shape)

    def body(iteration: Value, *carried: Value) -> list[Value]:
        return [TRUE, *values(step(total(carried), sequence.item(Num(iteration, INT))))]

    return total(builder.repeat(scalars.lift(sequence.length, Type.I64), values(start), body)[1:])


def is_generator(value: object) -> bool:
    """Whether `value` comes from a generator expression."""
    return isinstance(value, LocalIterator) and value.is_generator


def reject_generator(value: object) -> None:
    """Refuses a generator where the names that it reads could change before Python runs it."""
    if is_generator(value):
        raise Refusal("a generator must go straight into a call such as sum(...); write a list")


def elements(value: object) -> Sequence[Any]:
    """The items that iterating over `value` gives. A range stays one: it may be long."""
    if isinstance(value, range):
        return value
    if isinstance(value, Pair):
        real, imag = map(elements, value.parts)
        return LazySequence(real.__len__, lambda i: Pair(real[i], imag[i]))
    if isinstance(value, Instance):
        raise Refusal(
            f"{describe(value)} has no items here; use dataclasses.astuple, or its fields"
        )
    if isinstance(value, RuntimeRange):
        raise Refusal("only a for statement can go over a run-time range; write one")
    if isinstance(value, TableView):
        raise Refusal(f"{value.declared}, of any length; go over it with a for statement")
    if isinstance(value, View):
        first_axis = value.relaid(0, value.shape[:1], value.strides[:1], value.bounds[:1])
        return LazySequence(lambda: first_axis.known_shape[0], value.row)
    if isinstance(value, LocalIterator):
        items = value.take()
        if not isinstance(items, RuntimeSequence):
            return items
        if isinstance(count := items.length, int):
            return LazySequence(lambda: count, items.item)
        raise Refusal("a table has any length; go over it with a for statement")
    if isinstance(value, Tensor):
        return [with_origins(tensors.value_of(item), value.origins) for item in value.items]
    if isinstance(value, LocalConstant):
        return [with_origins(from_python(item), value.origins) for item in value]
    if isinstance(value, list):
        return LazySequence(value.__len__, lambda index: from_python(value[index]))
    if isinstance(value, Iterator | set | frozenset):
        raise Refusal(f"{describe(value)} has no fixed order or length; use a tuple or a list")
    if not isinstance(value, Iterable):
        raise Refusal(f"{describe(value)} has no items; use range(...), a tuple or a vector")
    return [from_python(item) for item in value]


def loop_items(scalars: Scalars, value: object) -> RuntimeSequence | Sequence[Any]:
    """The items that a `for` statement goes over, whose number may be known only at run time."""
    reject_generator(value)
    if isinstance(value, RuntimeRange):
        return RuntimeSequence(value.length, partial(value.item, scalars))
    is_long = is_over_table(value) or (
        isinstance(value, View) and exceeds(value.bounds[:1], SHORT_LOOP)
    )
    return runtime_sequence(scalars, value) if is_long else elements(value)


def with_length(scalars: Scalars, value: object, length: int) -> object:
    """An array that is to be unpacked. If only a run can tell its length, that checks it."""
    if isinstance(value, Pair):
        return value.map(lambda part: with_length(scalars, part, length))
    value = as_array(scalars, value)
    if not isinstance(value, View) or not isinstance(value.shape[0], Num):
        return value
    fits = scalars.compare("eq", value.shape[0], length)
    scalars.check(fits, "value", f"an array of another length is unpacked into {length} names")
    return value.relaid(0, (length, *value.shape[1:]), value.strides, (length, *value.bounds[1:]))


def unrolled(value: object) -> list[Any]:
    """The items of `value` as a list, unless they are too many."""
    items = elements(value)
    require_unrollable(in_python(len, items), "this sequence")
    return list(items)
