"""sin, cos and tan: a quadrant, and two polynomials on [-pi/4, pi/4].

All three compute the same quadrant and polynomials, so calls on one angle share that work.
"""

import math
from collections.abc import Callable
from math import pi

from hawk.ir import Type
from hawk.math import fma, rint, where
from hawk.math.intrinsics import bitcast, rarely, type_of
from hawk.math.routines import coefficients
from hawk.math.routines.formats import FORMATS, Format, from_bits, to_bits
from hawk.math.routines.polynomial import polynomial

# Up to here, three floats hold enough of pi/2.
_HUGE = {Type.F64: 2.0**32, Type.F32: 2.0**17}
# A row of the table serves 2**_BINADE_BITS binades of angles, from 2 upwards.
_BINADE_BITS = {Type.F64: 5, Type.F32: 3}


def _reduce(x: float) -> tuple[int, float]:
    """Returns n and r with x = n pi/2 + r. Only the two lowest bits of n have meaning."""
    form = FORMATS[type_of(x)]
    rounded = fma(x, 2.0 / pi, form.rounder)
    n = rounded - form.rounder
    r = x
    for part in coefficients.QUADRANT[form.type]:
        r = fma(n, -part, r)
    return to_bits(rounded), r


def _sine_and_cosine(r: float) -> tuple[float, float]:
    z = r * r
    # Adding zero makes the cube of -0.0 positive, and so keeps the sign of sin(-0.0).
    cube = fma(r, z, 0.0)
    sine = fma(cube, polynomial(z, coefficients.SIN[type_of(r)]), r)
    return sine, fma(z, polynomial(z, coefficients.COS[type_of(r)]), 1.0)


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


def _quadrants(exponent: int, precision: int) -> list[float]:
    """2**exponent radians in quadrants, modulo 4, as four floats with fixed last bits."""
    rest, parts = coefficients.TWO_OVER_PI, []
    for place in range(2, -4 * precision, -precision):
        shift = coefficients.TWO_OVER_PI_BITS - exponent + place
        nearest = (rest + (1 << shift - 1)) >> shift
        rest -= nearest << shift
        parts.append((nearest, place))
    return [math.ldexp(*part) for part in parts[1:]]  # the first is the whole turns


def _table(form: Format) -> tuple[tuple[float, ...], ...]:
    """Tabulates, in Python, the quadrants in the ulp of each row's lowest binade, by part."""
    width, binades = form.fraction_bits, range(1, form.bias + 1, 2 ** _BINADE_BITS[form.type])
    return tuple(zip(*(_quadrants(binade - width, width + 1) for binade in binades), strict=True))


_QUADRANTS_PER_UNIT = {type: _table(form) for type, form in FORMATS.items()}


def _exact_product(a: float, b: float) -> tuple[float, float]:
    product = a * b
    return product, fma(a, b, -product)


def _exact_sum(coarse: float, fine: float) -> tuple[float, float]:
    """The sum and its error, where `coarse` is the larger or a multiple of the other's ulp."""
    total = coarse + fine
    return total, (coarse - total) + fine


def reduce_huge_angle(x: float) -> tuple[int, float]:
    """Returns n and r with x = n pi/2 + r, modulo whole turns. An infinite x gives a NaN.

    The high bits of the exponent name a unit, of which x is a whole number. The table holds that
    unit in quadrants, less whole turns, in four parts: enough for the worst cancellation.
    """
    form = FORMATS[type_of(x)]
    width = form.fraction_bits
    shift = width + _BINADE_BITS[form.type]
    bits = to_bits(x)
    kept = (1 << form.sign_shift) | ((1 << shift) - 1)
    units = from_bits((bits & kept) + ((form.bias + width) << width))
    table = _QUADRANTS_PER_UNIT[form.type]
    row = (bits >> shift) & (len(table[0]) - 1)

    first, first_low = _exact_product(units, table[0][row])
    second, second_low = _exact_product(units, table[1][row])
    third, third_low = _exact_product(units, table[2][row])
    # Each part ends at a fixed place, so these sums are exact.
    leading = fma(rint(0.25 * first), -4.0, first) + first_low
    rounded = (leading + second) + form.rounder
    high, error = _exact_sum(leading - (rounded - form.rounder), second)
    high, low = _exact_sum(high, error + second_low)
    high, error = _exact_sum(high, third)
    low = low + error + fma(units, table[3][row], third_low)

    quadrant, quadrant_low = coefficients.HALF_PI[form.type]
    return to_bits(rounded), fma(high, quadrant, fma(high, quadrant_low, low * quadrant)) + (x - x)
