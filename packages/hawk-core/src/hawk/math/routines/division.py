"""fmod, and Python's `//` and `%`, for floats and integers."""

from math import inf, nan

from hawk.math import copysign, floor, fma, where
from hawk.math.intrinsics import quotient, rarely, type_of
from hawk.math.routines.formats import FORMATS


def _short_remainder(a: float, b: float) -> float:
    """The exact remainder of magnitudes whose quotient fits the significand."""
    left = fma(-floor(a / b), b, a)
    # The division may have rounded up to the next integer.
    return where(left < 0.0, left + b, left)


def _long_remainder(a: float, b: float) -> float:
    """The exact remainder of any magnitudes, by long division with a significand for a digit."""
    if not ((a < inf) & (b > 0.0)):
        return nan
    radix = FORMATS[type_of(a)].integers
    divisor = b
    while divisor * radix <= a:
        divisor = divisor * radix
    while a >= b:
        a = _short_remainder(a, divisor)
        divisor = divisor * (1.0 / radix)
    return a


def _float_fmod(x: float, y: float) -> float:
    a, b = abs(x), abs(y)
    left = _short_remainder(a, b)
    if rarely(not ((a / b < FORMATS[type_of(x)].integers) & (b < inf))):
        left = _long_remainder(a, b)
    return copysign(left, x)


def _overshoots(left: float, y: float) -> bool:
    """Whether the truncated quotient, which left this remainder, is above the floored one."""
    return (left != 0) & ((left < 0) != (y < 0))


def fmod(x: float, y: float) -> float:
    """The exact remainder with the sign of x: one fma after a truncated division."""
    if type_of(x).is_integer:
        return x - quotient(x, y) * y
    return _float_fmod(x, y)


def mod(x: float, y: float) -> float:
    """Python's `x % y`: fmod, moved by y where their signs differ."""
    left = fmod(x, y)
    left = where(_overshoots(left, y), left + y, left)
    return left if type_of(x).is_integer else copysign(left, y)


def floordiv(x: float, y: float) -> float:
    """Python's `x // y`: the integer nearest (x - fmod(x, y)) / y, less 1 where signs differ."""
    left = fmod(x, y)
    if type_of(x).is_integer:
        truncated = quotient(x, y)
        return where(_overshoots(left, y), truncated - 1, truncated)
    ratio = (x - left) / y
    ratio = where(_overshoots(left, y), ratio - 1.0, ratio)
    whole = floor(ratio)
    whole = where(ratio - whole > 0.5, whole + 1.0, whole)
    plain = x / y
    return where(y == 0.0, plain, copysign(whole, plain))
