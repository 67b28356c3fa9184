"""The special functions as plain Python calls them. `hawk.math` offers each.

In a kernel, `hawk.library` knows each by its identity, and its body is in `hawk.math.routines`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hawk.math.outside import binary, binary_exact, by_routine, plain, ternary, unary

if TYPE_CHECKING:
    from hawk.math.signatures import Numbers


@unary
def gamma(x: Numbers, /) -> Any:
    """The gamma function, which is `(x - 1)!` at whole numbers.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        The value: an infinity at 0, and NaN at the negative whole numbers.

    Examples:
        >>> gamma(5), round(gamma(0.5) ** 2, 6)
        (24.0, 3.141593)
    """
    return by_routine(gamma, x)


@unary
def lgamma(x: Numbers, /) -> Any:
    """The logarithm of the gamma function's magnitude. `gammaln` is another name for it.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        `log(abs(gamma(x)))`, or inf at a pole.

    Examples:
        >>> lgamma(2), round(lgamma(1000), 4)
        (0.0, 5905.2204)
    """
    return by_routine(lgamma, x)


@unary
def digamma(x: Numbers, /) -> Any:
    """The derivative of `lgamma`.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        The value: an infinity at 0, and NaN at the negative whole numbers.

    Examples:
        >>> round(digamma(1), 6)
        -0.577216
    """
    return by_routine(digamma, x)


@binary
def betaln(a: Numbers, b: Numbers, /) -> Any:
    """The logarithm of the beta function's magnitude.

    Args:
        a: One shape.
        b: The other.

    Returns:
        `lgamma(a) + lgamma(b) - lgamma(a + b)`, with no cancellation for a large shape.

    Examples:
        >>> round(betaln(2, 3), 6)
        -2.484907
    """
    return by_routine(betaln, a, b)


@binary
def gammainc(a: Numbers, x: Numbers, /) -> Any:
    """The regularised lower incomplete gamma function: the gamma distribution function.

    Args:
        a: The shape, from 0 up.
        x: The end of the integral, from 0 up.

    Returns:
        P(a, x), from 0 to 1.

    Examples:
        >>> round(gammainc(1, 2), 6)
        0.864665
    """
    return by_routine(gammainc, a, x)


@binary
def gammaincc(a: Numbers, x: Numbers, /) -> Any:
    """The regularised upper incomplete gamma function.

    Args:
        a: The shape, from 0 up.
        x: The start of the integral, from 0 up.

    Returns:
        `1 - gammainc(a, x)`, accurate where that is tiny.

    Examples:
        >>> round(gammaincc(1, 2), 6)
        0.135335
    """
    return by_routine(gammaincc, a, x)


@ternary
def betainc(a: Numbers, b: Numbers, x: Numbers, /) -> Any:
    """The regularised incomplete beta function: the beta distribution function.

    Args:
        a: The first shape, from 0 up.
        b: The second shape, from 0 up.
        x: The end of the integral, from 0 to 1.

    Returns:
        A value from 0 to 1. It has a derivative by `x` alone.

    Examples:
        >>> round(betainc(2, 3, 0.5), 6)
        0.6875
    """
    return by_routine(betainc, a, b, x)


@unary
def erfinv(x: Numbers, /) -> Any:
    """The inverse of `erf`.

    Args:
        x: A number from -1 to 1.

    Returns:
        The number whose `erf` is `x`.

    Examples:
        >>> round(erfinv(0.5), 6), erfinv(1)
        (0.476936, inf)
    """
    return by_routine(erfinv, x)


@unary
def erfcx(x: Numbers, /) -> Any:
    """The scaled complementary error function.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        `exp(x * x) * erfc(x)`, which does not underflow for a large `x`.

    Examples:
        >>> round(erfcx(100), 6)
        0.005642
    """
    return by_routine(erfcx, x)


@unary
def ndtr(x: Numbers, /) -> Any:
    """The standard normal distribution function.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        The chance that a standard normal draw is below `x`.

    Examples:
        >>> round(ndtr(1.96), 3)
        0.975
    """
    return by_routine(ndtr, x)


@unary
def ndtri(p: Numbers, /) -> Any:
    """The standard normal quantile: the inverse of `ndtr`.

    Args:
        p: A chance, from 0 to 1.

    Returns:
        The number whose `ndtr` is `p`.

    Examples:
        >>> round(ndtri(0.975), 2)
        1.96
    """
    return by_routine(ndtri, p)


@unary
def log_ndtr(x: Numbers, /) -> Any:
    """The logarithm of `ndtr`, accurate far into both tails.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        `log(ndtr(x))`.

    Examples:
        >>> round(log_ndtr(-100), 3)
        -5005.524
    """
    return by_routine(log_ndtr, x)


@unary
def expit(x: Numbers, /) -> Any:
    """The logistic function.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        `1 / (1 + exp(-x))`.

    Examples:
        >>> expit(0)
        0.5
    """
    return by_routine(expit, x)


@unary
def logit(p: Numbers, /) -> Any:
    """The logarithm of the odds: the inverse of `expit`.

    Args:
        p: A chance, from 0 to 1.

    Returns:
        `log(p / (1 - p))`.

    Examples:
        >>> logit(0.5), logit(1)
        (0.0, inf)
    """
    return by_routine(logit, p)


@binary
def logaddexp(a: Numbers, b: Numbers, /) -> Any:
    """Adds two numbers that are held as their logarithms.

    Args:
        a: One logarithm.
        b: The other.

    Returns:
        `log(exp(a) + exp(b))`, without overflow or underflow on the way.

    Examples:
        >>> round(logaddexp(1000, 1000), 6)
        1000.693147
    """
    return by_routine(logaddexp, a, b)


@binary
def xlogy(x: Numbers, y: Numbers, /) -> Any:
    """A multiple of a logarithm, as in an entropy.

    Args:
        x: The factor.
        y: The logarithm's argument.

    Returns:
        `x * log(y)`, or 0 where `x` is 0 and `y` is not NaN.

    Examples:
        >>> xlogy(0, 0)
        0.0
    """
    return by_routine(xlogy, x, y)


@unary
def i0(x: Numbers, /) -> Any:
    """The modified Bessel function of the first kind and order 0.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        A value from 1 up.

    Examples:
        >>> round(i0(1), 6)
        1.266066
    """
    return by_routine(i0, x)


@unary
def i1(x: Numbers, /) -> Any:
    """The modified Bessel function of the first kind and order 1.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        A value with the sign of `x`.

    Examples:
        >>> round(i1(1), 6)
        0.565159
    """
    return by_routine(i1, x)


@unary
def i0e(x: Numbers, /) -> Any:
    """`i0`, scaled so that it never overflows.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        `i0(x) * exp(-abs(x))`.

    Examples:
        >>> round(i0e(1000), 6)
        0.012617
    """
    return by_routine(i0e, x)


@unary
def i1e(x: Numbers, /) -> Any:
    """`i1`, scaled so that it never overflows.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        `i1(x) * exp(-abs(x))`.

    Examples:
        >>> round(i1e(1000), 6)
        0.012611
    """
    return by_routine(i1e, x)


@unary
def j0(x: Numbers, /) -> Any:
    """The Bessel function of the first kind and order 0.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        A value from -0.41 to 1.

    Examples:
        >>> round(j0(1), 6)
        0.765198
    """
    return by_routine(j0, x)


@unary
def j1(x: Numbers, /) -> Any:
    """The Bessel function of the first kind and order 1.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        A value from -0.59 to 0.59.

    Examples:
        >>> round(j1(1), 6)
        0.440051
    """
    return by_routine(j1, x)


@unary
def sinc(x: Numbers, /) -> Any:
    """The normalised sinc function.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        `sin(pi * x) / (pi * x)`: 1 at 0, and 0 at the other whole numbers.

    Examples:
        >>> sinc(0), sinc(2)
        (1.0, 0.0)
    """
    return by_routine(sinc, x)


@binary_exact
def gcd(a: Numbers, b: Numbers, /) -> Any:
    """The greatest common divisor.

    Args:
        a: An integer.
        b: Another.

    Returns:
        The divisor, which is not negative.

    Examples:
        >>> gcd(12, -18)
        6
    """
    return plain(np.gcd, a, b)


@binary
def ldexp(x: Numbers, n: Numbers, /) -> Any:
    """Scales a number by a power of two.

    Args:
        x: A number, or a vector or matrix of them.
        n: An integer.

    Returns:
        `x * 2**n`, rounded once.

    Examples:
        >>> ldexp(3, -1)
        1.5
    """
    return plain(np.ldexp, np.multiply(x, 1.0), n)


@binary
def nextafter(x: Numbers, y: Numbers, /) -> Any:
    """The neighbouring float, in the kernel's precision.

    Args:
        x: Where to start.
        y: Which way to go.

    Returns:
        The float next to `x` on the side of `y`, or `y` if they are equal.

    Examples:
        >>> nextafter(1, 2)
        1.0000000000000002
    """
    return plain(np.nextafter, x, y)


@binary
def heaviside(x: Numbers, at_zero: Numbers, /) -> Any:
    """The step function.

    Args:
        x: A number, or a vector or matrix of them.
        at_zero: The value where `x` is 0.

    Returns:
        0 for a negative `x`, and 1 for a positive one.

    Examples:
        >>> heaviside(-3, 0.5), heaviside(0, 0.5)
        (0.0, 0.5)
    """
    return plain(np.heaviside, x, at_zero)


def frexp(x: Numbers, /) -> tuple[Any, Any]:
    """Splits a number into a fraction and a power of two.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        `m` and `n` with `x == ldexp(m, n)`, where `abs(m)` is from 0.5 to below 1.

    Examples:
        >>> frexp(12)
        (0.75, 4)
    """
    fraction, exponent = np.frexp(np.asarray(x))
    return plain(np.asarray, fraction), plain(np.asarray, exponent)
