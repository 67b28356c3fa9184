"""The annotations that say what each parameter of a kernel is."""

from __future__ import annotations

import operator
from typing import NamedTuple, SupportsIndex

from hawk.errors import BadType
from hawk.ir.nodes import Role, Slot
from hawk.ir.types import Type
from hawk.ir.verifier import MAX_WIDTH

_NAMES = {
    Type.FLOAT: "Scalar",
    Type.I64: "Index",
    Type.I32: "Int32",
    Type.U32: "UInt32",
    Type.BOOL: "Bool",
}


class Declaration(NamedTuple):
    """What a parameter holds for one sample, and what the kernel may do with it."""

    role: Role
    type: Type
    shape: tuple[int, ...] = ()

    @classmethod
    def of(cls, slot: Slot) -> Declaration:
        return cls(slot.role, slot.type, slot.shape)

    def slot(self, name: str) -> Slot:
        return Slot(name, self.role, self.type, self.shape)

    def __repr__(self) -> str:
        value = f"Vector[{self.shape[0]}]" if self.shape else _NAMES[self.type]
        if self.role is Role.PARAM:
            return "Param" if value == "Scalar" else f"Param[{value}]"
        if self.role is Role.MUTABLE:
            return f"Mutable[{value}]"
        return "Terminated" if self.role is Role.MASK else value


class Generic:
    """A declaration that takes a subscript. `bare` is what it means without one, if anything."""

    def __init__(self, name: str, example: str, bare: Declaration | None = None) -> None:
        self.name, self.example, self.bare = name, example, bare

    def __repr__(self) -> str:
        return self.name

    def refusal(self, subscript: object, needed: str) -> BadType:
        return BadType(f"{self.name}[{subscript!r}] needs {needed}, as in {self.example}")


class _Vector(Generic):
    def __getitem__(self, width: SupportsIndex) -> Declaration:
        whole = isinstance(width, SupportsIndex) and not isinstance(width, bool)
        if not whole or not 1 <= operator.index(width) <= MAX_WIDTH:
            raise self.refusal(width, f"a whole number from 1 to {MAX_WIDTH}")
        return Declaration(Role.INPUT, Type.FLOAT, (operator.index(width),))


class _Qualifier(Generic):
    def __init__(self, name: str, role: Role, example: str, bare: Declaration | None) -> None:
        super().__init__(name, example, bare)
        self.role = role

    def __getitem__(self, value: Declaration) -> Declaration:
        if not isinstance(value, Declaration) or value.role is not Role.INPUT:
            raise self.refusal(value, "Scalar, Index, Int32, UInt32, Bool or Vector[W]")
        return value._replace(role=self.role)


#: A float for each sample: an `(n,)` array.
Scalar = Declaration(Role.INPUT, Type.FLOAT)
#: An int64 for each sample.
Index = Declaration(Role.INPUT, Type.I64)
#: An int32 for each sample.
Int32 = Declaration(Role.INPUT, Type.I32)
#: A uint32 for each sample.
UInt32 = Declaration(Role.INPUT, Type.U32)
#: A bool for each sample.
Bool = Declaration(Role.INPUT, Type.BOOL)
#: `Vector[W]` is `W` floats for each sample: a `(W, n)` array.
Vector = _Vector("Vector", "Vector[3]")
#: `Param`, or `Param[T]`, is one value that all samples share. Changing it never recompiles.
Param = _Qualifier("Param", Role.PARAM, "Param[Index]", Scalar._replace(role=Role.PARAM))
#: `Mutable[T]` is written: in the body it is a local that starts at the plane's value.
Mutable = _Qualifier("Mutable", Role.MUTABLE, "Mutable[Scalar]", None)
#: An `(n,)` bool. A finished sample is skipped; assigning it finishes one after this step.
Terminated = Declaration(Role.MASK, Type.BOOL)
