"""Hamilton's quaternions, as vectors (w, x, y, z), in the kernel language.

A unit quaternion q turns a vector v into q v q*: an active, right-handed rotation.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from hawk.math.intrinsics import require
from hawk.math.linear import normalize

if TYPE_CHECKING:
    from hawk.math.signatures import Floats, Numbers


def _shaped(a: Numbers, shape: tuple[int, ...], name: str) -> Floats:
    require(np.shape(a) == shape, f"{name} needs the shape {shape} here, not {np.shape(a)}")
    return np.asarray(a, float)


def quat_mul(p: Numbers, q: Numbers) -> Floats:
    """Hamilton's product of two quaternions.

    Args:
        p: A quaternion (w, x, y, z).
        q: Another.

    Returns:
        The product: the rotation `q`, and then `p`.

    Examples:
        >>> quat_mul([0, 1, 0, 0], [0, 0, 1, 0])
        array([0., 0., 0., 1.])
    """
    p, q = _shaped(p, (4,), "quat_mul"), _shaped(q, (4,), "quat_mul")
    scalar = p[0] * q[0] - (p[1:] @ q[1:])
    return np.hstack([scalar, p[0] * q[1:] + q[0] * p[1:] + np.cross(p[1:], q[1:])])


def quat_conj(q: Numbers) -> Floats:
    """The conjugate of a quaternion.

    Args:
        q: A quaternion (w, x, y, z).

    Returns:
        (w, -x, -y, -z). For a unit quaternion it is the inverse rotation.

    Examples:
        >>> quat_conj([1, 2, 3, 4])
        array([ 1., -2., -3., -4.])
    """
    w, x, y, z = _shaped(q, (4,), "quat_conj")
    return np.array([w, -x, -y, -z])


def quat_rotate(q: Numbers, v: Numbers) -> Floats:
    """Rotates a vector by a quaternion.

    Args:
        q: A quaternion (w, x, y, z) of any length but 0.
        v: A vector of 3.

    Returns:
        The rotated vector.

    Examples:
        >>> quat_rotate([1, 0, 0, 1], [1, 0, 0])  # a quarter turn about z
        array([0., 1., 0.])
    """
    q, v = _shaped(q, (4,), "quat_rotate"), _shaped(v, (3,), "quat_rotate")
    twist = 2 / (q @ q) * np.cross(q[1:], v)
    rotated: Floats = v + q[0] * twist + np.cross(q[1:], twist)
    return rotated


def quat_to_matrix(q: Numbers) -> Floats:
    """The rotation matrix of a quaternion.

    Args:
        q: A quaternion (w, x, y, z) of any length but 0.

    Returns:
        The 3 by 3 matrix `m` with `m @ v == quat_rotate(q, v)`.

    Examples:
        >>> quat_to_matrix([1, 0, 0, 1])
        array([[ 0., -1.,  0.],
               [ 1.,  0.,  0.],
               [ 0.,  0.,  1.]])
    """
    q = _shaped(q, (4,), "quat_to_matrix")
    (w, x, y, z), s = q, 2 / (q @ q)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)],
            [s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x)],
            [s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y)],
        ]
    )


def quat_from_matrix(m: Numbers) -> Floats:
    """The unit quaternion of a rotation matrix.

    Args:
        m: A 3 by 3 rotation matrix.

    Returns:
        The quaternion (w, x, y, z) whose w is not negative.

    Examples:
        >>> quat_from_matrix(np.eye(3))
        array([1., 0., 0., 0.])
    """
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
