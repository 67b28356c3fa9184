"""Division by a constant, with the bits of a true division.

A GPU divides by refining a reciprocal, and its assembler does that afresh even for a constant.
With the reciprocal correctly rounded, one correction of the product by its remainder gives the
correctly rounded quotient, as long as nothing overflows or underflows.
"""

import math
from collections.abc import Callable

from hawk.ir.nodes import Const, Value
from hawk.ir.types import Type
from hawk_cuda.codegen.writer import Writer

# Within these powers of two of 1, the quotient and the remainder stay far from the range's ends.
_DIVISORS, _DIVIDENDS = 400, 500
_BIAS, _HIGH_FRACTION = 1023, 20


def suits(divisor: Const) -> bool:
    """By a power of two, LLVM simply multiplies."""
    if divisor.type is not Type.F64:
        return False
    fraction, exponent = math.frexp(divisor.value)
    return 0.5 < abs(fraction) < 1 and abs(exponent) <= _DIVISORS


def divide(out: Writer, x: str, divisor: Const, operand: Callable[[Value], str]) -> str:
    y, reciprocal = operand(divisor), operand(Const(Type.F64, 1 / divisor.value))

    def fma(a: str, b: str, c: str) -> str:
        return out.let(f"call double @llvm.fma(double {a}, double {b}, double {c})")

    guess = out.let(f"fmul double {x}, {reciprocal}")
    remainder = fma(out.let(f"fneg double {guess}"), y, x)
    quotient = out.variable("double", fma(remainder, reciprocal, guess))

    # The exponent is tested as an integer, which spares the float64 units.
    bits = out.let(f"bitcast double {x} to i64")
    high = out.let(f"trunc i64 {out.let(f'lshr i64 {bits}, 32')} to i32")
    size = out.let(f"and i32 {high}, {2**31 - 1}")
    excess = out.let(f"sub i32 {size}, {_BIAS - _DIVIDENDS << _HIGH_FRACTION}")
    is_extreme = out.let(f"icmp uge i32 {excess}, {2 * _DIVIDENDS << _HIGH_FRACTION}")
    with out.when(is_extreme, rarely=True):
        out.set(quotient, out.let(f"fdiv double {x}, {y}"))
    return out.get(quotient)
