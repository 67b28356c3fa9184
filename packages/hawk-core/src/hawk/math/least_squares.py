"""Least squares, as loops over arrays in the kernel language.

Reflections reduce the matrix, or its transpose if it is wide, to a square triangle. Where that is
sure to have full rank, substitution solves it. Elsewhere its singular values do.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hawk.math.factorizations import as_columns, identity, substitute
from hawk.math.intrinsics import known, limited, rarely, require, stop_gradient, surrogate
from hawk.math.orthogonal import reflect, replay_basis
from hawk.math.replays import each_pair, replay_cholesky, replay_solution
from hawk.math.spectra import MOST_SWEEPS

# The bound on a condition number is itself rounded, so it must pass by this factor.
_MARGIN = 4.0


def _opaque_zero() -> Any:
    """Gives a 0 that folds only once the kernel's precision is fixed."""
    return limited(0.0, 0, True)


def _rolled(count: Any) -> Any:
    """Gives `range(count)`, for a loop that is not to unroll."""
    return range(min(count, count + int(_opaque_zero())))


def _epsilon() -> Any:
    """Gives the distance from 1 to the next float of the kernel's precision."""
    one = 1.0 + _opaque_zero()
    return np.where(one + 2.0**-30 == one, 2.0**-23, 2.0**-52)


def _length(v: Any) -> Any:
    """Gives the norm of a vector, by squares that stay within a float's range."""
    largest, squares = 0.0, 0.0
    for i in _rolled(len(v)):
        largest = np.maximum(largest, abs(v[i]))
    for i in _rolled(len(v)):
        squares += (v[i] / largest) ** 2
    return np.where(largest == 0, 0.0, largest * math.sqrt(squares))


def _scaled(a: Any) -> tuple[Any, Any]:
    """Gives a square matrix over its norm, and that norm. Zeros stay as they are."""
    items = np.array(a).reshape(-1)
    norm = _length(items)
    for i in _rolled(len(items)):
        items[i] /= np.where(norm == 0, 1.0, norm)
    return items.reshape(a.shape), norm


def _product(a: Any, b: Any) -> Any:
    """Gives `a @ b`, which itself would unroll for matrices of up to 64 items."""
    result = np.empty((len(a), b.shape[1]))

    def step(i: Any, j: Any) -> None:
        total = 0.0
        for k in range(len(b)):
            total += a[i, k] * b[k, j]
        result[i, j] = total

    each_pair(len(a), b.shape[1], step)
    return result


def _reduce(tall: Any) -> tuple[Any, Any]:
    """Gives the transpose of a thin Q and the square R of a matrix, which it overwrites."""
    rows, size = tall.shape
    weights, r = np.zeros(size), np.zeros((size, size))
    for k in _rolled(size):
        corner = tall[k, k]
        image = -math.copysign(_length(tall[k:, k]), corner)
        if image != 0:
            for i in range(k + 1, rows):
                tall[i, k] /= corner - image
            tall[k, k], weights[k] = 1.0, (image - corner) / image
            reflect(tall, tall[:, k], weights[k], k, k + 1)
        r[k, k] = image
        for j in range(k + 1, size):
            r[k, j] = tall[k, j]
    q_t = np.zeros((size, rows))
    for step in _rolled(size):
        k = size - 1 - step
        q_t[k, k] = 1.0
        reflect(q_t.T, tall[:, k], weights[k], k, k)
    return q_t, r


def _orthogonalize(a: Any, turns: Any) -> None:
    """Makes the rows of a square matrix orthogonal by Jacobi's rotations, which `turns` shares."""
    size = len(a)
    tolerance = math.sqrt(size) * _epsilon()
    for _ in range(MOST_SWEEPS):
        is_done = True
        for p in _rolled(size):
            for q in range(p + 1, size):
                low, high, off = 0.0, 0.0, 0.0
                for j in _rolled(size):
                    x, y = a[p, j], a[q, j]
                    low, high, off = low + x * x, high + y * y, off + x * y
                if abs(off) > tolerance * math.sqrt(low) * math.sqrt(high) > 0:
                    is_done, half = False, (high - low) / 2
                    tangent = off / (half + math.copysign(math.hypot(half, off), half))
                    cosine = 1 / math.sqrt(1 + tangent * tangent)
                    sine = tangent * cosine
                    for j in _rolled(size):
                        for rows in (a, turns):
                            x, y = rows[p, j], rows[q, j]
                            rows[p, j], rows[q, j] = cosine * x - sine * y, sine * x + cosine * y
        if is_done:
            break


def _singular(a: Any, is_needed: Any) -> tuple[Any, Any, Any]:
    """Gives `u_t`, `s` and `v_t` with `a == (u_t.T * s) @ v_t`, where that `is_needed`.

    The values `s` are in no order. Where one is 0, so is its row of `v_t`.
    """
    size = len(a)
    u_t, s, (v_t, unit) = identity(size), np.zeros(size), _scaled(a)
    if rarely(is_needed):
        _orthogonalize(v_t, u_t)
        for p in _rolled(size):
            length = _length(v_t[p])
            for j in _rolled(size):
                v_t[p, j] /= np.where(length == 0, 1.0, length)
            s[p] = length * unit
    return u_t, s, v_t


def _has_full_rank(r: Any, cutoff: Any) -> Any:
    """Tells whether Frobenius's norms prove that a triangle has no singular value to cut off."""
    scaled, column, squares = _scaled(r)[0], np.zeros(len(r)), 0.0
    for j in _rolled(len(r)):
        for i in range(j, -1, -1):  # the column `j` of the inverse
            total = float(i == j)
            for k in range(i + 1, j + 1):
                total -= scaled[i, k] * column[k]
            column[i] = total / scaled[i, i]
            squares += column[i] ** 2
    return _MARGIN * math.sqrt(squares) * max(cutoff, _epsilon()) < 1


class _Inverse(NamedTuple):
    """The pseudoinverse of the triangle `r`. Unless it `is_regular`, it is that of an SVD."""

    r: Any
    is_regular: Any
    u_t: Any
    #: The singular values, with 0 for those that are cut off.
    s: Any
    v_t: Any


def _invert(r: Any, cutoff: Any) -> tuple[_Inverse, Any]:
    """Gives the pseudoinverse of a triangle, and its rank."""
    is_regular, rank = _has_full_rank(r, cutoff), len(r)
    u_t, s, v_t = _singular(r, not is_regular)
    least = cutoff * np.max(s)
    for p in _rolled(len(r)):
        if not is_regular and s[p] <= least:  # which NaN is not
            s[p], rank = 0.0, rank - 1
    return _Inverse(r, is_regular, u_t, s, v_t), rank


def _apply(inverse: _Inverse, x: Any, *, is_transposed: bool) -> None:
    """Replaces `x` by its product with a constant pseudoinverse, or with its transpose."""
    r, is_regular, u_t, s, v_t = inverse
    if is_regular:
        substitute(r.T if is_transposed else r, x, is_lower=is_transposed)
    else:
        first, second = (v_t, u_t) if is_transposed else (u_t, v_t)
        parts = _product(first, x)
        for p in range(len(r)):
            for j in range(x.shape[1]):
                parts[p, j] = np.where(s[p] == 0, 0.0, parts[p, j] / s[p])
        x[...] = _product(second.T, parts)


def _replay_normal_equations(basis: Any, x: Any) -> None:
    """Replaces `x` by `solve(basis @ basis.T, x)`, where that matrix is the identity in value."""
    gram, one, found = _product(basis, basis.T), identity(len(basis)), stop_gradient(x)
    replay_cholesky(one, gram)
    replay_solution(one, gram, found, x, is_lower=True)
    replay_solution(one, gram.T, found, x, is_lower=False)


def _singular_values(tall: Any, q_t: Any, r: Any, guard: Any) -> Any:
    """Gives them from the largest down, with the first derivatives of perturbation theory."""
    u_t, s, v_t = _singular(r, True)
    turned, values = _product(u_t, _product(q_t, tall)), np.empty(len(r))
    guard += limited(np.sum(tall), 1, False)
    for p in range(len(r)):
        values[p] = surrogate(s[p], turned[p] @ v_t[p] - guard)
    return np.sort(values)[::-1].copy()


def _fit(a: Any, b: Any, cutoff: Any) -> tuple[Any, Any, Any, Any]:
    """Gives the solution, the sums of squared residuals, the rank and the singular values."""
    is_matrix = np.ndim(a) == 2 and np.size(a) > 0
    require(is_matrix, f"lstsq needs a matrix with items, not the shape {np.shape(a)}")
    require(np.ndim(cutoff) == 0, "the cutoff of lstsq must be one number, or None")
    whole = np.array(a, float)
    rows, columns = whole.shape
    given, is_wide = as_columns(b, rows, "lstsq"), rows < columns
    tall, size = whole.T if is_wide else whole, min(rows, columns)
    # LAPACK takes the unit roundoff in place of a cutoff outside this range.
    cutoff = stop_gradient(np.where((cutoff > 0) & (cutoff < 1), cutoff, _epsilon() / 2))
    q_t, r = _reduce(stop_gradient(tall))
    inverse, rank = _invert(r, cutoff)
    # A reverse meets this check last, so that its loops need no masks.
    guard = limited(np.sum(whole), 0, rank == size)

    # For the constant `r`, `tall` is `basis.T @ r` wherever it moves. So the normal equations of
    # `basis` give derivatives of every order, and they lose no digits, since it is orthonormal.
    basis = replay_basis(tall, q_t, r, size)
    if is_wide:
        _apply(inverse, given, is_transposed=True)
        _replay_normal_equations(basis, given)
        x, squares = _product(basis.T, given), np.zeros(0)
    else:
        x = _product(basis, given)
        _replay_normal_equations(basis, x)
        squares = np.sum((given - _product(basis.T, x)) ** 2, 0) if rows > size else np.zeros(0)
        _apply(inverse, x, is_transposed=False)
    solution = (x - guard).reshape(columns, *np.shape(b)[1:])
    residuals = np.where(rank == size, squares, np.nan) - guard
    return solution, residuals, rank, _singular_values(tall, q_t, r, guard)


def lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Any, Any, Any, Any]:
    """NumPy's `lstsq`. The residuals of a tall matrix that lacks full rank are NaN, not empty."""
    return _fit(a, b, _epsilon() * max([1, *np.shape(a)]) if rcond is None else rcond)


def scipy_lstsq(
    a: Any,
    b: Any,
    cond: Any = None,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
    lapack_driver: Any = None,
) -> tuple[Any, Any, Any, Any]:
    """SciPy's `lstsq`. Its default cutoff is smaller, and a vector's residual is a number."""
    is_svd = known(lapack_driver, "lapack_driver") in (None, "gelsd")
    require(is_svd, "in a kernel, lstsq has only the driver 'gelsd'; leave lapack_driver out")
    x, residuals, rank, s = _fit(a, b, _epsilon() if cond is None else cond)
    return x, residuals[0] if np.ndim(b) == 1 and len(a) > len(x) else residuals, rank, s
