"""Which functions of `math`, NumPy and `hawk.math` a kernel may call, and what stands for each."""

import functools
import itertools
import math
from collections.abc import Callable, Hashable
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

import hawk.math
from hawk.frontend import (
    arrays,
    builtins,
    elementary,
    intrinsics,
    primitives,
    reductions,
    tables,
    tensors,
)
from hawk.frontend.elementary import Handler
from hawk.frontend.refusal import Refusal
from hawk.frontend.scalars import Scalars
from hawk.frontend.streams import Candidates, RandomStream
from hawk.frontend.values import (
    Kind,
    Num,
    Scalar,
    as_python,
    constant,
    describe,
    is_array,
    is_scalar,
    leaves,
)
from hawk.ir.nodes import FALSE, Const, Value
from hawk.ir.terms import Term
from hawk.ir.types import Type
from hawk.math import draws, linear, summaries
from hawk.passes.sortedness import order_of_pair

_CONSTANT_ONLY: tuple[Callable[..., object], ...] = (
    *(math.comb, math.perm, math.factorial, math.gcd, math.lcm, math.isqrt, math.fsum),
    *(math.gamma, math.lgamma, math.ldexp, math.frexp, math.modf, math.nextafter, math.ulp),
    *(math.remainder, np.zeros, np.ones, np.eye, np.identity, np.arange, np.linspace),
    *(np.broadcast_shapes, np.dtype, np.finfo, np.iinfo),
)


def handler(function: Hashable) -> Handler | None:
    return _handlers().get(function)


def written(function: Hashable) -> FunctionType | None:
    """The function in the kernel language that stands for one of `hawk.math` or of NumPy."""
    return _written().get(function)


def method(owner: object, name: str) -> Handler | None:
    if is_array(owner):
        return arrays.METHODS.get(name) or reductions.METHODS.get(name)
    if isinstance(owner, tables.TableView):
        return reductions.METHODS.get(name) if name in reductions.OF_TABLES else None
    if isinstance(owner, Num) and name == "item":
        return arrays.METHODS[name]
    if isinstance(owner, list):
        return builtins.LIST_METHODS.get(name)
    return builtins.DICT_METHODS.get(name) if isinstance(owner, dict) else None


def generator(scalars: Scalars, stream: RandomStream, seed: object) -> draws.Generator:
    if not is_scalar(seed) or not scalars.kind(seed).type.is_integer:
        raise Refusal(f"a seed is an integer, not {describe(seed)}; declare it Param[Index]")
    wide = seed if isinstance(seed, int) and seed >= 0 else Num(scalars.lift(seed, Type.I64))
    bits: Any = Num(scalars.lift(wide, Type.U64))
    return draws.Generator(bits, stream.tag, Candidates(stream))


def _draw(scalars: Scalars, seed: object, stream: RandomStream) -> Num:
    return Num(scalars.builder.op("draw", scalars.lift(seed, Type.U64), attribute=stream.attribute))


def _require(scalars: Scalars, condition: object, problem: object) -> None:
    if not isinstance(problem, str):  # it quotes a shape that only a run can tell
        raise Refusal(
            "this function takes vectors and matrices, not a table or a series; "
            "make one of its items, as in vec(t[0], t[1])"
        )
    holds = scalars.truth(condition)
    if holds == FALSE:
        raise Refusal(problem)
    scalars.builder.effect("check", holds, attribute=("value", problem))


def _order(scalars: Scalars, points: object) -> object:
    if isinstance(points, tables.TableView):
        return Num(points.order(scalars))
    if not any(isinstance(point, Num) and constant(point) is None for point in leaves(points)):
        return intrinsics.order(as_python(points, "the points"))
    items = tensors.items_of(points)
    type = scalars.kind(items.flat[0]).type
    values = [scalars.lift(point, type) for point in items]
    order: Value = Const(Type.I64, 0)
    for pair in itertools.pairwise(values):
        order = scalars.builder.op("or", order, order_of_pair(scalars.builder, *pair))
    return Num(order)


def _limited(scalars: Scalars, x: object, orders: int, is_sound: object) -> Num:
    operands = scalars.lift(x, Type.FLOAT), Const(Type.FLOAT, orders), scalars.truth(is_sound)
    return Num(scalars.builder.op("limited", *operands))


def _as_determinant(scalars: Scalars, value: object, rows: object) -> object:
    if not any(isinstance(item, Num) for item in leaves(rows)):
        return value
    builder, matrix = scalars.builder, tensors.items_of(tensors.array(scalars, rows))
    # The minors of the last rows, by their columns. Each serves all the larger ones.
    minors: dict[tuple[int, ...], Term] = {(): Term(builder, Const(Type.FLOAT, 1))}
    for size, row in enumerate(matrix[::-1], 1):
        items = [Term(builder, scalars.lift(item, Type.FLOAT)) for item in row]
        for columns in itertools.combinations(range(len(matrix)), size):
            terms = (
                items[c] * minors[columns[:k] + columns[k + 1 :]] for k, c in enumerate(columns)
            )
            minors[columns] = functools.reduce(lambda rest, term: term - rest, [*terms][::-1])
    whole = minors[(*range(len(matrix)),)].value
    return Num(builder.op("surrogate", scalars.lift(value, Type.FLOAT), whole))


def _convert(scalars: Scalars, x: Scalar, type: Type) -> Num:
    return Num(scalars.lift(x, type) if isinstance(x, Num) else Const(type, x))


def _bitcast(scalars: Scalars, x: object, type: Type) -> Num:
    return Num(scalars.builder.op("bitcast", scalars.lift(x, scalars.kind(x).type), type=type))


def _primitive(name: str, scalars: Scalars, a: object, b: object) -> Num:
    return scalars.apply(name, Kind(scalars.numeric(a, b).type), a, b)


def _atomic(name: str) -> Handler:
    return lambda scalars, table, index, value: tables.atomic(name, scalars, table, index, value)


@functools.cache
def _written() -> dict[object, FunctionType]:
    ours = (getattr(hawk.math, name) for name in hawk.math.__all__)
    table: dict[object, Any] = {
        function: function.__wrapped__ for function in ours if hasattr(function, "__wrapped__")
    }
    for module, names in (
        (np, ("interp", "outer", "searchsorted", "trace")),
        (np.linalg, ("cholesky", "det", "inv", "outer", "solve", "trace")),
    ):
        table |= {getattr(module, name): table[getattr(hawk.math, name)] for name in names}
    table |= {getattr(np, function.__name__): function for function in summaries.FUNCTIONS}
    table[np.linalg.matrix_power] = linear.matrix_power
    return table


@functools.cache
def _handlers() -> dict[object, Handler]:
    atomics = "atomic_add", "atomic_exchange", "atomic_max", "atomic_min"
    return {
        **builtins.FUNCTIONS,
        **elementary.handlers(),
        **arrays.handlers(),
        **reductions.handlers(),
        **{function: builtins.now(function) for function in _CONSTANT_ONLY},
        **{getattr(hawk.math, name): _atomic(name) for name in atomics},
        hawk.math.atomic_cas: lambda scalars, table, index, expected, value: tables.atomic(
            "atomic_cas", scalars, table, index, expected, value
        ),
        hawk.math.stop_gradient: primitives.stop_gradient,
        hawk.math.sample_index: lambda scalars: Num(scalars.builder.op("sample")),
        hawk.math.step_index: lambda scalars: Num(scalars.builder.op("step")),
        intrinsics.type_of: lambda scalars, x: scalars.kind(x).type,
        intrinsics.known: lambda scalars, value, what: as_python(value, what),
        intrinsics.require: _require,
        intrinsics.draw: _draw,
        intrinsics.limited: _limited,
        intrinsics.held: primitives.stop_gradient,
        intrinsics.as_determinant: _as_determinant,
        intrinsics.order: _order,
        intrinsics.bitcast: _bitcast,
        intrinsics.convert: _convert,
        intrinsics.mulhi: partial(_primitive, "mulhi"),
        intrinsics.quotient: partial(_primitive, "quotient"),
    }
