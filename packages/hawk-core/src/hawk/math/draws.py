"""What `rng(seed)` is inside a kernel: NumPy's signatures over `hawk.math.distributions`.

Every fma is written out, so a draw is the same whether or not a kernel contracts.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hawk.frontend.evaluate.streams import PossibleStreams
from hawk.ir import Type
from hawk.math import distributions, fma
from hawk.math.intrinsics import convert, draw, known, require, type_of

_INTEGERS: dict[str, Any] = {"int64": np.int64, "int32": np.int32, "uint32": np.uint32}


def _each(one: Callable[..., Any], size: Any, *parameters: Any) -> Any:
    """A draw for each item of the shape `size`, or else of the parameters', in NumPy's order."""
    shapes = known([np.shape(p) for p in parameters], "the shape of a draw's parameter")
    asked = () if size is None else np.broadcast_shapes(known(size, "the size of a draw"))
    shape = np.broadcast_shapes(asked, *shapes)
    fits = size is None or shape == asked
    require(fits, f"the size {asked} cannot hold parameters of the shapes {shapes}; leave it out")
    require(math.prod(shape) > 0, "a kernel has no empty draw; give a size from 1 up")
    if shape == ():
        return one(*parameters)
    # A number stays as it is: an array could not hold the bound 2**63.
    columns = [np.broadcast_to(p, shape).ravel() if np.ndim(p) else p for p in parameters]
    places = range(math.prod(shape))
    return np.reshape([one(*[c[i] if np.ndim(c) else c for c in columns]) for i in places], shape)


def _rounded(x: float, dtype: Any = float) -> Any:
    """A draw in the kernel's precision. All are made in float64, so both precisions agree."""
    is_float = np.dtype(dtype).name in ("float64", "float32")
    require(is_float, "a draw has the kernel's precision; leave dtype out")
    return convert(x, Type.FLOAT)


def _scale(x: Any, name: str) -> Any:
    """`x` as a float, which must not be negative. NaN passes, and gives NaN."""
    require(np.logical_not(x < 0), f"{name} is negative; it must be at least 0")
    return float(x)


def _bound(x: Any) -> Any:
    """A bound of `integers` as an int64, in which a narrow type's bounds do not wrap."""
    require(
        type_of(x).is_integer, "the bounds of integers must be integers; use int(x), or uniform"
    )
    return x if type_of(x) is Type.I64 else int(x)


class Generator(NamedTuple):
    """A seed and a stream. The stream is the one of the `candidates` that has the `tag`."""

    seed: int
    tag: int
    candidates: PossibleStreams

    def _bits(self) -> int:
        for tag in self.candidates.tags[:-1]:
            if self.tag == tag:
                return draw(self.seed, tag)
        return draw(self.seed, self.candidates.tags[-1])

    def _unit(self, dtype: Any = float) -> Any:
        u = _rounded(distributions.unit(self._bits()), dtype)
        return np.where(u < 1, u, 1 - 2.0**-24)  # float32 may round up

    def _normal(self, dtype: Any = float) -> Any:
        return _rounded(distributions.normal(self._bits()), dtype)

    def _exponential(self, dtype: Any = float) -> Any:
        return _rounded(-np.log(distributions.unit(self._bits())), dtype)

    def random(self, size: Any = None, dtype: Any = float) -> Any:
        """Draws uniformly between 0 and 1, and never either.

        Args:
            size: The constant shape of several draws. By default there is one.
            dtype: Any float type. A draw has the kernel's precision.

        Returns:
            A float, or a vector or matrix of them.

        Examples:
            >>> import hawk
            >>> hawk.kernel("def f(): return rng(1).random()")(samples=3).round(2)
            array([0.31, 0.09, 0.07])
        """
        return _each(lambda: self._unit(dtype), size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        """Draws uniformly from a range.

        Args:
            low: The least value.
            high: The end of the range, which is never drawn unless it equals `low`.
            size: The constant shape of several draws. By default it is that of the parameters.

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
            x = fma(-(0.0 - width), self._unit(), low)
            is_excluded = (x >= high) & (width > 0)  # the sum may round up to the end
            return np.where(is_excluded, low, x)

        return _each(one, size, low, high)

    def standard_normal(self, size: Any = None, dtype: Any = float) -> Any:
        """Draws from the normal distribution with the mean 0 and the deviation 1.

        Args:
            size: The constant shape of several draws. By default there is one.
            dtype: Any float type. A draw has the kernel's precision.

        Returns:
            A float, or a vector or matrix of them.

        Examples:
            >>> import hawk
            >>> hawk.kernel("def f(): return rng(1).standard_normal()")(samples=3).round(2)
            array([-0.5 , -1.33, -1.51])
        """
        return _each(lambda: self._normal(dtype), size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        """Draws from a normal distribution.

        Args:
            loc: The mean.
            scale: The standard deviation, at least 0.
            size: The constant shape of several draws. By default it is that of the parameters.

        Returns:
            A float, or a vector or matrix of them.

        Examples:
            >>> import hawk
            >>> hawk.kernel("def f(): return rng(1).normal(10, 2)")(samples=3).round(2)
            array([9.  , 7.34, 6.98])
        """

        def one(loc: float, scale: float) -> Any:
            return fma(_scale(scale, "the scale of normal"), self._normal(), loc)

        return _each(one, size, loc, scale)

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        """Draws a number whose logarithm is normal.

        Args:
            mean: The mean of the logarithm.
            sigma: Its standard deviation, at least 0.
            size: The constant shape of several draws. By default it is that of the parameters.

        Returns:
            A float, or a vector or matrix of them.

        Examples:
            >>> import hawk
            >>> hawk.kernel("def f(): return rng(1).lognormal()")(samples=3).round(2)
            array([0.61, 0.26, 0.22])
        """

        def one(mean: float, sigma: float) -> Any:
            return np.exp(fma(_scale(sigma, "the sigma of lognormal"), self._normal(), mean))

        return _each(one, size, mean, sigma)

    def standard_exponential(self, size: Any = None, dtype: Any = float) -> Any:
        """Draws from the exponential distribution with the mean 1.

        Args:
            size: The constant shape of several draws. By default there is one.
            dtype: Any float type. A draw has the kernel's precision.

        Returns:
            A float, or a vector or matrix of them.

        Examples:
            >>> import hawk
            >>> hawk.kernel("def f(): return rng(1).standard_exponential()")(samples=3).round(2)
            array([1.18, 2.39, 2.72])
        """
        return _each(lambda: self._exponential(dtype), size)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        """Draws from an exponential distribution.

        Args:
            scale: The mean, at least 0.
            size: The constant shape of several draws. By default it is that of the parameters.

        Returns:
            A float, or a vector or matrix of them.

        Examples:
            >>> import hawk
            >>> hawk.kernel("def f(): return rng(1).exponential(5)")(samples=3).round(2)
            array([ 5.89, 11.96, 13.62])
        """

        def one(scale: float) -> Any:
            return _scale(scale, "the scale of exponential") * self._exponential()

        return _each(one, size, scale)

    def integers(
        self,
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
            size: The constant shape of several draws. By default it is that of the parameters.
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
        limits = np.iinfo(dtype)

        def one(low: int, high: int) -> Any:
            first: Any = np.int64(_bound(low))
            last: Any = np.int64(_bound(high) - (not endpoint))
            has_wrapped = (not endpoint) and high == Type.I64.lowest
            is_ordered = (first <= last) & (not has_wrapped)
            require(is_ordered, f"integers needs low {'<=' if endpoint else '<'} high")
            if limits.bits < 64:
                fits = (limits.min <= first) & (last <= limits.max)
                require(fits, f"the bounds of integers exceed {name}; leave dtype out")
            return _INTEGERS[name](distributions.integer(self._bits, first, last))

        return _each(one, size, *((0, low) if high is None else (low, high)))

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        """Draws a count from a Poisson distribution.

        Args:
            lam: The mean, from 0 to 9e18.
            size: The constant shape of several draws. By default it is that of the parameters.

        Returns:
            An int64, or a vector or matrix of them.

        Examples:
            >>> import hawk
            >>> hawk.kernel("def f(): return rng(1).poisson(4)")(samples=3)
            array([3, 1, 1])
        """

        def one(lam: float) -> Any:
            mean = convert(lam, Type.F64)
            require((mean >= 0) & (mean <= 9e18), "poisson needs a mean from 0 to 9e18")
            return distributions.poisson(self._bits, mean)

        return _each(one, size, lam)
