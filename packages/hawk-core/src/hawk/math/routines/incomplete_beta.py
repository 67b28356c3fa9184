"""The regularised incomplete beta function and its density, in float64.

Here y is 1 - x, and `gap` is a - (a + b) x, which is computed once with no cancellation.
"""

from math import inf, nan

from hawk.math import exp, expm1, fma, log, log1p, where
from hawk.math.intrinsics import looped, rarely
from hawk.math.routines.gamma_function import lgamma1p, log_rising
from hawk.math.routines.tails import (
    LARGE_SHAPE,
    MOST_TERMS,
    NEGLIGIBLE,
    exp_rest,
    poisson_term,
    tail,
)

_TINY = 2.0**-1000


def _gap(a: float, b: float, x: float) -> float:
    n = a + b
    return fma(-x, min(a, b) - (n - max(a, b)), fma(-n, x, a))


def _log_product(n: float, x: float) -> float:
    """log(n x), even where the product underflows."""
    return log(n) + log(x) if rarely(n * x < _TINY) else log(n * x)


def _power_term(a: float, b: float, x: float, gap: float) -> tuple[float, float]:
    """Returns e and s with x**a y**b / beta(a, b) = exp(e) s a b / (a + b)."""
    n, y = a + b, 1.0 - x
    first, first_divisor = poisson_term(a, n * x, -gap, _log_product(n, x))
    second, second_divisor = poisson_term(b, n * y, gap, _log_product(n, y))
    whole, whole_divisor = poisson_term(n, n, 0.0, log(n))
    return (first + second) - whole, whole_divisor / first_divisor / second_divisor


def _fraction(a: float, b: float, x: float, gap: float) -> float:
    """The function over x**a y**b / (a beta(a, b)), by DiDonato and Morris's continued fraction.

    Each term is a product of ratios, which stays in range when a shape is huge.
    """
    d, k = 1.0 / (gap + 1.0), 0.0
    total = change = d
    lead = 1.0
    for _ in looped(MOST_TERMS):
        k += 1.0
        behind, ahead = a + fma(2.0, k, -1.0), a + fma(2.0, k, 1.0)
        r, pull = 1.0 / behind, k * ((b - k) * x)
        link = pull * r * lead * ((a + b + (k - 1.0)) * x) * d
        own = fma((a + k) / ahead, fma(k, 2.0 - x, gap + 1.0), fma(pull, r, k))
        d = 1.0 / (own + link)
        change, lead = change * (-link * d), (a + k) / ahead
        total = total + change
        if not abs(change) > NEGLIGIBLE * total:
            break
    return (a + 1.0) * total


def _small_shape_complement(a: float, b: float, x: float) -> float:
    """1 less the function for a small a, where it is near 1: by a series that has no term 1."""
    total, term, k = 0.0, 1.0, 0.0
    for _ in looped(MOST_TERMS):
        k += 1.0
        term = term * ((k - b) * x / k)
        total = total + term / (a + k)
        if not abs(term) > NEGLIGIBLE * abs(total):
            break
    excess = expm1(fma(a, log(x), log_rising(b, a) - lgamma1p(a)))
    return -fma(a * total, 1.0 + excess, excess)


def _is_inside(a: float, b: float, x: float) -> bool:
    return (a > 0.0) & (a < inf) & (b > 0.0) & (b < inf) & (x > 0.0) & (x < 1.0)


def _at_edge(a: float, b: float, x: float) -> float:
    """The function where x is at an end, a shape is 0 or infinite, or any is outside the domain."""
    is_limit = (a == b) & ((a == 0.0) | (a == inf))
    is_defined = (a >= 0.0) & (b >= 0.0) & (x >= 0.0) & (x <= 1.0) & (not is_limit)
    return where(is_defined, where((x == 1.0) | ((x > 0.0) & (a < b)), 1.0, 0.0), nan)


def betainc(a: float, b: float, x: float) -> float:
    """I_x(a, b). Beyond the bulk it is 1 - I_y(b, a)."""
    if not _is_inside(a, b, x):
        return _at_edge(a, b, x)
    n, y, gap = a + b, 1.0 - x, _gap(a, b, x)
    exponent, scale = _power_term(a, b, x, gap)
    # Further out the fraction's first term would have a pole, and further in its mirror is slow.
    is_upper = gap < 0.75 * (x - y)
    a, b, x, y, gap = (b, a, y, x, -gap) if is_upper else (a, b, x, y, gap)
    if min(a, b) >= LARGE_SHAPE:

        def bend(u: float) -> float:
            return n * log1p(fma(y, exp_rest(x * u), x * exp_rest(-y * u)))

        total = a * tail(gap, n * x * y, bend)[0]
    else:
        total = _fraction(a, b, x, gap)
    value = min(total * (b / n) * scale * exp(exponent), 1.0)
    if is_upper & (a <= 0.5) & (value > 0.9):
        return _small_shape_complement(a, b, x)
    return where(is_upper, 1.0 - value, value)


def beta_density(a: float, b: float, x: float) -> float:
    """The derivative of I_x(a, b) by x."""
    exponent, scale = _power_term(a, b, x, _gap(a, b, x))
    # x**a may underflow where the density does not.
    result = a * (b / (a + b)) * scale * exp(exponent - log(x * (1.0 - x)))
    near, far = where(x == 0.0, a, b), where(x == 0.0, b, a)
    at_end = where(near < 1.0, inf, where(near == 1.0, far, 0.0))
    edge = where(_is_inside(a, b, 0.5), at_end, 0.0) + 0.0 * _at_edge(a, b, x)
    return where(_is_inside(a, b, x), result, edge)
