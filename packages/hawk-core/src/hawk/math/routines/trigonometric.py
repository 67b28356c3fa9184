"""sin, cos and tan: a quadrant, and two polynomials on [-pi/4, pi/4].

All three compute the same quadrant and polynomials, so calls on one angle share that work.
"""

from collections.abc import Callable
from math import pi

from hawk.ir import Type
from hawk.math import fma, where
from hawk.math.intrinsics import bitcast, rarely, type_of
from hawk.math.routines.coefficients import COS, QUADRANT, SIN
from hawk.math.routines.formats import FORMATS, from_bits, to_bits
from hawk.math.routines.huge_angle import reduce_huge_angle
from hawk.math.routines.polynomial import polynomial

# Up to here, three floats hold enough of pi/2.
_HUGE = {Type.F64: 2.0**32, Type.F32: 2.0**17}


def _reduce(x: float) -> tuple[int, float]:
    """Return n and r with x = n pi/2 + r. Only the two lowest bits of n have meaning."""
    form = FORMATS[type_of(x)]
    rounded = fma(x, 2.0 / pi, form.rounder)
    n = rounded - form.rounder
    r = x
    for part in QUADRANT[form.type]:
        r = fma(n, -part, r)
    return to_bits(rounded), r


def _sine_and_cosine(r: float) -> tuple[float, float]:
    z = r * r
    # Adding zero makes the cube of -0.0 positive, and so keeps the sign of sin(-0.0).
    cube = fma(r, z, 0.0)
    sine = fma(cube, polynomial(z, SIN[type_of(r)]), r)
    return sine, fma(z, polynomial(z, COS[type_of(r)]), 1.0)


def _is_odd(n: int, like: float) -> bool:
    """Whether n is odd. It tests the lowest bit as a sign, which is what a vector blend reads."""
    form = FORMATS[type_of(like)]
    signed: int = bitcast(n << form.sign_shift, form.signed)
    return signed < 0


def _negate_if_odd(n: int, value: float) -> float:
    return from_bits(to_bits(value) ^ (n << FORMATS[type_of(value)].sign_shift))


def _sin(quadrant: int, r: float) -> float:
    sine, cosine = _sine_and_cosine(r)
    return _negate_if_odd(quadrant >> 1, where(_is_odd(quadrant, r), cosine, sine))


def _cos(quadrant: int, r: float) -> float:
    sine, cosine = _sine_and_cosine(r)
    return _negate_if_odd((quadrant + 1) >> 1, where(_is_odd(quadrant, r), sine, cosine))


def _tan(quadrant: int, r: float) -> float:
    sine, cosine = _sine_and_cosine(r)
    odd = _is_odd(quadrant, r)
    return _negate_if_odd(quadrant, where(odd, cosine, sine) / where(odd, sine, cosine))


def _at_angle(function: Callable[[int, float], float], x: float) -> float:
    """`function` of the quadrant and the remainder of `x`."""
    result = function(*_reduce(x))
    # The branch comes last, since calls on one angle can share nothing that follows it.
    if rarely(abs(x) > _HUGE[type_of(x)]):
        result = function(*reduce_huge_angle(x))
    return result


def sin(x: float) -> float:
    """The sine: sin(r), cos(r), -sin(r) or -cos(r) by quadrant."""
    return _at_angle(_sin, x)


def cos(x: float) -> float:
    """The cosine: cos(r), -sin(r), -cos(r) or sin(r) by quadrant."""
    return _at_angle(_cos, x)


def tan(x: float) -> float:
    """The tangent: sin(r) / cos(r) in even quadrants, and -cos(r) / sin(r) in odd ones."""
    return _at_angle(_tan, x)
