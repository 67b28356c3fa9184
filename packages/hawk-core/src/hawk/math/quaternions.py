"""Hamilton's quaternions, as vectors (w, x, y, z), in the kernel language.

A unit quaternion q turns a vector v into q v q*: an active, right-handed rotation.
"""

from typing import Any

import numpy as np

from hawk.math.intrinsics import require
from hawk.math.linear import normalize


def _shaped(a: Any, shape: tuple[int, ...], name: str) -> Any:
    require(np.shape(a) == shape, f"{name} needs the shape {shape} here, not {np.shape(a)}")
    return np.asarray(a, float)


def quat_mul(p: Any, q: Any) -> Any:
    """The product: the rotation `q`, and then `p`."""
    p, q = _shaped(p, (4,), "quat_mul"), _shaped(q, (4,), "quat_mul")
    scalar = p[0] * q[0] - (p[1:] @ q[1:])
    return np.hstack([scalar, p[0] * q[1:] + q[0] * p[1:] + np.cross(p[1:], q[1:])])


def quat_conj(q: Any) -> Any:
    """The conjugate: for a unit quaternion, the inverse rotation."""
    w, x, y, z = _shaped(q, (4,), "quat_conj")
    return np.array([w, -x, -y, -z])


def quat_rotate(q: Any, v: Any) -> Any:
    """The vector `v`, rotated by the quaternion `q`, whose length has no say."""
    q, v = _shaped(q, (4,), "quat_rotate"), _shaped(v, (3,), "quat_rotate")
    twist = 2 / (q @ q) * np.cross(q[1:], v)
    return v + q[0] * twist + np.cross(q[1:], twist)


def quat_to_matrix(q: Any) -> Any:
    """The rotation matrix of the quaternion `q`, whose length has no say."""
    q = _shaped(q, (4,), "quat_to_matrix")
    (w, x, y, z), s = q, 2 / (q @ q)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)],
            [s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x)],
            [s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y)],
        ]
    )


def quat_from_matrix(m: Any) -> Any:
    """The unit quaternion of a rotation matrix. Its scalar part is not negative."""
    (a, b, c), (d, e, f), (g, h, i) = _shaped(m, (3, 3), "quat_from_matrix")
    # Row k is 4 q[k] q. The one with the largest q[k] loses no digits.
    rows = np.array(
        [
            [1 + a + e + i, h - f, c - g, d - b],
            [h - f, 1 + a - e - i, b + d, c + g],
            [c - g, b + d, 1 - a + e - i, f + h],
            [d - b, c + g, f + h, 1 - a - e + i],
        ]
    )
    best, size = rows[0], rows[0, 0]
    for k in (1, 2, 3):
        is_better = rows[k, k] > size
        best, size = np.where(is_better, rows[k], best), np.where(is_better, rows[k, k], size)
    return normalize(np.where(best[0] < 0, -best, best))
