"""The adjoint of a launch, which takes its gradients back, and rewrites that make that faster."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from hawk.autodiff.request import Request
from hawk.autodiff.reverse import pull_back
from hawk.ir.copier import Copier
from hawk.ir.nodes import (
    Const,
    Element,
    Op,
    Program,
    Role,
    Row,
    Slot,
    Value,
    ops_named,
)
from hawk.ir.types import Type
from hawk.passes.sortedness import expand_orders

#: The sample that each place of a `reordered` launch works on, and the number of the first.
ORDER = Slot(".order", Role.INPUT, Type.I64)
FIRST = Slot(".first", Role.PARAM, Type.I64)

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
    """The program over the samples in `ORDER`. Each plane becomes a table.

    The samples' axis moves from the end to just before those of one value.
    """
    program = expand_orders(program)  # while its series are series
    return replace(_Reorderer(program).program(program), keeps_samples_apart=True)


class _Reorderer(Copier):
    def __init__(self, program: Program) -> None:
        super().__init__()
        self.moved = {slot.name: slot for slot in program.slots if not slot.role.is_shared}
        self.place, self.first = (
            self.builder.op("load", type=Type.I64, attribute=s.rows[0]) for s in (ORDER, FIRST)
        )

    def program(self, program: Program) -> Program:
        for row, value in zip(program.stores, self.inline(program.body), strict=True):
            self.builder.effect("write", self.place, value, attribute=Element(*row))
        slots = (
            slot._replace(
                role=Role.MUTABLE_TABLE if slot.role.is_written else Role.TABLE, axes=slot.axes + 1
            )
            if slot.name in self.moved
            else slot
            for slot in program.slots
        )
        return Program(program.name, (*slots, ORDER, FIRST), self.builder.block.region(()), ())

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if op.name == "sample":
            return [self.builder.op("add", self.place, self.first)]
        if isinstance(op.attribute, Row | Element) and (slot := self.moved.get(op.attribute.slot)):
            reading = "peek" if slot.role.is_written else "read"
            name = reading if op.name == "load" else op.name
            op = op._replace(name=name, attribute=Element(*op.attribute))
            operands.insert(slot.axes, self.place)
        return super().op(op, operands)


def with_table_items_as_inputs(program: Program) -> tuple[Program, dict[str, TableItem]]:
    """Each float at a constant place in a table becomes an input, here by its table and place.

    Its gradient is then a sum in a fixed order, where a table's would be made by atomics.
    """
    tables = {slot.name: slot for slot in program.slots_of(Role.TABLE) if slot.type.is_float}
    items: dict[Value, TableItem] = {}
    for op in ops_named(program.body, "read"):
        indices = [int(v.value) for v in op.operands if isinstance(v, Const) and v.value >= 0]
        match op.attribute:
            case Element(name, component) if name in tables and len(indices) == len(op.operands):
                inside = map(int, np.unravel_index(component, tables[name].shape))
                items[op.results[0]] = name, (*indices, *inside)
    cells = {_name(item): item for item in items.values()}
    if not cells:
        return program, {}
    slots = [Slot(name, Role.INPUT, Type.FLOAT) for name in cells]
    return replace(_ItemLoader(items).program(program), slots=(*program.slots, *slots)), cells


def _name(item: TableItem) -> str:
    return f"{item[0]}{[*item[1]]}"


class _ItemLoader(Copier):
    def __init__(self, items: dict[Value, TableItem]) -> None:
        super().__init__()
        self.loads = {
            value: self.builder.op("load", type=value.type, attribute=Row(_name(item), 0))
            for value, item in items.items()
        }

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        is_cell = op.results and op.results[0] in self.loads
        return [self.loads[op.results[0]]] if is_cell else super().op(op, operands)
