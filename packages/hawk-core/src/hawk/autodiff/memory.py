"""The cotangents of tables, series and scratch, each in a twin of its array.

A load adds to the cotangent of its item. A store takes that away, and gives it to the value stored.
An atomic operation is a load and then a change, so it does both.
"""

from collections.abc import Collection, Sequence
from functools import partial

from hawk.autodiff.arrays import Arrays, each, fill
from hawk.autodiff.derivatives import Arithmetic, Derivative
from hawk.autodiff.effects import changes, overwritten, raced
from hawk.autodiff.refusals import CONTESTS, no_rule, refuse, unordered
from hawk.autodiff.request import Request, derivative_slots
from hawk.ir.nodes import (
    Axis,
    Const,
    Element,
    Op,
    Program,
    Region,
    Role,
    Scratch,
    Slot,
    Statement,
    Value,
    ops_named,
)


class Memory:
    def __init__(
        self, arithmetic: Arithmetic, program: Program, request: Request, varied: Collection[object]
    ) -> None:
        self.arithmetic, self.builder, self.request = arithmetic, arithmetic.builder, request
        written = {*request.inputs, *overwritten(program.body)}
        self.slots = derivative_slots(program, request.names, written)
        self.arrays, self.raced = Arrays(program), raced(program)
        self.twins = self.arrays.twins(varied)

    def clear(self) -> None:
        """Whatever is not given starts as nothing. A table is added to as it stands."""
        for name, slot in self.slots.items():
            if slot.role is Role.MUTABLE_SERIES and name not in self.request.outputs:
                length = self.builder.op("length", attribute=Axis(slot.name, 0))
                each(self.builder, length, partial(self._clear_item, slot))
        for array, type in self.arrays.own.items():
            fill(self.builder, array, Const(type))  # a checkpoint copies all of it
            if array in self.twins:
                nothing = self.arithmetic.stored(None, type, is_signed=True)
                fill(self.builder, self.twins[array], nothing)

    def _clear_item(self, slot: Slot, index: Value) -> None:
        for row in slot._replace(axes=0).rows:
            self.builder.effect("write", index, self._stored(None, slot), attribute=Element(*row))

    def _stored(self, bar: Derivative | None, slot: Slot) -> Value:
        return self.arithmetic.stored(bar, slot.type, is_signed=self.request.is_signed)

    def is_changed_by(self, statement: Statement) -> bool:
        """Whether it writes to anything that has a cotangent."""
        alone = Region((statement,), ())
        return any(op.attribute in self.twins for op in ops_named(alone, "scratch_store")) or any(
            slot in self.slots for slot, _ in changes(alone)
        )

    def undo_scratch(
        self, op: Op, array: Scratch, index: Value, bar: Derivative | None
    ) -> Derivative | None:
        """`bar` is of what the operation gives. The answer is of what it stores."""
        builder, twin, type = self.builder, self.twins[array], self.arrays.own[array]
        old = builder.op("scratch_load", index, type=type, attribute=twin)
        new = self.arithmetic.stored(bar, type, is_signed=True)
        new = builder.op("add", old, new) if op.results else new
        builder.effect("scratch_store", index, new, attribute=twin)
        return None if op.results else self.arithmetic.loaded(old, is_signed=True)

    def undo_element(
        self, op: Op, element: Element, operands: Sequence[Value], bar: Derivative | None
    ) -> Derivative | None:
        """As `undo_scratch`, for a table or a series."""
        twin = self.slots.get(element.slot)
        is_unordered = op.name == "atomic_add" or not self.raced.isdisjoint(op.results)
        if bar and (is_unordered or not (twin and twin.role.is_written)):
            refuse(self.builder, unordered(element.slot), where=bar.live)
            bar = None
        if twin is None:
            return None
        place, indices = element._replace(slot=twin.name), operands[: twin.axes]
        taken = None
        if op.name in CONTESTS:
            refuse(self.builder, no_rule(op))
        elif op.name == "atomic_add":
            name = "peek" if twin.role.is_written else "read"
            taken = self.builder.op(name, *indices, type=twin.type, attribute=place)
        elif op.name in ("write", "atomic_exchange"):
            taken = self._take(twin, place, indices)
        if bar:
            self.builder.when(bar.live, partial(self._add, twin, place, indices, bar.value))
        return self.arithmetic.loaded(taken, is_signed=self.request.is_signed) if taken else None

    def _take(self, twin: Slot, place: Element, indices: Sequence[Value]) -> Value:
        builder, nothing = self.builder, self._stored(None, twin)
        if twin.role.is_shared:
            return builder.op("atomic_exchange", *indices, nothing, type=twin.type, attribute=place)
        old = builder.op("peek", *indices, type=twin.type, attribute=place)
        builder.effect("write", *indices, nothing, attribute=place)
        return old

    def _add(self, twin: Slot, place: Element, indices: Sequence[Value], bar: Value) -> list[Value]:
        builder, change = self.builder, self._stored(Derivative(bar), twin)
        if twin.role.is_shared:
            builder.op("atomic_add", *indices, change, type=twin.type, attribute=place)
        else:
            old = builder.op("peek", *indices, type=twin.type, attribute=place)
            builder.effect("write", *indices, builder.op("add", old, change), attribute=place)
        return []
