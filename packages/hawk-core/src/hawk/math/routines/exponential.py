"""exp, exp2 and expm1: a power of two times a polynomial."""

from hawk.math import copysign, fma
from hawk.math.intrinsics import rarely, type_of
from hawk.math.routines.coefficients import EXP, EXP2, EXPM1, LN2, LOG2_E
from hawk.math.routines.formats import FORMATS, power_of_two, scale_widely
from hawk.math.routines.polynomial import polynomial


def reduce_by_ln2(x: float) -> tuple[float, float, float]:
    """Returns the integer k nearest x / log(2), 2**k, and exactly `x - k * LN2[0]`."""
    form = FORMATS[type_of(x)]
    biased = fma(x, LOG2_E[form.type][0], form.biased_rounder)
    k = biased - form.biased_rounder
    return k, power_of_two(biased), fma(k, -LN2[form.type][0], x)


def leaves_normal_range(x: float) -> bool:
    """Whether exp(x) or exp(-x) comes near overflow or underflow."""
    form = FORMATS[type_of(x)]
    return abs(x) > (form.bias - 2) * LN2[form.type][0]


def exp_excess(r: float) -> float:
    """exp(r) - 1 for |r| <= log(2) / 2, accurate beside 1."""
    return fma(r * r, polynomial(r, EXP[type_of(r)]), r)


def exp2_excess(r: float) -> float:
    """2**r - 1 for |r| <= 1/2, accurate beside 1."""
    terms = EXP2[type_of(r)]
    return fma(r * r, polynomial(r, terms[1:]), r * terms[0])


def exp(x: float) -> float:
    """e**x: 2**k * exp(r), where x = k log(2) + r."""
    k, scale, head = reduce_by_ln2(x)
    excess = exp_excess(fma(k, -LN2[type_of(x)][1], head))
    result = fma(scale, excess, scale)
    if rarely(leaves_normal_range(x)):
        result = scale_widely(1.0 + excess, k)
    return result


def exp2(x: float) -> float:
    """2**x: 2**k * 2**r, where x = k + r exactly."""
    form = FORMATS[type_of(x)]
    biased = x + form.biased_rounder
    k = biased - form.biased_rounder
    scale = power_of_two(biased)
    excess = exp2_excess(x - k)
    result = fma(scale, excess, scale)
    if rarely(abs(x) > form.bias - 2):
        result = scale_widely(1.0 + excess, k)
    return result


def _expm1_tail(k: float, head: float) -> float:
    """expm1(r) - head, where r is what `reduce_by_ln2` left."""
    low = k * -LN2[type_of(k)][1]
    r = head + low
    return fma(r * r, polynomial(r, EXPM1[type_of(k)]), low)


def moderate_expm1(x: float) -> float:
    """expm1(x) where exp(x) is normal. A zero loses its sign."""
    k, scale, head = reduce_by_ln2(x)
    # The inner sum is exact where it cancels, so the head must join it unrounded.
    return fma(scale, _expm1_tail(k, head), fma(scale, head, scale - 1.0))


def expm1(x: float) -> float:
    """e**x - 1: (2**k - 1) + 2**k * expm1(r), where x = k log(2) + r."""
    result = copysign(moderate_expm1(x), x)
    if rarely(leaves_normal_range(x)):
        k, _, head = reduce_by_ln2(x)
        result = scale_widely(1.0 + (head + _expm1_tail(k, head)), k) - 1.0
    return result
