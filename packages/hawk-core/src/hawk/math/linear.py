"""Small dense linear algebra, in the kernel language. Every loop here unrolls."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hawk.ir import Array
from hawk.math.intrinsics import as_determinant, known, limited, require, stop_gradient

if TYPE_CHECKING:
    from hawk.math.signatures import Floats, Numbers

# A larger determinant has too many products to write out.
_MAX_EXPANDED = 8
# A pivot that is this share of its column has lost too many digits to divide by twice.
_TINY = 1e-5


def normalize(v: Numbers) -> Floats:
    """Scales a vector to the length 1.

    Args:
        v: A vector.

    Returns:
        `v / norm(v)`, which is NaN for zeros.

    Examples:
        >>> normalize([3, 4])
        array([0.6, 0.8])
    """
    require(np.ndim(v) == 1, f"normalize needs a vector, not the shape {np.shape(v)}")
    unit: Floats = np.asarray(v, float) / np.linalg.norm(v)
    return unit


def outer(a: Numbers, b: Numbers) -> Floats:
    """The outer product of two vectors.

    Args:
        a: A vector, with an item for each row.
        b: A vector, with an item for each column.

    Returns:
        The matrix of all products `a[i] * b[j]`.

    Examples:
        >>> outer([1.0, 2.0], [3.0, 4.0])
        array([[3., 4.],
               [6., 8.]])
    """
    products: Floats = np.reshape(a, (-1, 1)) * np.ravel(b)
    return products


def kron(a: Any, b: Any) -> Any:
    """NumPy's Kronecker product, of vectors or matrices."""
    a, b = np.asarray(a), np.asarray(b)
    require(a.ndim <= 2 and b.ndim <= 2, "kron takes vectors and matrices; reshape larger arrays")
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    p, q = np.atleast_2d(a), np.atleast_2d(b)
    blocks = p[:, None, :, None] * q[None, :, None, :]
    return blocks.ravel() if a.ndim == b.ndim == 1 else blocks.reshape(len(p) * len(q), -1)


def trace(a: Numbers) -> float:
    """The sum of a matrix's diagonal.

    Args:
        a: A matrix.

    Returns:
        The sum of all `a[i, i]`.

    Examples:
        >>> float(trace([[1, 2], [3, 4]]))
        5.0
    """
    require(np.ndim(a) == 2, f"trace needs a matrix, not the shape {np.shape(a)}")
    total: float = np.asarray(a).diagonal().sum()
    return total


def _square(a: Any, name: str) -> Array:
    shape = np.shape(a)
    is_square = len(shape) == 2 and shape[0] == shape[1]
    require(is_square, f"{name} needs a square matrix, not the shape {shape}")
    return np.asarray(a, float)


def _swapped(row: Array, i: int, j: int, condition: Any) -> Array:
    other = row.copy()
    other[i], other[j] = np.where(condition, row[j], row[i]), np.where(condition, row[i], row[j])
    return other


def _eliminate(
    a: Array, *, moves_zeros: bool = False, holds_factors: bool = False
) -> tuple[list[Array], Any, list[tuple[list[Any], list[Any]]]]:
    """The rows of `a` made upper triangular with partial pivoting, and the sign of their order.

    Rows are swapped by selection, so every sample does the same work. The last result has each
    column's swaps and factors, for the rows below its pivot. If it `holds_factors`, those have no
    derivative. What is left below the pivots is 0 but for rounding, and has derivatives that a
    determinant needs. So with either of its options, that is kept.
    """
    rows, moves, keeps_all = list(a), [], moves_zeros or holds_factors
    sign: Any = 1.0
    for k in range(len(rows)):
        swaps, factors, first = [], [], 0 if keeps_all else k
        # Columns of zeros go to the last two places, where their derivatives come out right.
        for end in [end for end in (len(rows) - 1, len(rows) - 2) if moves_zeros and end > k]:
            is_empty = np.all([row[k] == 0 for row in rows[k:]])
            rows[k:] = [_swapped(row, k, end, is_empty) for row in rows[k:]]
            sign = np.where(is_empty, -sign, sign)
        for i in range(k + 1, len(rows)):
            swap = abs(rows[i][k]) > abs(rows[k][k])
            rows[k], rows[i] = np.where(swap, rows[i], rows[k]), np.where(swap, rows[k], rows[i])
            sign = np.where(swap, -sign, sign)
            swaps.append(swap)
        # Below a zero pivot all is zero already, and the determinant must come out as 0.
        pivot = np.where(rows[k][k] == 0, 1.0, rows[k][k])
        for i in range(k + 1, len(rows)):
            factor = rows[i][k] / pivot
            factors.append(stop_gradient(factor) if holds_factors else factor)
            rest = _less(rows[i][first:], factors[-1], rows[k][first:])
            rows[i] = rest if keeps_all else np.append(np.zeros(k + 1), rest[1:])
        moves.append((swaps, factors))
    return rows, sign, moves


def _less(row: Any, factor: Any, other: Any) -> Any:
    """Takes a multiple of another row from a row.

    An fma leaves a residue where the two are multiples, so a singular matrix gets a finite answer.
    """
    multiple = factor * other
    return row - multiple


def det(a: Numbers) -> float:
    """The determinant, by elimination with partial pivoting.

    Args:
        a: A square matrix.

    Returns:
        The determinant, which is 0 where a pivot is.

    Examples:
        >>> float(det([[0, 1], [2, 3]]))
        -2.0
    """
    a = _square(a, "det")
    if len(a) > _MAX_EXPANDED:
        return _large_det(a)
    # With constant factors the rows have the determinant of `a` as it changes, too. So their sum
    # of products gives every derivative, and divides by no pivot.
    rows, sign, _ = _eliminate(a, holds_factors=True)
    product: float = sign * as_determinant(np.prod([row[k] for k, row in enumerate(rows)]), rows)
    return product


def _large_det(a: Array) -> float:
    """The determinant, with the elimination's derivatives, which fault where they are wrong."""
    rows, sign, _ = _eliminate(a, moves_zeros=True)
    diagonal = [row[k] for k, row in enumerate(rows)]
    # A zero pivot has cleared nothing below it, which a second derivative can tell.
    corner = diagonal[-2] * diagonal[-1] - rows[-2][-1] * rows[-1][-2]
    value = np.where(diagonal[-2] == 0, np.prod([*diagonal[:-2], corner]), np.prod(diagonal))
    # An earlier one shows in the third, and one that is mere rounding error in the second.
    sizes = [_TINY * np.max(abs(column)) for column in a.T[:-1]]
    is_safe = np.all([(d == 0) | (abs(d) > size) for d, size in zip(diagonal, sizes, strict=False)])
    has_rank = np.all([pivot != 0 for pivot in diagonal[:-2]])
    guarded = value - limited(np.sum(a), 1, is_safe) - limited(np.sum(a), 2, has_rank)
    product: float = sign * np.where(is_safe & has_rank, value, guarded)
    return product


def solve(a: Numbers, b: Numbers) -> Floats:
    """Solves linear equations, by elimination with partial pivoting.

    Args:
        a: A square matrix.
        b: A vector with an item for each row of `a`, or a matrix with as many rows.

    Returns:
        The `x` with `a @ x == b`. Where `a` is singular it holds inf or NaN.

    Examples:
        >>> solve([[0, 1], [2, 2]], [1, 4])
        array([1., 1.])
    """
    size, shape = len(_square(a, "solve")), np.shape(b)
    fits = len(shape) in (1, 2) and shape[0] == size
    require(fits, f"solve needs a vector of {size}, or {size} rows, not the shape {shape}")
    (rows, _, moves), x = _eliminate(np.asarray(a, float)), list(np.asarray(b, float))
    for k, (swaps, factors) in enumerate(moves):
        for i, swap in enumerate(swaps, k + 1):
            x[k], x[i] = np.where(swap, x[i], x[k]), np.where(swap, x[k], x[i])
        for i, factor in enumerate(factors, k + 1):
            x[i] = _less(x[i], factor, x[k])
    for k in reversed(range(size)):
        x[k] = x[k] / rows[k][k]
        for i in range(k):
            x[i] = x[i] - rows[i][k] * x[k]
    solution: Floats = np.reshape(x, shape)
    return solution


def inv(a: Numbers) -> Floats:
    """The inverse of a matrix. `solve` is cheaper than this and a product.

    Args:
        a: A square matrix.

    Returns:
        The inverse. Where `a` is singular it holds inf or NaN.

    Examples:
        >>> inv([[2, 0], [0, 4]])
        array([[0.5 , 0.  ],
               [0.  , 0.25]])
    """
    return solve(a, np.eye(len(_square(a, "inv"))))


def matrix_power(a: Any, n: int) -> Any:
    """`a` times itself `n` times, by squaring. A negative `n` takes the inverse."""
    n, size = known(n, "the exponent of matrix_power"), len(_square(a, "matrix_power"))
    require(isinstance(n, int), "matrix_power needs an integer exponent")
    if n <= 1:
        return matrix_power(inv(a), -n) if n < 0 else np.asarray(a) if n else np.eye(size)
    half = matrix_power(a, n // 2)
    return half @ half @ a if n % 2 else half @ half


def cholesky(a: Numbers, *, upper: bool = False) -> Floats:
    """The Cholesky factor of a symmetric matrix, of which only the lower triangle is read.

    Args:
        a: A square matrix.
        upper: Whether to read the upper triangle instead, and give `L.T`.

    Returns:
        The lower triangular `L` with `L @ L.T == a`. Where `a` is not positive definite it holds
        NaN.

    Examples:
        >>> cholesky([[4, 2], [2, 10]])
        array([[2., 0.],
               [1., 3.]])
    """
    rest, columns = _square(a, "cholesky"), []
    rest = rest.T if upper else rest
    for k in range(len(rest)):
        root = np.sqrt(np.where(rest[0, 0] > 0, rest[0, 0], np.nan))
        below = rest[1:, 0] / root
        columns.append(np.hstack([np.zeros(k), root, below]))
        rest = rest[1:, 1:] - below.reshape(len(below), 1) * below
    return np.array(columns) if upper else np.transpose(columns)
