"""erf and erfc, each by one formula over its whole range."""

from hawk.math import copysign, fma, where
from hawk.math.intrinsics import type_of
from hawk.math.routines.coefficients import ERF, ERF_LIMIT, ERFC, ERFC_CENTRE, ERFC_LIMIT, LN2
from hawk.math.routines.exponential import exp_excess, moderate_expm1, reduce_by_ln2
from hawk.math.routines.formats import FORMATS, power_of_two
from hawk.math.routines.polynomial import polynomial

# erfc is computed this many binades too high, so that only its last product can underflow.
_HEADROOM = 96


def erf(x: float) -> float:
    """The error function: -expm1(log(erfc |x|)), with that logarithm as a polynomial."""
    a = min(abs(x), ERF_LIMIT[type_of(x)])
    return copysign(moderate_expm1(fma(-a, polynomial(a, ERF[type_of(x)]), -a)), x)


def erfc(x: float) -> float:
    """1 - erf(x).

    It is exp(-x**2) / (1 + |x| P(t)) with t = (|x| - 3) / (|x| + 3), taken from 2 for negative x.
    """
    form = FORMATS[type_of(x)]
    a = min(abs(x), ERFC_LIMIT[form.type])
    square = a * a
    k, _, head = reduce_by_ln2(-square)
    excess = exp_excess(head - fma(k, LN2[form.type][1], fma(a, a, -square)))
    scale = power_of_two(k + (form.biased_rounder + _HEADROOM))
    t = (a - ERFC_CENTRE) / (a + ERFC_CENTRE)
    terms = ERFC[form.type]
    slope = fma(t, polynomial(t, terms[1:]), terms[0])
    result = fma(scale, excess, scale) / fma(a, slope, 1.0) * (1.0 / (1 << _HEADROOM))
    return where(x < 0.0, 2.0 - result, result)
