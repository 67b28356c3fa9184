"""arcsin, arccos, arctan and arctan2: a multiple of pi/4, plus an odd polynomial."""

from math import inf

from hawk.math import copysign, fma, sqrt, where
from hawk.math.intrinsics import bitcast, rarely, type_of
from hawk.math.routines.coefficients import ARCSIN, ARCTAN, HALF_PI
from hawk.math.routines.formats import FORMATS, is_positive_finite
from hawk.math.routines.polynomial import polynomial


def _fold(x: float) -> tuple[bool, float, float]:
    """Returns whether |x| > 1/2, then z and w such that w + w z P(z) is arccos|x| if so."""
    a = abs(x)
    outer = a > 0.5
    return outer, where(outer, fma(a, -0.5, 0.5), a * a), sqrt(fma(a, -2.0, 2.0))


def _arcsin_series(quadrants: float, w: float, z: float) -> float:
    """`quadrants * pi/2 + w + w z P(z)`, for 0, 1 or 2 quadrants."""
    high, low = HALF_PI[type_of(w)]
    head = fma(quadrants, high, w)
    error = fma(quadrants, high, -head) + w
    return head + fma(w * z, polynomial(z, ARCSIN[type_of(w)]), fma(quadrants, low, error))


def arcsin(x: float) -> float:
    """The inverse sine.

    It is a polynomial up to 1/2, and beyond it pi/2 - 2 arcsin(sqrt((1 - x) / 2)).
    """
    outer, z, chord = _fold(x)
    quadrants = where(outer, 1.0, 0.0)
    return copysign(_arcsin_series(quadrants, where(outer, -chord, abs(x)), z), x)


def arccos(x: float) -> float:
    """The inverse cosine.

    It is pi/2 - arcsin(x) up to 1/2, and beyond it 2 arcsin(sqrt((1 - |x|) / 2)) from 0 or pi.
    """
    outer, z, chord = _fold(x)
    quadrants = where(outer, 1.0 - copysign(1.0, x), 1.0)
    return _arcsin_series(quadrants, where(outer, copysign(chord, x), -x), z)


def _angle(rise: float, run: float, leftward: bool) -> float:
    """The angle in [0, pi] of the point (run, rise), or of (-run, rise), from magnitudes.

    It is measured from the nearest axis or diagonal, so one division gives a slope within 1/2.
    """
    steep = rise > run
    # Between the slopes 1/2 and 2 the difference below is exact.
    diagonal = (rise + rise > run) & (run + run > rise)
    above = where(diagonal, rise - run, where(steep, -run, rise))
    below = where(diagonal, rise + run, where(steep, rise, run))
    quadrants = where(diagonal, 0.5, where(steep, 1.0, 0.0))
    quadrants = where(leftward, 2.0 - quadrants, quadrants)
    t = where(leftward, -above, above) / below
    z = t * t
    high, low = HALF_PI[type_of(t)]
    tail = fma(t * z, polynomial(z, ARCTAN[type_of(t)]), quadrants * low)
    return fma(quadrants, high, t + tail)


def arctan(x: float) -> float:
    """The inverse tangent.

    It is a polynomial in x, (x - 1) / (x + 1) or -1 / x, added to 0, pi/4 or pi/2.
    """
    return copysign(_angle(abs(x), 1.0, False), x)


def _rescaled(rise: float, run: float) -> tuple[float, float]:
    """Moves a point at the origin, near overflow or at infinity to one with the same angle."""
    corner = (rise == inf) & (run == inf)
    origin = rise + run == 0.0
    return where(corner, 1.0, 0.25 * rise), where(corner | origin, 1.0, 0.25 * run)


def arctan2(y: float, x: float) -> float:
    """The angle of the point (x, y).

    It works as arctan does, with the nearest axis or diagonal chosen before the one division.
    """
    rise, run = abs(y), abs(x)
    if rarely(not is_positive_finite(rise + run)):
        rise, run = _rescaled(rise, run)
    leftward = bitcast(x, FORMATS[type_of(x)].signed) < 0
    return copysign(_angle(rise, run, leftward), y)
