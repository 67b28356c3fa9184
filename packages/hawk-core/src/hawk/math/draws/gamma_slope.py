"""How a gamma draw moves with its shape `a` while its quantile stays: implicit reparameterisation.

The slope is -(dP/da) / (dP/dx), for the distribution function P. Each form here has the density
divided out of both, so nothing underflows in a tail. All are float64, and take bounded time.
"""

import math

from hawk.math import digamma
from hawk.math.draws import wide
from hawk.math.intrinsics import looped

_TERMS = 40
# From this shape on, the other two forms need more terms near the mean.
_LARGE = 128.0
# Below this shape a draw is 0 whatever its bits, and the slopes of its logarithm could overflow.
_NEGLIGIBLE = 1e-60


def log_slope(a: float, x: float, log_x: float) -> float:
    """The slope of `log(x)`. It is given too, as `x` itself may have underflowed."""
    if a < _NEGLIGIBLE:
        return 0.0
    if a >= _LARGE and abs(x - a) < a / 4:
        return _near_mean(a, (x - a) / a)
    gap = digamma(a + 1) - log_x
    return _below(a, x, gap) if x < a + math.sqrt(a) + 2 else _above(a, x, gap)


def _near_mean(a: float, m: float) -> float:
    """By a power series h in `m = x / a - 1`.

    The slope is h / a, where m h = log(1 + m) + (1 + m) h' / a + a constant. So each coefficient
    follows from the two above it, and the highest hardly matter.
    """
    total: float = wide(0)
    term = above = total
    for i in looped(_TERMS):
        j = wide(_TERMS - i)
        term, above = (2 * ((_TERMS - i) & 1) - 1) / j + ((j + 1) * above + j * term) / a, term
        total = total * m + term
    return total / a


def _below(a: float, x: float, gap: float) -> float:
    """By the series of P, term by term. `gap` is digamma(a + 1) - log(x)."""
    total, term = gap, wide(1)
    for n in looped(1, 4 * _TERMS):
        term *= x / (a + n)
        gap += 1 / (a + n)
        total += term * gap
        if term < 2.0**-56:
            break
    return total / a


def _above(a: float, x: float, gap: float) -> float:
    """By Legendre's continued fraction of 1 - P, which is summed from its end with its slope."""
    slope: float = wide(0)
    tail = slope
    for i in looped(_TERMS):
        n = wide(_TERMS - i)
        below = x - a + 2 * n + 1 - tail
        tail = n * (n - a) / below
        slope = (tail * (1 + slope) - n) / below
    fraction: float = 1 / (x - a + 1 - tail)
    return fraction * (1 / a - gap + (1 + slope) * fraction)
