"""The generator's uniform, normal, exponential and Poisson draws."""

from typing import Any

import numpy as np

from hawk.ir import Type
from hawk.ir.memory import SMALL
from hawk.math import distributions, fma
from hawk.math.draws import Generator, each, not_negative, rounded, wide
from hawk.math.intrinsics import convert, known, require, type_of

_INTEGERS = {"int64": Type.I64, "int32": Type.I32, "uint32": Type.U32}


def _bound(x: Any) -> Any:
    """A bound of `integers` as an int64, in which a narrow type's bounds do not wrap."""
    require(
        type_of(x).is_integer, "the bounds of integers must be integers; use int(x), or uniform"
    )
    return x if type_of(x) is Type.I64 else int(x)


def _unit(self: Generator, dtype: Any = float) -> Any:
    u = rounded(distributions.unit(self.bits()), dtype)
    return np.where(u < 1, u, 1 - 2.0**-24)  # float32 may round up


def _normal(self: Generator, dtype: Any = float) -> Any:
    return rounded(distributions.normal(self.bits()), dtype)


def _exponential(self: Generator, dtype: Any = float) -> Any:
    return rounded(-np.log(distributions.unit(self.bits())), dtype)


def random(self: Generator, size: Any = None, dtype: Any = float) -> Any:
    """Draws uniformly between 0 and 1, and never either.

    Args:
        size: The shape of several draws. By default there is one.
        dtype: Any float type. A draw has the kernel's precision.

    Returns:
        A float, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).random()")(samples=3).round(2)
        array([0.31, 0.09, 0.07])
    """
    return each(lambda: _unit(self, dtype), size, copies=SMALL)


def uniform(self: Generator, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    """Draws uniformly from a range.

    Args:
        low: The least value.
        high: The end of the range, which is never drawn unless it equals `low`.
        size: The shape of several draws. By default it is that of the parameters.

    Returns:
        A float, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).uniform(-1, 1)")(samples=3).round(2)
        array([-0.38, -0.82, -0.87])
    """

    def one(low: float, high: float) -> Any:
        width = float(high) - float(low)
        is_bad = (width < 0) | (width == np.inf)
        require(np.logical_not(is_bad), "uniform needs low <= high, a finite distance apart")
        # No width is -0.0 here, whose sum with `low` has all the bits of that.
        x = fma(-(0.0 - width), _unit(self), low)
        is_excluded = (x >= high) & (width > 0)  # the sum may round up to the end
        return np.where(is_excluded, low, x)

    return each(one, size, low, high, copies=SMALL, is_wide=False)


def standard_normal(self: Generator, size: Any = None, dtype: Any = float) -> Any:
    """Draws from the normal distribution with the mean 0 and the deviation 1.

    Args:
        size: The shape of several draws. By default there is one.
        dtype: Any float type. A draw has the kernel's precision.

    Returns:
        A float, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).standard_normal()")(samples=3).round(2)
        array([-0.5 , -1.33, -1.51])
    """
    return each(lambda: _normal(self, dtype), size, copies=SMALL)


def normal(self: Generator, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    """Draws from a normal distribution.

    Args:
        loc: The mean.
        scale: The standard deviation, at least 0.
        size: The shape of several draws. By default it is that of the parameters.

    Returns:
        A float, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).normal(10, 2)")(samples=3).round(2)
        array([9.  , 7.34, 6.98])
    """

    def one(loc: float, scale: float) -> Any:
        return fma(not_negative(scale, "the scale of normal"), _normal(self), loc)

    return each(one, size, loc, scale, copies=SMALL, is_wide=False)


def lognormal(self: Generator, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    """Draws a number whose logarithm is normal.

    Args:
        mean: The mean of the logarithm.
        sigma: Its standard deviation, at least 0.
        size: The shape of several draws. By default it is that of the parameters.

    Returns:
        A float, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).lognormal()")(samples=3).round(2)
        array([0.61, 0.26, 0.22])
    """

    def one(mean: float, sigma: float) -> Any:
        return np.exp(fma(not_negative(sigma, "the sigma of lognormal"), _normal(self), mean))

    return each(one, size, mean, sigma, copies=SMALL, is_wide=False)


def standard_exponential(self: Generator, size: Any = None, dtype: Any = float) -> Any:
    """Draws from the exponential distribution with the mean 1.

    Args:
        size: The shape of several draws. By default there is one.
        dtype: Any float type. A draw has the kernel's precision.

    Returns:
        A float, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).standard_exponential()")(samples=3).round(2)
        array([1.18, 2.39, 2.72])
    """
    return each(lambda: _exponential(self, dtype), size, copies=SMALL)


def exponential(self: Generator, scale: Any = 1.0, size: Any = None) -> Any:
    """Draws from an exponential distribution.

    Args:
        scale: The mean, at least 0.
        size: The shape of several draws. By default it is that of the parameters.

    Returns:
        A float, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).exponential(5)")(samples=3).round(2)
        array([ 5.89, 11.96, 13.62])
    """

    def one(scale: float) -> Any:
        return not_negative(scale, "the scale of exponential") * _exponential(self)

    return each(one, size, scale, copies=SMALL, is_wide=False)


def integers(
    self: Generator,
    low: Any,
    high: Any = None,
    size: Any = None,
    dtype: Any = np.int64,
    endpoint: bool = False,
) -> Any:
    """Draws an integer uniformly from a range.

    Args:
        low: The least value. Given alone, it is the end of a range from 0.
        high: The end of the range.
        size: The shape of several draws. By default it is that of the parameters.
        dtype: `np.int64`, `np.int32` or `np.uint32`.
        endpoint: Whether the end is part of the range: a constant.

    Returns:
        An integer, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).integers(1, 7)")(samples=3)
        array([2, 1, 1])
    """
    name, endpoint = np.dtype(dtype).name, known(endpoint, "endpoint")
    require(name in _INTEGERS, "integers has the dtypes np.int64, np.int32 and np.uint32")
    limits, type = np.iinfo(dtype), _INTEGERS[name]

    def one(low: int, high: int) -> Any:
        first: Any = np.int64(_bound(low))
        last: Any = np.int64(_bound(high) - (not endpoint))
        has_wrapped = (not endpoint) and high == Type.I64.lowest
        is_ordered = (first <= last) & (not has_wrapped)
        require(is_ordered, f"integers needs low {'<=' if endpoint else '<'} high")
        if limits.bits < 64:
            fits = (limits.min <= first) & (last <= limits.max)
            require(fits, f"the bounds of integers exceed {name}; leave dtype out")
        return convert(distributions.integer(self.bits, first, last), type)

    return each(one, size, *((0, low) if high is None else (low, high)), type=type, copies=SMALL)


def poisson(self: Generator, lam: Any = 1.0, size: Any = None) -> Any:
    """Draws a count from a Poisson distribution.

    Args:
        lam: The mean, from 0 to 9e18.
        size: The shape of several draws. By default it is that of the parameters.

    Returns:
        An int64, or a vector or matrix of them.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def f(): return rng(1).poisson(4)")(samples=3)
        array([3, 1, 1])
    """

    def one(lam: float) -> Any:
        mean = wide(lam)
        require((mean >= 0) & (mean <= 9e18), "poisson needs a mean from 0 to 9e18")
        return distributions.poisson(self.bits, mean)

    return each(one, size, lam, type=Type.I64)
