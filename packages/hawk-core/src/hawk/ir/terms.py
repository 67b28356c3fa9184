"""IR values with Python's operators, for rules and schedules that should read as formulas."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, partialmethod
from typing import Protocol

from hawk.ir.memory import Attribute
from hawk.ir.types import Number, Type
from hawk.ir.values import Const, Value


class Writer(Protocol):
    """What a term needs of a `Builder`, which itself needs the operations and their rules."""

    def op(
        self, name: str, *operands: Value, type: Type | None = None, attribute: Attribute = None
    ) -> Value: ...
    def check(self, condition: Value, message: str) -> None: ...


class Term:
    """A value whose operators write IR. Any other operation is a method, as in `x.cos()`.

    A Python number beside it becomes a constant of the type `numbers`, by default its own.
    """

    def __init__(self, builder: Writer, value: Value, numbers: Type | None = None) -> None:
        self.builder, self.value, self.numbers = builder, value, numbers or value.type

    @property
    def constant(self) -> Number | None:
        """Its number, if it is a constant."""
        return self.value.value if isinstance(self.value, Const) else None

    def apply(self, name: str, *others: Term | Number, swap: bool = False) -> Term:
        """Writes an operation on it and the others. With `swap` it is the last operand."""
        values = [x.value if isinstance(x, Term) else Const(self.numbers, x) for x in others]
        operands = [*values, self.value] if swap else [self.value, *values]
        return Term(self.builder, self.builder.op(name, *operands), self.numbers)

    def __getattr__(self, name: str) -> Callable[..., Term]:
        return partial(self.apply, name)

    __add__ = __radd__ = partialmethod(apply, "add")
    __mul__ = __rmul__ = partialmethod(apply, "mul")
    __sub__, __rsub__ = partialmethod(apply, "sub"), partialmethod(apply, "sub", swap=True)
    __truediv__, __rtruediv__ = partialmethod(apply, "div"), partialmethod(apply, "div", swap=True)
    __neg__, __invert__ = partialmethod(apply, "neg"), partialmethod(apply, "not")
    __and__, __or__ = partialmethod(apply, "and"), partialmethod(apply, "or")
