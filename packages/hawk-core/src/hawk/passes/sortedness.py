"""Finds whether the points that a kernel searches rise or fall, no more often than that can change.

An order has the bit `RISES` if some point is above the one before, and `FALLS` if some is below.
A number after a NaN sets both. A shared table is checked by a prepass, which is a launch of its
own before the kernel's. A series is checked once for each sample.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from hawk.ir.builder import Builder
from hawk.ir.copier import rewrite
from hawk.ir.memory import Axis, Element, Role, Slot
from hawk.ir.nodes import Op, Program, ops_named
from hawk.ir.terms import Term
from hawk.ir.types import Array, Type
from hawk.ir.values import TRUE, Const, Value
from hawk.passes.side_tables import ORDERS, side_table_name

RISES, FALLS = 1, 2

# A row has three words in its side table: the step of the latest prepass, and one more than that
# of the latest to find a rise, and a fall. So they need no clearing.
_LATEST, _WORDS = 0, (3,)
_ZERO = Const(Type.I64, 0)


def order_of(points: Array) -> Array:
    """Gives the order along the last axis of an array."""
    before, after = points[..., :-1], points[..., 1:]
    is_gap = (before != before) & (after == after)
    rises, falls = ((steps | is_gap).any(-1) for steps in (before < after, after < before))
    return np.asarray(RISES * rises + FALLS * falls)


def order_of_pair(builder: Builder, before: Value, after: Value) -> Value:
    """Writes the order of two neighbouring points."""
    if before.type is Type.BOOL:
        before, after = (builder.op("convert", point, type=Type.I64) for point in (before, after))
    a, b = (Term(builder, point, Type.I64) for point in (before, after))
    order = a.lt(b).select(RISES, b.lt(a).select(FALLS, 0))
    if before.type.is_float:
        order = (a.ne(a) & b.eq(b)).select(RISES | FALLS, order)
    return order.value


def order_of_row(builder: Builder, slot: Slot, indices: Sequence[Value]) -> Value:
    """Writes a loop that finds the order of one row of a table or a series, as that is now."""
    name = "peek" if slot.role.is_written else "read"
    point = partial(builder.op, name, *indices, type=slot.type, attribute=Element(slot.name, 0))
    pairs = Term(builder, builder.length(slot.name, len(indices))) - 1

    def iteration(i: Value, order: Value, before: Value) -> list[Value]:
        after = point((Term(builder, i) + 1).value)
        return [TRUE, builder.op("or", order, order_of_pair(builder, before, after)), after]

    return builder.repeat(pairs.value, [_ZERO, point(_ZERO)], iteration)[1]


def prepass(type: Type, axes: int) -> Program:
    """Gives the program that notes the orders of the table "points" in "words".

    It has a sample for each point.
    """
    builder = Builder()
    rest, indices = builder.term("sample"), list[Term]()
    for axis in reversed(range(1, axes)):
        length = Term(builder, builder.length("points", axis))
        indices.insert(0, rest - rest.quotient(length) * length)
        rest = rest.quotient(length)
    *row, place = [rest, *indices]
    point = partial(builder.op, "read", *(i.value for i in row), type=type)
    before, after = (
        point(i.value, attribute=Element("points", 0))
        for i in (place.eq(0).select(0, place - 1), place)
    )
    order = Term(builder, order_of_pair(builder, before, after))
    step = builder.term("step")

    def note(word: int, value: Term) -> None:
        where, element = [i.value for i in row] or [_ZERO], Element("words", word)
        write = partial(builder.effect, "write", *where, value.value, attribute=element)
        # Nearly all samples find the same, and would fight over the word's cache line.
        builder.when(builder.term("peek", *where, attribute=element).ne(value).value, write)

    builder.when(place.eq(0).value, partial(note, _LATEST, step))
    for bit in (RISES, FALLS):
        builder.when((order & bit).ne(0).value, partial(note, bit, step + 1))
    slots = (
        Slot("points", Role.TABLE, type, (), axes),
        Slot("words", Role.MUTABLE_TABLE, Type.I64, _WORDS, max(axes - 1, 1)),
    )
    return Program("sortedness", slots, builder.block.region(()), (), keeps_samples_apart=True)


def expand_orders(program: Program) -> Program:
    """Replaces each `order` by a read of the prepass's words, or by a loop over the series."""
    searched = {op.attribute for op in ops_named(program.body, "order")}
    if not searched:
        return program
    slots = {s.name: s for s in program.slots if Axis(s.name, s.axes - 1) in searched}
    builder, words, series = Builder(), {}, {}
    for name, slot in slots.items():
        if slot.role.is_shared:
            axes = max(slot.axes - 1, 1)
            words[name] = Slot(side_table_name(ORDERS, name), Role.TABLE, Type.I64, _WORDS, axes)
        elif slot.axes == 1:
            series[name] = order_of_row(builder, slot, [])

    def expand(builder: Builder, op: Op, row: list[Value]) -> list[Value] | None:
        if op.name != "order" or not isinstance(op.attribute, Axis):
            return None
        if (name := op.attribute.slot) not in words:
            return [series.get(name) or order_of_row(builder, slots[name], row)]

        def word(i: int) -> Term:
            return builder.term("read", *(row or [_ZERO]), attribute=Element(words[name].name, i))

        rises, falls = (word(_LATEST).lt(word(bit)).select(bit, 0) for bit in (RISES, FALLS))
        return [(rises | falls).value]

    return rewrite(program, expand, words.values(), builder)
