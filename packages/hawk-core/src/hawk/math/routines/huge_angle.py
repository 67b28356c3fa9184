"""Payne and Hanek's reduction of a huge angle by pi/2, in floats of the angle's own precision."""

import math

from hawk.ir import Type
from hawk.math import fma, rint
from hawk.math.intrinsics import type_of
from hawk.math.routines.coefficients import HALF_PI, TWO_OVER_PI, TWO_OVER_PI_BITS
from hawk.math.routines.formats import FORMATS, Format, from_bits, to_bits

# A row of the table serves 2**_BINADE_BITS binades of angles, from 2 upwards.
_BINADE_BITS = {Type.F64: 5, Type.F32: 3}


def _quadrants(exponent: int, precision: int) -> list[float]:
    """2**exponent radians in quadrants, modulo 4, as four floats with fixed last bits."""
    rest, parts = TWO_OVER_PI, []
    for place in range(2, -4 * precision, -precision):
        shift = TWO_OVER_PI_BITS - exponent + place
        nearest = (rest + (1 << shift - 1)) >> shift
        rest -= nearest << shift
        parts.append((nearest, place))
    return [math.ldexp(*part) for part in parts[1:]]  # the first is the whole turns


def _table(form: Format) -> tuple[tuple[float, ...], ...]:
    """By part and row, the quadrants in the ulp of the row's lowest binade. Python runs this."""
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
    """Return n and r with x = n pi/2 + r, modulo whole turns. An infinite x gives a NaN.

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

    quadrant, quadrant_low = HALF_PI[form.type]
    return to_bits(rounded), fma(high, quadrant, fma(high, quadrant_low, low * quadrant)) + (x - x)
