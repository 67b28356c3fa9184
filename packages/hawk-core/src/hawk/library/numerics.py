"""The math functions on single numbers, by NumPy's names."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values.model import INT, Num, Scalar
from hawk.frontend.values.objects import constant
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.trees import as_python
from hawk.ir import Const, Type
from hawk.ir.builder import Builder
from hawk.ir.operations import OPERATIONS, Category
from hawk.ir.seams import SMOOTH
from hawk.passes.expand import expansion

_EXACT_POWERS_OF_TEN = 22


def real_function(name: str, scalars: Scalars, *operands: object) -> Scalar:
    """An operation on floats. Of constants it is a constant, with the bits that a run gives."""
    kind = scalars.real(*operands)
    if kind.weak and all(constant(x) is not None for x in operands):
        builder, values = Builder(), [scalars.lift(x, Type.F64) for x in operands]
        if OPERATIONS[name].category is Category.ROUTINE:
            value = expansion(builder, name, values, scalars.routines)
        else:
            value = builder.op(name, *values)
        if isinstance(value, Const):
            return value.value
    return scalars.apply(name, kind, *operands)


def to_integer(rounding: str, scalars: Scalars, x: object) -> Scalar:
    """Python's `int`, `round`, `math.floor` and their like."""
    if not scalars.is_float(x):
        return scalars.cast(x, INT)
    whole = real_function(rounding, scalars, x)
    if isinstance(whole, float) and math.isfinite(whole):
        return int(whole)
    inside = scalars.compare("le", -(2.0**63), whole), scalars.compare("lt", whole, 2.0**63)
    message = "a float is NaN, infinite or too large for an integer; np.floor keeps it a float"
    scalars.check(scalars.binary("and", *inside), "value", message)
    value = scalars.lift(whole, scalars.real(x).type)
    return Num(scalars.builder.op("convert", value, type=Type.I64), INT)


def round_(scalars: Scalars, x: object, ndigits: object = None) -> object:
    """Python's `round`."""
    if ndigits is None:
        return to_integer("rint", scalars, x)
    digits = as_python(ndigits, "the number of digits")
    if constant(x) is not None:
        return in_python(round, constant(x), digits)
    if not isinstance(digits, int) or not 0 <= digits <= _EXACT_POWERS_OF_TEN:
        raise Refusal(f"round takes 0 to {_EXACT_POWERS_OF_TEN} digits; write round(x / 100) * 100")
    if not scalars.is_float(x):
        return scalars.cast(x, scalars.numeric(x))
    scaled = scalars.binary("mul", x, 10.0**digits)
    whole = real_function("rint", scalars, scaled)
    with scalars.at_seam(SMOOTH):
        return _rounded(scalars, x, scaled, whole, digits)


def _rounded(scalars: Scalars, x: object, scaled: Scalar, whole: Scalar, digits: int) -> Scalar:
    # Python rounds the exact value, so the product's own error decides what looks like a tie.
    binary = scalars.binary
    error = real_function("fma", scalars, x, 10.0**digits, scalars.negative(scaled))
    tie = scalars.compare("eq", absolute(scalars, binary("sub", scaled, whole)), 0.5)
    away = binary("add", scaled, real_function("copysign", scalars, 0.5, error))
    away = real_function("rint", scalars, away)  # whole already; this gives it no slope
    whole = scalars.select(binary("and", tie, scalars.compare("ne", error, 0)), away, whole)
    rounded = real_function("copysign", scalars, binary("div", whole, 10.0**digits), x)
    return scalars.select(scalars.compare("lt", absolute(scalars, scaled), 2.0**53), rounded, x)


def absolute(scalars: Scalars, x: object) -> Scalar:
    if scalars.is_float(x):
        return real_function("abs", scalars, x)
    if isinstance(x, int):
        return abs(x)
    return scalars.select(scalars.compare("lt", x, 0), scalars.negative(x), x)


def sign(scalars: Scalars, x: object) -> Scalar:
    kind = scalars.numeric(x)
    otherwise = scalars.select(scalars.compare("eq", x, 0), 0, x)
    if kind.type.is_float or kind.type.is_signed:
        otherwise = scalars.select(scalars.compare("lt", x, 0), -1, otherwise)
    return scalars.select(scalars.compare("lt", 0, x), 1, otherwise)


def minimum(scalars: Scalars, a: object, b: object) -> Scalar:
    """The lesser number, as in NumPy: a NaN on either side is the result. A tie goes to `a`."""
    return _or_nan(scalars, scalars.select(scalars.is_less(b, a), b, a), b)


def maximum(scalars: Scalars, a: object, b: object) -> Scalar:
    """The greater number, with NaNs and ties as in `minimum`."""
    return _or_nan(scalars, scalars.select(scalars.is_less(a, b), b, a), b)


def _or_nan(scalars: Scalars, result: Scalar, x: object) -> Scalar:
    """`result`, or `x` if that is NaN."""
    return scalars.select(isnan(scalars, x), x, result)


def _ignoring_nan(choose: Callable[..., Scalar], scalars: Scalars, a: object, b: object) -> Scalar:
    return scalars.select(
        isnan(scalars, a), b, scalars.select(isnan(scalars, b), a, choose(scalars, a, b))
    )


def isnan(scalars: Scalars, x: object) -> Scalar:
    return scalars.is_float(x) and scalars.compare("ne", x, x)


def isinf(scalars: Scalars, x: object) -> Scalar:
    return scalars.is_float(x) and scalars.compare("eq", absolute(scalars, x), math.inf)


def isfinite(scalars: Scalars, x: object) -> Scalar:
    return not scalars.is_float(x) or scalars.compare("lt", absolute(scalars, x), math.inf)


def fmod(scalars: Scalars, a: object, b: object) -> Scalar:
    kind, x, y = scalars.numeric(a, b), constant(a), constant(b)
    if not kind.type.is_float:
        return scalars.integer_op("fmod", kind, a, b)
    if kind.weak and x is not None and y is not None:
        with np.errstate(all="ignore"):
            return float(np.fmod(float(x), float(y)))
    return scalars.apply("fmod", kind, a, b)


def _logical(name: str, scalars: Scalars, a: object, b: object = True) -> Scalar:
    return scalars.binary(name, scalars.flag(scalars.truth(a)), scalars.flag(scalars.truth(b)))


def _heaviside(scalars: Scalars, x: object, at_zero: object) -> Scalar:
    step = maximum(scalars, sign(scalars, scalars.to_float(x)), 0.0)
    return scalars.select(scalars.compare("eq", x, 0), at_zero, step)


_PRIMITIVES = ("sqrt", "floor", "ceil", "trunc", "rint", "copysign", "fma")

#: Each function's implementation and the number of its operands.
FUNCTIONS: dict[str, tuple[Callable[..., Scalar], int]] = {
    **{
        name: (partial(real_function, name), len(operation.rule.operands or ()))
        for name, operation in OPERATIONS.items()
        if name in _PRIMITIVES
        or (operation.category is Category.ROUTINE and Type.I64 not in operation.rule.over)
    },
    "absolute": (absolute, 1),
    "fabs": (partial(real_function, "abs"), 1),
    "sign": (sign, 1),
    "minimum": (minimum, 2),
    "maximum": (maximum, 2),
    "fmin": (partial(_ignoring_nan, minimum), 2),
    "fmax": (partial(_ignoring_nan, maximum), 2),
    "where": (Scalars.select, 3),
    "heaviside": (_heaviside, 2),
    "isnan": (isnan, 1),
    "isinf": (isinf, 1),
    "isfinite": (isfinite, 1),
    "signbit": (lambda s, x: s.compare("lt", real_function("copysign", s, 1.0, x), 0), 1),
    "fmod": (fmod, 2),
    "power": (lambda s, a, b: s.binary("power", a, b), 2),
    "float_power": (lambda s, a, b: s.binary("power", s.to_float(a), b), 2),
    "square": (lambda s, x: s.binary("mul", x, x), 1),
    "negative": (Scalars.negative, 1),
    "add": (lambda s, a, b: s.binary("add", a, b), 2),
    "subtract": (lambda s, a, b: s.binary("sub", a, b), 2),
    "multiply": (lambda s, a, b: s.binary("mul", a, b), 2),
    "divide": (lambda s, a, b: s.binary("div", a, b), 2),
    "floor_divide": (lambda s, a, b: s.binary("floordiv", a, b), 2),
    "remainder": (lambda s, a, b: s.binary("mod", a, b), 2),
    "logical_and": (partial(_logical, "and"), 2),
    "logical_or": (partial(_logical, "or"), 2),
    "logical_xor": (partial(_logical, "xor"), 2),
    "logical_not": (partial(_logical, "xor"), 1),
    "equal": (lambda s, a, b: s.compare("eq", a, b), 2),
    "not_equal": (lambda s, a, b: s.compare("ne", a, b), 2),
    "less": (lambda s, a, b: s.compare("lt", a, b), 2),
    "less_equal": (lambda s, a, b: s.compare("le", a, b), 2),
    "greater": (lambda s, a, b: s.compare("lt", b, a), 2),
    "greater_equal": (lambda s, a, b: s.compare("le", b, a), 2),
    **dict.fromkeys(("radians", "deg2rad"), (lambda s, x: s.binary("mul", x, math.pi / 180), 1)),
    **dict.fromkeys(("degrees", "rad2deg"), (lambda s, x: s.binary("mul", x, 180 / math.pi), 1)),
}
