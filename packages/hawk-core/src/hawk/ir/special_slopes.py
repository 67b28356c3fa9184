"""The longer derivative rules of the special functions. They load when a derivative needs one.

A rule is differentiated in its turn. So where the usual formula is singular or cancels, it selects
another, whose own derivatives are sound there.
"""

import math
from collections.abc import Sequence

from hawk.ir.slopes import of_base, sign
from hawk.ir.terms import Term
from hawk.ir.values import Const

_ROOT_TWO, _ROOT_TAU = math.sqrt(2), math.sqrt(math.tau)
# Taylor's series serve below the first of these, and Hankel's expansions above the second.
_NEAR, _FAR = 2.0, 25.0


def _number(like: Term, value: float) -> Term:
    return Term(like.builder, Const(like.value.type, value))


def _polynomial(x: Term, terms: Sequence[float]) -> Term:
    total = _number(x, terms[-1])
    for term in terms[-2::-1]:
        total = total.fma(x, term)
    return total


def _missing(d: Term, what: str) -> Term:
    reason = f"{what}; pass that argument through stop_gradient"
    return d * Term(d.builder, d.builder.op("missing", type=d.value.type, attribute=(reason,)))


def of_digamma(d: Term, x: Term, _: Term) -> Term:
    return d * _number(x, 2).zeta(x)


def of_zeta(d: Term, s: Term, x: Term, _: Term) -> Term:
    return -d * s * (s + 1).zeta(x)


def of_gap_by_start(d: Term, s: Term, x: Term, step: Term, _: Term) -> Term:
    return -d * s * (s + 1).zeta_gap(x, step)


def of_gap_by_step(d: Term, s: Term, x: Term, step: Term, _: Term) -> Term:
    return d * s * (s + 1).zeta(x + step)


def of_betaln_by_a(d: Term, a: Term, b: Term, _: Term) -> Term:
    return -d * _number(a, 1).zeta_gap(a, b)


def of_betaln_by_b(d: Term, a: Term, b: Term, y: Term) -> Term:
    return of_betaln_by_a(d, b, a, y)


def of_erfcx(d: Term, x: Term, y: Term) -> Term:
    return d * (-2 * y * _number(x, 1).erfc_ratio(x))


def of_erfc_ratio(d: Term, n: Term, x: Term, y: Term) -> Term:
    return d * (2 * y * (n * y - (n + 1) * (n + 1).erfc_ratio(x)))


def of_ndtr(d: Term, x: Term, _: Term) -> Term:
    return d * ((-0.5 * x * x).exp() * (1 / _ROOT_TAU))


def of_log_ndtr(d: Term, x: Term, _: Term) -> Term:
    """On the left the slope is -x and a small rest, which alone has the higher derivatives."""
    z = x * (-1 / _ROOT_TWO)
    left = _ROOT_TWO * _number(x, 1).erfc_ratio(z) - x
    right = (-0.5 * x * x).exp() / (_ROOT_TAU * x.ndtr())
    return d * ((2 / _ROOT_TAU) / z.erfcx()).surrogate(x.lt(-2).select(left, right))


def _share(d: Term, own: Term, other: Term) -> Term:
    return d * (own.eq(other) & own.abs().eq(math.inf)).select(0, own - other).expit()


def of_logaddexp_by_a(d: Term, a: Term, b: Term, _: Term) -> Term:
    return _share(d, a, b)


def of_logaddexp_by_b(d: Term, a: Term, b: Term, _: Term) -> Term:
    return _share(d, b, a)


def of_sinc(d: Term, x: Term, y: Term) -> Term:
    terms = [(-(math.pi**2)) ** k * 2 * k / math.factorial(2 * k + 1) for k in range(1, 17)]
    cosine = (math.pi * (x - 2 * (0.5 * x).rint())).cos()
    return d * x.abs().lt(_NEAR / math.pi).select(x * _polynomial(x * x, terms), (cosine - y) / x)


def _near_order_1(x: Term, sign: int) -> Term:
    """The slope of i1 near 0, or with the sign -1 that of j1."""
    sizes = ((2 * k + 1) / (2 * math.factorial(k) * math.factorial(k + 1)) for k in range(15))
    return _polynomial(0.25 * sign * x * x, [*sizes])


def of_j1(d: Term, x: Term, y: Term) -> Term:
    return d * x.abs().lt(_NEAR).select(_near_order_1(x, -1), x.j0() - y / x)


def of_i1(d: Term, x: Term, y: Term) -> Term:
    far = y.abs().eq(math.inf).select(x.i0(), x.i0() - y / x)
    return d * x.abs().lt(_NEAR).select(_near_order_1(x, 1), far)


def _far_scaled(x: Term, order: int) -> Term:
    """The slope of i0e or i1e at a large |x|, from Hankel's expansion term by term."""
    term, terms, r = 1 / _ROOT_TAU, [], 1 / x.abs()
    for k in range(22):
        terms.append(-(k + 0.5) * term)
        term *= ((2 * k + 1) ** 2 - 4 * order**2) / (8 * (k + 1))
    return x.abs().power(-1.5) * _polynomial(r, terms)


def of_i0e(d: Term, x: Term, y: Term) -> Term:
    return d * x.abs().lt(_FAR).select(x.i1e() - sign(x) * y, sign(x) * _far_scaled(x, 0))


def of_i1e(d: Term, x: Term, y: Term) -> Term:
    size = x.abs()
    unscaled = size.lt(_NEAR).select(_near_order_1(x, 1) * (-size).exp(), x.i0e() - y / x)
    return d * size.lt(_FAR).select(unscaled - sign(x) * y, _far_scaled(x, 1))


def _log_excess(a: Term, x: Term, density: Term) -> Term:
    """The gamma density's slope by its shape. Where the density is 0, so is this."""
    return density * density.eq(0).select(0, a.gamma_score(x))


def of_score_by_shape(d: Term, a: Term, x: Term, y: Term) -> Term:
    return of_digamma(-d, a, y)


def of_shape_slope_by_shape(d: Term, *_: Term) -> Term:
    return _missing(d, "gammainc and gammaincc have no second derivative by their shape")


def of_shape_slope_by_x(d: Term, a: Term, x: Term, _: Term) -> Term:
    return d * _log_excess(a, x, a.gamma_density(x))


def of_gamma_density_by_shape(d: Term, a: Term, x: Term, y: Term) -> Term:
    return d * _log_excess(a, x, y)


def _of_power(factor: Term, x: Term, exponent: Term) -> Term:
    """`factor` times the slope of a power, which is right at 0 too."""
    return of_base(factor, x, exponent, x.power(exponent)) or _number(x, 0)


def of_gamma_density_by_x(d: Term, a: Term, x: Term, y: Term) -> Term:
    near = _of_power((-x - a.lgamma()).exp(), x, a - 1) - y
    return d * (x.lt(1) & ~a.lt(1)).select(near, y * (((a - x) - 1) / x))


def of_beta_by_shape(d: Term, *_: Term) -> Term:
    return _missing(d, "betainc has no derivative by its shapes")


def _beta_near_end(a: Term, b: Term, x: Term, y: Term) -> Term:
    """The slope of the beta density `y`, for an x below 1 / (a + b)."""
    n = a + b
    rest = ((b - 1) * (-x).log1p() - a.betaln(b) - (a - 2) * n.log()).exp()
    return _of_power(rest, n * x, a - 1) - y * ((b - 1) / (1 - x))


def of_beta_density(d: Term, a: Term, b: Term, x: Term, y: Term) -> Term:
    reach = 1 / (a + b + 2)
    inside = y * ((a - 1) / x - (b - 1) / (1 - x))
    inside = ((1 - x).lt(reach) & ~b.lt(1)).select(-_beta_near_end(b, a, 1 - x, y), inside)
    return d * (x.lt(reach) & ~a.lt(1)).select(_beta_near_end(a, b, x, y), inside)
