"""Math functions for kernels, under NumPy's names and those of `math`.

Each works on numbers and, item by item, on vectors. Outside a kernel they run on plain floats and
arrays through NumPy, so a helper can be called and debugged as it is. As in a kernel, a domain
error gives inf or NaN.

>>> float(norm(vec(3, 4)))
5.0
>>> log(0.0), clip(7, 0, 5)
(-inf, 5)
"""

from __future__ import annotations  # noqa: I001

import math as _math
from typing import TYPE_CHECKING
from typing import cast as _cast

import numpy as _np

from hawk.arrays.seeds import seed_of as _seed_of
from hawk.errors import BadType as _BadType
from hawk.ir import meanings as _meanings
from hawk.math import linear as _linear
from hawk.math import lookup as _lookup
from hawk.math import outside as _outside
from hawk.math import quaternions as _quaternions
from hawk.math import summaries as _summaries
from hawk.math.intrinsics import only_in_kernels as _only_in_kernels
from hawk.math.intrinsics import stop_gradient
from hawk.math.outside import plain as _plain
from hawk.math.outside import written as _written
from hawk.math.special import (
    betainc, betaln, digamma, erfcx, erfinv, expit, frexp, gamma, gammainc, gammaincc, gcd,
    heaviside, i0, i0e, i1, i1e, j0, j1, ldexp, lgamma, log_ndtr, logaddexp, logit, ndtr, ndtri,
    nextafter, sinc, xlogy,
)  # fmt: skip

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from hawk.ir import Array
    from hawk.math.signatures import Floats, Numbers, Order, Position, Real, Whole

__all__ = [  # noqa: RUF022
    "abs", "absolute", "acos", "acosh", "arccos", "arccosh", "arcsin", "arcsinh", "arctan",
    "arctan2", "arctanh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "ceil", "clip",
    "copysign", "cos", "cosh", "e", "erf", "erfc", "exp", "exp2", "expm1", "fabs", "floor",
    "fma", "fmod", "hypot", "inf", "isfinite", "isinf", "isnan", "log", "log1p", "log2",
    "log10", "maximum", "minimum", "nan", "pi", "pow", "power", "rint", "sign", "sin", "sinh",
    "sqrt", "tan", "tanh", "tau", "trunc", "where",
    "betainc", "betaln", "digamma", "erfcx", "erfinv", "expit", "frexp", "gamma", "gammainc",
    "gammaincc", "gammaln", "gcd", "heaviside", "i0", "i0e", "i1", "i1e", "j0", "j1", "ldexp",
    "lgamma", "log_ndtr", "logaddexp", "logit", "logsumexp", "ndtr", "ndtri", "nextafter",
    "sinc", "xlogy",
    "cholesky", "cross", "det", "dot", "eye", "inv", "mat", "norm", "normalize", "outer",
    "solve", "trace", "vec", "zeros",
    "quat_conj", "quat_from_matrix", "quat_mul", "quat_rotate", "quat_to_matrix",
    "interp", "interp2", "searchsorted",
    "atomic_add", "atomic_cas", "atomic_exchange", "atomic_max", "atomic_min",
    "rng", "sample_index", "step_index", "stop_gradient",
]  # fmt: skip

e, inf, nan, pi, tau = _math.e, _math.inf, _math.nan, _math.pi, _math.tau


# The bodies below run only outside a kernel. Inside, `hawk.library` knows each by its identity.
def _fma(*operands: Any) -> Any:
    dtype = _np.result_type(*operands, 1.0)
    arrays = _np.broadcast_arrays(*(_np.asarray(x, dtype) for x in operands))
    return _meanings.fma(*(array.ravel() for array in arrays)).reshape(arrays[0].shape)


@_outside.unary
def sqrt(x: Numbers, /) -> Any:
    """The square root, correctly rounded.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        The root, or NaN for a negative `x`.

    Examples:
        >>> sqrt(2.25)
        1.5
    """
    return _plain(_np.sqrt, x)


@_outside.unary
def cbrt(x: Numbers, /) -> Any:
    """The cube root.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        The real root, which has the sign of `x`.

    Examples:
        >>> cbrt(-8)
        -2.0
    """
    return _plain(_np.cbrt, x)


@_outside.unary
def exp(x: Numbers, /) -> Any:
    """The exponential function.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        e to the power `x`.

    Examples:
        >>> round(exp(1), 6)
        2.718282
    """
    return _plain(_np.exp, x)


@_outside.unary
def exp2(x: Numbers, /) -> Any:
    """The exponential to base 2.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        2 to the power `x`, which is exact for a whole `x`.

    Examples:
        >>> exp2(10)
        1024.0
    """
    return _plain(_np.exp2, x)


@_outside.unary
def expm1(x: Numbers, /) -> Any:
    """The exponential less 1, accurate near 0.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        `exp(x) - 1`.

    Examples:
        >>> expm1(1e-20)
        1e-20
    """
    return _plain(_np.expm1, x)


@_outside.unary
def log(x: Numbers, /) -> Any:
    """The natural logarithm.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        The logarithm: -inf for 0, and NaN for a negative `x`.

    Examples:
        >>> log(1), log(0)
        (0.0, -inf)
    """
    return _plain(_np.log, x)


@_outside.unary
def log2(x: Numbers, /) -> Any:
    """The logarithm to base 2.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        The logarithm: -inf for 0, and NaN for a negative `x`.

    Examples:
        >>> log2(8)
        3.0
    """
    return _plain(_np.log2, x)


@_outside.unary
def log10(x: Numbers, /) -> Any:
    """The logarithm to base 10.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        The logarithm: -inf for 0, and NaN for a negative `x`.

    Examples:
        >>> log10(100)
        2.0
    """
    return _plain(_np.log10, x)


@_outside.unary
def log1p(x: Numbers, /) -> Any:
    """The natural logarithm of 1 more than a number, accurate near 0.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        `log(1 + x)`.

    Examples:
        >>> log1p(1e-20)
        1e-20
    """
    return _plain(_np.log1p, x)


@_outside.binary_exact
def power(x: Numbers, y: Numbers, /) -> Any:
    """A number raised to a power. `pow` is another name for it.

    Args:
        x: The base.
        y: The exponent.

    Returns:
        `x ** y`.

    Examples:
        >>> power(2, 10), power(2, -1)
        (1024, 0.5)
    """
    return _plain(_np.power, x, y * 1.0 if isinstance(y, int) and y < 0 else y)


@_outside.unary
def sin(x: Numbers, /) -> Any:
    """The sine.

    Args:
        x: An angle in radians.

    Returns:
        A value from -1 to 1.

    Examples:
        >>> sin(pi / 2)
        1.0
    """
    return _plain(_np.sin, x)


@_outside.unary
def cos(x: Numbers, /) -> Any:
    """The cosine.

    Args:
        x: An angle in radians.

    Returns:
        A value from -1 to 1.

    Examples:
        >>> cos(pi)
        -1.0
    """
    return _plain(_np.cos, x)


@_outside.unary
def tan(x: Numbers, /) -> Any:
    """The tangent.

    Args:
        x: An angle in radians.

    Returns:
        `sin(x) / cos(x)`.

    Examples:
        >>> round(tan(pi / 4), 6)
        1.0
    """
    return _plain(_np.tan, x)


@_outside.unary
def arcsin(x: Numbers, /) -> Any:
    """The inverse sine. `asin` is another name for it.

    Args:
        x: A sine, from -1 to 1.

    Returns:
        An angle from -pi/2 to pi/2.

    Examples:
        >>> round(arcsin(1) / pi, 6)
        0.5
    """
    return _plain(_np.arcsin, x)


@_outside.unary
def arccos(x: Numbers, /) -> Any:
    """The inverse cosine. `acos` is another name for it.

    Args:
        x: A cosine, from -1 to 1.

    Returns:
        An angle from 0 to pi.

    Examples:
        >>> round(arccos(-1) / pi, 6)
        1.0
    """
    return _plain(_np.arccos, x)


@_outside.unary
def arctan(x: Numbers, /) -> Any:
    """The inverse tangent. `atan` is another name for it.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        An angle from -pi/2 to pi/2.

    Examples:
        >>> round(arctan(1) / pi, 6)
        0.25
    """
    return _plain(_np.arctan, x)


@_outside.binary
def arctan2(y: Numbers, x: Numbers, /) -> Any:
    """The angle of the point (x, y). `atan2` is another name for it.

    Args:
        y: The point's second coordinate.
        x: Its first coordinate.

    Returns:
        The angle from the x axis, from -pi to pi.

    Examples:
        >>> round(arctan2(1, -1) / pi, 6)
        0.75
    """
    return _plain(_np.arctan2, y, x)


@_outside.unary
def sinh(x: Numbers, /) -> Any:
    """The hyperbolic sine.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        `(exp(x) - exp(-x)) / 2`.

    Examples:
        >>> round(sinh(log(2)), 6)
        0.75
    """
    return _plain(_np.sinh, x)


@_outside.unary
def cosh(x: Numbers, /) -> Any:
    """The hyperbolic cosine.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        `(exp(x) + exp(-x)) / 2`.

    Examples:
        >>> round(cosh(log(2)), 6)
        1.25
    """
    return _plain(_np.cosh, x)


@_outside.unary
def tanh(x: Numbers, /) -> Any:
    """The hyperbolic tangent.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        `sinh(x) / cosh(x)`, from -1 to 1.

    Examples:
        >>> round(tanh(log(2)), 6)
        0.6
    """
    return _plain(_np.tanh, x)


@_outside.unary
def arcsinh(x: Numbers, /) -> Any:
    """The inverse hyperbolic sine. `asinh` is another name for it.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        The number whose `sinh` is `x`.

    Examples:
        >>> round(arcsinh(sinh(2)), 6)
        2.0
    """
    return _plain(_np.arcsinh, x)


@_outside.unary
def arccosh(x: Numbers, /) -> Any:
    """The inverse hyperbolic cosine. `acosh` is another name for it.

    Args:
        x: A number from 1 up.

    Returns:
        The number from 0 up whose `cosh` is `x`.

    Examples:
        >>> round(arccosh(cosh(-2)), 6)
        2.0
    """
    return _plain(_np.arccosh, x)


@_outside.unary
def arctanh(x: Numbers, /) -> Any:
    """The inverse hyperbolic tangent. `atanh` is another name for it.

    Args:
        x: A number from -1 to 1.

    Returns:
        The number whose `tanh` is `x`.

    Examples:
        >>> arctanh(0), arctanh(1)
        (0.0, inf)
    """
    return _plain(_np.arctanh, x)


@_outside.binary
def hypot(x: Numbers, y: Numbers, /) -> Any:
    """The length of a right triangle's hypotenuse.

    Args:
        x: One of the other sides.
        y: The third side.

    Returns:
        `sqrt(x*x + y*y)`, without overflow or underflow on the way.

    Examples:
        >>> hypot(3, 4)
        5.0
    """
    return _plain(_np.hypot, x, y)


@_outside.unary
def erf(x: Numbers, /) -> Any:
    """The error function.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        A value from -1 to 1.

    Examples:
        >>> round(erf(1), 6)
        0.842701
    """
    return _plain(_np.vectorize(_math.erf, [float]), x)


@_outside.unary
def erfc(x: Numbers, /) -> Any:
    """The complementary error function, accurate for large numbers.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        `1 - erf(x)`.

    Examples:
        >>> f"{erfc(10):.3}"
        '2.09e-45'
    """
    return _plain(_np.vectorize(_math.erfc, [float]), x)


@_outside.unary
def floor(x: Numbers, /) -> Any:
    """Rounds down.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        The greatest whole float that is at most `x`.

    Examples:
        >>> floor(2.5), floor(-2.5)
        (2.0, -3.0)
    """
    return _plain(_np.floor, _np.multiply(x, 1.0))


@_outside.unary
def ceil(x: Numbers, /) -> Any:
    """Rounds up.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        The least whole float that is at least `x`.

    Examples:
        >>> ceil(2.5), ceil(-2.5)
        (3.0, -2.0)
    """
    return _plain(_np.ceil, _np.multiply(x, 1.0))


@_outside.unary
def trunc(x: Numbers, /) -> Any:
    """Rounds towards 0.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        `x` without its fraction, as a float.

    Examples:
        >>> trunc(2.5), trunc(-2.5)
        (2.0, -2.0)
    """
    return _plain(_np.trunc, _np.multiply(x, 1.0))


@_outside.unary
def rint(x: Numbers, /) -> Any:
    """Rounds to the nearest whole number.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        A whole float. A tie goes to the even one.

    Examples:
        >>> rint(2.5), rint(3.5)
        (2.0, 4.0)
    """
    return _plain(_np.rint, x)


@_outside.binary_exact
def fmod(x: Numbers, y: Numbers, /) -> Any:
    """The exact remainder of a division, as in C.

    Args:
        x: The dividend.
        y: The divisor.

    Returns:
        The remainder, which has the sign of `x`. That of `x % y` has the sign of `y`.

    Examples:
        >>> fmod(-7.5, 2)
        -1.5
    """
    return _plain(_np.fmod, x, y)


@_outside.ternary
def fma(a: Numbers, b: Numbers, c: Numbers, /) -> Any:
    """The fused multiply-add.

    Args:
        a: A factor.
        b: The other factor.
        c: What is added to their product.

    Returns:
        `a * b + c`, rounded once.

    Examples:
        >>> fma(0.1, 10, -1), 0.1 * 10 - 1
        (5.551115123125783e-17, 0.0)
    """
    return _plain(_fma, a, b, c)


@_outside.unary_exact
def absolute(x: Numbers, /) -> Any:
    """The magnitude. `abs` is another name for it.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        `x` without its sign. An integer stays one.

    Examples:
        >>> absolute(-3), absolute(-0.5)
        (3, 0.5)
    """
    return _plain(_np.absolute, x)


@_outside.unary
def fabs(x: Numbers, /) -> Any:
    """The magnitude, as a float.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        `x` without its sign.

    Examples:
        >>> fabs(-3)
        3.0
    """
    return _plain(_np.fabs, x)


@_outside.unary_exact
def sign(x: Numbers, /) -> Any:
    """The sign.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        -1, 0 or 1, in the type of `x`, or NaN for NaN.

    Examples:
        >>> sign(-0.5), sign(0)
        (-1.0, 0)
    """
    return _plain(_np.sign, x)


@_outside.binary
def copysign(x: Numbers, y: Numbers, /) -> Any:
    """One number's magnitude with another's sign.

    Args:
        x: It gives the magnitude.
        y: It gives the sign. That of -0.0 is negative.

    Returns:
        A float.

    Examples:
        >>> copysign(3, -0.0)
        -3.0
    """
    return _plain(_np.copysign, x, y)


@_outside.binary_exact
def minimum(x: Numbers, y: Numbers, /) -> Any:
    """The lesser of two numbers, or of each pair of items.

    Args:
        x: A number, or a vector or matrix of them.
        y: Another.

    Returns:
        The lesser, or NaN if either is NaN.

    Examples:
        >>> minimum(1, 2), minimum(1, nan)
        (1, nan)
    """
    return _plain(_np.minimum, x, y)


@_outside.binary_exact
def maximum(x: Numbers, y: Numbers, /) -> Any:
    """The greater of two numbers, or of each pair of items.

    Args:
        x: A number, or a vector or matrix of them.
        y: Another.

    Returns:
        The greater, or NaN if either is NaN.

    Examples:
        >>> maximum(1, 2), maximum(1, nan)
        (2, nan)
    """
    return _plain(_np.maximum, x, y)


@_outside.test
def isnan(x: Numbers, /) -> Any:
    """Whether a number is NaN.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        A bool, or one for each item.

    Examples:
        >>> isnan(nan), isnan(inf)
        (True, False)
    """
    return _plain(_np.isnan, x)


@_outside.test
def isinf(x: Numbers, /) -> Any:
    """Whether a number is infinite.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        A bool, or one for each item.

    Examples:
        >>> isinf(-inf), isinf(nan)
        (True, False)
    """
    return _plain(_np.isinf, x)


@_outside.test
def isfinite(x: Numbers, /) -> Any:
    """Whether a number is neither infinite nor NaN.

    Args:
        x: A number, or a vector or matrix of them.

    Returns:
        A bool, or one for each item.

    Examples:
        >>> isfinite(1e308), isfinite(nan)
        (True, False)
    """
    return _plain(_np.isfinite, x)


@_outside.clipping
def clip(a: Numbers, a_min: Numbers | None = None, a_max: Numbers | None = None) -> Any:
    """Limits a number to a range.

    Args:
        a: A number, or a vector or matrix of them.
        a_min: The lower limit, if any.
        a_max: The upper limit, if any.

    Returns:
        `minimum(maximum(a, a_min), a_max)`.

    Examples:
        >>> clip(7, 0, 5)
        5
    """
    return _plain(_np.clip, a, a_min, a_max)


@_outside.choice
def where(test: Numbers, a: Numbers, b: Numbers, /) -> Any:
    """Chooses between two values, item by item. Unlike `a if test else b`, it evaluates both.

    Args:
        test: A bool, or a vector or matrix of them.
        a: The value where `test` holds.
        b: The value elsewhere.

    Returns:
        The chosen value, in a type that holds both.

    Examples:
        >>> where(vec(1, -2) > 0, 10, 0)
        array([10,  0])
    """
    return _plain(_np.where, test, a, b)


def dot(a: Numbers, b: Numbers) -> float:
    """The scalar product of two vectors.

    Args:
        a: A vector.
        b: Another of the same length.

    Returns:
        The sum of the products `a[i] * b[i]`, from left to right.

    Examples:
        >>> dot(vec(1, 2), vec(3, 4))
        11.0
    """
    return _cast(float, _plain(_np.dot, a, b))


def cross(a: Numbers, b: Numbers) -> Floats:
    """The cross product.

    Args:
        a: A vector of 3.
        b: Another.

    Returns:
        A vector at right angles to both, by the right-hand rule.

    Examples:
        >>> cross(vec(1, 0, 0), vec(0, 1, 0))
        array([0., 0., 1.])
    """
    return _cast("Floats", _plain(_np.cross, a, b))


@_outside.measure
def norm(x: Numbers, ord: Order = None, axis: int | None = None, keepdims: bool = False) -> Any:
    """The length of a vector, or the Frobenius norm of a matrix.

    Args:
        x: A vector or a matrix.
        ord: For vectors 1, 2 or `inf`. The default is 2: `sqrt(dot(x, x))`.
        axis: The axis along which the vectors of a matrix lie, to have the norm of each.
        keepdims: Whether that axis stays, with the length 1.

    Returns:
        A float, or with `axis` one for each vector.

    Examples:
        >>> norm(vec(3, -4)), norm(vec(3, -4), 1)
        (5.0, 7.0)
    """
    return _plain(_np.linalg.norm, x, ord, axis, keepdims)


def vec(*parts: Numbers) -> Floats:
    """Makes a vector of floats.

    Args:
        *parts: Numbers, and vectors or sequences of them, which are laid end to end.

    Returns:
        The vector.

    Examples:
        >>> vec(1, vec(2, 3))
        array([1., 2., 3.])
    """
    return _np.hstack(parts).astype(float)


def mat(*rows: Numbers) -> Floats:
    """Makes a matrix of floats.

    Args:
        *rows: Its rows, each a vector or a sequence. Or one sequence of all the rows.

    Returns:
        The matrix.

    Examples:
        >>> mat([1, 2], [3, 4])
        array([[1., 2.],
               [3., 4.]])
    """
    return _np.array(rows if len(rows) > 1 else rows[0], float, ndmin=2)


def eye(size: int) -> Floats:
    """Makes an identity matrix.

    Args:
        size: How many rows and columns it has: a constant.

    Returns:
        The matrix.

    Examples:
        >>> eye(2)
        array([[1., 0.],
               [0., 1.]])
    """
    return _np.eye(size)


def zeros(*shape: int | tuple[int, ...]) -> Floats:
    """Makes a vector or a matrix of zeros.

    Args:
        *shape: Constant sizes, as in `zeros(3)`, `zeros(3, 2)` or `zeros((3, 2))`.

    Returns:
        The vector or the matrix.

    Examples:
        >>> zeros(3)
        array([0., 0., 0.])
    """
    return _np.zeros(_cast("Any", shape[0] if len(shape) == 1 else shape))


def _exchange(table: Array, index: Position, change: Callable[[Any], Any]) -> Any:
    """Replaces an item by what `change` makes of it, and gives the old one."""
    old = _np.array(table[index])[()]
    table[index] = change(old)
    return old


def atomic_add(table: Array, index: Position, value: Numbers) -> Any:
    """Adds to a table's item in one indivisible step.

    Args:
        table: A `Mutable[Table[...]]`.
        index: The item's index, or a pair of them.
        value: What is added.

    Returns:
        What the item held before.

    Examples:
        >>> t = vec(5, 5)
        >>> float(atomic_add(t, 0, 2)), t
        (5.0, array([7., 5.]))
    """
    return _exchange(table, index, lambda old: old + value)


def atomic_min(table: Array, index: Position, value: Numbers) -> Any:
    """Lowers a table's item in one indivisible step, as `minimum` does.

    Args:
        table: A `Mutable[Table[...]]`.
        index: The item's index, or a pair of them.
        value: The most that it holds afterwards.

    Returns:
        What the item held before.

    Examples:
        >>> t = vec(5, 5)
        >>> float(atomic_min(t, 0, 2)), t
        (5.0, array([2., 5.]))
    """
    return _exchange(table, index, lambda old: minimum(old, value))


def atomic_max(table: Array, index: Position, value: Numbers) -> Any:
    """Raises a table's item in one indivisible step, as `maximum` does.

    Args:
        table: A `Mutable[Table[...]]`.
        index: The item's index, or a pair of them.
        value: The least that it holds afterwards.

    Returns:
        What the item held before.

    Examples:
        >>> t = vec(5, 5)
        >>> float(atomic_max(t, 0, 7)), t
        (5.0, array([7., 5.]))
    """
    return _exchange(table, index, lambda old: maximum(old, value))


def atomic_exchange(table: Array, index: Position, value: Numbers) -> Any:
    """Replaces a table's item in one indivisible step.

    Args:
        table: A `Mutable[Table[...]]`.
        index: The item's index, or a pair of them.
        value: What is stored.

    Returns:
        What the item held before.

    Examples:
        >>> t = vec(5, 5)
        >>> float(atomic_exchange(t, 0, 2)), t
        (5.0, array([2., 5.]))
    """
    return _exchange(table, index, lambda old: value)


def atomic_cas(table: Array, index: Position, expected: Real, value: Real) -> Any:
    """Compares and swaps: replaces a table's item if it is as expected, in one indivisible step.

    Args:
        table: A `Mutable[Table[...]]`.
        index: The item's index, or a pair of them.
        expected: What the item must hold.
        value: What is stored if it does.

    Returns:
        What the item held before.

    Examples:
        >>> t = vec(5, 5)
        >>> float(atomic_cas(t, 0, 5, 2)), t
        (5.0, array([2., 5.]))
    """
    return _exchange(table, index, lambda old: where(old == expected, value, old))


def rng(seed: Whole) -> _np.random.Generator:
    """Makes a generator of random numbers, whose draws are the sample's and the step's own.

    In a kernel it has most methods of NumPy's generator, such as `normal`, `gamma`, `binomial` and
    `choice`. The manual's page on random numbers lists them.

    Args:
        seed: An integer of 64 bits. As a `Param[Index]` it changes with no recompiling, and may be
            passed as a NumPy `Generator` or `SeedSequence`.

    Returns:
        The generator. Outside a kernel it is NumPy's, with the same distributions and other draws.

    Examples:
        >>> 0 < rng(7).random() < 1
        True
    """
    seed = _seed_of(seed)
    if not hasattr(seed, "__index__"):
        raise _BadType(f"rng: the seed is {seed!r}; give an integer")
    return _np.random.Generator(_np.random.Philox(int(seed) % 2**64))


def sample_index() -> int:
    """The sample's number in the whole ensemble. Only a kernel can call this.

    Returns:
        Its place in the planes plus `first_sample`.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def number(): return sample_index()")(samples=3, first_sample=10)
        array([10, 11, 12])
    """
    _only_in_kernels("sample_index")


def step_index() -> int:
    """How many steps the sample has made before this one. Only a kernel can call this.

    Returns:
        The sample's own step in `simulate`, a bound kernel's earlier launches, and 0 in a call.

    Examples:
        >>> import hawk
        >>> hawk.kernel("def step(): return step_index()")(samples=3)
        array([0, 0, 0])
    """
    _only_in_kernels("step_index")


abs, pow, gammaln = absolute, power, lgamma
asin, acos, atan, atan2 = arcsin, arccos, arctan, arctan2
asinh, acosh, atanh = arcsinh, arccosh, arctanh

logsumexp = _written(_summaries.logsumexp)
normalize = _written(_linear.normalize)
outer = _written(_linear.outer)
trace = _written(_linear.trace)
det = _written(_linear.det)
inv = _written(_linear.inv)
solve = _written(_linear.solve)
cholesky = _written(_linear.cholesky)
quat_mul = _written(_quaternions.quat_mul)
quat_conj = _written(_quaternions.quat_conj)
quat_rotate = _written(_quaternions.quat_rotate)
quat_to_matrix = _written(_quaternions.quat_to_matrix)
quat_from_matrix = _written(_quaternions.quat_from_matrix)
searchsorted = _written(_lookup.searchsorted)
interp = _written(_lookup.interp)
interp2 = _written(_lookup.interp2)
