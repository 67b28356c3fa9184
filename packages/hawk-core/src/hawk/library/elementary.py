"""The functions of `math`, NumPy and `hawk.math` that work on numbers, or item by item."""

import math
from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

import hawk.math
from hawk.frontend.refusal import Refusal
from hawk.frontend.values import tensors
from hawk.frontend.values.model import Num, Scalar
from hawk.frontend.values.objects import constant
from hawk.frontend.values.scalars import Scalars
from hawk.ir import Type
from hawk.library import builtins, numerics
from hawk.library.builtins import Handler


def itemwise(name: str, scalars: Scalars, /, *operands: object) -> object:
    """Applies one of `numerics.FUNCTIONS` to each item."""
    function, count = numerics.FUNCTIONS[name]
    if len(operands) != count:
        takes = f"{count} arguments" if count > 1 else "1 argument"
        remedy = "test, a and b" if name == "where" else "just those"
        raise Refusal(f"in a kernel, {name} takes {takes}, not {len(operands)}; give {remedy}")
    return builtins.each(scalars, partial(function, scalars), *operands)


def clip(scalars: Scalars, a: object, a_min: object = None, a_max: object = None) -> object:
    """NumPy's `clip`."""
    if a_min is a_max is None:
        return builtins.each(scalars, lambda x: x, a)
    if a_min is not None:
        a = itemwise("maximum", scalars, a, a_min)
    return a if a_max is None else itemwise("minimum", scalars, a, a_max)


def _round(scalars: Scalars, a: object, decimals: object = 0) -> object:
    if constant(decimals) != 0:
        raise Refusal("in a kernel, np.round takes no digits; use round(x, digits)")
    return itemwise("rint", scalars, a)


def _log(scalars: Scalars, x: object, base: object = None) -> object:
    log = partial(itemwise, "log", scalars)
    return log(x) if base is None else itemwise("divide", scalars, log(x), log(base))


def _hypot(scalars: Scalars, first: object, *rest: object) -> object:
    start = first if rest else itemwise("fabs", scalars, first)
    return reduce(partial(itemwise, "hypot", scalars), rest, start)


def _dist(scalars: Scalars, p: object, q: object) -> object:
    return _hypot(scalars, *tensors.vector(itemwise("subtract", scalars, p, q), "dist"))


def _isclose(
    scalars: Scalars, a: object, b: object, *, rel_tol: object = 1e-9, abs_tol: object = 0.0
) -> Scalar:
    size, largest = partial(numerics.absolute, scalars), partial(numerics.maximum, scalars)
    a, b = builtins.float_(scalars, a), builtins.float_(scalars, b)
    gap = size(scalars.binary("sub", a, b))
    allowed = largest(scalars.binary("mul", rel_tol, largest(size(a), size(b))), abs_tol)
    is_within = scalars.compare("le", gap, allowed)
    near = scalars.binary("and", is_within, numerics.isfinite(scalars, gap))
    return scalars.binary("or", scalars.compare("eq", a, b), near)


def integer(type: Type, scalars: Scalars, x: object) -> Scalar:
    """`x` as an integer of `type`, as `np.int32(x)` gives."""
    is_whole = not scalars.is_float(x)
    return Num(scalars.lift(x if is_whole else numerics.to_integer("trunc", scalars, x), type))


def _by_name() -> Iterator[tuple[object, Handler]]:
    """Each function of `hawk.math`, NumPy and `math` that has a name in `numerics.FUNCTIONS`."""
    for name in numerics.FUNCTIONS:
        # `math` spells the inverse functions with an a, and means something else by remainder.
        for module, spelling in (np, name), (hawk.math, name), (math, name.replace("arc", "a")):
            if spelling in vars(module) and (module, name) != (math, "remainder"):
                yield getattr(module, spelling), partial(itemwise, name)


HANDLERS: dict[object, Handler] = {
    **dict(_by_name()),
    math.floor: partial(numerics.to_integer, "floor"),
    math.ceil: partial(numerics.to_integer, "ceil"),
    math.trunc: partial(numerics.to_integer, "trunc"),
    math.pow: partial(itemwise, "float_power"),
    math.fmod: lambda scalars, a, b: numerics.fmod(scalars, builtins.float_(scalars, a), b),
    math.log: _log,
    math.hypot: _hypot,
    math.dist: _dist,
    math.isclose: _isclose,
    math.prod: builtins.product,
    np.round: _round,
    np.clip: clip,
    np.float64: builtins.float_,
    np.bool_: builtins.bool_,
    np.int64: partial(integer, Type.I64),
    np.int32: partial(integer, Type.I32),
    np.uint32: partial(integer, Type.U32),
    hawk.math.clip: clip,
}
