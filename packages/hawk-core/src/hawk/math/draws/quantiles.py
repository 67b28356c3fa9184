"""The generator's draws that are a formula of one uniform number."""

import math
from typing import Any

import numpy as np

from hawk.ir import Type
from hawk.math.distributions import unit, whole
from hawk.math.draws import Generator, each, not_negative, rounded, wide
from hawk.math.intrinsics import require

_COPIES = 16


def weibull(self: Generator, a: Any, size: Any = None) -> Any:
    """Draws from a Weibull distribution with the scale 1.

    Args:
        a: The shape, at least 0. As in NumPy, 0 gives 0.
        size: The shape of several draws. By default it is that of the parameters.

    Returns:
        A float, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).weibull(2)")(samples=3).round(2)
        array([1.09, 1.55, 1.65])
    """

    def one(a: float) -> Any:
        shape, wait = wide(not_negative(a, "the a of weibull")), -math.log(unit(self.bits()))
        return rounded(np.where(shape == 0, 0.0, np.exp(math.log(wait) / shape)))

    return each(one, size, a, copies=_COPIES)


def laplace(self: Generator, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    """Draws from a Laplace, or double exponential, distribution.

    Args:
        loc: The mean.
        scale: The mean distance from it, at least 0.
        size: The shape of several draws. By default it is that of the parameters.

    Returns:
        A float, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).laplace(10, 2)")(samples=3).round(2)
        array([9.03, 6.6 , 5.94])
    """

    def one(loc: float, scale: float) -> Any:
        side = 2 * unit(self.bits()) - 1
        standard = math.copysign(math.log(1 - abs(side)), side)
        return rounded(wide(not_negative(scale, "the scale of laplace")) * standard + wide(loc))

    return each(one, size, loc, scale, copies=_COPIES)


def triangular(self: Generator, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
    """Draws from a triangular distribution.

    Args:
        left: The least value.
        mode: The likeliest value, from `left` to `right`.
        right: The greatest value, which is above `left`.
        size: The shape of several draws. By default it is that of the parameters.

    Returns:
        A float, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).triangular(0, 1, 4)")(samples=3).round(2)
        array([1.12, 0.6 , 0.51])
    """

    def one(left: float, mode: float, right: float) -> Any:
        low, peak, high = wide(left), wide(mode), wide(right)
        width = high - low
        is_bad = (peak < low) | (high < peak) | (width == 0) | (width == np.inf)
        problem = "triangular needs left <= mode <= right and left < right, a finite distance apart"
        require(np.logical_not(is_bad), problem)
        u = unit(self.bits())
        rises = u < (peak - low) / width
        area = np.where(rises, u * ((peak - low) / width), (1 - u) * ((high - peak) / width))
        distance = width * math.sqrt(area)
        return rounded(np.where(rises, low + distance, high - distance))

    return each(one, size, left, mode, right, copies=_COPIES)


def geometric(self: Generator, p: Any, size: Any = None) -> Any:
    """Draws the number of trials up to the first success, that one included.

    Args:
        p: The chance of a success, above 0 and at most 1.
        size: The shape of several draws. By default it is that of the parameters.

    Returns:
        An int64, or a vector or matrix of them. As in NumPy, a count stops at 2**63 - 1.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).geometric(0.25)")(samples=3)
        array([ 5,  9, 10])
    """

    def one(p: float) -> Any:
        chance = wide(p)
        require((chance > 0) & (chance <= 1), "geometric needs 0 < p <= 1")
        failures = math.log(unit(self.bits())) / np.log1p(-chance)
        return np.where(failures < 2.0**63, whole(failures) + 1, Type.I64.highest)

    return each(one, size, p, type=Type.I64, copies=_COPIES)
