"""Writes one program into another."""

from collections.abc import Mapping, Sequence

from hawk.ir.builder import Builder
from hawk.ir.copier import Copier
from hawk.ir.nodes import Op, Program, Row, Value


def inline(
    builder: Builder, program: Program, rows: Mapping[Row, Value], step: Value | None = None
) -> dict[Row, Value]:
    """What `program` stores when it loads `rows`, and sees `step`, if given, as the step."""
    location = builder.location
    values = _Inliner(builder, rows, step).inline(program.body)
    builder.location = location
    return dict(zip(program.stores, values, strict=True))


class _Inliner(Copier):
    def __init__(self, builder: Builder, rows: Mapping[Row, Value], step: Value | None) -> None:
        super().__init__(builder)
        self.rows, self.step = rows, step

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if isinstance(op.attribute, Row):
            return [self.rows[op.attribute]]
        if op.name == "step" and self.step is not None:
            return [self.step]
        return super().op(op, operands)
