"""Turns scratch whose size follows a series into a series, which the launch allocates."""

from collections.abc import Iterator

from hawk.ir import Element, Op, Program, Role, Slot, Value
from hawk.ir.builder import Builder
from hawk.ir.copier import rewrite
from hawk.ir.nodes import scratch_in

_PREFIX = ".workspace "


def add_workspaces(program: Program) -> Program:
    """Gives the program with a new series in place of each array that has a `per`."""
    slots: dict[object, Slot] = {}
    for array, type in scratch_in(program.body, "scratch_store", "scratch_load").items():
        if array.per:
            name = f"{_PREFIX}{len(slots)} {array.size} {array.per}"
            slots[array] = Slot(name, Role.MUTABLE_SERIES, type, axes=1)

    def move(builder: Builder, op: Op, operands: list[Value]) -> list[Value] | None:
        if op.attribute not in slots:
            return None
        name, element = "peek" if op.results else "write", Element(slots[op.attribute].name, 0)
        return builder.copy(op._replace(name=name, attribute=element), operands)

    return rewrite(program, move, slots.values()) if slots else program


def workspaces(program: Program) -> Iterator[tuple[Slot, int, str]]:
    """Yields each added slot, with how many items it needs for each item of which series."""
    for slot in program.slots:
        if slot.name.startswith(_PREFIX):
            _, _, size, series = slot.name.split(" ", 3)
            yield slot, int(size), series
