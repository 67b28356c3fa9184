"""Payne and Hanek's reduction of a huge angle by pi/2, in floats of the angle's own precision."""

from hawk.math.intrinsics import type_of
from hawk.math.routines.coefficients import BINADE_BITS, HALF_PI, QUADRANTS_PER_UNIT
from hawk.math.routines.formats import FORMATS, from_bits, to_bits
from hawk.math.routines.primitives import fma, rint


def _exact_product(a: float, b: float) -> tuple[float, float]:
    product = a * b
    return product, fma(a, b, -product)


def _exact_sum(coarse: float, fine: float) -> tuple[float, float]:
    """The sum and its error, where `coarse` is the larger or a multiple of the other's ulp."""
    total = coarse + fine
    return total, (coarse - total) + fine


def reduce_huge_angle(x: float) -> tuple[int, float]:
    """Return n and r with x = n pi/2 + r, modulo whole turns. An infinite x gives a NaN.

    The high bits of the exponent name a unit, of which x is a whole number. The table holds that
    unit in quadrants, less whole turns, in four parts: enough for the worst cancellation.
    """
    form = FORMATS[type_of(x)]
    width = form.fraction_bits
    shift = width + BINADE_BITS[form.type]
    bits = to_bits(x)
    kept = (1 << form.sign_shift) | ((1 << shift) - 1)
    units = from_bits((bits & kept) + ((form.bias + width) << width))
    table = QUADRANTS_PER_UNIT[form.type]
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

    quadrant, quadrant_low = HALF_PI[form.type]
    return to_bits(rounded), fma(high, quadrant, fma(high, quadrant_low, low * quadrant)) + (x - x)
