"""power: 2 ** (y * log2(x)) in pairs of floats, or repeated squaring for integers."""

from math import inf, nan
from typing import Any

from hawk.math import copysign, floor, fma, where
from hawk.math.intrinsics import convert, rarely, type_of
from hawk.math.routines import formats
from hawk.math.routines.coefficients import EXP2, PRECISE_LOG, QUICK_LOG2, TWO_THIRDS_LOG2_E
from hawk.math.routines.exponential import exp2_excess
from hawk.math.routines.logarithm import special_log, split_normal, split_subnormal
from hawk.math.routines.polynomial import polynomial


def precise_log2(m: float, k: float) -> tuple[float, float]:
    """log2(m * 2**k) as a sum of two floats, since y magnifies its error up to a thousandfold.

    The series is taken as 3 atanh(s) = s * w, w = 3 + s**2 + ..., whose first terms are exact.
    """
    f = m - 1.0
    inverse = 1.0 / (m + 1.0)
    s = f * inverse
    s_low = inverse * fma(-s, f, fma(-2.0, s, f))
    z = s * s
    rest = polynomial(z, PRECISE_LOG[type_of(m)])
    w = fma(z * z, rest, fma(s, s, 3.0))
    w_low = fma(z * z, rest, fma(s, s, 3.0 - w))
    series = s * w
    slope = fma(z, 3.08, 3.0)  # The series' derivative, 3 / (1 - z), to the few bits s_low needs.
    series_low = fma(s, w_low, fma(s_low, slope, fma(s, w, -series)))
    factor, factor_low = TWO_THIRDS_LOG2_E[type_of(m)]
    high = fma(series, factor, k)
    return high, fma(series_low, factor, fma(series, factor_low, fma(series, factor, k - high)))


def _precise_power(m: float, k: float, y: float) -> tuple[float, float]:
    """Returns a value near 1 and the integer n with (m * 2**k) ** y = value * 2**n.

    For a moderate y the last addition is the only error of note, so exact powers come out exact.
    """
    form = formats.FORMATS[type_of(y)]
    high, low = precise_log2(m, k)
    t = y * high
    t_low = fma(y, low, fma(y, high, -t))
    n = (t + form.biased_rounder) - form.biased_rounder
    r = t - n
    terms = EXP2[form.type]
    head = fma(r, terms[0], 1.0)
    tail = fma(r * r, polynomial(r, terms[1:]), fma(r, terms[0], 1.0 - head))
    return head + fma(head + tail, t_low * terms[0], tail), n


def _rare_power(x: float, y: float, value: float, n: float) -> float:
    """x ** y from |x| ** y = value * 2**n, with its sign, overflow and C99's special cases."""
    a = abs(x)
    magnitude = formats.scale_widely(
        value, where(formats.is_positive_finite(a), n, y * special_log(a))
    )
    whole = floor(y) == y
    result = where(whole & (floor(0.5 * y) != 0.5 * y), copysign(magnitude, x), magnitude)
    result = where(formats.is_positive_finite(-x) & (not whole), nan, result)
    return where((y == 0.0) | (x == 1.0) | ((a == 1.0) & (abs(y) == inf)), 1.0, result)


def _float_power(x: float, y: float) -> float:
    form = formats.FORMATS[type_of(x)]
    ordinary = formats.is_positive_normal(x)
    m, k = split_normal(x)
    # A branch of its own costs less here than a second copy of the series would cost to compile.
    if rarely(not ordinary):
        a = abs(x)
        m, k = split_subnormal(a) if a < form.smallest_normal else split_normal(a)
    value, n = _precise_power(m, k, y)
    result = value * formats.power_of_two(n + form.biased_rounder)
    if rarely(not (ordinary & (abs(n) < form.bias - 1))):
        result = _rare_power(x, y, value, n)
    return result


def _special_exponent(x: float, y: float) -> float:
    """The k that steers `_root` to its result where x is not positive and finite.

    It puts y k at the exponent field of zero, or just above that of infinity, or makes it NaN.
    """
    bias = formats.FORMATS[type_of(x)].bias
    sign = y * special_log(where(x == -inf, inf, x))
    return where(sign > 0.0, bias + 1.25, where(sign < 0.0, -bias, nan)) / y


def _root(x: float, y: float) -> float:
    """x ** y for a y so small that it magnifies no error and cannot leave the normal range."""
    form = formats.FORMATS[type_of(x)]
    m, k = split_normal(x)
    if rarely(not formats.is_positive_normal(x)):
        m, k = split_subnormal(x)
        k = where(formats.is_positive_finite(x), k, _special_exponent(x, y))
    s = (m - 1.0) / (m + 1.0)
    # log2(m) is 2.907 s within 0.0013, so the rounding to n need not wait for the polynomial.
    biased = fma(y * s, 2.907, y * k) + form.biased_rounder
    n = biased - form.biased_rounder
    r = fma(y * s, polynomial(s * s, QUICK_LOG2[form.type]), fma(y, k, -n))
    scale = formats.power_of_two(biased)
    return fma(scale, exp2_excess(r), scale)


def _integer_power(base: int, exponent: int) -> int:
    result: int = convert(1, type_of(base))
    while exponent > 0:
        if exponent & 1 != 0:
            result = result * base
        base = base * base
        exponent = exponent >> 1
    return result


def power(x: Any, y: Any) -> float:
    """Computes x ** y.

    It is 2 ** (y * log2(x)), in pairs of floats unless y is small; for integers, wrapping products.
    """
    if type_of(x).is_integer:
        return _integer_power(x, y)
    # The square root is left to the precise path, where a perfect square has an exact one.
    if (abs(y) > 1e-9) & (abs(y) <= 0.75) & (y != 0.5):
        return _root(x, y)
    return _float_power(x, y)
