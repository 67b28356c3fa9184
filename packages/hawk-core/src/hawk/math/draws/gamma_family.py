"""The generator's draws that are made of gamma draws."""

import math
from typing import Any

import numpy as np

from hawk.math import distributions
from hawk.math.draws import Generator, each, gammas, not_negative, rounded, wide
from hawk.math.intrinsics import no_slope, require, stop_gradient, with_slope

_NO_SLOPE = (
    "noncentral_chisquare has no derivative by nonc; for a df from 1 up, write "
    "normal(sqrt(nonc)) ** 2 + 2 * gamma((df - 1) / 2)"
)


def _positive(x: Any, name: str) -> Any:
    """`x` in float64. NaN passes, and gives NaN."""
    require(np.logical_not(x <= 0), f"{name} is not positive; it must be above 0")
    return wide(x)


def _gamma(self: Generator, shape: Any) -> float:
    return gammas.gamma(self.bits, shape).value()


def standard_gamma(self: Generator, shape: Any, size: Any = None, dtype: Any = float) -> Any:
    """Draws from a gamma distribution with the scale 1.

    Args:
        shape: The mean, at least 0.
        size: The shape of several draws. By default it is that of the parameter.
        dtype: Any float type. A draw has the kernel's precision.

    Returns:
        A float, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).standard_gamma(2)")(samples=3).round(2)
        array([1.1 , 0.47, 0.38])
    """

    def one(shape: float) -> Any:
        return rounded(_gamma(self, wide(not_negative(shape, "the shape of gamma"))), dtype)

    return each(one, size, shape)


def gamma(self: Generator, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
    """Draws from a gamma distribution, whose mean is `shape * scale`.

    Args:
        shape: The shape, at least 0.
        scale: The scale, at least 0.
        size: The shape of several draws. By default it is that of the parameters.

    Returns:
        A float, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).gamma(2, 10)")(samples=3).round(2)
        array([10.99,  4.71,  3.79])
    """

    def one(shape: float, scale: float) -> Any:
        factor = wide(not_negative(scale, "the scale of gamma"))
        return rounded(factor * _gamma(self, wide(not_negative(shape, "the shape of gamma"))))

    return each(one, size, shape, scale)


def beta(self: Generator, a: Any, b: Any, size: Any = None) -> Any:
    """Draws from a beta distribution, whose mean is `a / (a + b)`.

    Args:
        a: The first shape, above 0.
        b: The second shape, above 0.
        size: The shape of several draws. By default it is that of the parameters.

    Returns:
        A float from 0 to 1, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).beta(2, 5)")(samples=3).round(2)
        array([0.26, 0.08, 0.12])
    """

    def one(a: float, b: float) -> Any:
        first = gammas.gamma(self.bits, _positive(a, "the a of beta"))
        second = gammas.gamma(self.bits, _positive(b, "the b of beta"))
        top = max(first.exponent, second.exponent)
        # Halved, so that the sum cannot overflow.
        x, y = 0.5 * first.value(top), 0.5 * second.value(top)
        return rounded(x / (x + y))

    return each(one, size, a, b)


def chisquare(self: Generator, df: Any, size: Any = None) -> Any:
    """Draws from a chi-square distribution.

    Args:
        df: The degrees of freedom, above 0.
        size: The shape of several draws. By default it is that of the parameters.

    Returns:
        A float, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).chisquare(3)")(samples=3).round(2)
        array([1.41, 0.48, 0.36])
    """

    def one(df: float) -> Any:
        return rounded(2 * _gamma(self, _positive(df, "the df of chisquare") / 2))

    return each(one, size, df)


def noncentral_chisquare(self: Generator, df: Any, nonc: Any, size: Any = None) -> Any:
    """Draws from a noncentral chi-square distribution, whose mean is `df + nonc`.

    Args:
        df: The degrees of freedom, above 0.
        nonc: The noncentrality, at least 0. A derivative by it is refused.
        size: The shape of several draws. By default it is that of the parameters.

    Returns:
        A float, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).noncentral_chisquare(3, 10)")(samples=3).round(2)
        array([13.07,  8.18,  3.87])
    """

    def one(df: float, nonc: float) -> Any:
        half = _positive(df, "the df of noncentral_chisquare") / 2
        mean = wide(not_negative(nonc, "the nonc of noncentral_chisquare")) / 2
        count = stop_gradient(mean)
        if count < math.inf:
            base, offset = distributions.poisson_parts(self.bits, count)
            count = base + offset
        count = with_slope(count, mean, lambda _: no_slope(_NO_SLOPE))
        return rounded(2 * _gamma(self, half + count))

    return each(one, size, df, nonc)


def standard_t(self: Generator, df: Any, size: Any = None) -> Any:
    """Draws from Student's t distribution.

    Args:
        df: The degrees of freedom, above 0. With inf the draw is normal.
        size: The shape of several draws. By default it is that of the parameters.

    Returns:
        A float, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).standard_t(4)")(samples=3).round(2)
        array([-1.09,  0.54, -2.3 ])
    """

    def one(df: float) -> Any:
        freedom = np.minimum(_positive(df, "the df of standard_t"), 1e100)
        spread = gammas.gamma(self.bits, freedom / 2).inverse_root() * math.sqrt(freedom)
        return rounded(distributions.normal(self.bits()) * math.sqrt(0.5) * spread)

    return each(one, size, df)
