"""The adjoint of a launch, which takes its gradients back, and rewrites that make that faster."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from hawk.autodiff.batching import with_batched_sums
from hawk.autodiff.request import Request, derivative_slots
from hawk.autodiff.reverse import pull_back
from hawk.ir import Const, Element, Op, Program, Role, Row, Slot, Type, Value, ops_named
from hawk.ir.builder import Builder
from hawk.ir.copier import Copier, Threader, rewrite
from hawk.ir.nodes import slots_in
from hawk.ir.terms import Term
from hawk.passes.slot_arrays import planes_as_series
from hawk.passes.sortedness import expand_orders

__all__ = [
    "FIRST",
    "ORDER",
    "ROUNDS",
    "TOTAL",
    "adjoint",
    "bar_of",
    "read_in_memory",
    "reordered",
    "weighed",
    "with_table_items_as_inputs",
]

#: The samples that each place of a `reordered` launch works on, how many, and the first's number.
ORDER = Slot(".order", Role.SERIES, Type.I64, axes=1)
ROUNDS = Slot(".rounds", Role.PARAM, Type.I64)
FIRST = Slot(".first", Role.PARAM, Type.I64)
#: The result of a program that is `weighed`.
TOTAL = Slot(".total", Role.RESULT, Type.FLOAT)

#: A table's name, and the indices of one number in it.
TableItem = tuple[str, tuple[int, ...]]


def bar_of(name: str) -> str:
    """Gives the name of the slot that holds a slot's cotangent. No parameter can have it."""
    return f"{name}.bar"


def adjoint(
    program: Program,
    name: str,
    inputs: Iterable[str],
    outputs: Iterable[str],
    *,
    is_signed: bool = False,
    summed: Collection[str] = (),
) -> Program:
    """Gives the program from the cotangents of a finished launch's outputs to those of its inputs.

    It repeats no check, since the launch has passed them. The options are as in a `Request`.
    """
    inputs, outputs = ({slot: bar_of(slot) for slot in side} for side in (inputs, outputs))
    return pull_back(
        program, Request(f"{name} reversed", inputs, outputs, False, is_signed, summed)
    )


def weighed(program: Program, outputs: Collection[str]) -> Program:
    """Gives the program whose one result, `TOTAL`, sums some outputs times their cotangents.

    Its slopes are the gradients, to which a cotangent of 0 adds nothing, not even NaN. The original
    must write each item of a series once at most.
    """
    builder = Builder()
    weigher = _Weigher(builder, {slot.name: slot for slot in program.slots if slot.name in outputs})
    for row, value in zip(program.stores, weigher.inline(program.body), strict=True):
        weigher.add(row, [], value)
    bars = derivative_slots(program, {name: bar_of(name) for name in outputs}, ())
    kept = (slot for slot in program.slots if slot.role is not Role.RESULT)
    body = builder.block.region([weigher.state[TOTAL]])
    return Program(program.name, (*kept, *bars.values(), TOTAL), body, (*TOTAL.rows,))


class _Weigher(Threader):
    """Copies a program, with a term of the total in the place of each write."""

    def __init__(self, builder: Builder, outputs: Mapping[str, Slot]) -> None:
        super().__init__(builder, {TOTAL: Const(TOTAL.type)})
        self.outputs = outputs

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if op.name != "write" or not isinstance(op.attribute, Element):
            return super().op(op, operands)
        self.add(op.attribute, operands[:-1], operands[-1])
        return ()

    def add(self, place: Row | Element, indices: Sequence[Value], value: Value) -> None:
        if place.slot in self.outputs:
            op, bar = self.builder.op, place._replace(slot=bar_of(place.slot))
            seed = op("read" if indices else "load", *indices, type=value.type, attribute=bar)
            zero = Const(value.type)
            term = op("select", op("eq", seed, zero), zero, op("mul", seed, value))
            term = op("convert", term, type=TOTAL.type)
            self.state[TOTAL] = op("add", self.state[TOTAL], term)


def read_in_memory(program: Program) -> set[str]:
    """Gives the slots in memory that a program only reads. Their gradients can be `summed`."""
    return slots_in(program.body, "scratch_load") - slots_in(program.body, "scratch_store")


def reordered(program: Program, summed: Collection[str] = ()) -> Program:
    """Gives a program that works on the samples in `ORDER`. Each plane becomes a table.

    The samples' axis moves from the end to just before those of one value. But each place of the
    launch has its own copy of the planes and tables that are `summed`. It takes `ROUNDS` samples
    in turn, and so adds to those in a fixed order, with no atomic.
    """
    program = planes_as_series(expand_orders(program), but=summed)  # while its series are series
    moved = {s.name: s for s in program.slots if not s.role.is_shared and s.name not in summed}
    builder = Builder()
    first, rounds = (builder.term("load", attribute=slot.rows[0]) for slot in (FIRST, ROUNDS))
    for op in ops_named(program.body, "load"):  # no load may stand in a loop
        if isinstance(op.attribute, Row) and op.attribute.slot not in moved:
            builder.copy(op, [])

    def gather(place: Term, builder: Builder, op: Op, operands: list[Value]) -> list[Value]:
        if op.name == "sample":
            return [(place + first).value]
        if isinstance(op.attribute, Row | Element) and (slot := moved.get(op.attribute.slot)):
            reading = "peek" if slot.role.is_written else "read"
            name = reading if op.name == "load" else op.name
            op = op._replace(name=name, attribute=Element(*op.attribute))
            operands.insert(slot.axes, place.value)
        elif op.name == "atomic_add" and op.attribute and op.attribute[0] in summed:
            *indices, change = operands
            old = builder.op("peek", *indices, type=change.type, attribute=op.attribute)
            builder.effect(
                "write", *indices, builder.op("add", old, change), attribute=op.attribute
            )
            return [old]
        return builder.copy(op, operands)

    def one_sample(round: Value) -> None:
        place = builder.term("read", round, attribute=Element(ORDER.name, 0))
        values = Copier(builder, partial(gather, place)).inline(program.body)
        for row, value in zip(program.stores, values, strict=True):
            builder.effect("write", place.value, value, attribute=Element(*row))

    if summed:
        builder.for_each(rounds.value, one_sample)
    else:
        one_sample(Const(Type.I64, 0))
    slots = [_as_table(slot) if slot.name in moved else slot for slot in program.slots]
    slots = [
        s._replace(role=Role.MUTABLE_SERIES) if s.axes and s.name in summed else s for s in slots
    ]
    body = builder.block.region(())
    whole = Program(
        program.name, (*slots, ORDER, FIRST, ROUNDS), body, (), keeps_samples_apart=True
    )
    return with_batched_sums(whole, {s.array for s in slots if s.name in summed and not s.axes})


def _as_table(slot: Slot) -> Slot:
    role = Role.MUTABLE_TABLE if slot.role.is_written else Role.TABLE
    return slot._replace(role=role, axes=slot.axes + 1)


def with_table_items_as_inputs(program: Program) -> tuple[Program, dict[str, TableItem]]:
    """Makes an input of each float that is read at a constant place in a table.

    Its gradient is then a sum in a fixed order, where a table's would be made by atomics. The
    second result has the item of each new input, by name.
    """
    tables = {slot.name: slot for slot in program.slots_of(Role.TABLE) if slot.type.is_float}
    items: dict[Value, TableItem] = {}
    for op in ops_named(program.body, "read"):
        indices = [int(v.value) for v in op.operands if isinstance(v, Const) and v.value >= 0]
        match op.attribute:
            case Element(name, component) if name in tables and len(indices) == len(op.operands):
                inside = map(int, np.unravel_index(component, tables[name].shape))
                items[op.results[0]] = name, (*indices, *inside)
    if not items:
        return program, {}
    names = {item: f"{item[0]}{[*item[1]]}" for item in items.values()}
    builder = Builder()
    loads = {
        value: builder.op("load", type=value.type, attribute=Row(names[item], 0))
        for value, item in items.items()
    }

    def load(_: Builder, op: Op, _operands: list[Value]) -> list[Value] | None:
        return [loads[op.results[0]]] if op.name == "read" and op.results[0] in loads else None

    slots = [Slot(name, Role.INPUT, Type.FLOAT) for name in names.values()]
    return rewrite(program, load, slots, builder), {name: item for item, name in names.items()}
