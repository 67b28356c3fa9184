"""Tables and series in a kernel's body: their lengths, their items, and changes to those."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Sequence
from functools import partial
from types import EllipsisType
from typing import Any

import numpy as np

from hawk.declarations import Declaration
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import tensors
from hawk.frontend.values.model import (
    INT,
    Num,
    NumberKind,
    Pair,
    Scalar,
    Symbolic,
    Tensor,
    shown_as,
)
from hawk.frontend.values.objects import constant, describe, is_scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.trees import as_python
from hawk.groups import whole_of
from hawk.ir import TRUE, Array, Axis, Element, Slot, Type, Value
from hawk.ir.memory import MUTABLE_ROLES
from hawk.passes.sortedness import order_of_row


def split_index(array: Array, index: object) -> tuple[Array, tuple[Scalar, ...]]:
    """The view that an index's slices make, and its integers, whose axes that view has first."""
    parts = index if isinstance(index, tuple) else (index,)
    if any(isinstance(p, Tensor) and describe(next(p.items.flat, 0)) == "a bool" for p in parts):
        raise Refusal(
            "a mask would pick a number of items that only a run can tell; "
            "write np.where(mask, a, b), as in v = np.where(v < 0, 0, v)"
        )
    if not all(is_scalar(p) or isinstance(p, slice | EllipsisType | None) for p in parts):
        raise Refusal("a run-time index takes integers and slices only; index one by one")
    if sum(p is not None and p is not ... for p in parts) > array.ndim:
        raise Refusal(f"an array of shape {array.shape} has too few axes for this; drop an index")
    view = in_python(
        operator.getitem, array, tuple(slice(None) if is_scalar(p) else p for p in parts)
    )
    # After an ellipsis, a part's axis counts from the end.
    gap = next((i for i, part in enumerate(parts) if part is ...), len(parts))
    axes = [i if i < gap else i - len(parts) for i, part in enumerate(parts) if is_scalar(part)]
    return np.moveaxis(view, axes, range(len(axes))), tuple(filter(is_scalar, parts))


@shown_as("table")
class TableView(Symbolic):
    """A table or a series, with some of its indices given. All of them make it one item.

    Further indices narrow the item. `parts[choice]` holds the numbers of the components that are
    left; there is more than one part only after a run-time index.
    """

    def __init__(
        self,
        slot: Slot,
        indices: Sequence[Num] = (),
        parts: Array | None = None,
        choice: Scalar = 0,
    ) -> None:
        whole = np.arange(math.prod(slot.shape)).reshape(1, *slot.shape)
        self.slot, self.indices, self.choice = slot, indices, choice
        self.parts = whole if parts is None else parts

    @property
    def axes(self) -> int:
        """How many indices it still lacks."""
        return self.slot.axes - len(self.indices)

    @property
    def reading(self) -> str:
        """The operation that reads an item. Only that of a read-only table may be shared."""
        return "peek" if self.slot.role.is_written else "read"

    def positions(self, scalars: Scalars) -> list[Value]:
        """The indices so far, as operands."""
        return [scalars.lift(index, Type.I64) for index in self.indices]

    def length(self, scalars: Scalars, axis: int = 0) -> Num:
        return Num(scalars.builder.length(self.slot.name, len(self.indices) + axis), INT)

    def shape(self, scalars: Scalars) -> tuple[object, ...]:
        return (*(self.length(scalars, axis) for axis in range(self.axes)), *self.parts.shape[1:])

    def narrowed(self, scalars: Scalars, index: object) -> TableView:
        """The view of `self[index]`. Each index is checked, and nothing is read."""
        view, rest = self, list(index) if isinstance(index, tuple) else [index]
        while rest and view.axes:
            is_whole = all(isinstance(part, slice) and part == slice(None) for part in rest)
            if is_whole and len(rest) < view.axes + view.parts.ndim:
                return view  # t[i, :] is the row t[i]
            view = TableView(self.slot, [*view.indices, view._checked(scalars, rest.pop(0))])
        if not rest:
            return view
        if len(rest) >= view.parts.ndim:
            raise Refusal(f"{self.declared} and has no further axis; drop an index")
        if any(isinstance(part, Num) and constant(part) is None for part in rest):
            cuts = [split_index(part, tuple(rest)) for part in view.parts]
            view = TableView(self.slot, view.indices, np.array([c for c, _ in cuts]), view.choice)
            for part in cuts[0][1]:
                view = view._chosen(scalars, part)
            return view
        fixed = as_python(tuple(rest), f"an index into an item of {self.slot.name!r} here")
        parts = np.array([in_python(operator.getitem, part, fixed) for part in view.parts])
        return TableView(self.slot, view.indices, parts, view.choice)

    def _require_integer(self, scalars: Scalars, index: object) -> None:
        if not isinstance(index, Num | int) or not scalars.kind(index).type.is_integer:
            raise Refusal(
                f"an index into {self.slot.name!r} must be one integer, not {describe(index)}; "
                f"{'use int(x)' if is_scalar(index) else 'loop over a range'}"
            )

    def _chosen(self, scalars: Scalars, index: object) -> TableView:
        """Narrows the item by a run-time index. As in any vector, a negative one wraps."""
        self._require_integer(scalars, index)
        _, length, *rest = self.parts.shape
        if constant(index) is not None:
            return self.narrowed(scalars, index)
        scalars.prefer_unrolling(length, "an item")
        position = scalars.from_front(scalars.cast(index, INT), length)
        inside = scalars.apply("lt", NumberKind(Type.U64), position, length)
        scalars.check(inside, "index", f"an index is out of range for {length} items")
        choice = scalars.binary("add", scalars.binary("mul", self.choice, length), position)
        return TableView(self.slot, self.indices, self.parts.reshape(-1, *rest), choice)

    def _checked(self, scalars: Scalars, index: object) -> Num:
        """An index into the next axis, with the check that it is inside."""
        name = whole_of(self.slot.name)
        self._require_integer(scalars, index)
        position = Num(scalars.lift(index, Type.I64))
        # Without a sign, a negative index is beyond any length.
        inside = scalars.apply("lt", NumberKind(Type.U64), position, self.length(scalars))
        where = f"axis {len(self.indices)} of {name!r}" if self.slot.axes > 1 else repr(name)
        message = f"an index is outside {where}; it must be at least 0 and below the length"
        scalars.check(inside, "index", message)
        return position

    @property
    def declared(self) -> str:
        """The table's name and declaration, to start a message with."""
        return f"{whole_of(self.slot.name)!r} is {Declaration.of(self.slot)}"

    def value(self, scalars: Scalars) -> object:
        """The item, or the view itself while it lacks an index."""
        return self if self.axes else self.apply(scalars, self.reading)

    def item(self, scalars: Scalars, index: object) -> object:
        """`self[index]`, for an index that is known to be inside."""
        position = Num(scalars.lift(index, Type.I64))
        return TableView(self.slot, [*self.indices, position]).value(scalars)

    def change(self, scalars: Scalars, name: str, *values: object) -> Any:
        """A write or an atomic operation, on each component of the item."""
        slot = self.slot
        if not slot.role.is_written:
            mutable = Declaration.of(slot)._replace(role=MUTABLE_ROLES[slot.role])
            raise Refusal(
                f"{whole_of(slot.name)!r} is read-only; declare it {mutable} to change it, or "
                "take a .copy()"
            )
        if self.axes:
            raise Refusal(f"{self.declared}, and changes item by item; give each axis an index")
        if name.startswith("atomic") and not slot.role.is_shared:
            raise Refusal(f"{self.declared}, which no other sample sees; assign to the item")
        if name == "atomic_add" and slot.type is Type.BOOL:
            raise Refusal(f"{self.declared}, which cannot be added to; assign True, or use Index")
        if buffer := scalars.heap.of_slots.get(slot.name):
            buffer.writes += 1
        if name == "atomic_cas" and slot.type is Type.BOOL:
            return self._swap_bool(scalars, *values)
        return self.apply(scalars, name, *values)

    def _swap_bool(self, scalars: Scalars, expected: object, new: object) -> Num:
        """Compares and swaps a bool, as a minimum or a maximum: any byte but 0 is true."""
        builder, is_set = scalars.builder, self._stored(scalars, expected)

        def attempt(name: str, condition: Value) -> Value:
            return builder.when(condition, lambda: [self.apply(scalars, name, new).value])[0]

        olds = attempt("atomic_min", is_set), attempt("atomic_max", builder.op("not", is_set))
        return Num(builder.op("or", *olds))

    def apply(self, scalars: Scalars, name: str, *values: object) -> Any:
        """Writes the IR operation `name` for each component of the item, and gives the results."""
        builder, shape = scalars.builder, self.parts.shape[1:]
        if any(isinstance(value, Pair) for value in values):
            raise Refusal(f"{self.declared}, and cannot hold a complex value; declare it Complex")
        columns = [tensors.items_of(value) for value in values]
        for value, column in zip(values, columns, strict=True):
            if column.shape not in ((), shape):
                remedy = f"give it the shape {shape}" if shape else "give it one number"
                raise Refusal(
                    f"{self.declared}, whose item cannot hold {describe(value)}; {remedy}"
                )
        results: Sequence[Value] = ()
        for number, part in enumerate(self.parts):
            is_meant = scalars.truth(scalars.compare("eq", self.choice, number))
            work = partial(self._each, scalars, name, part, columns)
            found = builder.when(is_meant if values else TRUE, work)
            others = zip(found, results or found, strict=True)
            results = [builder.select(is_meant, new, old) for new, old in others]
        return tensors.shaped(map(Num, results), shape) if results else None

    def _each(self, scalars: Scalars, name: str, part: Array, columns: list[Array]) -> list[Value]:
        slot, builder = self.slot, scalars.builder
        indices, results = self.positions(scalars), []
        for component, *items in np.broadcast(part, *columns):
            operands = [*indices, *(self._stored(scalars, item) for item in items)]
            element = Element(slot.name, int(component))
            if name == "write":
                builder.effect(name, *operands, attribute=element)
            else:
                results.append(builder.op(name, *operands, type=slot.type, attribute=element))
        return results

    def _stored(self, scalars: Scalars, x: object) -> Value:
        if remedy := scalars.cannot_hold(self.slot.type, x):
            raise Refusal(f"{self.declared} and cannot hold {describe(x)}; {remedy}")
        return scalars.lift(x, self.slot.type)

    def order(self, scalars: Scalars) -> Value:
        """Whether a row of numbers rises or falls, as the bits of `hawk.passes.sortedness`."""
        indices = self.positions(scalars)
        if self.slot.role.is_written:
            return order_of_row(scalars.builder, self.slot, indices)
        return scalars.builder.op("order", *indices, attribute=Axis(self.slot.name, len(indices)))

    def accumulate(self, scalars: Scalars, op: ast.Add | ast.Sub, value: object) -> None:
        """`self += value` or `self -= value` on a table, which other samples may change too."""
        if isinstance(op, ast.Sub) and self.slot.type is not Type.BOOL:
            # In the item's type: an unsigned one wraps, and an integer 0 must become -0.0.
            value = tensors.elementwise(
                lambda x: scalars.negative(Num(self._stored(scalars, x))), value
            )
        self.change(scalars, "atomic_add", value)
