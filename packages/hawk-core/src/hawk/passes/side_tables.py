"""The arrays that the passes add to a program, and that a launch allocates."""

from collections.abc import Collection, Iterator, Mapping

from hawk.ir import Array, Element, Op, Program, Role, Slot, Type, Value
from hawk.ir.builder import Builder
from hawk.ir.copier import rewrite
from hawk.ir.nodes import scratch_in

#: The kinds: who has used each number of a table, and the order of each of its rows.
CLAIMS, ORDERS = ".claims", ".orders"
_PREFIX = ".workspace "


def side_table_name(kind: str, table: str) -> str:
    """Gives the name of a table's side table. No parameter can have it."""
    return f"{kind} {table}"


def claim_tables(program: Program, tables: Collection[str]) -> list[Slot]:
    """Gives a side table for each of these tables, with one word for each number."""
    return [
        Slot(side_table_name(CLAIMS, name), Role.MUTABLE_TABLE, Type.I64, shape, axes)
        for name, _, _, shape, axes in program.slots
        if name in tables
    ]


def side_tables(program: Program, *kinds: str) -> Iterator[tuple[Slot, str]]:
    """Yields each side table of these kinds, with the name of its table."""
    for slot in program.slots:
        if slot.name.startswith(kinds):
            yield slot, slot.name.partition(" ")[2]


def side_table_shapes(program: Program, arrays: Mapping[str, Array]) -> dict[str, tuple[int, ...]]:
    """Gives the shape of each side table. It starts as int64 zeros."""
    shapes = {slot.name: arrays[table].shape for slot, table in side_tables(program, CLAIMS)}
    for slot, table in side_tables(program, ORDERS):
        shapes[slot.name] = (*(arrays[table].shape[:-1] or (1,)), *slot.shape)
    return shapes


def add_workspaces(program: Program) -> Program:
    """Gives the program with a new series in place of each array that still has a `per`."""
    slots: dict[object, Slot] = {}
    for array, type in scratch_in(program.body, "scratch_store", "scratch_load").items():
        if array.per and array.per.place:
            name = f"{_PREFIX}{len(slots)} {array.size} {array.per.place.slot}"
            slots[array] = Slot(name, Role.MUTABLE_SERIES, type, axes=1)

    def move(builder: Builder, op: Op, operands: list[Value]) -> list[Value] | None:
        if op.attribute not in slots:
            return None
        if op.name == "scratch_new":
            return []
        name, element = "peek" if op.results else "write", Element(slots[op.attribute].name, 0)
        return builder.copy(op._replace(name=name, attribute=element), operands)

    return rewrite(program, move, slots.values()) if slots else program


def workspaces(program: Program) -> Iterator[tuple[Slot, int, str]]:
    """Yields each added slot, with how many items it needs for each item of which series."""
    for slot in program.slots:
        if slot.name.startswith(_PREFIX):
            _, _, size, series = slot.name.split(" ", 3)
            yield slot, int(size), series
