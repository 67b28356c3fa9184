"""Fixes a program's precision, and drops the marks that only its derivatives read."""

from collections.abc import Sequence
from dataclasses import replace

from hawk.ir import Const, Op, Program, Type, Value
from hawk.ir.copier import Copier
from hawk.ir.operations import OPERATIONS, Category


def specialize(program: Program, precision: Type) -> Program:
    """Gives the program with every `FLOAT` turned into `precision`."""
    copier = _Specializer(precision)
    slots = tuple(slot._replace(type=copier.type(slot.type)) for slot in program.slots)
    return replace(copier.program(program), slots=slots)


class _Specializer(Copier):
    """Copies a program in one precision, with each mark replaced by what it gives in a run."""

    def __init__(self, precision: Type) -> None:
        super().__init__()
        self.precision = precision

    def type(self, type: Type) -> Type:
        return self.precision if type is Type.FLOAT else type

    def value(self, value: Value) -> Value:
        if isinstance(value, Const) and value.type is Type.FLOAT:
            return Const(self.precision, value.value, undefined=value.undefined)
        return super().value(value)

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if op.name == "root":
            return [self.builder.op("sqrt", *operands)]
        if op.name in ("detach", "seam", "surrogate"):
            return [operands[0]]
        if not op.results:
            return super().op(op, operands)
        type = self.type(op.results[0].type)
        if OPERATIONS[op.name].category is Category.MARK:
            return [Const(type)]  # a false `mode` takes the rule under it along
        return [self.builder.op(op.name, *operands, type=type, attribute=op.attribute)]
