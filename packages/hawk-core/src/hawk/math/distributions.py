"""From random bits to draws, in float64 and in the kernel language. None of it runs as Python."""

import math
from collections.abc import Callable

from hawk.ir import Type
from hawk.math import floor, fma, sqrt
from hawk.math.intrinsics import bitcast, convert, mulhi, rarely
from hawk.math.routines import coefficients
from hawk.math.routines.polynomial import horner, polynomial

Bits = Callable[[], int]

_ONE = 0x3FF << 52
_CENTRAL_SLOPE = 1.2533141373155003  # sqrt(pi / 2)
_TAIL = 0.0019304541362277093  # exp(-6.25)
# From this mean on, rejection beats a search.
_LARGE_MEAN = 10.0


def unit(bits: int) -> float:
    """A uniform float: one of the 2**52 odd multiples of 2**-53 below 1."""
    between_one_and_two: float = bitcast(bits >> 12 | _ONE, Type.F64)
    return between_one_and_two - (1 - 2.0**-53)


def unit_of_two(bits: Bits) -> float:
    """A uniform float that takes two counts, as a try does. So all paths end on a whole block."""
    u, _ = unit(bits()), bits()
    return u


def normal(bits: int) -> float:
    """The normal quantile of `unit(bits)`: a ratio with no logarithm, and Giles's form far out."""
    x = fma(unit(bits), 2.0, -1.0)
    rest = fma(-x, x, 1.0)
    s = sqrt(rest)
    factor = fma(
        (1 - s) / _by_halves(s, coefficients.NORMAL_BELOW),
        _by_halves(s, coefficients.NORMAL_ABOVE),
        _CENTRAL_SLOPE,
    )
    if rarely(rest < _TAIL):
        root = sqrt(-math.log(rest))
        factor = (
            polynomial(root - 3.25, coefficients.NORMAL_TAIL)
            if root < 4
            else polynomial(root - 5, coefficients.NORMAL_FAR)
        )
    return x * factor


def _by_halves(x: float, terms: tuple[float, ...]) -> float:
    """Horner's rule for the even and the odd terms, which keeps fewer values live than Estrin's."""
    return fma(horner(x * x, terms[1::2]), x, horner(x * x, terms[::2]))


def integer(bits: Bits, first: int, last: int) -> int:
    """A uniform integer from `first` to `last`. It takes 128 bits, for a bias under 2**-64."""
    start = convert(first, Type.U64)
    count = convert(last, Type.U64) - start + 1
    high, low = bits(), bits()
    middle = high * count
    offset = mulhi(high, count) + (middle + mulhi(low, count) < middle)
    result: int = convert(start + (offset if count else high), Type.I64)
    return result


def poisson(bits: Bits, mean: float) -> int:
    """A Poisson count."""
    base, offset = poisson_parts(bits, mean)
    # Summed as integers, since beyond 2**53 a float would skip the odd counts.
    return whole(base) + whole(offset)


def poisson_parts(bits: Bits, mean: float) -> tuple[float, float]:
    """Two parts of a Poisson count: by a search for a small mean, and else by rejection."""
    if mean < _LARGE_MEAN:
        return 0.0, _search(unit(bits()), mean)
    return floor(mean), _reject(bits, mean)


def whole(x: float) -> int:
    """`x` as an int64, with no check."""
    result: int = convert(x, Type.I64)
    return result


def _search(u: float, mean: float) -> float:
    """The count at which the probabilities add up to `u`."""
    count: float = convert(0, Type.F64)
    chance = math.exp(-mean)
    # Rounding may leave more of u than all the further terms have.
    while u > chance > 2.0**-70:
        u -= chance
        count += 1
        chance *= mean / count
    return count


def _reject(bits: Bits, mean: float) -> float:
    """Hörmann's transformed rejection with squeeze (PTRS, 1993), less `floor(mean)`."""
    b = fma(2.53, sqrt(mean), 0.931)
    a = fma(0.02483, b, -0.059)
    fraction = mean - floor(mean)
    while True:
        u, v = unit(bits()) - 0.5, unit(bits())
        edge = 0.5 - abs(u)
        offset = floor(fma(2 * a / edge + b, u, fraction + 0.43))
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return offset
        count = floor(mean) + offset
        if count >= 0 and (edge >= 0.013 or v <= edge):
            height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b)
            if math.log(height) <= _log_chance(count, offset - fraction, mean):
                return offset


def _log_chance(count: float, gap: float, mean: float) -> float:
    """The log of a count's probability, from its `gap` to the mean, so that nothing cancels."""
    # As float64 constants, which a float32 kernel does not round.
    table = [convert(excess, Type.F64) for excess in coefficients.FACTORIAL_EXCESS]
    excess = polynomial(1 / (count * count), (1 / 12, -1 / 360, 1 / 1260, -1 / 1680)) / count
    excess = fma(0.5, math.log(math.tau * count), excess)
    excess = excess if count > 15 else table[whole(min(count, 15))]
    return fma(-count, math.log1p(gap / mean) if count else 0.0, gap) - excess
