"""Which functions of `math`, NumPy and `hawk.math` a kernel may call, and what each means."""

import functools
import math
from collections.abc import Callable, Hashable
from functools import partial, reduce

import numpy as np

import hawk.math
from hawk.frontend import builtins, intrinsics, numerics, tensors
from hawk.frontend.refusal import Refusal
from hawk.frontend.scalars import Scalars
from hawk.frontend.values import Kind, Num, Scalar, Tensor, constant, describe, is_array, is_scalar
from hawk.ir.nodes import Const
from hawk.ir.types import Type

#: Takes the `Scalars` to write with, and then the call's arguments.
Handler = Callable[..., object]


def handler(function: Hashable) -> Handler | None:
    return _handlers().get(function)


def method(owner: object, name: str) -> Handler | None:
    if is_array(owner):
        if name in ("reshape", "ravel", "flatten", "astype", "tolist"):
            return builtins.now(getattr(np.ndarray, name))
        return _ARRAY_METHODS.get(name)
    if isinstance(owner, list):
        return builtins.LIST_METHODS.get(name)
    return builtins.DICT_METHODS.get(name) if isinstance(owner, dict) else None


def _elementwise(name: str) -> Handler:
    function, count = numerics.FUNCTIONS[name]

    def apply(scalars: Scalars, *operands: object) -> object:
        if len(operands) != count:
            raise Refusal(f"in a kernel, {name} takes {count} arguments, not {len(operands)}")
        return tensors.elementwise(partial(function, scalars), *operands)

    return apply


def _clip(scalars: Scalars, a: object, a_min: object = None, a_max: object = None) -> object:
    for name, bound in (("maximum", a_min), ("minimum", a_max)):
        a = a if bound is None else _elementwise(name)(scalars, a, bound)
    return a


def _round(scalars: Scalars, a: object, decimals: object = 0) -> object:
    if constant(decimals) != 0:
        raise Refusal("in a kernel, np.round takes no digits; use round(x, digits)")
    return _elementwise("rint")(scalars, a)


def _log(scalars: Scalars, x: object, base: object = None) -> object:
    log = partial(_elementwise("log"), scalars)
    return log(x) if base is None else _elementwise("divide")(scalars, log(x), log(base))


def _hypot(scalars: Scalars, first: object, *rest: object) -> object:
    start = first if rest else _elementwise("fabs")(scalars, first)
    return reduce(partial(_elementwise("hypot"), scalars), rest, start)


def _dist(scalars: Scalars, p: object, q: object) -> object:
    return _hypot(scalars, *tensors.vector(_elementwise("subtract")(scalars, p, q), "dist"))


def _isclose(
    scalars: Scalars, a: object, b: object, *, rel_tol: object = 1e-9, abs_tol: object = 0.0
) -> Scalar:
    size, largest = partial(numerics.absolute, scalars), partial(numerics.maximum, scalars)
    a, b = builtins.float_(scalars, a), builtins.float_(scalars, b)
    gap = size(scalars.binary("sub", a, b))
    allowed = largest(scalars.binary("mul", rel_tol, largest(size(a), size(b))), abs_tol)
    near = scalars.binary(
        "and", scalars.compare("le", gap, allowed), numerics.isfinite(scalars, gap)
    )
    return scalars.binary("or", scalars.compare("eq", a, b), near)


def _vec(scalars: Scalars, first: object, *rest: object) -> Tensor:
    parts = [tensors.items_of(part) for part in (first, *rest)]
    if any(part.ndim > 1 for part in parts):
        raise Refusal("vec takes numbers and vectors; use np.array for a matrix")
    return Tensor(builtins.float_(scalars, x) for part in parts for x in part.flat)


def _array(scalars: Scalars, value: object, dtype: object = None) -> object:
    if not any(dtype is known for known in (None, float, np.float64, np.float32)):
        raise Refusal("an array in a kernel takes its type from its items; leave dtype out")
    result = tensors.array(scalars, value)
    return tensors.elementwise(partial(builtins.float_, scalars), result) if dtype else result


def _filled_like(number: float, scalars: Scalars, like: object) -> object:
    return tensors.elementwise(lambda x: scalars.cast(int(number), scalars.kind(x)), like)


def _dot(scalars: Scalars, a: object, b: object) -> object:
    if is_scalar(a) or is_scalar(b):
        return _elementwise("multiply")(scalars, a, b)
    return tensors.matmul(scalars, tensors.array(scalars, a), b)


def _cross(scalars: Scalars, a: object, b: object) -> Tensor:
    u, v = tensors.vector(a, "cross"), tensors.vector(b, "cross")
    if len(u) != 3 or len(v) != 3:
        raise Refusal(f"cross needs two vectors of 3, not {describe(a)} and {describe(b)}")
    times = partial(scalars.binary, "mul")
    pairs = ((1, 2), (2, 0), (0, 1))
    return Tensor(scalars.binary("sub", times(u[i], v[j]), times(u[j], v[i])) for i, j in pairs)


def _norm(scalars: Scalars, x: object) -> Scalar:
    items = [builtins.float_(scalars, item) for item in tensors.items_of(x).flat]
    return numerics.real_function("sqrt", scalars, tensors.dot(scalars, items, items))


def _over_items(function: Handler) -> Handler:
    return lambda scalars, a: function(scalars, list(tensors.items_of(a).flat))


def _reduction(function: Callable[[Scalars, object, object], Scalar]) -> Handler:
    def reduced(scalars: Scalars, items: list[Scalar]) -> Scalar:
        return reduce(partial(function, scalars), tensors.vector(items, "min or max"))

    return _over_items(reduced)


def _mean(scalars: Scalars, items: list[Scalar]) -> Scalar:
    return scalars.binary("div", builtins.total(scalars, items), len(items))


def _integer(type: Type, scalars: Scalars, x: object) -> Scalar:
    is_whole = not scalars.kind(x).type.is_float
    return Num(scalars.lift(x if is_whole else numerics.to_integer("trunc", scalars, x), type))


def _convert(scalars: Scalars, x: Scalar, type: Type) -> Num:
    return Num(scalars.lift(x, type) if isinstance(x, Num) else Const(type, x))


def _bitcast(scalars: Scalars, x: object, type: Type) -> Num:
    return Num(scalars.builder.op("bitcast", scalars.lift(x, scalars.kind(x).type), type=type))


def _primitive(name: str, scalars: Scalars, a: object, b: object) -> Num:
    return scalars.apply(name, Kind(scalars.numeric(a, b).type), a, b)


_ARRAY_METHODS: dict[str, Handler] = {
    "copy": lambda scalars, a: a,
    "dot": _dot,
    "clip": _clip,
    "sum": _over_items(builtins.total),
    "prod": _over_items(builtins.product),
    "mean": _over_items(_mean),
    "min": _reduction(numerics.minimum),
    "max": _reduction(numerics.maximum),
    "any": _over_items(builtins.any_),
    "all": _over_items(builtins.all_),
}


@functools.cache
def _handlers() -> dict[object, Handler]:
    table: dict[object, Handler] = dict(builtins.FUNCTIONS)
    for name in numerics.FUNCTIONS:
        # `math` spells the inverse functions with an a, and means something else by remainder.
        spellings = (np, name), (hawk.math, name), (math, name.replace("arc", "a"))
        for module, spelling in spellings:
            if hasattr(module, spelling) and (module, name) != (math, "remainder"):
                table[getattr(module, spelling)] = _elementwise(name)
    table |= {getattr(np, name): function for name, function in _ARRAY_METHODS.items()}
    constant_only = (
        *(math.comb, math.perm, math.factorial, math.gcd, math.lcm, math.isqrt, math.fsum),
        *(math.gamma, math.lgamma, math.ldexp, math.frexp, math.modf, math.nextafter, math.ulp),
        *(math.remainder, np.zeros, np.ones, np.full, np.eye, np.arange, np.linspace, np.finfo),
    )
    table |= {function: builtins.now(function) for function in constant_only}
    return table | {
        math.floor: partial(numerics.to_integer, "floor"),
        math.ceil: partial(numerics.to_integer, "ceil"),
        math.trunc: partial(numerics.to_integer, "trunc"),
        math.pow: _elementwise("float_power"),
        math.fmod: lambda scalars, a, b: numerics.fmod(scalars, builtins.float_(scalars, a), b),
        math.log: _log,
        math.hypot: _hypot,
        math.dist: _dist,
        math.isclose: _isclose,
        math.prod: builtins.product,
        np.round: _round,
        np.array: _array,
        np.asarray: _array,
        np.zeros_like: partial(_filled_like, 0),
        np.ones_like: partial(_filled_like, 1),
        np.matmul: _dot,
        np.cross: _cross,
        np.linalg.norm: _norm,
        np.float64: builtins.float_,
        np.bool_: builtins.FUNCTIONS[bool],
        np.int64: partial(_integer, Type.I64),
        np.int32: partial(_integer, Type.I32),
        np.uint32: partial(_integer, Type.U32),
        hawk.math.clip: _clip,
        hawk.math.vec: _vec,
        hawk.math.dot: _dot,
        hawk.math.cross: _cross,
        hawk.math.norm: _norm,
        hawk.math.sample_index: lambda scalars: Num(scalars.builder.op("sample")),
        hawk.math.step_index: lambda scalars: Num(scalars.builder.op("step")),
        intrinsics.type_of: lambda scalars, x: scalars.kind(x).type,
        intrinsics.bitcast: _bitcast,
        intrinsics.convert: _convert,
        intrinsics.mulhi: partial(_primitive, "mulhi"),
        intrinsics.quotient: partial(_primitive, "quotient"),
    }
