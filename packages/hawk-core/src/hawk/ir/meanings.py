"""The exact meanings, on NumPy arrays, of the operations that NumPy lacks or leaves open."""

import math

import numpy as np

from hawk.ir.types import Array, Type


def fma(a: Array, b: Array, c: Array) -> Array:
    """Computes `a * b + c`, rounded once."""
    a, b, c = np.broadcast_arrays(a, b, c)
    if a.dtype == np.float32:
        # The product is exact in float64, and rounding to odd makes the second rounding harmless.
        return _sum_to_odd(a.astype(np.float64) * b, c.astype(np.float64)).astype(np.float32)

    # Boldo and Melquiond's emulation, which holds while no part overflows or underflows.
    product, product_error = _two_product(a, b)
    total, total_error = _two_sum(c, product)
    result: Array = total + _sum_to_odd(total_error, product_error)

    special = (a == 0) | (b == 0) | ~np.isfinite(a) | ~np.isfinite(b)
    result = np.where(special, product + c, np.where(np.isfinite(c), result, c))
    safe = np.isfinite(result) & (abs(product) > 2.0**-900)
    for i in np.flatnonzero(~safe & ~special & np.isfinite(c)):
        result[i] = _fma_in_integers(float(a[i]), float(b[i]), float(c[i]))
    return result


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """Gives the rounded sum, and its rounding error."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _halves(a: Array) -> tuple[Array, Array]:
    """Splits floats into a high and a low half, whose products are exact."""
    scaled = a * (2.0**27 + 1)
    high = scaled - (scaled - a)
    return high, a - high


def _two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """Gives the rounded product, and its rounding error."""
    (a_high, a_low), (b_high, b_low), product = _halves(a), _halves(b), a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _sum_to_odd(a: Array, b: Array) -> Array:
    """Gives `a + b`, or where that is inexact, the neighbour whose last bit is set."""
    total, error = _two_sum(a, b)
    inexact = (error != 0) & np.isfinite(total) & (total.view(np.int64) & 1 == 0)
    return np.where(inexact, np.nextafter(total, np.copysign(np.inf, error)), total)


def _fma_in_integers(a: float, b: float, c: float) -> float:
    (a_top, a_bottom), (b_top, b_bottom), (c_top, c_bottom) = map(float.as_integer_ratio, (a, b, c))
    top = a_top * b_top * c_bottom + c_top * a_bottom * b_bottom
    try:
        return top / (a_bottom * b_bottom * c_bottom)
    except OverflowError:
        return math.inf if top > 0 else -math.inf


def mulhi(a: Array, b: Array) -> Array:
    """Gives the high half of the unsigned product."""
    if a.dtype == np.uint32:
        return ((a.astype(np.uint64) * b) >> 32).astype(np.uint32)
    low = 0xFFFFFFFF
    middle = (a >> 32) * (b & low) + (((a & low) * (b & low)) >> 32)
    other = (a & low) * (b >> 32) + (middle & low)
    return np.asarray((a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32))


def quotient(a: Array, b: Array) -> Array:
    """Divides integers towards zero. Overflow wraps, and a divisor of zero acts as one."""
    b = np.where(b == 0, 1, b)
    return np.asarray((a - np.fmod(a, b)) // b)


def shift_left(a: Array, count: Array) -> Array:
    """Shifts left, by the count modulo the width."""
    return np.asarray(a << (count & (8 * a.itemsize - 1)))


def shift_right(a: Array, count: Array) -> Array:
    """Shifts right, by the count modulo the width. A signed value keeps its sign."""
    return np.asarray(a >> (count & (8 * a.itemsize - 1)))


def convert(a: Array, type: Type) -> Array:
    """Converts to a type. Integers wrap. A float is truncated, or gives 0 if it does not fit."""
    if a.dtype.kind == "f" and type.is_integer:
        whole = np.trunc(a)
        a = np.where((whole >= float(type.lowest)) & (whole < float(type.highest + 1)), whole, 0)
    return a.astype(type.dtype)


def bitcast(a: Array, type: Type) -> Array:
    """Reads the same bits as another type."""
    return a.view(type.dtype)


#: Philox4x32's two multipliers, and what each round adds to the two words of its key.
PHILOX_FACTORS, PHILOX_BUMPS = (0xD2511F53, 0xCD9E8D57), (0x9E3779B9, 0xBB67AE85)


def philox(low: Array, high: Array, key: Array, half: int) -> Array:
    """Gives half a block of Philox4x32-10. A uint64 is two words, the earlier in the low bits."""
    word = 0xFFFFFFFF
    a, b, c, d = low & word, low >> 32, high & word, high >> 32
    for i in range(10):
        first, second = a * PHILOX_FACTORS[0], c * PHILOX_FACTORS[1]
        a = (second >> 32 ^ b ^ key + i * PHILOX_BUMPS[0]) & word
        c = (first >> 32 ^ d ^ (key >> 32) + i * PHILOX_BUMPS[1]) & word
        b, d = second & word, first & word
    return np.asarray(c | d << 32 if half else a | b << 32)
