"""The generator's multivariate normal draw, and the factor of its covariance."""

from typing import Any

import numpy as np

from hawk.math.draws import Generator, Shape, basic, for_each, shape_of
from hawk.math.intrinsics import (
    epsilon,
    folded,
    is_known,
    known,
    looped,
    require,
    stop_gradient,
    unset,
    with_slope,
)

_INVALID = (
    "the cov of multivariate_normal is not symmetric and positive semidefinite; mend it, or raise "
    "tol if that is only rounding"
)
_SINGULAR = (
    "multivariate_normal has no derivative by a singular cov; write mean + b @ standard_normal(k), "
    "with a factor b of it"
)
# A pivot may have this much of the best one's share. So most matrices have Cholesky's own factor.
_LEAST_PIVOT = 2.0**-6
# Unrolled, a factor takes the cube of its rows. Beyond so many, a loop compiles far sooner.
_FEW_ROWS = 6


def multivariate_normal(
    self: Generator,
    mean: Any,
    cov: Any,
    size: Any = None,
    check_valid: str = "warn",
    tol: float = 1e-8,
    *,
    method: str = "svd",
) -> Any:
    """Draws a vector from a multivariate normal distribution.

    Args:
        mean: The mean, a vector.
        cov: The covariance, which is symmetric and positive semidefinite. It may be singular.
        size: The shape of several draws, to which the items add a last axis.
        check_valid: With "warn" or "raise" any other `cov` is a fault, and with "ignore" none is.
        tol: The error that a correlation may have.
        method: Any of NumPy's three. All use Cholesky's factor here, with pivoting.

    Returns:
        A vector, or an array of vectors.

    Examples:
        >>> import hawk
        >>> text = "def f(): return rng(1).multivariate_normal([0, 5], [[1, 1], [1, 2]])"
        >>> hawk.kernel(text)(samples=3)[1].round(2)
        array([5.05, 4.14, 2.68])
    """
    require(
        known(check_valid, "check_valid") in ("warn", "raise", "ignore"),
        "check_valid is 'warn', 'raise' or 'ignore'",
    )
    require(
        known(method, "method") in ("svd", "eigh", "cholesky"),
        "method is 'svd', 'eigh' or 'cholesky'",
    )
    problem = "multivariate_normal needs a vector, and a square matrix with as many rows"
    require(np.ndim(mean) == 1 and np.ndim(cov) == 2, problem)
    length, shape = len(mean), shape_of(size)
    require((np.shape(cov)[0] == length) & (np.shape(cov)[1] == length), problem)
    matrix = np.array(cov, float)
    guard = stop_gradient(np.sum(0 * matrix))  # 0, unless the result is to be NaN
    if is_known((matrix, tol)):
        rows, is_valid, _ = folded(_factor, matrix, tol, 2.0**-52)
    else:
        rows, is_valid, has_rank = _factor(matrix, tol, epsilon())

        def slope(_: float) -> float:
            require(has_rank, _SINGULAR)
            return 0.0

        guard = with_slope(guard, np.sum(matrix), slope)
    require(is_valid | (check_valid == "ignore"), _INVALID)

    def one() -> Any:
        return np.add(mean, basic.standard_normal(self, length) @ rows) - guard

    if len(shape) == 0:
        return one()
    result = unset(*shape, length)

    def fill(at: Shape) -> None:
        result[at] = one()

    for_each(shape, fill)
    return result


def _factor(cov: Any, tol: float, eps: float) -> tuple[Any, Any, Any]:
    """Gives rows whose outer products add up to `cov`, whether it is valid, and whether regular.

    Each pivot is chosen by the share of its variance that is left, so units do not matter.
    """
    length, given = len(cov), stop_gradient(cov)
    variances, rounding = np.abs(np.diagonal(given)), 4 * length * eps
    rest, rows = cov + (cov.T - cov) / 2, np.zeros((length, length))
    is_left = np.ones(length, bool)
    for k in range(length) if is_known(length) and length <= _FEW_ROWS else looped(length):
        shares = np.where(is_left & (variances > 0), np.diagonal(rest) / variances, 0.0)
        is_fit = (shares > rounding) & (shares >= _LEAST_PIVOT * np.max(shares))
        j = np.argmax(is_fit)
        root = np.sqrt(np.where(is_fit[j], rest[j, j], 1.0))
        row = np.where(is_fit[j] & is_left, rest[j], 0.0) / root
        rows[k], rest = row, rest - np.outer(row, row)
        is_left = is_left & np.logical_not(is_fit[j] & (np.arange(length) == j))
    scales = np.outer(np.sqrt(variances), np.sqrt(variances))
    slack = (tol + rounding / _LEAST_PIVOT) * scales + rounding * np.max(variances)
    is_off = (np.abs(rest) > slack) | (np.abs(given - given.T) > slack)
    return rows, np.logical_not(np.any(is_off)), np.logical_not(np.any(is_left))
