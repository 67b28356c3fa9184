"""Finds the rows of a constant matrix that its other rows add up to."""

import numpy as np

from hawk.ir import Array

# An entry that cancels to so many ulps of itself is 0. So is a row that cancels to so many for
# each row of the matrix.
_ENTRY_ULPS, _ROW_ULPS = 4, 16


def dependent_rows(matrix: Array, eps: float) -> tuple[Array, Array]:
    """Tells which rows are dependent, and gives for each of those a mixture of rows that is 0.

    It eliminates, which keeps the mixtures sparse and gives the same bits on every machine.
    """
    sizes = _power_above(matrix, axis=1)
    rest, mixtures = matrix / sizes, np.eye(len(matrix))
    rest /= _power_above(rest, axis=0)
    is_left, noise = np.ones(len(matrix), bool), _ROW_ULPS * len(matrix) * eps
    for first in range(len(matrix)):
        while rest[first].any():
            pivot, column = _rook(rest, first)
            top, rest[pivot], is_left[pivot] = rest[pivot].copy(), 0, False
            rows = np.flatnonzero(rest[:, column])
            multiples = rest[rows, column, None] / top[column]
            mixtures[rows] -= multiples * (sizes[rows] / sizes[pivot]) * mixtures[pivot]
            less = rest[rows] - multiples * top
            less[np.abs(less) <= _ENTRY_ULPS * eps * np.abs(rest[rows])] = 0
            rest[rows] = less * (np.abs(less).max(axis=1, keepdims=True) > noise)
    return is_left, mixtures[is_left]


def _power_above(matrix: Array, axis: int) -> Array:
    """Gives a power of two for each row or column, which scales it with no rounding."""
    largest = np.abs(matrix).max(axis=axis, keepdims=True, initial=0)
    powers: Array = np.ldexp(1.0, np.frexp(largest)[1])
    return powers


def _rook(matrix: Array, row: int) -> tuple[int, int]:
    """Finds an entry that is the largest in its row and its column, so rounding stays small."""
    while True:
        column = int(np.abs(matrix[row]).argmax())
        best = int(np.abs(matrix[:, column]).argmax())
        if abs(matrix[best, column]) <= abs(matrix[row, column]):
            return row, column
        row = best
