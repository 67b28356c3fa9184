"""The order of the points that a kernel searches, found no more often than it can change.

An order has the bit `RISES` if some point is above the one before, and `FALLS` if some is below.
A number after a NaN sets both. A shared table is surveyed by a launch of its own before the
kernel's, and a series is gone through once for each sample.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hawk.ir.builder import Builder
from hawk.ir.copier import Copier
from hawk.ir.nodes import TRUE, Axis, Const, Element, Op, Program, Role, Slot, Value, ops_named
from hawk.ir.terms import Term
from hawk.ir.types import Array, Type
from hawk.passes.side_tables import ORDERS, side_table_name

RISES, FALLS = 1, 2

# The words of a row: the step of the latest survey, and one more than that of the latest to find
# a rise, and a fall. So they need no clearing.
_SURVEYED, _WORDS = 0, (3,)
_ZERO = Const(Type.I64, 0)


def order_of(points: Array) -> Array:
    """Gives the order along the last axis of an array."""
    before, after = points[..., :-1], points[..., 1:]
    is_gap = (before != before) & (after == after)
    rises, falls = ((turns | is_gap).any(-1) for turns in (before < after, after < before))
    return np.asarray(RISES * rises + FALLS * falls)


def order_of_pair(builder: Builder, before: Value, after: Value) -> Value:
    if before.type is Type.BOOL:
        before, after = (builder.op("convert", point, type=Type.I64) for point in (before, after))
    a, b = (Term(builder, point, Type.I64) for point in (before, after))
    order = a.lt(b).select(RISES, b.lt(a).select(FALLS, 0))
    if before.type.is_float:
        order = (a.ne(a) & b.eq(b)).select(RISES | FALLS, order)
    return order.value


def order_of_row(builder: Builder, slot: Slot, indices: Sequence[Value]) -> Value:
    """Writes a loop over one row of a table or a series, as that is now."""
    name = "peek" if slot.role.is_written else "read"
    point = partial(builder.op, name, *indices, type=slot.type, attribute=Element(slot.name, 0))
    pairs = Term(builder, builder.op("length", attribute=Axis(slot.name, len(indices)))) - 1

    def turn(i: Value, order: Value, before: Value) -> list[Value]:
        after = point((Term(builder, i) + 1).value)
        return [TRUE, builder.op("or", order, order_of_pair(builder, before, after)), after]

    return builder.repeat(pairs.value, [_ZERO, point(_ZERO)], turn)[1]


def prepass(type: Type, axes: int) -> Program:
    """Gives the program that notes the orders of the table "points" in "words".

    It has a sample for each point.
    """
    builder = Builder()
    rest, indices = Term(builder, builder.op("sample")), list[Term]()
    for axis in reversed(range(1, axes)):
        length = Term(builder, builder.op("length", attribute=Axis("points", axis)))
        indices.insert(0, rest - rest.quotient(length) * length)
        rest = rest.quotient(length)
    *row, place = [rest, *indices]
    point = partial(builder.op, "read", *(i.value for i in row), type=type)
    before, after = (
        point(i.value, attribute=Element("points", 0))
        for i in (place.eq(0).select(0, place - 1), place)
    )
    order = Term(builder, order_of_pair(builder, before, after))
    step = Term(builder, builder.op("step"))

    def note(word: int, value: Term) -> list[Value]:
        where = [i.value for i in row] or [_ZERO]
        element = Element("words", word)
        # Nearly all samples find the same, and would fight over the word's cache line.
        old = Term(builder, builder.op("peek", *where, type=Type.I64, attribute=element))

        def write() -> list[Value]:
            builder.effect("write", *where, value.value, attribute=element)
            return []

        return [*builder.when(old.ne(value).value, write)]

    builder.when(place.eq(0).value, partial(note, _SURVEYED, step))
    for bit in (RISES, FALLS):
        builder.when((order & bit).ne(0).value, partial(note, bit, step + 1))
    slots = (
        Slot("points", Role.TABLE, type, (), axes),
        Slot("words", Role.MUTABLE_TABLE, Type.I64, _WORDS, max(axes - 1, 1)),
    )
    return Program("survey", slots, builder.block.region(()), (), keeps_samples_apart=True)


def expand_orders(program: Program) -> Program:
    """Replaces each `order` by a look at a survey's words, or by a loop over the series."""
    searched = {op.attribute for op in ops_named(program.body, "order")}
    if not searched:
        return program
    slots = [slot for slot in program.slots if Axis(slot.name, slot.axes - 1) in searched]
    words = [
        Slot(
            side_table_name(ORDERS, slot.name), Role.TABLE, Type.I64, _WORDS, max(slot.axes - 1, 1)
        )
        for slot in slots
        if slot.role.is_shared
    ]
    return replace(_Expander(slots).program(program), slots=(*program.slots, *words))


class _Expander(Copier):
    def __init__(self, slots: Sequence[Slot]) -> None:
        super().__init__()
        self.slots = {slot.name: slot for slot in slots}
        self.series = {
            slot.name: order_of_row(self.builder, slot, [])
            for slot in slots
            if not slot.role.is_shared and slot.axes == 1
        }

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if op.name != "order" or not isinstance(op.attribute, Axis):
            return super().op(op, operands)
        builder, slot = self.builder, self.slots[op.attribute.slot]
        if not slot.role.is_shared:
            return [self.series.get(slot.name) or order_of_row(builder, slot, operands)]

        def word(number: int) -> Term:
            element = Element(side_table_name(ORDERS, slot.name), number)
            row = operands or [_ZERO]
            return Term(builder, builder.op("read", *row, type=Type.I64, attribute=element))

        rises, falls = (word(_SURVEYED).lt(word(bit)).select(bit, 0) for bit in (RISES, FALLS))
        return [(rises | falls).value]
