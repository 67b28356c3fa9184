"""Companions: tables of words that the passes add beside a shared table, and a launch allocates."""

from collections.abc import Iterator, Mapping

from hawk.ir.nodes import Program, Slot
from hawk.ir.types import Array

#: The kinds: who has used each number of a table, and the order of each of its rows.
CLAIMS, ORDERS = ".claims", ".orders"


def side_table_name(kind: str, table: str) -> str:
    """No parameter can have that name."""
    return f"{kind} {table}"


def side_tables(program: Program, *kinds: str) -> Iterator[tuple[Slot, str]]:
    """Yields each companion of these kinds, with the name of its table."""
    for slot in program.slots:
        if slot.name.startswith(kinds):
            yield slot, slot.name.partition(" ")[2]


def side_table_shapes(program: Program, arrays: Mapping[str, Array]) -> dict[str, tuple[int, ...]]:
    """Gives the shape of each companion. It starts as int64 zeros."""
    shapes = {slot.name: arrays[table].shape for slot, table in side_tables(program, CLAIMS)}
    for slot, table in side_tables(program, ORDERS):
        shapes[slot.name] = (*(arrays[table].shape[:-1] or (1,)), *slot.shape)
    return shapes
