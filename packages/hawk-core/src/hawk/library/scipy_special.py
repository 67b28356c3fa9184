"""What the functions of `scipy.special` mean in a kernel, by name. A call of one loads this."""

import math
from functools import partial

import hawk.math
from hawk.frontend.refusal import Refusal
from hawk.frontend.values.model import Num, Scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.trees import as_python, is_constant
from hawk.ir import Type
from hawk.ir.seams import SMOOTH
from hawk.library import builtins, numerics
from hawk.library.builtins import Handler
from hawk.library.elementary import itemwise
from hawk.library.numerics import real_function

_HIGHEST_POLYGAMMA = 30


def _factorial(scalars: Scalars, n: object) -> Scalar:
    value = real_function("gamma", scalars, scalars.binary("add", n, 1))
    return scalars.select(scalars.compare("lt", n, 0), 0.0, value)


def _loggamma(scalars: Scalars, x: object) -> Scalar:
    with scalars.at_seam(SMOOTH):
        is_negative = scalars.compare("lt", x, 0)
    return scalars.select(is_negative, math.nan, real_function("lgamma", scalars, x))


def _beta(scalars: Scalars, a: object, b: object) -> Scalar:
    """Its sign is that of three gammas, each negative where its floor is negative and odd."""
    binary, value = scalars.binary, real_function("betaln", scalars, a, b)
    with scalars.at_seam(SMOOTH):
        odd: Scalar = False
        for x in a, b, binary("add", a, b):
            half = binary("mul", real_function("floor", scalars, x), 0.5)
            is_odd = scalars.compare("ne", real_function("floor", scalars, half), half)
            odd = binary("xor", odd, binary("and", is_odd, scalars.compare("lt", x, 0)))
    odd = binary("and", odd, numerics.isfinite(scalars, value))
    return binary("mul", scalars.select(odd, -1.0, 1.0), real_function("exp", scalars, value))


def _erfcinv(scalars: Scalars, y: object) -> Scalar:
    quantile = real_function("ndtri", scalars, scalars.binary("mul", y, 0.5))
    return scalars.binary("mul", quantile, -math.sqrt(0.5))


def _log_expit(scalars: Scalars, x: object) -> Scalar:
    return scalars.negative(
        real_function("logaddexp", scalars, 0.0, scalars.binary("mul", x, -1.0))
    )


def _order(name: str, given: object, highest: int) -> int:
    order = as_python(given, f"the order of {name}")
    if not isinstance(order, int | float) or order not in range(highest + 1):
        raise Refusal(f"in a kernel, {name} has no order {order}; give one from 0 to {highest}")
    return int(order)


def _polygamma(scalars: Scalars, n: object, x: object) -> object:
    order = _order("polygamma", n, _HIGHEST_POLYGAMMA)
    if order == 0:
        return itemwise("digamma", scalars, x)
    factor = -((-1.0) ** order) * math.factorial(order)

    def one(scalars: Scalars, x: object) -> Scalar:
        return scalars.binary("mul", real_function("zeta", scalars, order + 1, x), factor)

    return _widely(one, scalars, x)


def _bessel(name: str, ours: str, scalars: Scalars, v: object, z: object) -> object:
    return itemwise(ours.format(_order(name, v, 1)), scalars, z)


def _widely(function: Handler, scalars: Scalars, *operands: object) -> object:
    """Applies a function to each item in float64, so that float32 rounds only its result."""

    def one(*items: object) -> object:
        if is_constant(items):
            return function(scalars, *map(scalars.to_float, items))
        result = function(scalars, *(Num(scalars.lift(x, Type.F64)) for x in items))
        return scalars.cast(result, scalars.real(*items))

    return builtins.each(scalars, one, *operands)


def _of_one(function: Handler) -> Handler:
    return lambda scalars, x: builtins.each(scalars, partial(function, scalars), x)


#: Those that SciPy shares with `hawk.math` mean the same. Its `zeta` is more than ours.
_SHARED = numerics.FUNCTIONS.keys() & hawk.math.__all__

HANDLERS: dict[str, Handler] = {
    **{name: partial(itemwise, name) for name in _SHARED},
    "gammaln": partial(itemwise, "lgamma"),
    "psi": partial(itemwise, "digamma"),
    "factorial": lambda scalars, n: _widely(_factorial, scalars, n),
    "loggamma": _of_one(_loggamma),
    "erfcinv": lambda scalars, y: _widely(_erfcinv, scalars, y),
    "log_expit": _of_one(_log_expit),
    "beta": lambda scalars, a, b: _widely(_beta, scalars, a, b),
    "polygamma": _polygamma,
    "jv": partial(_bessel, "jv", "j{}"),
    "iv": partial(_bessel, "iv", "i{}"),
    "ive": partial(_bessel, "ive", "i{}e"),
}
