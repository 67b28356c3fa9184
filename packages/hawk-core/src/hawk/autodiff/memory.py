"""Keeps the cotangents of tables, series and scratch, each in a shadow of its array.

A load adds to the cotangent of its item. A store takes that away, and gives it to the value stored.
An atomic operation is a load and then a change, so it does both.
"""

from collections.abc import Collection, Sequence
from functools import partial

from hawk.autodiff.derivatives import Arithmetic, Derivative
from hawk.autodiff.effects import overwritten
from hawk.autodiff.races import racing_reads
from hawk.autodiff.refusals import COMPARING_ATOMICS, refuse_atomic, refuse_unordered
from hawk.autodiff.request import Request, derivative_slots
from hawk.autodiff.scratch import ScratchArrays, begin, length
from hawk.ir import Const, Element, Op, Program, Role, Scratch, Slot, Statement, Value
from hawk.ir.nodes import ops_in, slots_in_memory
from hawk.passes.sharing.items import is_effect
from hawk.passes.slot_arrays import copy_array


class Memory:
    """Reverses the accesses to arrays.

    `slots` has the cotangent's slot for each slot, and `shadows` its array for each scratch.
    """

    def __init__(
        self, arithmetic: Arithmetic, program: Program, request: Request, varied: Collection[object]
    ) -> None:
        self.arithmetic, self.builder, self.request = arithmetic, arithmetic.builder, request
        written = {*request.inputs, *overwritten(program.body)}
        self.slots = derivative_slots(program, request.names, written)
        self.arrays, self.racing_reads = ScratchArrays(program), racing_reads(program)
        self.shadows = self.arrays.shadows(varied, self.slots)
        self.in_memory = slots_in_memory(program)

    def clear(self) -> None:
        """Starts the cotangents that are not given as absent. A table's is added to as it is."""
        request = self.request
        for name, slot in self.slots.items():
            if slot.role is Role.MUTABLE_SERIES and name not in request.outputs:
                items = self.builder.length(slot.name)
                self.builder.for_each(items, partial(self._clear_item, slot))
            elif name in self.in_memory and name not in (*request.outputs, *request.summed):
                copy_array(self.builder, slot, self._stored(None, slot), slot.array)

    def begin_shadow(self, array: Scratch) -> None:
        """Begins the life of an array's shadow, if it has one, with every cotangent absent."""
        if array in self.shadows:
            builder, shadow = self.builder, begin(self.builder.block, self.shadows[array])
            absent = self.arithmetic.stored(None, self.arrays.own[array], is_signed=True)
            store = partial(builder.effect, "scratch_store", attribute=shadow)
            builder.for_each(length(builder, array), lambda index: store(index, absent))

    def _clear_item(self, slot: Slot, index: Value) -> None:
        for row in slot._replace(axes=0).rows:
            self.builder.effect("write", index, self._stored(None, slot), attribute=Element(*row))

    def _stored(self, bar: Derivative | None, slot: Slot) -> Value:
        return self.arithmetic.stored(bar, slot.type, is_signed=self.request.is_signed)

    def is_changed_by(self, statement: Statement) -> bool:
        """Tells whether a statement writes to anything that has a cotangent."""
        return any(is_effect(op) and self._has_shadow(op.attribute) for op in ops_in(statement))

    def _has_shadow(self, place: object) -> bool:
        return place.slot in self.slots if isinstance(place, Element) else place in self.shadows

    def undo_scratch(
        self, op: Op, array: Scratch, index: Value, bar: Derivative | None
    ) -> Derivative | None:
        """Reverses an access. `bar` is the cotangent of a load, and it gives that of a store."""
        builder, shadow, type = self.builder, self.shadows[array], self.arrays.own[array]
        if array.slot and not op.results and array.slot not in self.request.outputs:
            return None
        is_signed = not array.slot or self.request.is_signed
        old = builder.op("scratch_load", index, type=type, attribute=shadow)
        new = self.arithmetic.stored(bar, type, is_signed=is_signed)
        new = builder.op("add", old, new) if op.results else new
        if not array.slot or array.slot in self.request.inputs:
            builder.effect("scratch_store", index, new, attribute=shadow)
        return None if op.results else self.arithmetic.loaded(old, is_signed=is_signed)

    def undo_element(
        self, op: Op, element: Element, operands: Sequence[Value], bar: Derivative | None
    ) -> Derivative | None:
        """Reverses an access to a table or a series, as `undo_scratch` does one to scratch."""
        shadow = self.slots.get(element.slot)
        is_unordered = op.name == "atomic_add" or not self.racing_reads.isdisjoint(op.results)
        if bar and (is_unordered or not (shadow and shadow.role.is_written)):
            refuse_unordered(self.builder, element.slot, where=bar.live)
            bar = None
        if shadow is None:
            return None
        builder, indices, taken = self.builder, operands[: shadow.axes], None
        place = element._replace(slot=shadow.name)
        access = partial(builder.op, type=shadow.type, attribute=place)
        write = partial(builder.effect, "write", *indices, attribute=place)

        def change(bar: Derivative) -> Value:
            return self._stored(Derivative(bar.value), shadow)

        def add_atomically(bar: Derivative) -> None:
            access("atomic_add", *indices, change(bar))

        if op.name in COMPARING_ATOMICS:
            refuse_atomic(builder, op)
        elif op.name == "atomic_add":
            taken = access("peek" if shadow.role.is_written else "read", *indices)
        elif op.name in ("write", "atomic_exchange"):  # it takes the cotangent, and leaves none
            if shadow.role.is_shared:
                taken = access("atomic_exchange", *indices, self._stored(None, shadow))
            else:
                taken = access("peek", *indices)
                write(self._stored(None, shadow))
        if bar and shadow.role.is_shared:
            builder.when(bar.live, partial(add_atomically, bar))
        elif bar:  # adding -0.0 changes no bit, and costs a vector less than a branch does
            added = builder.select(bar.live, change(bar), Const(shadow.type, -0.0))
            write(builder.op("add", access("peek", *indices), added))
        return self.arithmetic.loaded(taken, is_signed=self.request.is_signed) if taken else None
