"""From random bits to a binomial count, in float64."""

import math
from typing import Any

import numpy as np

from hawk.math import floor
from hawk.math.distributions import Bits, unit, unit_of_two, whole
from hawk.math.draws import wide
from hawk.math.intrinsics import is_known, looped, rarely, require, stop_gradient, type_of
from hawk.math.routines.polynomial import horner

# From this mean on, rejection beats a search, and Stirling's series serves every likely count.
_LARGE_MEAN = 30.0
# Below that mean, no count beyond this has a chance of 2**-70.
_MOST_SEARCHED = 100


def trials(n: Any, name: str) -> int:
    """`n` as an int64. It may be a float that is whole, as the counts of a model often are."""
    is_sound = (n >= 0) & (whole(n) >= 0)  # a uint64 may wrap
    if type_of(n).is_float:
        is_sound &= (wide(n) < 2.0**63) & (np.floor(n) == n)
    elif is_known(n):
        is_sound &= n >> 63 == 0  # Python's integers have no bound
    require(is_sound, f"the n of {name} must be a whole number from 0 to 2**63 - 1")
    return whole(n)


def binomial(bits: Bits, n: int, p: float, q: float) -> int:
    """The successes in `n` trials. `q` is 1 - p, which the caller may know more exactly."""
    rarer = stop_gradient(min(p, q))
    is_small, u, first = wide(n) * rarer < _LARGE_MEAN, wide(0), wide(0)
    # Apart from the loops: to refill its lanes, the host runs their branches for all samples.
    if is_small:
        u, first = unit_of_two(bits), math.exp(wide(n) * math.log1p(-rarer))
    count = _search(u, first, wide(n), rarer) if is_small else _reject(bits, wide(n), rarer)
    return n - count if q < p else count


def _search(u: float, chance: float, n: float, p: float) -> int:
    """The count at which the probabilities add up to `u`. `chance` is that of 0."""
    odds = p / (1 - p)
    for count in looped(_MOST_SEARCHED):
        # Rounding may leave more of u than all the further terms have.
        if not u > chance > 2.0**-70:
            break
        u -= chance
        chance *= (n - count) * odds * (1 / wide(count + 1))
    return count


def _reject(bits: Bits, n: float, p: float) -> int:
    """Hörmann's transformed rejection (BTRS, 1993), for a `p` up to 1/2."""
    mean = n * p
    deviation, mode = math.sqrt(mean * (1 - p)), floor(mean + p)
    b = 1.15 + 2.53 * deviation
    a, peak = -0.0873 + 0.0248 * b + 0.01 * p, (2.83 + 5.1 / b) * deviation
    centre, variance = mean - mode + 0.5, (mean + p) * (1 - p)
    curvature = 1 / variance
    while True:
        u, v = unit(bits()) - 0.5, unit(bits())
        edge = 0.5 - abs(u)
        gap = floor((2 * a / edge + b) * u + centre)
        height = math.log(v * peak * (edge * edge) / (a + b * (edge * edge)))
        # The probabilities fall away from the mode, so a bound from above holds further out too.
        reach = floor(0.5 * variance - 1)
        near = max(-reach, min(gap, reach))
        ratio, error = _near_ratio(near, 1 - p - centre, curvature, p)
        if rarely((height <= ratio + error) & ((height > ratio - error) | (near != gap))):
            ratio = _ratio(gap, mode + 1, n - mode + 1, p)
        if height <= ratio:
            # Summed as integers, since beyond 2**53 a float would skip the odd counts.
            return whole(mode) + whole(gap)


def _near_ratio(gap: float, shift: float, s: float, p: float) -> tuple[float, float]:
    """`_ratio` as a cubic, and a bound on its error, for a `gap` within 1 / (2 s) - 1.

    With t = count - (n + 1) p and s = 1 / ((n + 1) p q), a probability over the one before it is
    (1 - p s t) / (1 + q s t). This sums two terms of its log. `shift` is t + 1/2 at the mode.
    """
    end = gap + shift
    squares = shift * end + (gap * gap * (1 / 3) - 1 / 12)
    ratio = gap * s * (s * (0.5 - p) * squares - 0.5 * (shift + end))
    scaled = end * end * s
    return ratio, (scaled * scaled + s * s) * (s * (1 / 6))


def _ratio(gap: float, x: float, y: float, p: float) -> float:
    """The log of the probability of the mode plus `gap`, over the mode's. No large terms cancel.

    `x` and `y` are the mode's successes and failures, plus 1.
    """
    ratio = gap * math.log(p * y / ((1 - p) * x))
    ratio -= (x + gap - 0.5) * math.log1p(gap / x) + (y - gap - 0.5) * math.log1p(-gap / y)
    ratio += _stirling(x) + _stirling(y) - _stirling(x + gap) - _stirling(y - gap)
    return ratio if -x < gap < y else -math.inf


def _stirling(x: float) -> float:
    """What Stirling's formula lacks of `lgamma(x)`."""
    inverse = 1 / x
    return inverse * horner(inverse * inverse, (1 / 12, -1 / 360, 1 / 1260, -1 / 1680))
