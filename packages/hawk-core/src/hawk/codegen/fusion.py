"""Makes one program of several, in which a row that one stores goes to the next in a register."""

from collections.abc import Iterable, Mapping

from hawk.ir import Program, Row, Slot, Value
from hawk.ir.builder import Builder
from hawk.passes.inline import inline
from hawk.passes.simplify import drop_dead_code


def fuse(parts: Iterable[tuple[Program, Mapping[Row, Slot]]]) -> Program:
    """Inline some programs in order. Each comes with the new scalar slot of each of its rows."""
    builder = Builder()
    values: dict[Slot, Value] = {}
    stored: dict[Slot, Value] = {}
    for program, slots in parts:
        for slot in slots.values():
            if slot not in values:
                values[slot] = builder.op("load", type=slot.type, attribute=slot.rows[0])
        results = inline(builder, program, {row: values[slot] for row, slot in slots.items()})
        for row, value in results.items():
            values[slots[row]] = stored[slots[row]] = value
    body, rows = builder.block.region([*stored.values()]), tuple(slot.rows[0] for slot in stored)
    return drop_dead_code(Program("fused", tuple(values), body, rows))
