"""What the incomplete gamma and beta functions share: the density's factor, and a tail's integral.

Their series and continued fractions take ever more terms as the shapes grow. From `LARGE_SHAPE`
on, one rule of quadrature integrates the tail instead, in the same time for any shape.
"""

import math
from collections.abc import Callable

from hawk.math import fma, hypot, log, sqrt, where
from hawk.math.intrinsics import looped
from hawk.math.routines import special_coefficients as fits
from hawk.math.routines.gamma_function import small_gamma, stirling_rest
from hawk.math.routines.polynomial import polynomial

LARGE_SHAPE = 50.0
#: A sum ends at a term this small beside it. None needs as many as `MOST_TERMS`.
NEGLIGIBLE, MOST_TERMS = 2.0**-54, 300
# A tail is cut off where it has fallen by e to this power.
_FALL = 38.0
_EXP_REST = tuple(1 / math.factorial(k) for k in range(2, 16))


def _deviance(a: float, x: float, gap: float) -> float:
    """`gap - a log(x / a)`, where `gap` is x - a."""
    s = 0.5 * gap / (0.5 * x + 0.5 * a)
    near = s * fma(-a * (s * s), polynomial(s * s, fits.ATANH), gap)
    return where(abs(s) < 0.5, near, fma(-a, log(x / a), gap))


def poisson_term(a: float, x: float, gap: float, log_x: float) -> tuple[float, float]:
    """Returns e and s with x**a exp(-x) / gamma(a + 1) = exp(e) / s. `gap` is x - a."""
    if a < fits.STIRLING_FROM:
        return fma(a, log_x, -x), where(a < 2.0**-60, 1.0, a * small_gamma(a))
    return -_deviance(a, x, gap) - stirling_rest(a), math.sqrt(math.tau) * sqrt(a)


def exp_rest(u: float) -> float:
    """exp(u) - 1 - u. Its error grows with u far more slowly than a tail falls."""
    return u * u * polynomial(u, _EXP_REST)


def tail(rate: float, variance: float, bend: Callable[[float], float]) -> tuple[float, float]:
    """The integrals of f(u) and u f(u) from 0 on, where f(u) = exp(-rate u - bend(u)).

    `bend(u)` is about `variance * u**2 / 2`.
    """
    end = _FALL / (0.5 * rate + 0.5 * hypot(rate, math.sqrt(2.0 * _FALL) * sqrt(variance)))
    for _ in looped(2):
        end = end * sqrt(_FALL / fma(rate, end, bend(end)))
    area, moment = 0.0, 0.0
    for i in looped(len(fits.GAUSS_NODES)):
        u = end * fits.GAUSS_NODES[i]
        part = fits.GAUSS_WEIGHTS[i] * math.exp(-fma(rate, u, bend(u)))
        area, moment = area + part, fma(part, u, moment)
    return end * area, end * moment
