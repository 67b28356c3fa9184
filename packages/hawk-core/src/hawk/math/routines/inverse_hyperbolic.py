"""arcsinh, arccosh and arctanh: a logarithm, corrected for the rounding of its argument."""

from math import inf, nan

from hawk.math import copysign, fma, sqrt, where
from hawk.math.intrinsics import rarely, type_of
from hawk.math.routines.coefficients import LN2
from hawk.math.routines.formats import FORMATS
from hawk.math.routines.logarithm import log_plus


def _sum_with_root(
    larger: float, smaller: float, root: float, residual: float
) -> tuple[float, float]:
    """Returns the sum and its relative error, where one term is a root short by `residual`."""
    total = larger + smaller
    twice = root + root
    return total, fma(twice, (larger - total) + smaller, residual) / (twice * total)


def _log_of_double(a: float) -> tuple[float, float]:
    """Arguments for `log_plus` that give log(2 a), with no overflow."""
    return a, where(a < inf, LN2[type_of(a)][0], a)


def arcsinh(x: float) -> float:
    """The inverse of sinh: log(|x| + sqrt(x**2 + 1)), or log(2 |x|) where the 1 is lost."""
    form = FORMATS[type_of(x)]
    a = abs(x)
    square = fma(a, a, 1.0)
    root = sqrt(square)
    residual = fma(-root, root, square) + fma(a, a, 1.0 - square)
    u, correction = _sum_with_root(root, a, root, residual)
    if rarely(a > form.integers):
        u, correction = _log_of_double(a)
    return where(a < form.negligible, x, copysign(log_plus(u, correction), x))


def arccosh(x: float) -> float:
    """The inverse of cosh: log(x + sqrt(x**2 - 1)), or log(2 x) where the 1 is lost."""
    square = fma(x, x, -1.0)
    root = sqrt(square)
    u, correction = _sum_with_root(x, root, root, fma(-root, root, square))
    if rarely(not ((x > 1.0) & (x < FORMATS[type_of(x)].integers))):
        u, correction = _log_of_double(x)
        correction = where(x > 1.0, correction, where(x == 1.0, 0.0, nan))
    return log_plus(u, correction)


def arctanh(x: float) -> float:
    """The inverse of tanh: log((1 + |x|) / (1 - |x|)) / 2."""
    a = abs(x)
    above, below = 1.0 + a, 1.0 - a
    u = above / below
    residual = fma(-u, below, above) + fma(u, a - (1.0 - below), a - (above - 1.0))
    correction = residual / above
    if rarely(a >= 1.0):
        correction = where(a == 1.0, inf, nan)
    return where(a < FORMATS[type_of(x)].negligible, x, copysign(0.5 * log_plus(u, correction), x))
