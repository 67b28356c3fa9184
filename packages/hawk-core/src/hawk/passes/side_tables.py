"""Side tables: int64 tables that the passes add beside a shared table, and a launch allocates."""

from collections.abc import Collection, Iterator, Mapping

from hawk.ir import Array, Program, Role, Slot, Type

#: The kinds: who has used each number of a table, and the order of each of its rows.
CLAIMS, ORDERS = ".claims", ".orders"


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
