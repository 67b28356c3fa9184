"""Sums of (x + k)**-s over k from 0 on, in float64. They are the derivatives of digamma.

`s` is a constant whole number below 64, so all that depends on it alone is folded.
"""

from math import inf

from hawk.math import floor, fma, log1p, rint, where
from hawk.math.intrinsics import looped, rarely, written_out
from hawk.math.routines.gamma_function import digamma
from hawk.math.routines.special_coefficients import EULER_MACLAURIN

# So many terms are added up, and Euler and Maclaurin's formula gives the rest.
_SUMMED = 10
_BITS = 6


def _has_bit(s: float, bit: int) -> bool:
    return floor(s / (1 << bit)) != 2.0 * floor(s / (2 << bit))


def _power(x: float, s: float) -> float:
    result = 1.0
    for bit in written_out(_BITS - 1, -1, -1):
        result = result * result * where(_has_bit(s, bit), x, 1.0)
    return result


def _positive_zeta(s: float, x: float) -> float:
    r = 1.0 / (x + _SUMMED)
    rest = 0.0
    for k in written_out(len(EULER_MACLAURIN), 0, -1):
        rest = fma(rest * ((s + 2 * k - 1) * (s + 2 * k)), r * r, EULER_MACLAURIN[k - 1])
    total = _power(r, s - 1.0) * fma(r, fma(s * r, rest, 0.5), 1.0 / (s - 1.0))
    for k in written_out(_SUMMED - 1, -1, -1):
        total = total + _power(1.0 / (x + k), s)
    return total


def zeta(s: float, x: float) -> float:
    """Hurwitz's zeta function, for s from 2 on."""
    result = _positive_zeta(s, where(x < 0.0, x - floor(x), x))
    if rarely(x < 0.0):  # the terms that are negative
        negative = _positive_zeta(s, (floor(x) + 1.0) - x) - _positive_zeta(s, 1.0 - x)
        result = where(x == rint(x), inf, result + _power(-1.0, s) * negative)
    return result


def _shortfall(s: float, q: float, rest: float) -> float:
    """1 - q**s from `rest` = 1 - q, by sums of positive terms."""
    result, power = 0.0, 1.0
    for bit in written_out(_BITS - 1, -1, -1):
        result, power = fma(result, power, result), power * power
        result = where(_has_bit(s, bit), fma(result, q, rest), result)
        power = power * where(_has_bit(s, bit), q, 1.0)
    return result


def zeta_gap(s: float, x: float, step: float) -> float:
    """zeta(s, x) - zeta(s, x + step), with no cancellation. For s = 1 it is digamma's change."""
    if rarely((x <= 0.0) | (x + step <= 0.0)):
        return digamma(x + step) - digamma(x) if s == 1.0 else zeta(s, x) - zeta(s, x + step)
    total, z = 0.0, x
    for _ in looped(_SUMMED):
        r = 1.0 / (z + step)
        total, z = fma(_power(1.0 / z, s), _shortfall(s, z * r, step * r), total), z + 1.0
    r, q, rest = 1.0 / z, z / (z + step), step / (z + step)
    lead = where(s == 1.0, log1p(step * r), _shortfall(s - 1.0, q, rest) / (s - 1.0))
    gap = _shortfall(s, q, rest)
    tail, factor, gap = fma(0.5 * r, gap, lead), s * r * r, fma(gap, q, rest)
    for k in written_out(len(EULER_MACLAURIN)):
        tail = fma(EULER_MACLAURIN[k] * factor, gap, tail)
        factor = factor * ((s + 2 * k + 1) * (s + 2 * k + 2)) * (r * r)
        gap = fma(gap, q * q, fma(rest, q, rest))
    return fma(_power(r, s - 1.0), tail, total)
