"""The elementary functions of one complex number, in the kernel language, with C99's branch cuts.

Signs come from `copysign(1, y)` and not from `abs`, whose slope of 0 at 0 would spoil the
derivatives on the axes. The inverse functions are Kahan's, from "Branch cuts for complex
elementary functions" (1987). Each threshold suits both precisions.
"""

import math
from typing import Any

import numpy as np

from hawk.ir import Type
from hawk.math.intrinsics import is_known, rarely, surrogate, type_of

_LN2, _LN10 = math.log(2), math.log(10)
# From here on 1 is lost beside a square, and an exponential may overflow alone.
_FAR, _STEEP = 1e15, 80.0
# Python, too, multiplies out a whole power up to this.
_MOST_MULTIPLIED = 100


def _sign(x: float) -> float:
    return math.copysign(1.0, x)


def _turned(z: complex) -> complex:
    """`1j * z`, which keeps the signs of zeros."""
    return complex(-z.imag, z.real)


def _turned_back(z: complex) -> complex:
    return complex(z.imag, -z.real)


def _scaled(z: complex, x: float) -> complex:
    """`x * z`, which keeps an infinite part from the other one, and the signs of zeros."""
    return complex(x * z.real, x * z.imag)


def divide_by_real(a: complex, b: float) -> complex:
    """What `divide` gives for `complex(b, 0.0)`."""
    ratio = 0.0 * math.copysign(1.0, b)
    return complex((a.real + a.imag * ratio) / b, (a.imag - a.real * ratio) / b)


def divide(a: complex, b: complex) -> complex:
    """Smith's quotient, which forms no square. A zero divisor gives NumPy's inf or NaN."""
    is_flat = abs(b.real) >= abs(b.imag)
    p, q = (b.real, b.imag) if is_flat else (b.imag, b.real)
    x, y = (a.real, a.imag) if is_flat else (a.imag, a.real)
    ratio = 0.0 if p == 0 else q / p
    along, across, extra = y * ratio, x * ratio, q * ratio
    size = p + extra
    return complex((x + along) / size, (y - across if is_flat else across - y) / size)


def sqrt(z: complex) -> complex:
    x, y, scale = z.real, z.imag, 1.0
    size = math.hypot(x, y)
    if rarely(not 1e-30 < size < 1e30):
        if size == 0:
            return complex(surrogate(0.0, math.sqrt(x)), y)
        if math.isinf(y):
            return complex(math.inf, y)
        scale = 2.0**-32 if size < 1 else 2.0
        x, y = x / (scale * scale), y / (scale * scale)
        size = math.hypot(x, y)
    root = math.sqrt((size + (-x if x < 0 else x)) / 2)
    large, small = root * scale, y / (2 * root) * scale
    if x < 0:
        return complex(_sign(y) * small, _sign(y) * large)
    return complex(large, small)


def _times(large: float, factor: float) -> float:
    """A product that is 0 with its second factor, even if the first has overflowed."""
    return factor if math.isinf(large) and factor == 0 else large * factor


def _steep(x: float, a: float, b: float) -> complex:
    """`exp(x) * complex(a, b)`, which may be finite where `exp(x)` is not."""
    half = math.exp(x / 2)
    return complex(_times(half, _times(half, a)), _times(half, _times(half, b)))


def exp(z: complex) -> complex:
    cos, sin = math.cos(z.imag), math.sin(z.imag)
    if rarely(z.real > _STEEP):
        return _steep(z.real, cos, sin)
    size = math.exp(z.real)
    return complex(size * cos, size * sin)


def exp2(z: complex) -> complex:
    return _scaled(exp(complex(0.0, z.imag * _LN2)), math.exp2(z.real))


def expm1(z: complex) -> complex:
    if rarely(z.real > _STEEP):
        return exp(z) - 1
    half = math.sin(z.imag / 2)
    real = math.expm1(z.real) * math.cos(z.imag) - 2 * half * half
    return complex(real, math.exp(z.real) * math.sin(z.imag))


def _log_size(x: float, y: float) -> float:
    """The logarithm of `hypot(x, y)`, which neither overflows nor cancels near 1."""
    size = math.hypot(x, y)
    if 0.71 < size < 1.73:
        p, q = (x, y) if abs(x) > abs(y) else (y, x)
        return math.log1p((p - 1) * (p + 1) + q * q) / 2
    if rarely(not 1e-30 < size < 1e30):
        power = 64.0 if size < 1 else -1.0
        return math.log(math.hypot(x * 2.0**power, y * 2.0**power)) - power * _LN2
    return math.log(size)


def log(z: complex) -> complex:
    return complex(_log_size(z.real, z.imag), math.atan2(z.imag, z.real))


def log2(z: complex) -> complex:
    w = log(z)
    return complex(w.real / _LN2, w.imag / _LN2)


def log10(z: complex) -> complex:
    w = log(z)
    return complex(w.real / _LN10, w.imag / _LN10)


def log1p(z: complex) -> complex:
    x, y = z.real, z.imag
    is_small = abs(x) < 0.5 and abs(y) < 0.5
    real = math.log1p(x * (2 + x) + y * y) / 2 if is_small else _log_size(1 + x, y)
    return complex(real, math.atan2(y, 1 + x))


def sinh(z: complex) -> complex:
    x, cos, sin = z.real, math.cos(z.imag), math.sin(z.imag)
    if rarely(abs(x) > _STEEP):
        return _steep(abs(x), _sign(x) * cos / 2, sin / 2)
    return complex(math.sinh(x) * cos, math.cosh(x) * sin)


def cosh(z: complex) -> complex:
    x, cos, sin = z.real, math.cos(z.imag), math.sin(z.imag)
    if rarely(abs(x) > _STEEP):
        return _steep(abs(x), cos / 2, _sign(x) * sin / 2)
    return complex(math.cosh(x) * cos, math.sinh(x) * sin)


def tanh(z: complex) -> complex:
    x, cos, sin = z.real, math.cos(z.imag), math.sin(z.imag)
    if rarely(abs(x) > 20):
        rest = math.exp(-2 * abs(x))
        return complex(_sign(x) * (1 - 2 * rest * (cos * cos - sin * sin)), 4 * sin * cos * rest)
    rise = math.sinh(x)
    size = rise * rise + cos * cos
    return complex(rise * math.cosh(x) / size, sin * cos / size)


def sin(z: complex) -> complex:
    return _turned_back(sinh(_turned(z)))


def cos(z: complex) -> complex:
    return cosh(_turned(z))


def tan(z: complex) -> complex:
    return _turned_back(tanh(_turned(z)))


def _roots(z: complex) -> tuple[complex, complex]:
    """The square roots of `1 - z` and `1 + z`."""
    return sqrt(complex(1 - z.real, -z.imag)), sqrt(complex(1 + z.real, z.imag))


def arcsin(z: complex) -> complex:
    x, y = z.real, z.imag
    if rarely(math.hypot(x, y) > _FAR):
        return complex(math.atan2(x, _sign(y) * y), _sign(y) * (_log_size(x, y) + _LN2))
    a, b = _roots(z)
    real = math.atan2(x, a.real * b.real - a.imag * b.imag)
    return complex(real, math.asinh(a.real * b.imag - a.imag * b.real))


def arccos(z: complex) -> complex:
    x, y = z.real, z.imag
    if rarely(math.hypot(x, y) > _FAR):
        return complex(math.atan2(_sign(y) * y, x), -_sign(y) * (_log_size(x, y) + _LN2))
    a, b = _roots(z)
    return complex(2 * math.atan2(a.real, b.real), math.asinh(b.real * a.imag - b.imag * a.real))


def arcsinh(z: complex) -> complex:
    return _turned(arcsin(_turned_back(z)))


def arccosh(z: complex) -> complex:
    return _scaled(_turned(arccos(z)), _sign(z.imag))


def arctanh(z: complex) -> complex:
    sign = _sign(z.real)
    x, y = sign * z.real, z.imag
    size = math.hypot(x, y)
    if rarely(size > _FAR):
        real, rest = (0.0, 0.0) if math.isinf(size) else (x / size / size, y / size / size)
        return complex(sign * real, _sign(y) * (math.pi / 2) - rest)
    real = math.log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4
    if rarely(x == 1 and abs(y) < 1 / _FAR):
        real = (_log_size(1 + x, y) - _log_size(1 - x, y)) / 2
    return complex(sign * real, math.atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2)


def arctan(z: complex) -> complex:
    return _turned_back(arctanh(_turned(z)))


def sign(z: complex) -> complex:
    return z if z == 0 else complex(z.real / abs(z), z.imag / abs(z))


def _multiplied(z: complex, n: int) -> complex:
    """`z ** n` by squaring, for a constant `n` from 1 up."""
    if n == 1:
        return z
    half = _multiplied(z * z, n // 2)
    return z * half if n % 2 else half


def _multiplied_in_loop(z: complex, n: int) -> complex:
    result, rest = complex(1.0, 0.0), abs(n)
    while rest > 0:
        if rest % 2 == 1:
            result = result * z
        z, rest = z * z, rest // 2
    return 1 / result if n < 0 else result


def power(z: Any, w: Any) -> complex:
    z, is_real = complex(z), not isinstance(w, complex)
    if is_real and is_known(w) and abs(w) <= _MOST_MULTIPLIED and w == int(w):
        if w == 0:
            return complex(1.0, 0.0)
        return _multiplied(z, int(w)) if w > 0 else 1 / _multiplied(z, int(-w))
    if is_real and type_of(w) is not Type.FLOAT and type_of(w).is_integer:
        return _multiplied_in_loop(z, w)
    if rarely(z == 0):
        if w.real > 0:
            slope = 0.0 ** (w.real - 1)
            return complex(surrogate(0.0, z.real * slope), surrogate(0.0, z.imag * slope))
        return complex(1.0, 0.0) if w == 0 else complex(np.nan, np.nan)
    return exp(_scaled(log(z), w) if is_real else w * log(z))


def rect(r: float, phi: float) -> complex:
    return complex(_times(r, math.cos(phi)), _times(r, math.sin(phi)))


def isclose(a: complex, b: complex, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    """That of `cmath`."""
    gap = abs(a - b)
    return a == b or (gap <= max(rel_tol * max(abs(a), abs(b)), abs_tol) and gap < math.inf)
