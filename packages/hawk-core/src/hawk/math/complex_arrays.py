"""NumPy's functions of whole complex arrays, in the kernel language, by way of real ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hawk.math.intrinsics import known, require, written_out


def _embedded(a: Any, name: str) -> Any:
    """The real matrix that acts on the stacked parts of a vector as `a` acts on the vector."""
    a = np.asarray(a)
    is_square = a.ndim == 2 and a.shape[0] == a.shape[1]
    require(is_square, f"{name} needs a square matrix, not the shape {a.shape}")
    return np.vstack([np.hstack([a.real, -a.imag]), np.hstack([a.imag, a.real])])


def solve(a: Any, b: Any) -> tuple[Any, Any]:
    b, size = np.asarray(b), len(a)
    fits = b.ndim in (1, 2) and len(b) == size
    require(fits, f"solve needs a vector of {size}, or {size} rows, not the shape {b.shape}")
    x = np.linalg.solve(_embedded(a, "solve"), np.concatenate([b.real, b.imag]))
    return x[:size], x[size:]


def inv(a: Any) -> tuple[Any, Any]:
    return solve(a, np.eye(len(a)))


def of_matrix(function: Callable[..., Any], a: Any, *args: Any) -> tuple[Any, Any]:
    """A function that has a power series with real coefficients."""
    size, whole = len(a), function(_embedded(a, "this function"), *args)
    return whole[:size, :size], whole[size:, :size]


def det(a: Any) -> Any:
    """The determinant by Bird's products, which divide by nothing, and so have all derivatives."""
    size = known(len(_embedded(a, "det")) // 2, "the size of a complex determinant")
    require(size <= 8, "a complex determinant may have 8 rows; use solve, or a smaller one")
    x = a = np.asarray(a)
    for _ in written_out(size - 1):
        diagonal = [x[i, i] for i in written_out(size)]
        sums = [-sum(diagonal[i + 1 :], 0j) for i in written_out(size)]
        x = (np.triu(x, 1) + np.diag(np.array(sums))) @ a
    return x[0, 0] if size % 2 else -x[0, 0]


def vdot(a: Any, b: Any) -> Any:
    return np.conjugate(np.ravel(a)) @ np.ravel(b)


def cross(a: Any, b: Any) -> Any:
    require(np.shape(a) == np.shape(b) == (3,), "cross needs two vectors of 3")
    return np.multiply(np.roll(a, -1), np.roll(b, 1)) - np.multiply(np.roll(a, 1), np.roll(b, -1))


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    return np.linalg.norm(np.abs(x), ord, axis, keepdims)


def normalize(v: Any) -> Any:
    return np.divide(v, np.linalg.norm(v))


def prod(a: Any) -> Any:
    total = complex(1.0, 0.0)
    for item in np.ravel(a):
        total = total * item
    return total


def var(a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    return np.var(np.real(a), axis, ddof=ddof) + np.var(np.imag(a), axis, ddof=ddof)


def std(a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    return np.sqrt(var(a, axis, ddof=ddof))


def polyval(p: Any, x: Any) -> Any:
    y = np.zeros_like(x, complex)
    for coefficient in p:
        y = y * np.asarray(x) + coefficient
    return y
