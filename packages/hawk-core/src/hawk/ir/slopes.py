"""The derivative rules that are too long for their records in `hawk.ir.operations`.

A rule takes a change `d`, the operands and the result, all as `hawk.ir.terms.Term`s, and gives `d`
times one partial derivative. A product of scalars is its own transpose, so it serves both modes.
"""

import math
from collections.abc import Callable
from importlib import import_module

from hawk.ir.terms import Term

#: The rule for one operand. It gives None where the slope is 0 for certain.
Slope = Callable[..., Term | None]

LN2, LN10, _ERF_AT_ZERO = math.log(2), math.log(10), 2 / math.sqrt(math.pi)

FACTORS = (lambda d, a, b, *_: d * b), (lambda d, a, b, *_: d * a)
QUOTIENT = (lambda d, a, b, y: d / b), (lambda d, a, b, y: -(d / b) * y)
HYPOT = (lambda d, a, b, y: d * over(a, y)), (lambda d, a, b, y: d * over(b, y))
ANGLE = (lambda d, a, b, y: _of_angle(d, a, b)), (lambda d, a, b, y: _of_angle(-d, b, a))
LOWER_GAMMA = (
    lambda d, a, x, y: d * a.gammainc_by_shape(x),
    lambda d, a, x, y: d * a.gamma_density(x),
)
UPPER_GAMMA = (
    lambda d, a, x, y: -d * a.gammainc_by_shape(x),
    lambda d, a, x, y: -d * a.gamma_density(x),
)


def special(name: str) -> Slope:
    """Gives a rule of `hawk.ir.special_slopes`, which is imported only when it is applied."""
    return lambda *terms: getattr(import_module("hawk.ir.special_slopes"), name)(*terms)


def same(d: Term, *_: Term) -> Term:
    return d


def opposite(d: Term, *_: Term) -> Term:
    return -d


def sign(x: Term) -> Term:
    """Gives -1 or 1, or 0 at 0 and NaN at NaN."""
    return x.lt(0).select(-1, x.le(0).select(0, x.eq(x).select(1, x)))


def over(x: Term | float, length: Term) -> Term:
    """Gives `x / length`, or 0 where the length is 0."""
    return length.eq(0).select(0, x / length)


def of_base(d: Term, x: Term, y: Term, power: Term) -> Term | None:
    """The rule of `x ** y` for `x`."""
    if y.constant is not None and y.constant < 0 and y.constant % 1 > 0:
        # This overflows and underflows only where the slope does. -0.0 has the powers of 0.0.
        return d * (y * (power / (x + 0.0)))
    if y.constant is not None:
        return None if y.constant == 0 else d * (y * x.power(y.constant - 1))
    # 0**0 is 1 on both sides, so its slope is 0 and not 0 times inf.
    return d * (y * x.power((x.eq(0) & y.eq(0)).select(0, y - 1)))


def of_exponent(d: Term, x: Term, y: Term, power: Term) -> Term:
    """The rule of `x ** y` for `y`."""
    return d * power * (x.eq(0) & ~y.lt(0)).select(1, x).log()


def _of_angle(d: Term, across: Term, along: Term) -> Term:
    """Gives `d * along / (across**2 + along**2)`, without squares that might overflow."""
    length = across.hypot(along)
    return d * (along / length / length)


def of_magnitude(d: Term, x: Term, _: Term, result: Term) -> Term:
    """The rule of `copysign` for its first operand."""
    return d * (sign(x) * sign(result))


def of_modulus(d: Term, x: Term, y: Term, rest: Term) -> Term:
    """The rule of `mod` and `fmod` for the divisor."""
    return d * ((rest - x) / y).rint()


def of_tanh(d: Term, x: Term, _: Term) -> Term:
    """The rule of `tanh`, by exp(-2 * abs(x)): 1 - tanh(x)**2 cancels to 0 from x = 19 on."""
    small = (2 * x.lt(0).select(x, -x)).exp()  # unlike abs, this leaves the next derivatives right
    return d * (4 * small / ((1 + small) * (1 + small)))


def of_erf(d: Term, x: Term, _: Term) -> Term:
    """The rule of `erf`."""
    return d * (_ERF_AT_ZERO * (-x * x).exp())


def of_xlogy(d: Term, x: Term, y: Term, _: Term) -> Term:
    """The rule of `xlogy` for `y`."""
    return d * (x.eq(0) & y.eq(0)).select(0, x / y)


def of_limited(d: Term, x: Term, orders: Term, is_sound: Term, _: Term) -> Term | None:
    """The rule of `limited`: it counts the orders down, and after the last checks `is_sound`."""
    if orders.constant:
        return d * x.limited(orders.constant - 1, is_sound)
    message = (
        "the det, qr, eigh or lstsq on this line has no derivative of so high an order, or none at "
        "a matrix so near to singular or to having equal eigenvalues; take fewer derivatives, or "
        "use solve, cholesky or slogdet, which have them all"
    )
    d.builder.check(is_sound.value, message)
    return None
