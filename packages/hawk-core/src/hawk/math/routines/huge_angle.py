"""Payne and Hanek's reduction of a huge angle by pi/2, in 64-bit integers."""

from hawk.frontend.intrinsics import bitcast, convert, mulhi, type_of
from hawk.ir.types import Type
from hawk.math.routines.coefficients import HALF_PI, TWO_OVER_PI_BITS
from hawk.math.routines.formats import FORMATS, to_bits
from hawk.math.routines.primitives import copysign, fma


def _turns(a: float) -> tuple[int, int]:
    """The fraction of a / (2 pi) as two 64-bit words, for a float64 of at least 2**-10."""
    bits = to_bits(a)
    significand = (bits & ((1 << 52) - 1)) | (1 << 52)
    # a = significand * 2**(field - 1075). Bits of 2/pi before this place add whole turns only.
    place = (bits >> 52) - (1075 - 62)
    first: int = convert(place >> 6, Type.I32)
    shift = place & 63
    words = [TWO_OVER_PI_BITS[first + i] for i in range(4)]
    window = [(words[i] << shift) | (words[i + 1] >> (64 - shift)) for i in range(3)]
    middle = significand * window[1]
    low = middle + mulhi(significand, window[2])
    high = significand * window[0] + mulhi(significand, window[1])
    return high + convert(low < middle, Type.U64), low


def _as_float(word: int) -> float:
    value: float = convert(bitcast(word, Type.I64), Type.F64)
    return value


def _radians(high: int, low: int) -> float:
    """The angle of `high + low / 2**64` units of 2**-62 quadrants, where high is signed.

    No float64 lies within one unit of a multiple of pi/2, so 64 bits survive any cancellation.
    """
    # Each of the three pieces converts exactly.
    top = _as_float(high >> 10 << 10)
    middle = _as_float(((high & 1023) << 43) | (low >> 21)) * 2.0**-43
    bottom = _as_float(low & ((1 << 21) - 1)) * 2.0**-64
    total = top + middle
    error = ((top - total) + middle) + bottom
    unit, unit_low = HALF_PI[Type.F64]
    return fma(total, unit, fma(total, unit_low, error * unit)) * 2.0**-62


def reduce_huge_angle(x: float) -> tuple[int, float]:
    """Return n modulo 4 and r with x = n pi/2 + r. An infinite x gives a NaN."""
    form = FORMATS[type_of(x)]
    high, low = _turns(convert(abs(x), Type.F64))
    nearest = (high + (1 << 61)) >> 62
    r: float = convert(_radians(high - (nearest << 62), low), form.type)
    quadrant: int = convert(4 - nearest if x < 0.0 else nearest, form.unsigned)
    return quadrant, fma(r, copysign(1.0, x), x - x)
