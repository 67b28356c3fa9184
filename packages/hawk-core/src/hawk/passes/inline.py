"""Writes one program into another, or several into one."""

from collections.abc import Iterable, Mapping, Sequence

from hawk.ir import Axis, Element, Op, Program, Row, Scratch, Slot, Value
from hawk.ir.builder import Builder
from hawk.ir.copier import Copier
from hawk.passes.simplify import drop_dead_code
from hawk.passes.sortedness import order_of_row


class Inliner(Copier):
    """Copies a program that loads `rows`, and sees `step`, if given, as the step.

    `slots` are those of the program around it, which may write a table that this one only reads.
    `arrays` has the scratch that stands for some of the slots' arrays.
    """

    def __init__(
        self,
        builder: Builder,
        rows: Mapping[Row, Value],
        step: Value | None = None,
        slots: Sequence[Slot] = (),
        arrays: Mapping[Scratch, Scratch] = {},
    ) -> None:
        super().__init__(builder)
        self.rows, self.step, self.arrays = dict(rows), step, arrays
        self.written = {slot.name: slot for slot in slots if slot.role.is_written}

    def stores(self, program: Program) -> dict[Row, Value]:
        """Writes the program, and gives the values that it would store."""
        location = self.builder.location
        values = self.inline(program.body)
        self.builder.location = location
        return dict(zip(program.stores, values, strict=True))

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        match op.name, op.attribute:
            case _, Row() as row:
                return [self.rows[row]]
            case _, Scratch() as array if array in self.arrays:
                op = op._replace(attribute=self.arrays[array])
            case "step", _ if self.step is not None:
                return [self.step]
            case "read", Element(slot) if slot in self.written:
                op = op._replace(name="peek")
            case "order", Axis(slot) if slot in self.written:
                return [order_of_row(self.builder, self.written[slot], operands)]
        return super().op(op, operands)


def inline(builder: Builder, program: Program, rows: Mapping[Row, Value]) -> dict[Row, Value]:
    """Writes a program that loads `rows`, and gives the values that it would store."""
    return Inliner(builder, rows).stores(program)


def fuse(parts: Iterable[tuple[Program, Mapping[Row, Slot]]]) -> Program:
    """Inlines some programs in order. Each comes with the new scalar slot of each of its rows."""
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
