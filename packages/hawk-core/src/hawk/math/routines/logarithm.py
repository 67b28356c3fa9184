"""log, log2, log10 and log1p: the exponent, plus a series in (m - 1) / (m + 1)."""

from math import inf, nan

from hawk.ir import Type
from hawk.math import copysign, fma, where
from hawk.math.intrinsics import rarely, type_of
from hawk.math.routines import formats
from hawk.math.routines.coefficients import LN2, LOG, LOG2_E, LOG10_2, LOG10_E
from hawk.math.routines.polynomial import polynomial

_SQRT_HALF_BITS = {Type.F64: 0x3FE6A09E667F3BCD, Type.F32: 0x3F3504F3}


def split_normal(x: float) -> tuple[float, float]:
    """Returns m in [sqrt(1/2), sqrt(2)) and k with x = m * 2**k. Both are finite for any x."""
    form = formats.FORMATS[type_of(x)]
    width = form.fraction_bits
    least = _SQRT_HALF_BITS[form.type]
    # The offset carries into the exponent field just when the significand reaches sqrt(2).
    bits = formats.to_bits(x) + ((form.bias << width) - least)
    m = formats.from_bits((bits & ((1 << width) - 1)) + least)
    field = formats.from_bits((bits >> width) | ((form.bias + width) << width))
    return m, field - (form.integers + form.bias)


def split_subnormal(x: float) -> tuple[float, float]:
    """`split_normal` for a positive subnormal."""
    form = formats.FORMATS[type_of(x)]
    m, k = split_normal(x * form.integers)
    return m, k - form.fraction_bits


def special_log(x: float) -> float:
    """The logarithm of anything but a positive finite number."""
    return where(x == 0.0, -inf, where(x > 0.0, x, nan))


def _split(x: float) -> tuple[float, float]:
    """`split_normal` for any x. Where the logarithm is not finite, k is that logarithm."""
    m, k = split_normal(x)
    if rarely(not formats.is_positive_normal(x)):
        m, k = split_subnormal(x)
        k = where(formats.is_positive_finite(x), k, special_log(x))
    return m, k


def _series(m: float) -> tuple[float, float, float]:
    """Returns f, s and g with log(m) = f - s * g.

    f is exact and the product is under a fifth of it, which damps the rounding of the quotient s.
    """
    f = m - 1.0
    s = f / (m + 1.0)
    z = s * s
    return f, s, fma(-z, polynomial(z, LOG[type_of(m)]), f)


def log(x: float) -> float:
    """The natural logarithm.

    It is k log(2) + 2 atanh(s), where x = m * 2**k and s = (m - 1) / (m + 1).
    """
    m, k = _split(x)
    f, s, g = _series(m)
    return fma(k, LN2[type_of(x)][0], fma(-s, g, f))


def log2(x: float) -> float:
    """The logarithm to base 2: k + log2(e) log(m), where x = m * 2**k."""
    m, k = _split(x)
    f, s, g = _series(m)
    high, low = LOG2_E[type_of(x)]
    return k + fma(f, high, fma(s * -high, g, f * low))


def log10(x: float) -> float:
    """The logarithm to base 10.

    It is k log10(2) + log10(e) log(m), with split constants so that powers of ten are exact.
    """
    m, k = _split(x)
    f, s, g = _series(m)
    high, low = LOG10_E[type_of(x)]
    binade_high, binade_low = LOG10_2[type_of(x)]
    tail = fma(s * -high, g, fma(k, binade_low, f * low))
    return fma(k, binade_high, fma(f, high, tail))


def log_plus(u: float, correction: float) -> float:
    """log(u) + correction for a normal u. A correction that is not finite is the result."""
    m, k = split_normal(u)
    f, s, g = _series(m)
    high, low = LN2[type_of(u)]
    return fma(k, high, f + fma(-s, g, fma(k, low, correction)))


def log1p(x: float) -> float:
    """log(1 + x): log(u) + e / u, where 1 + x rounds to u with the error e."""
    u = 1.0 + x
    correction = (x - (u - 1.0)) / u
    if rarely(not formats.is_positive_normal(u)):
        correction = special_log(u)
    return copysign(log_plus(u, correction), x)
