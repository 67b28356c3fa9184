"""sinh, cosh and tanh, from the exponential's reduction."""

from hawk.math import copysign, fma
from hawk.math.intrinsics import rarely, type_of
from hawk.math.routines.coefficients import EXPM1, LN2
from hawk.math.routines.exponential import leaves_normal_range, moderate_expm1, reduce_by_ln2
from hawk.math.routines.formats import FORMATS, from_bits, scale_widely, to_bits
from hawk.math.routines.polynomial import polynomial


def _half_exponentials(a: float, sign: float) -> float:
    """(exp(a) + sign * exp(-a)) / 2 for a >= 0, with no division.

    With a = k log(2) + r, the addition theorem leaves cosh(r) and sinh(r), which are the even and
    odd terms of the exponential's polynomial.
    """
    form = FORMATS[type_of(a)]
    k, scale, head = reduce_by_ln2(a)
    low = k * -LN2[form.type][1]
    r = head + low
    z = r * r
    terms = EXPM1[form.type]
    even = z * polynomial(z, terms[0::2])
    odd = fma(r * z, polynomial(z, terms[1::2]), low)
    falling = sign * from_bits(((2 * form.bias - 1) << form.fraction_bits) - to_bits(scale))
    value = fma(scale, 0.5, falling)
    slope = fma(scale, 0.5, -falling)
    result = value + fma(slope, head, fma(value, even, slope * odd))
    if rarely(leaves_normal_range(a)):
        result = scale_widely(1.0 + (head + (even + odd)), k - 1.0)
    return result


def sinh(x: float) -> float:
    """The hyperbolic sine: sinh(k log 2) cosh(r) + cosh(k log 2) sinh(r)."""
    return copysign(_half_exponentials(abs(x), -1.0), x)


def cosh(x: float) -> float:
    """The hyperbolic cosine: cosh(k log 2) cosh(r) + sinh(k log 2) sinh(r)."""
    return _half_exponentials(abs(x), 1.0)


def tanh(x: float) -> float:
    """The hyperbolic tangent.

    It is t / (t + 2) with t = expm1(2 |x|), corrected for the rounding of the sum and quotient.
    """
    saturated = 0.4 * (FORMATS[type_of(x)].fraction_bits + 2)
    t = moderate_expm1(2.0 * min(abs(x), saturated))
    total = t + 2.0
    inverse = 1.0 / total
    ratio = t * inverse
    residual = fma(-ratio, t - (total - 2.0), fma(-ratio, total, t))
    return copysign(fma(residual, inverse, ratio), x)
