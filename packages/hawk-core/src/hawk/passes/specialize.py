"""Fixes a program's precision."""

from dataclasses import replace

from hawk.ir.copier import Copier
from hawk.ir.nodes import Program
from hawk.ir.types import Type


def specialize(program: Program, precision: Type) -> Program:
    """The program with every `FLOAT` turned into `precision`."""
    copier = _Specializer(precision)
    slots = tuple(slot._replace(type=copier.type(slot.type)) for slot in program.slots)
    return replace(copier.program(program), slots=slots)


class _Specializer(Copier):
    def __init__(self, precision: Type) -> None:
        super().__init__()
        self.precision = precision

    def type(self, type: Type) -> Type:
        return self.precision if type is Type.FLOAT else type
