"""LU, Cholesky and what they solve, as loops over arrays in the kernel language, at any size.

Each function has the signature of NumPy's or SciPy's of its name, less the options that a kernel
lacks. `solve`, `inv`, `det` and `cholesky` round as those of `linear` do, which unroll.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hawk.math.intrinsics import known, limited, require, stop_gradient

# A pivot that is this share of the matrix has lost too many digits to divide by twice.
_TINY = 1e-5
# The terms after this one sum to less than 1e-17, for a matrix whose norm is at most 1.
_TAYLOR_TERMS = 18
_TRANSPOSES = {0: False, 1: True, 2: True, "N": False, "T": True, "C": True}


class Slogdet(NamedTuple):
    sign: Any
    logabsdet: Any


def square(a: Any, name: str) -> Any:
    """Gives a copy of a square matrix, as floats."""
    shape = np.shape(a)
    is_square = len(shape) == 2 and shape[0] == shape[1]
    require(is_square, f"{name} needs a square matrix, not the shape {shape}")
    return np.array(a, float)


def as_columns(b: Any, size: int, name: str) -> Any:
    """Gives a copy of a right-hand side, as a matrix."""
    shape = np.shape(b)
    fits = len(shape) in (1, 2) and shape[0] == size
    require(fits, f"{name} needs a vector of {size}, or {size} rows, not the shape {shape}")
    return np.array(b, float).reshape(size, -1)


def identity(size: int) -> Any:
    matrix = np.zeros((size, size))
    for i in range(size):
        matrix[i, i] = 1.0
    return matrix


def _swap_rows(a: Any, i: Any, k: Any) -> None:
    for j in range(a.shape[1]):
        a[i, j], a[k, j] = a[k, j], a[i, j]


def lu_factor(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> tuple[Any, Any]:
    lu = square(a, "lu_factor")
    size = len(lu)
    pivots = np.zeros(size, np.int32)
    for k in range(size):
        best, largest = k, abs(lu[k, k])
        for i in range(k + 1, size):
            if abs(lu[i, k]) > largest:
                best, largest = i, abs(lu[i, k])
        pivots[k] = best
        _swap_rows(lu, k, best)
        # Below a zero pivot all is zero already, and the determinant must come out as 0.
        pivot = np.where(largest == 0, 1.0, lu[k, k])
        for i in range(k + 1, size):
            lu[i, k] = factor = lu[i, k] / pivot
            for j in range(k + 1, size):
                multiple = factor * lu[k, j]  # an fma would give a singular matrix an answer
                lu[i, j] -= multiple
    return lu, pivots


def _substitute(t: Any, x: Any, *, is_lower: Any, is_unit: Any, fuses: bool = True) -> None:
    """Replaces `x` by the solution of `t @ result == x`, of which one triangle of `t` is read."""
    size = len(t)
    for step in range(size):
        k = step if is_lower else size - 1 - step
        if not is_unit:
            for j in range(x.shape[1]):
                x[k, j] /= t[k, k]
        for i in range(k + 1, size) if is_lower else range(k):
            for j in range(x.shape[1]):
                multiple = t[i, k] * x[k, j]
                x[i, j] = x[i, j] - t[i, k] * x[k, j] if fuses else x[i, j] - multiple


def lu_solve(
    lu_and_piv: Any, b: Any, trans: Any = 0, overwrite_b: Any = False, check_finite: Any = True
) -> Any:
    lu, pivots = square(lu_and_piv[0], "lu_solve"), lu_and_piv[1]
    size = len(lu)
    x = as_columns(b, size, "solve")
    require(np.shape(pivots) == (size,), "lu_solve needs the pivots that lu_factor gave")
    if known(trans, "trans"):
        _substitute(lu.T, x, is_lower=True, is_unit=False)
        _substitute(lu.T, x, is_lower=False, is_unit=True)
        for k in range(size - 1, -1, -1):
            _swap_rows(x, k, pivots[k])
    else:
        for k in range(size):
            _swap_rows(x, k, pivots[k])
        _substitute(lu, x, is_lower=True, is_unit=True, fuses=False)
        _substitute(lu, x, is_lower=False, is_unit=False)
    return x.reshape(np.shape(b))


def solve(a: Any, b: Any) -> Any:
    return lu_solve(lu_factor(square(a, "solve")), b)


def inv(a: Any) -> Any:
    return solve(a, identity(len(square(a, "inv"))))


def _pivots_and_sign(a: Any, name: str) -> tuple[Any, Any]:
    """Gives the diagonal of the factor U, and the sign of the order of its rows."""
    lu, pivots = lu_factor(square(a, name))
    swaps = np.sum(pivots != np.arange(len(lu)))
    return np.diagonal(lu), np.where(swaps % 2 == 0, 1.0, -1.0)


def det(a: Any) -> Any:
    """Its derivatives fault where an early pivot is 0, or for the second, is rounding error."""
    diagonal, sign = _pivots_and_sign(a, "det")
    least, total = np.min(np.abs(diagonal[:-1])), np.sum(a)
    is_safe = least > _TINY * np.max(np.abs(a))
    guards = limited(total, 0, least != 0) + limited(total, 1, is_safe)
    return sign * np.prod(diagonal) - guards


def slogdet(a: Any) -> Slogdet:
    diagonal, sign = _pivots_and_sign(a, "slogdet")
    return Slogdet(sign * np.prod(np.sign(diagonal)) + 0.0, np.sum(np.log(np.abs(diagonal))))


def solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: Any = False,
    unit_diagonal: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
) -> Any:
    require(known(trans, "trans") in _TRANSPOSES, "trans must be 0, 1, 'N' or 'T'")
    t, is_flipped = square(a, "solve_triangular"), _TRANSPOSES[trans]
    x = as_columns(b, len(t), "solve_triangular")
    is_lower = bool(known(lower, "lower")) != is_flipped
    _substitute(t.T if is_flipped else t, x, is_lower=is_lower, is_unit=unit_diagonal)
    return x.reshape(np.shape(b))


def cholesky(a: Any, *, upper: bool = False) -> Any:
    result = square(a, "cholesky")
    lower, size = result.T if upper else result, len(result)
    for k in range(size):
        lower[k, k] = root = np.sqrt(np.where(lower[k, k] > 0, lower[k, k], np.nan))
        for i in range(k + 1, size):
            lower[i, k] /= root
            lower[k, i] = 0.0
        for i in range(k + 1, size):
            for j in range(k + 1, i + 1):
                lower[i, j] -= lower[i, k] * lower[j, k]
    return result


def cho_factor(
    a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True
) -> tuple[Any, Any]:
    return cholesky(a, upper=not lower), lower


def cho_solve(c_and_lower: Any, b: Any, overwrite_b: Any = False, check_finite: Any = True) -> Any:
    factor, lower = c_and_lower
    half = solve_triangular(factor, b, 0 if lower else 1, lower)
    return solve_triangular(factor, half, 1 if lower else 0, lower)


def expm(A: Any) -> Any:
    """Scales the matrix to a norm of at most 1, sums Taylor's series, and squares that back."""
    a = square(A, "expm")
    norm = stop_gradient(np.max(np.sum(np.abs(a), 0)))
    squarings = math.ceil(math.log2(norm)) if 1 < norm < math.inf else 0
    a *= 0.5 ** float(squarings)
    excess = a / _TAYLOR_TERMS
    for term in range(_TAYLOR_TERMS - 1, 0, -1):
        excess[:] = (a + a @ excess) / term
    result = excess + identity(len(a))
    for _ in range(squarings):
        result[:] = result @ result
    return result
