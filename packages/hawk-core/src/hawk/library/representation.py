"""The handlers of `gcd`, `ldexp`, `frexp` and `nextafter`, which work on how a number is held."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

import hawk.math
from hawk.frontend.refusal import Refusal
from hawk.frontend.values.identity import as_value
from hawk.frontend.values.model import INT, Num, Scalar
from hawk.frontend.values.objects import constant, is_array
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.trees import is_constant
from hawk.ir import Type
from hawk.ir.seams import SMOOTH
from hawk.library import builtins, numerics
from hawk.library.builtins import Handler


def _gcd_of_two(scalars: Scalars, a: object, b: object) -> Scalar:
    if scalars.is_float(a) or scalars.is_float(b):
        raise Refusal("gcd needs integers; use int(x), or declare it an Index")
    kind, x, y = scalars.numeric(a, b), constant(a), constant(b)
    if kind.weak and x is not None and y is not None:
        return math.gcd(int(x), int(y))
    return scalars.apply("gcd", kind, a, b)


def _gcd(scalars: Scalars, a: object, b: object) -> object:
    return builtins.each(scalars, partial(_gcd_of_two, scalars), a, b)


def _gcd_of_all(scalars: Scalars, *integers: object) -> object:
    return reduce(partial(_gcd, scalars), integers if len(integers) > 1 else (*integers, 0))


def _ldexp(scalars: Scalars, x: object, exponent: object) -> object:
    def scaled(x: object, exponent: object) -> Scalar:
        if scalars.is_float(exponent):
            raise Refusal("ldexp needs an integer as its exponent; use int(n), or x * exp2(n)")
        return numerics.real_function("ldexp", scalars, x, exponent)

    return builtins.each(scalars, scaled, x, exponent)


def _exponent(scalars: Scalars, x: object) -> Scalar:
    """frexp's exponent, as a float. It comes of a `floor`, so a solver sees where it jumps."""
    real, binary = numerics.real_function, scalars.binary
    with scalars.at_seam(SMOOTH):
        size = numerics.absolute(scalars, scalars.to_float(x))
        is_plain = binary("and", scalars.compare("ne", size, 0), numerics.isfinite(scalars, size))
        size = scalars.select(is_plain, size, 0.5)
    guess = real("floor", scalars, real("log2", scalars, size))
    with scalars.at_seam(SMOOTH):
        # Just below a power of two, the logarithm may round up to a whole number.
        scaled = real("ldexp", scalars, size, scalars.negative(guess))
        return binary("add", guess, scalars.compare("le", 1, scaled))


def _frexp(scalars: Scalars, x: object) -> object:
    def fraction(x: object) -> Scalar:
        return numerics.real_function("ldexp", scalars, x, scalars.negative(_exponent(scalars, x)))

    def exponent(x: object) -> Scalar:
        found = _exponent(scalars, x)
        return Num(scalars.lift(found, Type.I64), INT) if isinstance(found, Num) else int(found)

    parts = (builtins.each(scalars, part, x) for part in (fraction, exponent))
    return tuple(as_value(scalars, part) if is_array(part) else part for part in parts)


def _nextafter(scalars: Scalars, x: object, y: object) -> object:
    """Even of constants it is an operation, since the neighbour depends on the precision."""

    def one(x: object, y: object) -> Scalar:
        return scalars.apply("nextafter", scalars.real(x, y), x, y)

    return builtins.each(scalars, one, x, y)


def _of_math(function: Callable[..., Any], handler: Handler) -> Handler:
    """Leaves constants to Python, whose integers have no bound."""

    def handle(scalars: Scalars, *args: object, **named: object) -> object:
        if named or is_constant(args):
            return builtins.on_constants(function, scalars, *args, **named)
        return handler(scalars, *args)

    return handle


HANDLERS: dict[object, Handler] = {
    **dict.fromkeys((np.gcd, hawk.math.gcd), _gcd),
    **dict.fromkeys((math.ldexp, np.ldexp, hawk.math.ldexp), _ldexp),
    **dict.fromkeys((math.frexp, np.frexp, hawk.math.frexp), _frexp),
    math.gcd: _of_math(math.gcd, _gcd_of_all),
    **dict.fromkeys((np.nextafter, hawk.math.nextafter), _nextafter),
    math.nextafter: _of_math(math.nextafter, _nextafter),
}
