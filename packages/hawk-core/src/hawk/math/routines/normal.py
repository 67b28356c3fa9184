"""erfcx and the normal distribution: its tails, their logarithms and their inverses."""

import math
from math import inf

from hawk.math import exp, floor, fma, log, sqrt, where
from hawk.math.intrinsics import rarely, type_of
from hawk.math.routines import special_coefficients as fits
from hawk.math.routines.coefficients import ERFC_CENTRE
from hawk.math.routines.formats import FORMATS
from hawk.math.routines.logarithm import log_plus
from hawk.math.routines.polynomial import polynomial

_ROOT_HALF, _ROOT_TWO = math.sqrt(0.5), math.sqrt(2.0)
# Beyond this, exp(-x**2 / 2) is 0 and exp(x**2) is infinite.
_FAR = 40.0
# From here on `erfc_ratio` is a continued fraction, as its recurrence would lose digits.
_FRACTION_FROM = 1.5
_HIGHEST_ORDER = 63.0


def _quarter_divisor(a: float) -> float:
    """1 / (4 erfcx(a)) for a positive a, which stays finite."""
    bounded = min(a, 2.0**60)
    t = (bounded - ERFC_CENTRE) / (bounded + ERFC_CENTRE)
    terms = fits.ERFCX[type_of(a)]
    return fma(0.25 * a, fma(t, polynomial(t, terms[1:]), terms[0]), 0.25)


def _gaussian(factor: float, x: float) -> float:
    """exp(factor * x**2) for a power of two, with the rounding of the square made good."""
    a = min(abs(x), _FAR)
    square = a * a
    return exp(factor * square) * fma(factor, fma(a, a, -square), 1.0)


def erfcx(x: float) -> float:
    """exp(x**2) erfc(x)."""
    result = 0.25 / _quarter_divisor(abs(x))
    if x < 0.0:
        result = fma(2.0, _gaussian(1.0, x), -result)
    return result


def erfc_ratio(n: float, x: float) -> float:
    """The nth repeated integral of erfc over the one before. These give erfcx's derivatives."""
    n = min(max(n, 0.0), _HIGHEST_ORDER)  # an operation ends for any operands
    if x < _FRACTION_FROM:
        ratio, k = 0.5 * math.sqrt(math.pi) * erfcx(x), 0.0
        while k < n:
            k += 1.0
            ratio = (0.5 / ratio - x) / k
        return ratio
    ratio, k = 0.0, n + 8.0 + floor(fma(30.0, sqrt(n), 190.0 / x) / x)
    while k >= n:
        ratio = 0.5 / fma(k + 1.0, ratio, x)
        k -= 1.0
    return where(x == x, ratio, x)


def _scaled_tail(x: float) -> float:
    """The normal distribution's tail beyond |x|, over exp(-x**2 / 2)."""
    return 0.125 / _quarter_divisor(abs(x) * _ROOT_HALF)


def ndtr(x: float) -> float:
    """The normal distribution function."""
    tail = _scaled_tail(x) * _gaussian(-0.5, x)
    return where(x < 0.0, tail, 1.0 - tail)


def log_ndtr(x: float) -> float:
    """log(ndtr(x)). On the left the exponent is taken out, and on the right it is log1p."""
    scaled = _scaled_tail(x)
    tail = scaled * _gaussian(-0.5, x)
    u = 1.0 - tail
    left = max(scaled, FORMATS[type_of(x)].smallest_normal)
    rest = where(x < 0.0, -0.5 * x * x, ((1.0 - u) - tail) / u)
    return -abs(log_plus(where(x < 0.0, left, u), rest))


def _inverse_factor(rest: float) -> float:
    """erfinv(x) / x from `rest` = 1 - x**2, in Giles's variable."""
    type, w = type_of(rest), -log(rest)
    factor = polynomial(w - 3.125, fits.ERFINV[type])
    if rarely(w > 6.25):
        v = log(w)
        near = polynomial(v - 2.75, fits.ERFINV_TAIL[type])
        far = polynomial(v - 5.125, fits.ERFINV_FAR[type])
        factor = where(w == inf, w, sqrt(w) * where(v < 3.65, near, far))
    return factor


def erfinv(x: float) -> float:
    """The inverse of erf."""
    return x * _inverse_factor(fma(-x, x, 1.0))


def ndtri(p: float) -> float:
    """The inverse of ndtr: sqrt(2) erfinv(2 p - 1)."""
    return _ROOT_TWO * fma(2.0, p, -1.0) * _inverse_factor(4.0 * fma(-p, p, p))
