"""The adjoint of a launch, which takes its gradients back, and rewrites that make that faster."""

from collections.abc import Iterable

import numpy as np

from hawk.autodiff.request import Request
from hawk.autodiff.reverse import pull_back
from hawk.ir import Const, Element, Op, Program, Role, Row, Slot, Type, Value, ops_named
from hawk.ir.builder import Builder
from hawk.ir.copier import Copier, rewrite
from hawk.passes.sortedness import expand_orders

__all__ = ["FIRST", "ORDER", "adjoint", "bar_of", "reordered", "with_table_items_as_inputs"]

#: The sample that each place of a `reordered` launch works on, and the number of the first.
ORDER = Slot(".order", Role.INPUT, Type.I64)
FIRST = Slot(".first", Role.PARAM, Type.I64)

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
) -> Program:
    """Gives the program from the cotangents of a finished launch's outputs to those of its inputs.

    It repeats no check, since the launch has passed them. `is_signed` is as in a `Request`.
    """
    inputs, outputs = ({slot: bar_of(slot) for slot in side} for side in (inputs, outputs))
    request = Request(f"{name} reversed", inputs, outputs, checks=False, is_signed=is_signed)
    return pull_back(program, request)


def reordered(program: Program) -> Program:
    """Gives a program that works on the samples in `ORDER`. Each plane becomes a table.

    The samples' axis moves from the end to just before those of one value.
    """
    program = expand_orders(program)  # while its series are series
    moved = {slot.name: slot for slot in program.slots if not slot.role.is_shared}
    builder = Builder()
    place, first = (builder.term("load", attribute=slot.rows[0]) for slot in (ORDER, FIRST))

    def gather(builder: Builder, op: Op, operands: list[Value]) -> list[Value]:
        if op.name == "sample":
            return [(place + first).value]
        if isinstance(op.attribute, Row | Element) and (slot := moved.get(op.attribute.slot)):
            reading = "peek" if slot.role.is_written else "read"
            name = reading if op.name == "load" else op.name
            op = op._replace(name=name, attribute=Element(*op.attribute))
            operands.insert(slot.axes, place.value)
        return builder.copy(op, operands)

    values = Copier(builder, gather).inline(program.body)
    for row, value in zip(program.stores, values, strict=True):
        builder.effect("write", place.value, value, attribute=Element(*row))
    slots = (*(_as_table(s) if s.name in moved else s for s in program.slots), ORDER, FIRST)
    return Program(program.name, slots, builder.block.region(()), (), keeps_samples_apart=True)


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
