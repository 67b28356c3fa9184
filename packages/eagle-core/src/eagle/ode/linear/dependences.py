"""Finds the rows of a constant matrix that its other rows add up to."""

import numpy as np

from hawk.ir import Array

# What cancels to so many ulps of its terms is 0.
_CANCELLED = 64


def dependent_rows(matrix: Array, eps: float) -> tuple[Array, Array]:
    """Tells which rows are dependent, and gives for each of those a mixture of rows that is 0.

    It eliminates, which keeps the mixtures sparse and gives the same bits on every machine.
    """
    rest, sizes, mixtures = matrix.copy(), np.abs(matrix), np.eye(len(matrix))
    largest, is_left = sizes.max(axis=1, initial=0), np.ones(len(matrix), bool)
    for column in range(matrix.shape[1]):
        rows = np.flatnonzero(is_left & (rest[:, column] != 0))
        if not len(rows):
            continue
        pivot = rows[np.argmax(np.abs(rest[rows, column]) / largest[rows])]
        is_left[pivot], rows = False, rows[rows != pivot]
        multiples = rest[rows, column, None] / rest[pivot, column]
        sizes[rows] += np.abs(multiples * rest[pivot])
        mixtures[rows] -= multiples * mixtures[pivot]
        less = rest[rows] - multiples * rest[pivot]
        rest[rows] = np.where(np.abs(less) > _CANCELLED * eps * sizes[rows], less, 0)
    return is_left, mixtures[is_left]
