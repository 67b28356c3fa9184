"""Replaces each math operation that a backend lacks by its routine."""

import math
from collections.abc import Callable, Sequence

from hawk.ir import Const, Op, Program, Type, Value
from hawk.ir.builder import Builder
from hawk.ir.copier import rewrite
from hawk.ir.nodes import ops_in
from hawk.ir.operations import OPERATIONS, Category
from hawk.ir.terms import Term
from hawk.passes.inline import inline

#: Gives the IR of an operation's routine, by the operation's name and its operands' type.
Routines = Callable[[str, Type], Program]


def expand(program: Program, native: frozenset[str], routines: Routines) -> Program:
    """Gives the program in primitives and `native` operations. Its precision must be fixed."""

    def write_out(builder: Builder, op: Op, operands: list[Value]) -> list[Value] | None:
        category = OPERATIONS[op.name].category
        if category not in (Category.ROUTINE, Category.HINT, Category.SCOPE) or op.name in native:
            return None
        if category is not Category.ROUTINE:
            return operands
        return [expansion(builder, op.name, operands, routines)]

    return rewrite(program, write_out)


def uses_routines(program: Program) -> bool:
    """Tells whether any operation of the program is one that a routine computes."""
    ops = ops_in(*program.body.statements)
    return any(OPERATIONS[op.name].category is Category.ROUTINE for op in ops)


def expansion(builder: Builder, name: str, operands: Sequence[Value], routines: Routines) -> Value:
    """Writes the routine for one operation."""
    last = operands[-1]
    if name == "power" and isinstance(last, Const):
        power = _small_power(Term(builder, operands[0]), last.value)
        if power is not None:
            return power.value
    if OPERATIONS[name].is_wide and last.type is Type.F32:
        wide = [builder.op("convert", operand, type=Type.F64) for operand in operands]
        return builder.op("convert", expansion(builder, name, wide, routines), type=Type.F32)
    routine = routines(name, last.type)
    rows = [slot.rows[0] for slot in routine.slots]
    return inline(builder, routine, dict(zip(rows, operands, strict=False)))[routine.stores[0]]


def _small_power(x: Term, exponent: float) -> Term | None:
    """Writes `x ** exponent` in a few roundings, if that keeps the bound and the special values."""
    if exponent in (0, 1, 2, 3, 4, 5):
        return _product(x, int(exponent))
    if not x.value.type.is_float:
        return None
    if exponent in (-1, -2, -3, -4):
        # Two divisions, since the whole product would overflow while the result is subnormal.
        half = int(-exponent) // 2
        result = 1 / _product(x, int(-exponent) - half)
        return result / _product(x, half) if half else result
    if exponent in (0.5, -0.5, 1.5, -1.5):
        size = x.abs()
        # Unlike a square root, a power of -0 or -inf is that of +0 or +inf.
        root: Term = x.eq(-math.inf).select(size, x).sqrt().abs()
        if exponent > 0:
            return root if exponent == 0.5 else root * size
        return 1 / root if exponent == -0.5 else 1 / root / size
    return None


def _product(x: Term, count: int) -> Term:
    """Writes `x ** count`, by squaring."""
    if count <= 1:
        return x if count else Term(x.builder, Const(x.value.type, 1))
    half = _product(x, count // 2)
    return half * half * x if count % 2 else half * half
