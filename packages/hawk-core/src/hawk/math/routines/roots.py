"""cbrt and hypot."""

from math import inf

from hawk.ir import Type
from hawk.math import copysign, fma, sqrt, where
from hawk.math.intrinsics import rarely, type_of
from hawk.math.routines.coefficients import CBRT
from hawk.math.routines.formats import FORMATS, from_bits, is_positive_finite, to_bits
from hawk.math.routines.polynomial import polynomial

# Exact powers of two that bring both ends of the range to where nothing under- or overflows.
_CBRT_SCALE = {Type.F64: 2.0**40, Type.F32: 2.0**20}
_HYPOT_SCALE = {Type.F64: 2.0**600, Type.F32: 2.0**90}
# A float's bits, read as a number, exceed its biased log2 by up to 0.086. This centres the error.
_GUESS_OFFSET = 0.0662


def _has_normal_errors(a: float) -> bool:
    """Whether a is finite and so far above the subnormals that its rounding errors are normal."""
    form = FORMATS[type_of(a)]
    return (a >= form.smallest_normal * form.integers * 4.0) & (a < inf)


def _guess_inverse_cbrt(a: float) -> float:
    """a ** (-1/3) within 3.5%, by taking a third of the bit pattern in floating point."""
    form = FORMATS[type_of(a)]
    width = form.fraction_bits
    shift = form.type.bits - width
    pattern = from_bits((to_bits(a) >> shift) | ((form.bias + width) << width))
    origin = (4.0 / 3.0 * form.bias - _GUESS_OFFSET) * (1 << (width - shift))
    return from_bits(to_bits(fma(pattern, -1.0 / 3.0, origin + 4.0 / 3.0 * form.integers)) << shift)


def _moderate_cbrt(a: float) -> float:
    guess = _guess_inverse_cbrt(a)
    inverse = guess * polynomial(fma(-a * guess, guess * guess, 1.0), CBRT[type_of(a)])
    inverse_square = inverse * inverse
    root = a * inverse_square
    square = root * root
    residual = fma(-fma(root, root, -square), root, fma(-square, root, a))
    return fma(residual, inverse_square * (1.0 / 3.0), root)


def cbrt(x: float) -> float:
    """The cube root.

    It is a guess from the bits, a polynomial, and one Newton step on the exact residual.
    """
    a = abs(x)
    root = _moderate_cbrt(a)
    if rarely(not _has_normal_errors(a)):
        scale = _CBRT_SCALE[type_of(x)]
        root = _moderate_cbrt(a * (scale * scale * scale)) * (1.0 / scale)
        root = where(is_positive_finite(a), root, a)
    return copysign(root, x)


def _scaled_hypot(x: float, y: float, overflowed: bool) -> float:
    infinite = (abs(x) == inf) | (abs(y) == inf)
    large = _HYPOT_SCALE[type_of(x)]
    scale = where(overflowed, 1.0 / large, large)
    x, y = x * scale, y * scale
    return where(infinite, inf, sqrt(x * x + y * y) / scale)


def hypot(x: float, y: float) -> float:
    """sqrt(x**2 + y**2), scaled where a square leaves the range."""
    # An fma would round the two squares differently, and hypot(x, y) must be hypot(y, x).
    total = x * x + y * y
    result = sqrt(total)
    if rarely(not _has_normal_errors(total)):
        result = _scaled_hypot(x, y, total > 1.0)
    return result
