"""ldexp, nextafter and gcd, which are exact."""

from hawk.math import copysign, where
from hawk.math.intrinsics import quotient, rarely, type_of
from hawk.math.routines import formats
from hawk.math.routines.logarithm import split_normal, split_subnormal


def ldexp(x: float, n: float) -> float:
    """x * 2**n for a whole n, rounded once."""
    a = abs(x)
    m, k = split_normal(a)
    if rarely(a < formats.FORMATS[type_of(x)].smallest_normal):
        m, k = split_subnormal(a)
    return where(formats.is_positive_finite(a), copysign(formats.scale_widely(m, k + n), x), x)


def nextafter(x: float, y: float) -> float:
    """The neighbour of x on the side of y."""
    bits = formats.to_bits(abs(x))
    is_outwards = (x == 0.0) | ((y > x) == (x > 0.0))
    size = formats.from_bits(where(is_outwards, bits + 1, bits - 1))
    return where((x < y) | (x > y), copysign(size, where(x == 0.0, y, x)), where(x == y, y, x + y))


def gcd(a: int, b: int) -> int:
    """The greatest common divisor, by Euclid's algorithm."""
    while b != 0:
        a, b = b, a - quotient(a, b) * b
    return abs(a)
