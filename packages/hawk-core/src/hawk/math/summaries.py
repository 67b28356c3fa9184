"""NumPy's running sums, spreads, differences and tests of closeness, and `logsumexp`.

Each is in the kernel language. It has the signature of NumPy's or SciPy's function of its name,
less the options that a kernel lacks.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from hawk.ir import Type
from hawk.math.intrinsics import is_known, known, require, stop_gradient, type_of


def _rows(a: Any, axis: Any) -> Any:
    """`a` with the axis to work along first. None stands for all the items in a row."""
    return np.ravel(a) if axis is None else np.swapaxes(np.array(a), 0, axis)


def _back(rows: Any, axis: Any) -> Any:
    """The inverse of `_rows`."""
    return np.array(rows) if axis is None else np.swapaxes(np.array(rows), 0, axis)


def _running(step: Callable[[Any, Any], Any], a: Any, axis: Any) -> Any:
    """The running results of `step` along an axis."""
    first, *rest = _rows(a, axis) * np.int64(1)  # which counts bools, and widens integers
    totals = [first]
    for row in rest:
        totals.append(step(totals[-1], row))
    return _back(totals, axis)


def cumsum(a: Any, axis: Any = None) -> Any:
    return _running(np.add, a, axis)


def cumprod(a: Any, axis: Any = None) -> Any:
    return _running(np.multiply, a, axis)


def diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    rows = _rows(a, axis)
    fits = known(n, "the order of diff") >= 0 and (not is_known(len(rows)) or n < len(rows))
    require(fits, "diff needs n from 0 to below the length")
    require(rows.dtype != bool, "diff needs numbers; for bools write !=")
    for _ in range(n):
        rows = rows[1:] - rows[:-1]
    return _back(rows, axis)


def var(a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    gaps = np.multiply(a, 1.0) - np.mean(a, axis, keepdims=True)
    squares = np.sum(np.square(gaps), axis)
    return squares / np.maximum(np.size(gaps) / np.size(squares) - ddof, 0)


def std(a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    return np.sqrt(var(a, axis, ddof=ddof))


def average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a, axis)
    weights = np.array(weights, float)
    require(
        np.shape(weights) == np.shape(a),
        "average needs weights of the array's own shape; spread them with np.broadcast_to",
    )
    return np.sum(np.multiply(a, weights), axis) / np.sum(weights, axis)


def ptp(a: Any, axis: Any = None) -> Any:
    return np.max(a, axis) - np.min(a, axis)


def count_nonzero(a: Any, axis: Any = None) -> Any:
    return np.sum(np.not_equal(a, 0), axis)


def polyval(p: Any, x: Any) -> Any:
    y = np.zeros_like(x)
    for coefficient in p:
        # In NumPy's array of them a Python int is an int64, which widens a narrow `x`.
        is_wide = np.ndim(coefficient) == 0 and type_of(coefficient) is Type.I64
        y = np.multiply(y, x) + (np.int64(coefficient) if is_wide else coefficient)
    return y


def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    x, y = np.multiply(a, 1.0), np.multiply(b, 1.0)
    is_near = (np.abs(x - y) <= atol + np.multiply(rtol, np.abs(y))) & np.isfinite(y)
    return is_near | (x == y) | (np.isnan(x) & np.isnan(y) & bool(equal_nan))


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    return np.all(isclose(a, b, rtol, atol, equal_nan))


def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    """The logarithm of a sum of exponentials, without overflow or underflow on the way.

    Args:
        a: The exponents: a vector, a matrix or a table.
        axis: The axis or the axes to sum along. By default it sums all the items.
        b: A weight for each item, which broadcasts against `a`.
        keepdims: Whether those axes stay, with the length 1.

    Returns:
        `log(sum(b * exp(a)))`, or NaN where that sum is negative.

    Examples:
        >>> round(float(logsumexp([1000, 1000])), 6)
        1000.693147
    """
    a = np.multiply(a, 1.0)
    counted = a if b is None else np.where(np.equal(b, 0), -np.inf, a)
    if np.size(counted):
        top = np.max(counted, axis, keepdims=True)
    else:  # no items have no greatest, and their sum is 0
        top = np.sum(counted, axis, keepdims=True)
    # The slope of log(0) would make NaN of a whole gradient, as for a state that cannot be reached.
    a = np.where(top == -np.inf, stop_gradient(a), a)
    top = stop_gradient(np.where(np.isfinite(top), top, 0.0))
    terms, is_top = np.exp(a - top), np.equal(counted, top)
    # Without the 1 of the greatest term, the sum keeps the digits of terms far below that.
    if b is None:
        ties = np.sum(is_top, axis, keepdims=keepdims) - 1
        logarithm = np.log1p(np.sum(terms - is_top, axis, keepdims=keepdims) + ties)
    else:
        terms = np.multiply(b, np.where(np.equal(b, 0) & ~np.isfinite(terms), 0.0, terms))
        leading = stop_gradient(np.where(is_top, terms, 0.0))
        total, lead, rest = [
            np.sum(part, axis, keepdims=keepdims) for part in (terms, leading, terms - leading)
        ]
        logarithm = np.where(abs(total - 1) < 0.5, np.log1p(rest + (lead - 1)), np.log(total))
    return logarithm + np.sum(top, axis, keepdims=keepdims)


FUNCTIONS = allclose, average, count_nonzero, cumprod, cumsum, diff, isclose, polyval, ptp, std, var
