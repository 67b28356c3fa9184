"""The QR factorization, as loops over arrays in the kernel language."""

import math
from typing import Any, NamedTuple

import numpy as np

from hawk.math.factorizations import identity
from hawk.math.intrinsics import limited, require


class QR(NamedTuple):
    Q: Any
    R: Any


def _reflect(a: Any, mirror: Any, weight: Any, first: Any, columns: Any) -> None:
    """Applies `I - weight * outer(mirror, mirror)` to some columns, from the row `first` on."""
    for j in columns:
        total = 0.0
        for i in range(first, len(a)):
            total += mirror[i] * a[i, j]
        total *= weight
        for i in range(first, len(a)):
            a[i, j] -= total * mirror[i]


def qr(a: Any, mode: Any = "reduced") -> Any:
    """Householder's method, with LAPACK's signs."""
    require(np.ndim(a) == 2, f"qr needs a matrix, not the shape {np.shape(a)}")
    require(mode in ("reduced", "complete", "r"), "qr has the modes 'reduced', 'complete' and 'r'")
    r = np.array(a, float)
    (rows, columns), count = r.shape, min(r.shape)
    q_t, mirror = identity(rows), np.zeros(rows)
    for k in range(min(count, rows - 1)):
        corner, below = r[k, k], 0.0
        for i in range(k + 1, rows):
            below = math.hypot(below, r[i, k])
            mirror[i], r[i, k] = r[i, k], 0.0
        r[k, k] = image = -math.copysign(math.hypot(corner, below), corner)
        if image != 0:
            mirror[k] = 1.0
            for i in range(k + 1, rows):
                mirror[i] /= corner - image
            _reflect(r, mirror, (image - corner) / image, k, range(k + 1, columns))
            _reflect(q_t, mirror, (image - corner) / image, k, range(rows))
            if below == 0:  # LAPACK then reflects nothing, but a derivative needs the reflection
                r[k] *= -1
                q_t[k] *= -1
        else:
            r[k, k] += limited(np.sum(a), 0, False)
    kept = rows if mode == "complete" else count
    return r[:kept] if mode == "r" else QR(q_t[:kept].T, r[:kept])
