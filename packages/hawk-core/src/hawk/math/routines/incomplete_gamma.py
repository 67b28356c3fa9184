"""The regularised incomplete gamma functions P and Q and their derivatives, in float64.

Each method gives the lesser tail over the Poisson term, with its derivative by the shape.
A function that does not use that derivative loses it as dead code.
"""

from math import inf, nan

from hawk.math import exp, expm1, fma, log, log1p, where
from hawk.math.intrinsics import looped, rarely
from hawk.math.routines.gamma_function import digamma, lgamma1p
from hawk.math.routines.polynomial import polynomial
from hawk.math.routines.special_coefficients import DIGAMMA_FAR, STIRLING_FROM
from hawk.math.routines.tails import (
    LARGE_SHAPE,
    MOST_TERMS,
    NEGLIGIBLE,
    exp_rest,
    poisson_term,
    tail,
)

# Below this x the continued fraction is slow, and the series serves any shape.
_FRACTION_FROM = 2.0


def _series(a: float, x: float) -> tuple[float, float]:
    """The sum of x**k / ((a + 1) ... (a + k))."""
    total, slope, term, harmonic, k = 1.0, 0.0, 1.0, 0.0, 0.0
    for _ in looped(MOST_TERMS):
        k += 1.0
        r = 1.0 / (a + k)
        term, harmonic = term * (x * r), harmonic + r
        total, slope = total + term, fma(-term, harmonic, slope)
        if not term > NEGLIGIBLE * total:
            break
    return total, slope


def _fraction(a: float, x: float, *, with_slope: bool) -> tuple[float, float]:
    """Legendre's continued fraction for Q, as a sum of the changes of its convergents."""
    d = 1.0 / ((x - a) + 1.0)
    total, change, k = d, d, 0.0
    slope = change_slope = d_slope = d * d
    for _ in looped(MOST_TERMS):
        k += 1.0
        link, link_slope = k * (k - a) * d, k * fma(k - a, d_slope, -d)
        d = 1.0 / ((x - a) + fma(2.0, k, 1.0) - link)
        d_slope = d * d * (1.0 + link_slope)
        change_slope = fma(change, fma(link, d_slope, link_slope * d), change_slope * (link * d))
        change = change * (link * d)
        total, slope = total + change, slope + change_slope
        # At a whole shape the fraction ends, but its derivative goes on.
        if not abs(change) + (abs(change_slope) if with_slope else 0.0) > NEGLIGIBLE * total:
            break
    return total, slope


def _score(a: float, x: float, shift: float) -> float:
    """log(x) - digamma(a + shift), for a shift of 0 or 1."""
    if (a >= STIRLING_FROM) & (x > 0.5 * a):  # where the two would cancel
        r = 1.0 / a
        return fma(r, fma(r, polynomial(r * r, DIGAMMA_FAR), 0.5 - shift), log1p((x - a) * r))
    return log(x) - digamma(a + shift)


def gamma_score(a: float, x: float) -> float:
    """The derivative by a of the logarithm of `gamma_density`."""
    return _score(a, x, 0.0)


def _lesser_tail(a: float, x: float, *, with_slope: bool) -> tuple[bool, float, float]:
    """Returns whether the tail is Q and not P, its value, and its derivative by a."""
    is_upper = x > max(a, _FRACTION_FROM)
    exponent, divisor = poisson_term(a, x, x - a, log(x))
    if a >= LARGE_SHAPE:
        way = where(is_upper, 1.0, -1.0)
        total, slope = tail(abs(x - a), x, lambda u: x * exp_rest(way * u))
        slope = way * slope
    elif is_upper:
        total, slope = _fraction(a, x, with_slope=with_slope)
    else:
        total, slope = _series(a, x)
    # The series has the factor 1 / gamma(a + 1), and the others 1 / gamma(a), which is a times it.
    is_series = (a < LARGE_SHAPE) & (not is_upper)
    value = where(is_series, total, a * total)
    if with_slope:
        slope = fma(value, _score(a, x, 1.0), where(is_series, slope, fma(a, slope, total)))
    factor = exp(exponent)
    return is_upper, value / divisor * factor, slope / divisor * factor


def _is_inside(a: float, x: float) -> bool:
    return (a > 0.0) & (a < inf) & (x > 0.0) & (x < inf)


def _at_edge(a: float, x: float) -> float:
    """P where an argument is 0, infinite or outside the domain."""
    return where((a >= 0.0) & (x >= 0.0) & (a != x), where(x > a, 1.0, 0.0), nan)


def gammainc(a: float, x: float) -> float:
    """P(a, x)."""
    is_upper, value, _ = _lesser_tail(a, x, with_slope=False)
    return where(_is_inside(a, x), where(is_upper, 1.0 - value, min(value, 1.0)), _at_edge(a, x))


def _small_shape_complement(a: float, x: float) -> float:
    """Q for a small a and x, where 1 - P cancels: the alternating series has no such term 1."""
    total, term, k = 0.0, 1.0, 0.0
    for _ in looped(MOST_TERMS):
        k += 1.0
        term = term * (-x / k)
        total = total + term / (a + k)
        if not abs(term) > NEGLIGIBLE * abs(total):
            break
    excess = expm1(fma(a, log(x), -lgamma1p(a)))
    return -fma(a * total, 1.0 + excess, excess)


def gammaincc(a: float, x: float) -> float:
    """Q(a, x)."""
    is_upper, value, _ = _lesser_tail(a, x, with_slope=False)
    result = where(is_upper, value, 1.0 - value)
    if (a <= 0.5) & (not is_upper):
        result = _small_shape_complement(a, x)
    return where(_is_inside(a, x), result, 1.0 - _at_edge(a, x))


def gammainc_by_shape(a: float, x: float) -> float:
    """The derivative of P by a."""
    is_upper, _, slope = _lesser_tail(a, x, with_slope=True)
    is_defined = _is_inside(a, x) | ((a == 0.0) & (x > 0.0) & (x < inf))
    return where(is_defined, where(is_upper, -slope, slope), 0.0 * _at_edge(a, x))


def gamma_density(a: float, x: float) -> float:
    """The derivative of P by x: x**(a - 1) exp(-x) / gamma(a)."""
    log_x = log(x)
    exponent, divisor = poisson_term(a, x, x - a, log_x)
    result = a / x / divisor * exp(exponent)
    if rarely(x < 2.0**-20):  # x**a may underflow where the density does not
        result = (
            a / divisor * exp(where(a < STIRLING_FROM, fma(a - 1.0, log_x, -x), exponent - log_x))
        )
    at_zero = where(a < 1.0, inf, where(a == 1.0, 1.0, 0.0))
    return where(
        _is_inside(a, x), result, where((x == 0.0) & (a > 0.0), at_zero, 0.0 * _at_edge(a, x))
    )
