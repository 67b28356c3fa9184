"""expit, logit, logaddexp and xlogy: logarithms and exponentials, arranged to keep their digits."""

from hawk.math import copysign, exp, fma, log, log1p, where
from hawk.math.intrinsics import rarely, type_of
from hawk.math.routines.formats import FORMATS


def expit(x: float) -> float:
    """1 / (1 + exp(-x)), by the exponential that cannot overflow."""
    small = exp(-abs(x))
    return where(x < 0.0, small, 1.0) / (1.0 + small)


def logit(p: float) -> float:
    """log(p / (1 - p)), as log1p of the odds against the lesser side, less 1."""
    lesser, lead = min(p, 1.0 - p), 2.0 * p - 1.0
    size = log1p(abs(lead) / lesser)
    if rarely(lesser < FORMATS[type_of(p)].smallest_normal):
        size = -log(lesser)
    return copysign(size, lead)


def logaddexp(a: float, b: float) -> float:
    """log(exp(a) + exp(b))."""
    high, low = where(b > a, b, a), where(b > a, a, b)
    gap = low - high
    # Where `high` is near 0, the rounding of a wide gap would show in the result.
    error = where(gap > -1000.0, (low - gap) - high, 0.0)
    small = exp(where(a == b, 0.0, gap))
    return high + log1p(fma(small, error, small))


def xlogy(x: float, y: float) -> float:
    """x log(y), or 0 where x is 0 and y is a number."""
    return where((x == 0.0) & (y == y), 0.0, x * log(y))
