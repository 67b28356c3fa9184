"""LU, Cholesky and what they solve, as loops over arrays in the kernel language, at any size.

Each function has the signature of NumPy's or SciPy's of its name, less the options that a kernel
lacks. `solve`, `inv`, `det` and `cholesky` round as those of `linear` do, which unroll.
All get their derivatives from `replays`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hawk.math.intrinsics import known, limited, require, stop_gradient
from hawk.math.replays import copy_replayed, replay_cholesky, replay_lu, replay_solution, replayed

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


def _settle(a: Any, b: Any, k: Any, first: Any, *, fuses: bool) -> None:
    """Does `a[first:, k] -= a[first:, :k] @ b[:k, k]`, one term after another."""
    size = len(a)
    # Two rows at a time, so that neither waits for its last term. An odd one goes twice.
    for i in range(first, size, 2):
        h = min(i + 1, size - 1)
        x, y = a[i, k], a[h, k]
        for j in range(k):
            left, right, item = a[i, j], a[h, j], b[j, k]
            u, v = left * item, right * item
            x, y = (x - left * item, y - right * item) if fuses else (x - u, y - v)
        a[i, k], a[h, k] = x, y


def _eliminate(lu: Any) -> Any:
    """Replaces a matrix by its factors, in Crout's order. Gives the row that each step swaps in."""
    size = len(lu)
    pivots = np.zeros(size, np.int32)
    for k in range(size):
        _settle(lu, lu, k, k, fuses=False)  # an fma would give a singular matrix an answer
        best, largest = k, abs(lu[k, k])
        for i in range(k + 1, size):
            if abs(lu[i, k]) > largest:
                best, largest = i, abs(lu[i, k])
        pivots[k] = best
        for i in range(k + 1, size):
            if i == best:  # lanes share the row `i`, where `best` would need a gather for each item
                _swap_rows(lu, k, i)
        _settle(lu.T, lu.T, k, k + 1, fuses=False)
        # Below a zero pivot all is zero already, and the determinant must come out as 0.
        pivot = np.where(largest == 0, 1.0, lu[k, k])
        for i in range(k + 1, size):
            lu[i, k] /= pivot
    return pivots


def _factors_of(a: Any, name: str) -> tuple[Any, Any, Any]:
    """Gives the factors of a matrix as constants, their replay, and the pivots."""
    whole = square(a, name)
    lu = stop_gradient(whole)
    pivots = _eliminate(lu)
    return lu, replay_lu(whole, lu, pivots), pivots


def lu_factor(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> tuple[Any, Any]:
    result = square(a, "lu_factor")
    lu = stop_gradient(result)
    pivots = _eliminate(lu)
    copy_replayed(result, lu, replay_lu(result, lu, pivots))
    return result, pivots


def substitute(t: Any, x: Any, *, is_lower: Any, is_unit: Any = False, fuses: bool = True) -> None:
    """Replaces `x` by the solution of `t @ result == x`. It takes one triangle, as constants."""
    size = len(t)
    for step in range(size):
        k = step if is_lower else size - 1 - step
        if not is_unit:
            for j in range(x.shape[1]):
                x[k, j] /= stop_gradient(t[k, k])
        for i in range(k + 1, size) if is_lower else range(k):
            factor = stop_gradient(t[i, k])
            for j in range(x.shape[1]):
                multiple = factor * x[k, j]
                x[i, j] = x[i, j] - factor * x[k, j] if fuses else x[i, j] - multiple


def _solve_triangle(
    t: Any, like: Any, x: Any, *, is_lower: Any, is_unit: Any = False, fuses: bool = True
) -> None:
    """As `substitute`, where `t` has the derivatives of `like`."""
    found = stop_gradient(x)
    substitute(t, found, is_lower=is_lower, is_unit=is_unit, fuses=fuses)
    replay_solution(t, like, found, x, is_lower=is_lower, is_unit=is_unit)


def _solve_factored(lu: Any, like: Any, pivots: Any, b: Any) -> Any:
    """Solves by factors which have the derivatives of `like`."""
    x = as_columns(b, len(lu), "solve")
    for k in range(len(lu)):
        _swap_rows(x, k, pivots[k])
    _solve_triangle(lu, like, x, is_lower=True, is_unit=True, fuses=False)
    _solve_triangle(lu, like, x, is_lower=False)
    return x.reshape(np.shape(b))


def lu_solve(
    lu_and_piv: Any, b: Any, trans: Any = 0, overwrite_b: Any = False, check_finite: Any = True
) -> Any:
    lu, pivots = square(lu_and_piv[0], "lu_solve"), lu_and_piv[1]
    size = len(lu)
    require(np.shape(pivots) == (size,), "lu_solve needs the pivots that lu_factor gave")
    if not known(trans, "trans"):
        return _solve_factored(lu, lu, pivots, b)
    x = as_columns(b, size, "solve")
    _solve_triangle(lu.T, lu.T, x, is_lower=True)
    _solve_triangle(lu.T, lu.T, x, is_lower=False, is_unit=True)
    for k in range(size - 1, -1, -1):
        _swap_rows(x, k, pivots[k])
    return x.reshape(np.shape(b))


def solve(a: Any, b: Any) -> Any:
    return _solve_factored(*_factors_of(a, "solve"), b)


def inv(a: Any) -> Any:
    return solve(a, identity(len(square(a, "inv"))))


def _pivots_and_sign(lu: Any, replay: Any, pivots: Any) -> tuple[Any, Any]:
    """Gives the diagonal of the factor U, and the sign of the order of its rows."""
    diagonal = np.empty(len(lu))
    for k in range(len(lu)):
        diagonal[k] = replayed(lu, replay, k, k)
    swaps = np.sum(pivots != np.arange(len(lu)))
    return diagonal, np.where(swaps % 2 == 0, 1.0, -1.0)


def det(a: Any) -> Any:
    """Its derivatives fault where an early pivot is 0, or for the second, is rounding error."""
    whole = square(a, "det")
    lu = stop_gradient(whole)
    pivots = _eliminate(lu)
    # A reverse meets these checks after the replay, whose loops then need no masks.
    least, total = np.min(np.append(np.abs(np.diagonal(lu)[:-1]), np.inf)), np.sum(whole)
    is_safe = least > _TINY * np.max(np.append(np.abs(whole), 0.0))
    guards = limited(total, 0, least != 0) + limited(total, 1, is_safe)
    diagonal, sign = _pivots_and_sign(lu, replay_lu(whole, lu, pivots), pivots)
    return sign * np.prod(diagonal) - guards


def slogdet(a: Any) -> Slogdet:
    diagonal, sign = _pivots_and_sign(*_factors_of(a, "slogdet"))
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
    t = t.T if is_flipped else t
    _solve_triangle(t, t, x, is_lower=is_lower, is_unit=unit_diagonal)
    return x.reshape(np.shape(b))


def cholesky(a: Any, *, upper: bool = False) -> Any:
    result = square(a, "cholesky")
    lower, size = result.T if upper else result, len(result)
    found = stop_gradient(lower)
    for k in range(size):
        _settle(found, found.T, k, k, fuses=True)
        found[k, k] = root = np.sqrt(np.where(found[k, k] > 0, found[k, k], np.nan))
        for i in range(k + 1, size):
            found[i, k] /= root
    replay_cholesky(found, lower)
    return result


def cho_factor(
    a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True
) -> tuple[Any, Any]:
    return cholesky(a, upper=not lower), lower


def cho_solve(c_and_lower: Any, b: Any, overwrite_b: Any = False, check_finite: Any = True) -> Any:
    factor, lower = c_and_lower
    t = square(factor, "cho_solve")
    t, x = t if known(lower, "lower") else t.T, as_columns(b, len(t), "cho_solve")
    _solve_triangle(t, t, x, is_lower=True)
    _solve_triangle(t.T, t.T, x, is_lower=False)
    return x.reshape(np.shape(b))


def expm(A: Any) -> Any:
    """Scales the matrix to a norm of at most 1, sums Taylor's series, and squares that back."""
    a = square(A, "expm")
    norm = stop_gradient(np.max(np.append(np.sum(np.abs(a), 0), 0.0)))
    squarings = math.ceil(math.log2(norm)) if 1 < norm < math.inf else 0
    a *= 0.5 ** float(squarings)
    excess = a / _TAYLOR_TERMS
    for term in range(_TAYLOR_TERMS - 1, 0, -1):
        excess[:] = (a + a @ excess) / term
    result = excess + identity(len(a))
    for _ in range(squarings):
        result[:] = result @ result
    return result
