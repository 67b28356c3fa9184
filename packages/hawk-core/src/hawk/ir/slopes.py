"""The derivative rules that are too long for their records in `hawk.ir.operations`.

A rule takes a change `d`, the operands and the result, all as `hawk.ir.terms.Term`s, and gives `d`
times one partial derivative. A product of scalars is its own transpose, so it serves both modes.
"""

import math
from typing import Any

LN2, LN10, _ERF_AT_ZERO = math.log(2), math.log(10), 2 / math.sqrt(math.pi)

FACTORS = (lambda d, a, b, *_: d * b), (lambda d, a, b, *_: d * a)
QUOTIENT = (lambda d, a, b, y: d / b), (lambda d, a, b, y: -(d / b) * y)


def same(d: Any, *_: Any) -> Any:
    return d


def opposite(d: Any, *_: Any) -> Any:
    return -d


def sign(x: Any) -> Any:
    """0 at 0, and NaN at NaN."""
    return x.lt(0).select(-1, x.le(0).select(0, x.eq(x).select(1, x)))


def over(x: Any, length: Any) -> Any:
    """`x / length`, which is taken to be 0 where there is no length."""
    return length.eq(0).select(0, x / length)


def of_base(d: Any, x: Any, y: Any, _: Any) -> Any:
    if y.constant is not None:
        return None if y.constant == 0 else d * (y * x.power(y.constant - 1))
    # 0**0 is 1 on both sides, so its slope is 0 and not 0 times inf.
    return d * (y * x.power((x.eq(0) & y.eq(0)).select(0, y - 1)))


def of_exponent(d: Any, x: Any, y: Any, power: Any) -> Any:
    return d * power * (x.eq(0) & ~y.lt(0)).select(1, x).log()


def of_angle(d: Any, across: Any, along: Any) -> Any:
    """`along / (across**2 + along**2)`, whose squares might overflow."""
    length = across.hypot(along)
    return d * (along / length / length)


def of_magnitude(d: Any, x: Any, _: Any, result: Any) -> Any:
    return d * (sign(x) * sign(result))


def of_modulus(d: Any, x: Any, y: Any, rest: Any) -> Any:
    return d * ((rest - x) / y).rint()


def of_tanh(d: Any, x: Any, _: Any) -> Any:
    """1 - tanh(x)**2 would cancel to nothing from x = 19 on."""
    small = (2 * x.lt(0).select(x, -x)).exp()  # unlike abs, this leaves the next derivatives right
    return d * (4 * small / ((1 + small) * (1 + small)))


def of_erf(d: Any, x: Any, _: Any) -> Any:
    return d * (_ERF_AT_ZERO * (-x * x).exp())


def _of_limited(d: Any, x: Any, orders: Any, is_sound: Any, _: Any) -> Any:
    if orders.constant:
        return d * x.limited(orders.constant - 1, is_sound)
    message = (
        "this derivative of det, beyond the first, is not available for a matrix above 8 x 8 that "
        "is so near to singular; split the determinant into smaller ones"
    )
    d.builder.effect("check", is_sound.value, attribute=("value", message))
    return None


LIMITED = _of_limited, None, None
