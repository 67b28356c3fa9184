"""Replaces each math operation that a backend lacks by its routine."""

import math
from collections.abc import Callable, Sequence

from hawk.ir.builder import Builder
from hawk.ir.copier import Copier
from hawk.ir.nodes import Const, Op, Program, Value, walk
from hawk.ir.operations import OPERATIONS, Category
from hawk.ir.types import Type
from hawk.passes.inline import inline

#: Gives the IR of an operation's routine, by the operation's name and its operands' type.
Routines = Callable[[str, Type], Program]


def expand(program: Program, native: frozenset[str], routines: Routines) -> Program:
    """The program in primitives and `native` operations. Its precision must be fixed."""
    return _Expander(native, routines).program(program)


def uses_routines(program: Program) -> bool:
    """Whether any operation of the program is one that a routine computes."""
    ops = (statement for statement in walk(program.body) if isinstance(statement, Op))
    return any(OPERATIONS[op.name].category is Category.ROUTINE for op in ops)


class _Expander(Copier):
    """Copies a program, with routines and hints that are not `native` written out."""

    def __init__(self, native: frozenset[str], routines: Routines) -> None:
        super().__init__()
        self.native, self.routines = native, routines

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        category = OPERATIONS[op.name].category
        if category not in (Category.ROUTINE, Category.HINT) or op.name in self.native:
            return super().op(op, operands)
        if category is Category.HINT:
            return operands
        return [expansion(self.builder, op.name, operands, self.routines)]


def expansion(builder: Builder, name: str, operands: Sequence[Value], routines: Routines) -> Value:
    """Write the routine for one operation."""
    last = operands[-1]
    if name == "power" and isinstance(last, Const):
        product = _small_power(builder, operands[0], last.value)
        if product is not None:
            return product
    routine = routines(name, last.type)
    rows = [slot.rows[0] for slot in routine.slots]
    return inline(builder, routine, dict(zip(rows, operands, strict=False)))[routine.stores[0]]


def _small_power(builder: Builder, x: Value, exponent: float) -> Value | None:
    """`x ** exponent` by a few roundings, where that keeps the bound and the special values."""
    one = Const(x.type, 1)
    if exponent == 0:
        return one
    if exponent in (1, 2, 3, 4, 5):
        return _product(builder, x, int(exponent))
    if not x.type.is_float:
        return None
    if exponent in (-1, -2, -3, -4):
        # Two divisions, since the whole product would overflow while the result is subnormal.
        half = int(-exponent) // 2
        result = builder.op("div", one, _product(builder, x, int(-exponent) - half))
        return builder.op("div", result, _product(builder, x, half)) if half else result
    if exponent in (0.5, -0.5, 1.5, -1.5):
        size = builder.op("abs", x)
        # Unlike a square root, a power of -0 or -inf is that of +0 or +inf.
        root = builder.op("sqrt", builder.select(_is_minus_infinity(builder, x), size, x))
        root = builder.op("abs", root)
        if exponent > 0:
            return root if exponent == 0.5 else builder.op("mul", root, size)
        root = builder.op("div", one, root)
        return root if exponent == -0.5 else builder.op("div", root, size)
    return None


def _is_minus_infinity(builder: Builder, x: Value) -> Value:
    return builder.op("eq", x, Const(x.type, -math.inf))


def _product(builder: Builder, x: Value, count: int) -> Value:
    """`x ** count`, by squaring."""
    if count == 1:
        return x
    half = _product(builder, x, count // 2)
    square = builder.op("mul", half, half)
    return builder.op("mul", square, x) if count % 2 else square
