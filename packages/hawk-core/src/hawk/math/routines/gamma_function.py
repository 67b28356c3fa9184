"""gamma, lgamma, digamma and betaln, in float64.

A small argument moves to [1, 5/2] by the recurrence, a large one takes Stirling's series, and a
negative one is reflected.
"""

import math
from math import inf, nan

from hawk.ir import Type
from hawk.math import copysign, exp2, floor, fma, log, log1p, rint, where
from hawk.math.intrinsics import convert, rarely, written_out
from hawk.math.routines import special_coefficients as fits
from hawk.math.routines.coefficients import LOG2_E
from hawk.math.routines.formats import scale_widely
from hawk.math.routines.half_turns import pi_cotangent, sine_over_pi
from hawk.math.routines.logarithm import split_normal
from hawk.math.routines.polynomial import polynomial
from hawk.math.routines.power import precise_log2
from hawk.math.routines.special_coefficients import STIRLING_FROM

_FACTORIALS = tuple(float(math.factorial(n)) for n in range(171))
_HALF_LOG_TAU, _ROOT_TAU = 0.9189385332046728, 2.5066282746310007
_STEPS = int(STIRLING_FROM)
# gamma has overflowed by here, and its reflection has underflowed.
_BEYOND = 200.0


def stirling_rest(x: float) -> float:
    """What lgamma(x) has beyond (x - 1/2) log(x) - x + log(2 pi) / 2, for a large x."""
    r = 1.0 / x
    return r * polynomial(r * r, fits.STIRLING)


def _shifted(x: float) -> tuple[float, float]:
    """Returns t in [-1/2, 1/2], and the factor between gamma(2 + t) and gamma(x), for a small x.

    The factor multiplies the first from 3/2 on, and the second below that.
    """
    n = rint(x)
    t = x - n
    factor = where(n < 2.0, where(n < 1.0, fma(x, x, x), x), 1.0)
    for k in written_out(2, _STEPS):
        factor = factor * where(n > k, t + k, 1.0)
    return t, factor


def small_gamma(x: float) -> float:
    """gamma(x) from -1/2 to `STIRLING_FROM`."""
    t, factor = _shifted(x)
    inverse = fma(t, polynomial(t, fits.RGAMMA), 1.0)
    return where(x < 1.5, 1.0, factor) / where(x < 1.5, factor * inverse, inverse)


def _large_gamma(x: float) -> tuple[float, float]:
    """Returns a value near 1 and the integer n with gamma(x) = value * 2**n.

    The logarithm is summed in pairs of floats, as its error becomes the result's relative error.
    """
    high, low = precise_log2(*split_normal(x))
    e, e_low = LOG2_E[Type.F64]
    power, decay = (x - 0.5) * high, x * e
    total = power - decay
    errors = ((power - total) - decay) + (fma(x - 0.5, high, -power) - fma(x, e, -decay))
    rest = fma(stirling_rest(x), e, fma(x - 0.5, low, fma(x, -e_low, errors)))
    n = rint(total)
    return _ROOT_TAU * exp2((total - n) + rest), n


def gamma(x: float) -> float:
    """The gamma function. At whole numbers it is a factorial, correctly rounded."""
    a, is_reflected = abs(x), x < -0.5
    if a < STIRLING_FROM:
        value, n = small_gamma(where(is_reflected, a, x)), 0.0
    else:
        value, n = _large_gamma(min(a, _BEYOND))
    if rarely(is_reflected):
        value, n = where(x == rint(x), nan, 1.0 / (a * sine_over_pi(x) * value)), -n
    result = scale_widely(value, n)
    if rarely((x == rint(x)) & (x > 0.0) & (x <= len(_FACTORIALS))):
        result = _FACTORIALS[convert(x, Type.I64) - 1]
    return where(x == 0.0, copysign(inf, x), result)


def _lgamma_from_minus_half(x: float) -> float:
    t, factor = _shifted(x)
    is_small = x < STIRLING_FROM
    logarithm = log(where(is_small, abs(factor), x))
    near = fma(t, polynomial(t, fits.LGAMMA), where(x < 1.5, -logarithm, logarithm))
    far = fma(x - 0.5, logarithm - 1.0, (_HALF_LOG_TAU - 0.5) + stirling_rest(x))
    return where(is_small, near + 0.0, far)


def lgamma(x: float) -> float:
    """The logarithm of |gamma(x)|."""
    result = _lgamma_from_minus_half(where(x < -0.5, -x, x))
    if rarely(x < -0.5):
        result = where(
            x == -inf, x, where(x == rint(x), inf, -log(abs(x * sine_over_pi(x))) - result)
        )
    return result


def lgamma1p(x: float) -> float:
    """lgamma(1 + x) for x from 0 to 1/2, to its last digits."""
    return fma(x, polynomial(x, fits.LGAMMA), -log1p(x))


def _small_digamma(x: float) -> float:
    """The recurrence is summed as one fraction, from the polynomial that has digamma's root."""
    n = floor(x)
    f = x - n
    above = ((f - fits.DIGAMMA_ROOT[0]) - fits.DIGAMMA_ROOT[1]) * polynomial(f - 0.5, fits.DIGAMMA)
    below = 1.0 + f
    for k in written_out(1, _STEPS - 1):
        step = where(n > k, f + k, 1.0)
        above, below = fma(above, step, where(n > k, below, 0.0)), below * step
    return where(n < 1.0, fma(above, x, -below), above) / where(n < 1.0, below * x, below)


def digamma(x: float) -> float:
    """The derivative of lgamma."""
    a = where(x < 0.0, 1.0 - x, x)
    if a < STIRLING_FROM:
        result = _small_digamma(a)
    else:
        r = 1.0 / a
        result = fma(-r, fma(r, polynomial(r * r, fits.DIGAMMA_FAR), 0.5), log(a))
    if rarely(x < 0.0):
        result = where(x == rint(x), nan, result - pi_cotangent(x))
    return result


def _stirling_change(x: float, step: float) -> float:
    """The change of `stirling_rest` over a step, by a divided difference, which cannot cancel."""
    u, v = 1.0 / x, 1.0 / (x + step)
    value, slope = fits.STIRLING[-1], 0.0
    for term in fits.STIRLING[-2::-1]:
        value, slope = fma(value, v * v, term), fma(slope, u * u, value)
    return -(step * v) * u * fma(u * (u + v), slope, value)


def log_rising(x: float, step: float) -> float:
    """lgamma(x + step) - lgamma(x), for a step of at most x. A tiny one keeps its digits."""
    # The product of 1 + step / (x + k) is 1 + above / below.
    above, below = step, x
    for k in written_out(1, _STEPS):
        above, below = fma(above, (x + k) + step, below * step), below * (x + k)
    is_small = x < STIRLING_FROM
    excess, x = where(is_small, above / below, 0.0), where(is_small, x + _STEPS, x)
    far = fma(x - 0.5, log1p(step / x), fma(step, log(x + step) - 1.0, _stirling_change(x, step)))
    return far - log1p(excess)


def _is_pole(x: float) -> bool:
    return (x <= 0.0) & (x == rint(x))


def _log_sine(a: float, b: float = 0.0) -> float:
    """log|sin(pi (a + b)) / pi|. Near a whole number, the rounding of the sum would show."""
    a, b = a - rint(a), b - rint(b)
    total = a + b
    part = total - a
    return log(abs(sine_over_pi((total - rint(total)) + ((a - (total - part)) + (b - part)))))


def _reflected_shapes(a: float, b: float) -> tuple[float, float]:
    """The positive shapes whose beta function gives that of `a` and `b`, for a negative `a`."""
    total = a + b
    if b < 0.0:
        return 1.0 - a, 1.0 - b
    return (1.0 - a, total) if total > 0.0 else (b, 1.0 - total)


def _reflected_betaln(a: float, b: float, mirrored: float) -> float:
    """betaln where `a`, the lesser, is not positive, from that of the `_reflected_shapes`."""
    total = a + b
    if _is_pole(a) | _is_pole(b) | (b == inf):
        do_poles_cancel = (a > -inf) & (b == rint(b)) & (b > 0.0) & (total <= 0.0)
        return where(do_poles_cancel, mirrored, inf)
    if b >= 2.0 * (STIRLING_FROM - a):
        return lgamma(a) - log_rising(b, a)
    if total > 0.0:
        return -(_log_sine(a) + log(b)) - mirrored
    sines = _log_sine(a, b) - _log_sine(a)
    return sines + (mirrored if b > 0.0 else -(_log_sine(b) + log(1.0 - total)) - mirrored)


def _positive_betaln(a: float, b: float) -> float:
    a, b = where(b < a, b, a), where(b < a, a, b)
    if a < STIRLING_FROM:
        result = _lgamma_from_minus_half(a) - log_rising(b, a)
    else:
        ratio, rests = a / b, stirling_rest(a) - _stirling_change(b, a)
        logs = fma(a - 0.5, log(ratio / (1.0 + ratio)), fma(-0.5, log(b), -b * log1p(ratio)))
        result = logs + (_HALF_LOG_TAU + rests)
    if rarely((a == 1.0) | (b == 1.0) | ((b == inf) & (a == a))):
        result = 0.0 - log(where(b == 1.0, a, b))
    return result


def betaln(a: float, b: float) -> float:
    """The logarithm of |gamma(a) gamma(b) / gamma(a + b)|."""
    a, b = where(b < a, b, a), where(b < a, a, b)
    is_reflected = (a <= 0.0) & (b == b)
    first, second = _reflected_shapes(a, b) if rarely(is_reflected) else (a, b)
    result = _positive_betaln(first, second)
    return _reflected_betaln(a, b, result) if rarely(is_reflected) else result
