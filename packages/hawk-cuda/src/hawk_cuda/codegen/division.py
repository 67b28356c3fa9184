"""Division by a constant, with the bits of a true division.

A GPU divides by refining a reciprocal, and its assembler does that afresh even for a constant.
With the reciprocal correctly rounded, one correction of the product by its remainder gives the
correctly rounded quotient, as long as nothing overflows or underflows.
"""

import math
from collections.abc import Callable

from hawk.ir import Const, Type, Value
from hawk_cuda.codegen.writer import Writer

# Within these powers of two of 1, the quotient and the remainder stay far from the range's ends.
_DIVISORS, _DIVIDENDS = 400, 500
_BIAS, _HIGH_FRACTION = 1023, 20


def suits(divisor: Const) -> bool:
    """Whether `divide` serves a divisor. By a power of two, LLVM simply multiplies."""
    if divisor.type is not Type.F64:
        return False
    fraction, exponent = math.frexp(divisor.value)
    return 0.5 < abs(fraction) < 1 and abs(exponent) <= _DIVISORS


def divide(out: Writer, x: str, divisor: Const, operand: Callable[[Value], str]) -> str:
    """Writes `x / divisor`. `operand` gives the LLVM value of a constant."""
    y, reciprocal = operand(divisor), operand(Const(Type.F64, 1 / divisor.value))
    guess = out.op("fmul", x, reciprocal, "double")
    remainder = out.call("fma", out.let(f"fneg double {guess}"), y, x, type="double")
    quotient = out.variable("double", out.call("fma", remainder, reciprocal, guess, type="double"))

    # The exponent is tested as an integer, which spares the float64 units.
    bits = out.let(f"bitcast double {x} to i64")
    high = out.narrow(out.op("lshr", bits, 32))
    size = out.op("and", high, 2**31 - 1, "i32")
    excess = out.op("sub", size, _BIAS - _DIVIDENDS << _HIGH_FRACTION, "i32")
    is_extreme = out.op("icmp uge", excess, 2 * _DIVIDENDS << _HIGH_FRACTION, "i32")
    with out.when(is_extreme, likely=False):
        out.set(quotient, out.op("fdiv", x, y, "double"))
    return out.get(quotient)
