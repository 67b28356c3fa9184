"""The eigenvalues of a symmetric matrix, as loops over arrays in the kernel language."""

import math
from typing import Any, NamedTuple

import numpy as np

from hawk.math.factorizations import identity, square
from hawk.math.intrinsics import limited, require, stop_gradient

#: Jacobi's method converges quadratically, and so needs about log2(n) + 4 of these.
MOST_SWEEPS = 60


class Eigh(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


def _rotate(x: Any, y: Any, cosine: Any, sine: Any) -> None:
    for i in range(len(x)):
        x[i], y[i] = cosine * x[i] - sine * y[i], sine * x[i] + cosine * y[i]


def _diagonalize(a: Any) -> Any:
    """Makes a symmetric matrix diagonal by Jacobi's rotations. Gives their product, transposed."""
    vectors = identity(len(a))
    for _ in range(MOST_SWEEPS):
        is_done = True
        for p in range(len(a)):
            for q in range(p + 1, len(a)):
                off, low, high = a[p, q], a[p, p], a[q, q]
                if abs(low) + abs(off) > abs(low) or abs(high) + abs(off) > abs(high):
                    is_done, half = False, high / 2 - low / 2
                    tangent = off / (half + math.copysign(math.hypot(half, off), half))
                    cosine = 1 / math.hypot(1.0, tangent)
                    for rows in (a, a.T, vectors):
                        _rotate(rows[p], rows[q], cosine, tangent * cosine)
                    a[p, p], a[q, q] = low - tangent * off, high + tangent * off
                    a[p, q] = a[q, p] = 0.0
        if is_done:
            break
    return vectors


def _turn(values: Any, change: Any) -> Any:
    """Gives how much of each other eigenvector each one gains by a change, to the first order."""
    turn = np.zeros(change.shape)
    for i in range(len(values)):
        for j in range(len(values)):
            gap = values[j] - values[i]
            if i != j:
                turn[i, j] = change[i, j] / gap if gap else limited(change[i, j], 0, False)
    return turn


def _bend(values: Any, change: Any) -> Any:
    """Gives what each eigenvalue gains by a change, in the second order."""
    bend, scale = np.zeros(len(values)), max(abs(values[0]), abs(values[-1]))
    for j in range(len(values)):
        for i in range(len(values)):
            gap, item = values[j] - values[i], change[i, j]
            if i != j:
                # Across a narrower gap, rounding would take over half of the digits.
                is_wide = 1 + (gap / scale) ** 2 > 1
                bend[j] += item * item / gap if is_wide else limited(item, 1, False)
    return bend


def eigh(a: Any, UPLO: Any = "L") -> Eigh:
    """Jacobi's method. The sign of a vector may differ from LAPACK's.

    Two derivatives are those of perturbation theory, not of the rotations. Later ones fault.
    """
    require(UPLO in ("L", "U"), "UPLO must be 'L' or 'U'")
    whole = square(a, "eigh")
    lower, size = whole if UPLO == "L" else whole.T, len(whole)
    for i in range(size):
        for j in range(i):
            lower[j, i] = lower[i, j]
    diagonal = np.array(stop_gradient(whole))
    vectors = _diagonalize(diagonal)
    order = np.argsort(np.diagonal(diagonal))
    values, vectors = np.diagonal(diagonal)[order], vectors[order].T

    # This is 0, or NaN if an item is not finite. Its derivative is that of the matrix.
    change = vectors.T @ (whole - stop_gradient(whole)) @ vectors
    turn, bend = _turn(values, change), _bend(values, change)
    further = change @ turn - turn * np.diagonal(change)
    for j in range(size):
        for i in range(size):
            gap = values[j] - values[i]
            further[i, j] = further[i, j] / gap if gap else 0.0
        further[j, j] = -(turn[:, j] @ turn[:, j]) / 2
    guard = limited(np.sum(whole), 2, False)
    return Eigh(
        values + np.diagonal(change) + bend + guard, vectors + vectors @ (turn + further) + guard
    )


def eigvalsh(a: Any, UPLO: Any = "L") -> Any:
    return eigh(a, UPLO).eigenvalues
