"""sinc, and the sine and cotangent of pi x, whose argument is reduced exactly."""

from math import pi

from hawk.math import copysign, fma, rint, where
from hawk.math.intrinsics import type_of
from hawk.math.routines.polynomial import polynomial
from hawk.math.routines.special_coefficients import SINC


def _near_sinc(r: float) -> float:
    """sinc(r) for |r| <= 1/2."""
    return fma(r * r, polynomial(r * r, SINC[type_of(r)]), 1.0)


def _folded(x: float) -> float:
    """The r in [-1/2, 1/2] with sin(pi r) = sin(pi x)."""
    r = fma(rint(0.5 * x), -2.0, x)
    return where(abs(r) > 0.5, copysign(1.0, r) - r, r)


def sine_over_pi(x: float) -> float:
    """sin(pi x) / pi."""
    r = _folded(x)
    return r * _near_sinc(r)


def pi_cotangent(x: float) -> float:
    """pi / tan(pi x)."""
    r = x - rint(x)
    rest = 0.5 - abs(r)
    return pi * rest * _near_sinc(rest) / (r * _near_sinc(r))


def sinc(x: float) -> float:
    """sin(pi x) / (pi x)."""
    r = _folded(abs(x))
    return where(x == 0.0, 1.0, r / abs(x)) * _near_sinc(r)
