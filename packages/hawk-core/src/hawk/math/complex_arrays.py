"""NumPy's functions of whole complex arrays, in the kernel language, by way of real ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hawk.math.intrinsics import limited, require

_TINY = 1e-5


def _require_square(a: Any, name: str) -> None:
    shape = np.shape(a)
    is_square = len(shape) == 2 and shape[0] == shape[1]
    require(is_square, f"{name} needs a square matrix, not the shape {shape}")


def _embedded(a: Any, name: str) -> Any:
    """The real matrix that acts on the stacked parts of a vector as `a` acts on the vector."""
    a = np.asarray(a)
    _require_square(a, name)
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


def _size(z: complex) -> float:
    return abs(z.real) + abs(z.imag)


def det(a: Any) -> Any:
    """By elimination. Its derivatives fault where they divide by a zero, or by rounding error."""
    _require_square(a, "det")
    lu, size = np.zeros(np.shape(a), complex), len(a)
    lu[...] = a
    total, largest = np.sum(lu.real) + np.sum(lu.imag), np.max(np.append(np.abs(lu), 0.0))
    product, least = complex(1.0, 0.0), np.inf
    for k in range(size - 2):
        for i in range(k + 1, size):
            swaps = _size(lu[i, k]) > _size(lu[k, k])
            product = -product if swaps else product
            for j in range(k, size):
                upper, lower = lu[k, j], lu[i, j]
                lu[k, j], lu[i, j] = (lower, upper) if swaps else (upper, lower)
        pivot = lu[k, k]
        product, least = product * pivot, min(least, abs(pivot))
        for i in range(k + 1, size):
            factor = lu[i, k] / (pivot if pivot != 0 else 1)
            for j in range(k + 1, size):
                lu[i, j] -= factor * lu[k, j]
    # The last two rows need no division, so a matrix that is just singular has its derivatives.
    corner = lu[-2, -2] * lu[-1, -1] - lu[-2, -1] * lu[-1, -2] if size > 1 else np.prod(lu)
    guards = limited(total, 0, least != 0) + limited(total, 1, least > _TINY * largest)
    return product * corner - complex(guards, guards)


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
