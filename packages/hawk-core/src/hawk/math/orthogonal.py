"""The QR factorization, as loops over arrays in the kernel language."""

import math
from typing import Any, NamedTuple

import numpy as np

from hawk.math.factorizations import identity
from hawk.math.intrinsics import limited, require, stop_gradient, surrogate
from hawk.math.replays import copy_replayed, each_pair, replayed, root_near


class QR(NamedTuple):
    Q: Any
    R: Any


def reflect(a: Any, mirror: Any, weight: Any, row: Any, column: Any) -> None:
    """Applies `I - weight * outer(mirror, mirror)` to the matrix `a[row:, column:]`."""
    rows, columns = a.shape
    # Two columns at a time, so that neither sum waits for its last term. An odd one goes twice.
    for left in range(column, columns, 2):
        right, x, y = min(left + 1, columns - 1), 0.0, 0.0
        for i in range(row, rows):
            x += mirror[i] * a[i, left]
            y += mirror[i] * a[i, right]
        x, y = x * weight, y * weight
        for i in range(row, rows):
            a[i, left], a[i, right] = a[i, left] - x * mirror[i], a[i, right] - y * mirror[i]


def _householder(r: Any) -> Any:
    """Replaces a matrix by its factor R, with LAPACK's signs. Gives all of Q, transposed."""
    rows, columns = r.shape
    q_t, mirror = identity(rows), np.zeros(rows)
    for k in range(min(columns, rows - 1)):
        corner, below = r[k, k], 0.0
        for i in range(k + 1, rows):
            below = math.hypot(below, r[i, k])
            mirror[i], r[i, k] = r[i, k], 0.0
        r[k, k] = image = -math.copysign(math.hypot(corner, below), corner)
        if image != 0:
            mirror[k] = 1.0
            for i in range(k + 1, rows):
                mirror[i] /= corner - image
            reflect(r, mirror, (image - corner) / image, k, k + 1)
            reflect(q_t, mirror, (image - corner) / image, k, 0)
            if below == 0:  # LAPACK then reflects nothing, but a derivative needs the reflection
                r[k] *= -1
                q_t[k] *= -1
        else:
            r[k, k] = 0.0  # with no sign
    return q_t


def replay_basis(a: Any, q_t: Any, r: Any, count: Any) -> Any:
    """Gives a copy of `q_t` whose first rows follow the span of the first `count` columns of `a`.

    They are the columns of `a @ inv(r)` for the constant `r`, so they are orthonormal only here.
    """
    basis = np.array(q_t)

    def step(j: Any, i: Any) -> None:
        total = a[i, j]
        for k in range(j):
            total -= r[k, j] * basis[k, i]
        basis[j, i] = surrogate(q_t[j, i], total / r[j, j])

    each_pair(count, len(a), step)
    return basis


def _orthonormalize(q_t: Any, basis: Any) -> None:
    """Replays Gram and Schmidt's method, on a basis that has the values of `q_t` already."""
    count, length = q_t.shape

    def step(j: Any, k: Any) -> None:
        if k <= j:
            share = 0.0
            for i in range(length):
                share += replayed(q_t, basis, k, i) * replayed(q_t, basis, j, i)
            # From the row itself, take the share that leaves it the length 1.
            share = surrogate(0.0, share if k < j else 1 - 1 / root_near(1.0, share))
            for i in range(length):
                basis[j, i] -= share * replayed(q_t, basis, k, i)

    each_pair(count, count, step)


def qr(a: Any, mode: Any = "reduced") -> Any:
    """Householder's method. Its derivatives are those of a replay of Gram and Schmidt's."""
    require(np.ndim(a) == 2, f"qr needs a matrix, not the shape {np.shape(a)}")
    require(mode in ("reduced", "complete", "r"), "qr has the modes 'reduced', 'complete' and 'r'")
    whole = np.array(a, float)
    (rows, columns), count = whole.shape, min(whole.shape)
    # Only the reflections themselves define the further columns of a complete Q.
    has_more = mode == "complete" and rows > columns
    r = np.array(whole) if has_more else stop_gradient(whole)
    q_t, steps, has_rank = _householder(r), min(columns, rows - 1), True
    for k in range(steps):
        has_rank &= r[k, k] != 0
    guard = limited(np.sum(whole), 0, has_rank)
    if has_more:
        q_t[0, 0] -= guard
        r[0, 0] -= guard
        return QR(q_t.T, r)
    # The last column of a square Q follows from the others, whatever the last pivot is.
    q_t = q_t[:count]
    basis = replay_basis(whole, q_t, r, steps)
    basis[0, 0] -= guard
    _orthonormalize(q_t, basis)
    upper = np.empty((count, columns))

    def project(k: Any, j: Any) -> None:
        total = 0.0
        if j >= k:
            for i in range(rows):
                total += replayed(q_t, basis, k, i) * whole[i, j]
        upper[k, j] = surrogate(r[k, j], total)

    each_pair(count, columns, project)
    q = np.empty((count, rows))
    copy_replayed(q, q_t, basis)
    return upper if mode == "r" else QR(q.T, upper)
