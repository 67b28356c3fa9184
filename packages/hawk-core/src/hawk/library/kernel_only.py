"""The handlers of the functions that exist only in a kernel: atomics, indices and intrinsics."""

import itertools
import math
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

import hawk.math
from hawk.frontend.refusal import Refusal
from hawk.frontend.values import reshaping, sweeps, tensors
from hawk.frontend.values.buffers import Shape, View, exceeds, origins_of, with_origins
from hawk.frontend.values.identity import is_value
from hawk.frontend.values.iteration import LoopedRange, WrittenOut
from hawk.frontend.values.model import INT, FormatString, Num, NumberKind, Scalar, Tensor
from hawk.frontend.values.objects import describe, from_python, is_array, is_scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.tables import TableView
from hawk.frontend.values.trees import as_python, float_values, is_constant, leaves, map_leaves
from hawk.ir import FALSE, Const, Type, Value
from hawk.ir.memory import SMALL
from hawk.ir.terms import Term
from hawk.library.builtins import Handler, each, on_constants
from hawk.math import intrinsics
from hawk.passes.promote import MOST_ITEMS
from hawk.passes.sortedness import order_of_pair


def seed_bits(scalars: Scalars, seed: object) -> Num:
    """The argument of `rng`, as a uint64."""
    if not is_scalar(seed) or not scalars.kind(seed).type.is_integer:
        raise Refusal(f"a seed is an integer, not {describe(seed)}; declare it Param[Index]")
    wide = seed if isinstance(seed, int) and seed >= 0 else Num(scalars.lift(seed, Type.I64))
    return Num(scalars.lift(wide, Type.U64))


def _draw(scalars: Scalars, seed: object, tag: object) -> Num:
    attribute = (str(as_python(tag, "a stream")),)
    return Num(scalars.builder.op("draw", scalars.lift(seed, Type.U64), attribute=attribute))


def _require(scalars: Scalars, condition: object, problem: object) -> None:
    if isinstance(problem, FormatString) and scalars.has_arrays:  # a size that only a run can tell
        problem = problem.template.format(*["?"] * len(problem.numbers))
    if not isinstance(problem, str):
        raise Refusal(
            "this function takes vectors and matrices, not a table or a series; "
            "make one of its items, as in vec(t[0], t[1])"
        )
    holds = scalars.truth(condition)
    if holds == FALSE:
        raise Refusal(problem)
    scalars.builder.check(holds, problem)


def _order(scalars: Scalars, points: object) -> object:
    if isinstance(points, TableView):
        return Num(points.order(scalars))
    if is_constant(points):
        return intrinsics.order(as_python(points, "the points"))
    if isinstance(points, View) and points.is_large:
        return _order_by_loop(scalars, points)
    items = tensors.items_of(points)
    type = scalars.kind(items.flat[0]).type
    values = [scalars.lift(point, type) for point in items]
    order: Value = Const(Type.I64, 0)
    for pair in itertools.pairwise(values):
        order = scalars.builder.op("or", order, order_of_pair(scalars.builder, *pair))
    return Num(order)


def _order_by_loop(scalars: Scalars, points: View) -> Scalar:
    def step(found: Sequence[Scalar], at: Shape) -> list[Scalar]:
        pair = points.load(*at), points.load(scalars.heap.integer("add", at[0], 1))
        own = Num(order_of_pair(scalars.builder, *(point.value for point in pair)))
        return [scalars.binary("or", found[0], own)]

    return sweeps.fold(scalars, (scalars.heap.integer("sub", points.shape[0], 1),), step, [0])[0]


def _limited(scalars: Scalars, x: object, orders: int, is_sound: object) -> Num:
    operands = scalars.lift(x, Type.FLOAT), Const(Type.FLOAT, orders), scalars.truth(is_sound)
    return Num(scalars.builder.op("limited", *operands))


def _surrogate(scalars: Scalars, value: object, like: object) -> object:
    if not isinstance(like, Num):
        return value
    type = scalars.real(value).type
    return Num(scalars.builder.op("surrogate", *(scalars.lift(x, type) for x in (value, like))))


def _folded(scalars: Scalars, function: object, *constants: object) -> object:
    with np.errstate(all="ignore"):
        result = on_constants(function, scalars, *constants)
    return (*map(from_python, result),) if isinstance(result, tuple) else result


def _tangent_error(scalars: Scalars, *operands: object) -> object:
    return each(scalars, partial(scalars.apply, "tangent_error", NumberKind(Type.FLOAT)), *operands)


def _as_determinant(scalars: Scalars, value: object, rows: object) -> object:
    if not any(isinstance(item, Num) for item in leaves(rows)):
        return value
    builder, matrix = scalars.builder, tensors.items_of(tensors.array(scalars, rows))
    # The minors of the last rows, by their columns. Each serves all the larger ones.
    minors: dict[tuple[int, ...], Term] = {(): Term(builder, Const(Type.FLOAT, 1))}
    for size, row in enumerate(matrix[::-1], 1):
        items = [Term(builder, scalars.lift(item, Type.FLOAT)) for item in row]
        for columns in itertools.combinations(range(len(matrix)), size):
            terms = [items[c] * minors[tuple(d for d in columns if d != c)] for c in columns]
            minors[columns] = reduce(lambda rest, term: term - rest, reversed(terms))
    whole = minors[(*range(len(matrix)),)].value
    return Num(builder.op("surrogate", scalars.lift(value, Type.FLOAT), whole))


def _convert(scalars: Scalars, x: object, type: Type) -> object:
    def converted(item: Scalar) -> Num:
        return Num(scalars.lift(item, type) if isinstance(item, Num) else Const(type, item))

    return x if isinstance(x, View) and x.kind.type is type else each(scalars, converted, x)


def _unset(scalars: Scalars, *shape: int, type: Type = Type.FLOAT) -> View:
    lengths = (shape, shape) if is_constant(shape) else reshaping.checked_shape(scalars, shape)
    array = scalars.heap.new(NumberKind(type), *lengths)
    array.store([0] * len(shape), Const(type))  # its life begins here, even outside a loop
    array.buffers[0].known.clear()
    return array


def _indexable(scalars: Scalars, v: object, is_wide: bool = False) -> View:
    if is_wide and not isinstance(v, View):
        v = v if isinstance(v, np.ndarray) else tensors.array(scalars, v)
        if sweeps.kind_of(scalars, v).type.is_float:
            if not is_constant(v):
                return sweeps.in_memory(scalars, _convert(scalars, v, Type.F64))
            items = np.asarray(as_python(v, "this array"), np.float64)
            buffer = scalars.heap.constants(NumberKind(Type.F64), items)
            return View.of(scalars.heap, buffer, items.shape, items.shape)
    if isinstance(v, View) and not (v.buffers[0].stays_in_memory or exceeds(v.bounds, MOST_ITEMS)):
        v = v.snapshot()
    return sweeps.in_memory(scalars, v)


def _is_wide(value: object) -> bool:
    return is_array(value) and math.prod(tensors.shape_of(value)) > SMALL


def _as_vector(scalars: Scalars, items: object) -> object:
    items = sweeps.computed(scalars, items)
    if not (sweeps.is_large(items) and _is_wide(items)):
        return Tensor(tensors.items_of(items).flat)
    return sweeps.in_memory(scalars, items).with_origins(frozenset())


def _housed(scalars: Scalars, values: object, homes: object = None) -> object:
    targets = leaves(homes)

    def moved(value: object) -> object:
        home = next(targets, None)
        if not _is_wide(value):
            return value
        if not isinstance(home, View):
            return sweeps.copied(scalars, value).with_origins(frozenset())
        sweeps.assign(scalars, home, value)
        return home

    return map_leaves(moved, values)


def _looped(scalars: Scalars, *bounds: Scalar, is_flattened: bool = False) -> LoopedRange:
    start, stop = (scalars.cast(x, INT) for x in (0, *bounds)[-2:])
    return LoopedRange(start, scalars.heap.integer("sub", stop, start), is_flattened=is_flattened)


def _bitcast(scalars: Scalars, x: object, type: Type) -> Num:
    return Num(scalars.builder.op("bitcast", scalars.lift(x, scalars.kind(x).type), type=type))


def _primitive(name: str, scalars: Scalars, a: object, b: object) -> Num:
    """An IR operation on two integers of one type, with no check."""
    return scalars.apply(name, NumberKind(scalars.numeric(a, b).type), a, b)


def _stop_gradient(scalars: Scalars, x: object) -> object:
    def detached(leaf: object) -> object:
        if isinstance(leaf, TableView):
            raise Refusal("stop_gradient takes numbers and vectors, not a table; pass it an item")
        if isinstance(leaf, View):
            copy = sweeps.copied(scalars, sweeps.elementwise(scalars, detached, leaf))
            return with_origins(copy, origins_of(leaf)) if is_value(leaf) else copy
        values = float_values(leaf)
        return Num(scalars.builder.op("detach", *values, type=values[0].type)) if values else leaf

    return map_leaves(detached, x)


def _atomic(name: str, scalars: Scalars, table: object, index: object, *values: object) -> object:
    if not isinstance(table, TableView):
        raise Refusal(
            f"{name} takes a Mutable[Table[...]], an index and a value, not {describe(table)}; "
            "pass the table itself, and its index apart"
        )
    return table.narrowed(scalars, index).change(scalars, name, *values)


def _atomic_of_one(name: str) -> Handler:
    """The handler of an atomic operation that takes one value."""
    return lambda scalars, table, index, value: _atomic(name, scalars, table, index, value)


_ATOMICS = "atomic_add", "atomic_exchange", "atomic_max", "atomic_min"

#: These say themselves whether they give an array or a value.
PLACING = intrinsics.unset, intrinsics.indexable, intrinsics.as_vector

HANDLERS: dict[object, Handler] = {
    **{getattr(hawk.math, name): _atomic_of_one(name) for name in _ATOMICS},
    hawk.math.atomic_cas: lambda scalars, table, index, expected, value: _atomic(
        "atomic_cas", scalars, table, index, expected, value
    ),
    hawk.math.stop_gradient: _stop_gradient,
    hawk.math.sample_index: lambda scalars: Num(scalars.builder.op("sample")),
    hawk.math.step_index: lambda scalars: Num(scalars.builder.op("step")),
    intrinsics.type_of: lambda scalars, x: scalars.kind(x).type,
    intrinsics.known: lambda scalars, value, what: as_python(value, what),
    intrinsics.is_known: lambda scalars, value: is_constant(value),
    intrinsics.is_writable: lambda scalars, value: is_array(value) and not is_value(value),
    intrinsics.require: _require,
    intrinsics.draw: _draw,
    intrinsics.surrogate: lambda scalars, value, like: each(
        scalars, partial(_surrogate, scalars), value, like
    ),
    intrinsics.no_slope: lambda scalars, reason: Num(
        scalars.builder.op("missing", type=Type.FLOAT, attribute=(reason,))
    ),
    intrinsics.folded: _folded,
    intrinsics.tangent_error: _tangent_error,
    intrinsics.looped: _looped,
    intrinsics.flattened: partial(_looped, is_flattened=True),
    intrinsics.written_out: lambda scalars, *bounds: WrittenOut(
        range(*as_python(bounds, "a bound"))
    ),
    intrinsics.unset: _unset,
    intrinsics.housed: _housed,
    intrinsics.indexable: _indexable,
    intrinsics.as_vector: _as_vector,
    intrinsics.limited: _limited,
    intrinsics.as_determinant: _as_determinant,
    intrinsics.order: _order,
    intrinsics.bitcast: _bitcast,
    intrinsics.convert: _convert,
    intrinsics.mulhi: partial(_primitive, "mulhi"),
    intrinsics.quotient: partial(_primitive, "quotient"),
}
