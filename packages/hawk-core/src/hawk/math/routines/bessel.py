"""The Bessel functions of the orders 0 and 1, in float64: a polynomial near 0, and one in 1 / x."""

from math import inf

from hawk.math import copysign, cos, exp, fma, sin, sqrt, where
from hawk.math.routines import special_coefficients as fits
from hawk.math.routines.polynomial import polynomial

_Terms = tuple[float, ...]


def _near_i(a: float, terms: _Terms) -> float:
    return fma(a * a, polynomial(a * a, terms), 1.0)


def _far_i(a: float, terms: _Terms) -> float:
    return polynomial(2.0 * fits.BESSEL_I_FROM / a - 1.0, terms) / sqrt(a)


def _grown(a: float, scaled: float) -> float:
    """`scaled * exp(a)`, which overflows later than exp(a) does."""
    half = exp(0.5 * a)
    return where(a == inf, a, half * scaled * half)


def i0(x: float) -> float:
    """The modified Bessel function of order 0."""
    a = abs(x)
    return _near_i(a, fits.I0_NEAR) if a < fits.BESSEL_I_FROM else _grown(a, _far_i(a, fits.I0_FAR))


def i1(x: float) -> float:
    """The modified Bessel function of order 1."""
    a = abs(x)
    if a < fits.BESSEL_I_FROM:
        return 0.5 * x * _near_i(a, fits.I1_NEAR)
    return copysign(_grown(a, _far_i(a, fits.I1_FAR)), x)


def i0e(x: float) -> float:
    """i0(x) exp(-|x|)."""
    a = abs(x)
    return _near_i(a, fits.I0_NEAR) * exp(-a) if a < fits.BESSEL_I_FROM else _far_i(a, fits.I0_FAR)


def i1e(x: float) -> float:
    """i1(x) exp(-|x|)."""
    a = abs(x)
    if a < fits.BESSEL_I_FROM:
        return 0.5 * x * _near_i(a, fits.I1_NEAR) * exp(-a)
    return copysign(_far_i(a, fits.I1_FAR), x)


def _near_j(a: float, terms: _Terms) -> float:
    return fma(a * a, polynomial(fma(a, a, -0.5 * fits.BESSEL_J_FROM**2), terms), 1.0)


def _waves(a: float, cosine: float, sine: float, p: _Terms, q: _Terms) -> float:
    """Hankel's form. `cosine` and `sine` are sqrt(2) times those of the shifted angle."""
    r = 1.0 / a
    return fma(polynomial(r * r, p), cosine, -r * polynomial(r * r, q) * sine) / sqrt(a)


def j0(x: float) -> float:
    """The Bessel function of order 0."""
    a = abs(x)
    if a < fits.BESSEL_J_FROM:
        return _near_j(a, fits.J0_NEAR)
    s, c = sin(a), cos(a)
    return _waves(a, s + c, s - c, fits.J0_COS, fits.J0_SIN)


def j1(x: float) -> float:
    """The Bessel function of order 1."""
    a = abs(x)
    if a < fits.BESSEL_J_FROM:
        return 0.5 * x * _near_j(a, fits.J1_NEAR)
    s, c = sin(a), cos(a)
    return copysign(1.0, x) * _waves(a, s - c, -(s + c), fits.J1_COS, fits.J1_SIN)
