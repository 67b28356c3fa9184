"""The functions and methods that combine an array's items: sums, extremes, products and norms."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

import hawk.math
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import products, reshaping, sweeps, tensors, views
from hawk.frontend.values.buffers import Shape, View
from hawk.frontend.values.iteration import RuntimeSequence, fold_table, runtime_sequence
from hawk.frontend.values.model import NumberKind, Scalar, Tensor
from hawk.frontend.values.objects import constant, describe, is_array, is_scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.table_arrays import as_array
from hawk.frontend.values.tables import TableView
from hawk.frontend.values.trees import as_python
from hawk.ir import Type
from hawk.library import builtins, numerics
from hawk.library.builtins import Handler
from hawk.library.elementary import itemwise

_Fold = Callable[[Scalars, list[Scalar]], object]
_Loop = Callable[[Scalars, View], Any]
_Item = Callable[..., Scalar]


def _dot(scalars: Scalars, a: object, b: object) -> object:
    if is_scalar(a) or is_scalar(b):
        return itemwise("multiply", scalars, a, b)
    return _matmul(scalars, a, b)


def _matmul(scalars: Scalars, a: object, b: object) -> object:
    return products.matmul(
        scalars, a if is_array(a) and scalars.has_arrays else tensors.array(scalars, a), b
    )


def _cross(scalars: Scalars, a: object, b: object) -> Tensor:
    u, v = tensors.vector(a, "cross"), tensors.vector(b, "cross")
    if len(u) != 3 or len(v) != 3:
        raise Refusal(
            f"cross needs two vectors of 3, not {describe(a)} and {describe(b)}; "
            "give each 3 numbers, or in the plane write a[0] * b[1] - a[1] * b[0]"
        )
    times = partial(scalars.binary, "mul")
    pairs = ((1, 2), (2, 0), (0, 1))
    return Tensor(scalars.binary("sub", times(u[i], v[j]), times(u[j], v[i])) for i, j in pairs)


def _mean(scalars: Scalars, items: list[Scalar]) -> Scalar:
    floats = [builtins.float_(scalars, item) for item in items]  # integers could wrap
    return scalars.binary("div", builtins.total(scalars, floats), len(items))


def _widened(fold: _Fold, scalars: Scalars, items: list[Scalar]) -> object:
    """`fold` with the narrow integers as int64s, in which NumPy sums and multiplies them."""
    narrow, wide = (Type.I32, Type.U32), NumberKind(Type.I64)
    items = [scalars.cast(x, wide) if scalars.kind(x).type in narrow else x for x in items]
    return fold(scalars, items)


def _along_axes(
    fold: _Fold, loop: _Loop, scalars: Scalars, a: object, axis: object, keepdims: object
) -> object:
    """Applies `fold`, or for a large array `loop`, along the axes that NumPy's `axis` names."""
    axis, keepdims = as_python((axis, keepdims), "an axis")
    items: Any = (
        sweeps.in_memory(scalars, a) if sweeps.needs_loop(scalars, a) else tensors.items_of(a)
    )
    every = range(len(items.shape))
    if axis is not None and (not every or isinstance(axis, float)):
        raise Refusal(
            f"the second argument is an axis, and {describe(a)} has no axis {axis}; leave it "
            "out, or for the lesser or greater of two use np.minimum or np.maximum"
        )
    axes = every if axis is None else in_python(normalize_axis_tuple, axis, len(every))
    kept = [i for i in every if i not in axes]
    shape = tuple(1 if i in axes else items.shape[i] for i in (every if keepdims else kept))
    if isinstance(items, View):
        moved = views.transposed(items, [*kept, *axes])

        def item(at: Shape) -> Any:
            return loop(scalars, moved.part([at[i] for i in kept] if keepdims else at))

        bounds = tuple(1 if i in axes else items.bounds[i] for i in (every if keepdims else kept))
        return sweeps.copied(scalars, sweeps.Pending(shape, bounds, item)) if shape else item(())
    length = math.prod(items.shape[i] for i in axes)
    rows = items.transpose(*kept, *axes).reshape(math.prod(shape), length)
    return tensors.shaped([fold(scalars, list(row)) for row in rows], shape)


def _extreme(choose: Callable[..., Scalar], scalars: Scalars, items: list[Scalar]) -> Scalar:
    return reduce(partial(choose, scalars), tensors.vector(items, "min or max"))


def _index_of_extreme(least: bool, scalars: Scalars, items: list[Scalar]) -> Scalar:
    """`argmin` or `argmax`. As in NumPy, the first of equals wins, and so does the first NaN."""
    place: Scalar = 0
    best, *rest = tensors.vector(items, "argmin or argmax")
    for i, item in enumerate(rest, 1):
        stays = _stays(least, scalars, best, item)
        place, best = scalars.select(stays, place, i), scalars.select(stays, best, item)
    return place


def _stays(least: bool, scalars: Scalars, best: Scalar, item: Scalar) -> Scalar:
    no_better = scalars.compare("le", *((best, item) if least else (item, best)))
    return scalars.binary("or", no_better, numerics.isnan(scalars, best))


def _length(order: object, scalars: Scalars, items: list[Scalar]) -> object:
    """A vector's norm of the given order."""
    items = [builtins.float_(scalars, item) for item in items]
    if order not in (1, math.inf):
        squares = tensors.dot(scalars, items, items) if items else 0.0
        name = "root" if constant(squares) is None else "sqrt"
        return numerics.real_function(name, scalars, squares)
    sizes = [numerics.absolute(scalars, item) for item in items]
    return builtins.total(scalars, sizes) if order == 1 else _FOLDS["max"](scalars, sizes)


def _norm(
    scalars: Scalars, x: object, ord: object = None, axis: object = None, keepdims: object = False
) -> object:
    order, axis = as_python((ord, axis), "the order or the axis of a norm")
    of_vectors = (
        isinstance(axis, int)
        or len((x if isinstance(x, View | np.ndarray) else tensors.items_of(x)).shape) == 1
    )
    if order not in ((None, 1, 2, math.inf) if of_vectors else (None, "fro")):
        raise Refusal(
            "in a kernel, a vector has the norms 1, 2 and inf, and a matrix has 'fro'; "
            f"write the norm {order!r} of {describe(x)} out"
        )
    return _along_axes(
        partial(_length, order), partial(_length_by_loop, order), scalars, x, axis, keepdims
    )


_FOLDS: dict[str, _Fold] = {
    "sum": partial(_widened, builtins.total),
    "prod": partial(_widened, builtins.product),
    "mean": _mean,
    "min": partial(_extreme, numerics.minimum),
    "max": partial(_extreme, numerics.maximum),
    "argmin": partial(_index_of_extreme, True),
    "argmax": partial(_index_of_extreme, False),
    "any": partial(builtins.fold_truths, "or"),
    "all": partial(builtins.fold_truths, "and"),
}
#: For each reduction of a table, the step from one item to the next, and what none give.
_OF_TABLES: dict[str, tuple[str, Scalar | None]] = {
    "sum": ("add", 0),
    "prod": ("multiply", 1),
    "mean": ("add", 0.0),
    "min": ("minimum", None),
    "max": ("maximum", None),
    "any": ("logical_or", False),
    "all": ("logical_and", True),
}


def _by_loop(name: str, scalars: Scalars, a: View, item: _Item | None = None) -> Any:
    """The reduction `name` of all of an array in memory, or of a function of each item."""
    read, count = item or a.load, builtins.product(scalars, a.shape)
    if name in ("min", "max", "argmin", "argmax"):
        has_items = scalars.truth(scalars.compare("lt", 0, count))
        scalars.builder.check(has_items, f"{name} needs an array that is not empty")
    first: Any = read(*[0] * len(a.shape))
    if name.startswith("arg"):

        def choose(totals: Sequence[Scalar], at: Shape) -> list[Scalar]:
            (best, place, seen), x = totals, read(*at)
            stays = _stays(name == "argmin", scalars, best, x)
            chosen = scalars.select(stays, best, x), scalars.select(stays, place, seen)
            return [*chosen, scalars.binary("add", seen, 1)]

        return sweeps.fold(scalars, a.shape, choose, [first, 0, 0])[1]
    step, start = _OF_TABLES[name]
    if name in ("sum", "prod") and a.kind.type in (Type.I32, Type.U32):
        start = scalars.cast(start, NumberKind(Type.I64))

    def combine(totals: Sequence[Scalar], at: Shape) -> list[Any]:
        return [itemwise(step, scalars, totals[0], read(*at))]

    (total,) = sweeps.fold(scalars, a.shape, combine, [first if start is None else start])
    return scalars.binary("div", total, count) if name == "mean" else total


def _length_by_loop(order: object, scalars: Scalars, a: View) -> Any:
    """As `_length`, for an array in memory."""

    def item(*at: Scalar) -> Scalar:
        return builtins.float_(scalars, a.load(*at))

    def size(*at: Scalar) -> Scalar:
        return numerics.absolute(scalars, item(*at))

    if order in (1, math.inf):
        return _by_loop("sum" if order == 1 else "max", scalars, a, size)
    if len(a.shape) > 1:
        a = reshaping.flattened(scalars, a)
    (squares,) = products.dots(scalars, a.shape[0], lambda i: [[item(i)] * 2])
    return numerics.real_function("root", scalars, squares)


def _reduce(
    name: str, scalars: Scalars, a: object, axis: object = None, *, keepdims: object = False
) -> object:
    """NumPy's reduction `name`, of an array or of a table."""
    axis, keepdims = as_python((axis, keepdims), "an axis")
    is_by_rows = isinstance(a, TableView) and name in _OF_TABLES and not keepdims
    if not (isinstance(a, TableView) and is_by_rows and (axis is None or (axis, a.axes) == (0, 1))):
        whole = as_array(scalars, a)
        return _along_axes(_FOLDS[name], partial(_by_loop, name), scalars, whole, axis, keepdims)
    step, start = _OF_TABLES[name]
    length, row = runtime_sequence(scalars, a)

    def item(index: Scalar) -> object:
        own = row(index)
        return _reduce(name, scalars, own) if axis is None or is_scalar(own) else own

    if start is None:
        # Also inside a function of `hawk.math`, where `scalars.check` would do nothing.
        problem = f"{name} needs a table that is not empty; test its length first"
        scalars.builder.check(scalars.truth(scalars.compare("lt", 0, length)), problem)
    first = item(0) if start is None else start
    items = RuntimeSequence(length, item)
    result = fold_table(scalars, items, partial(itemwise, step, scalars), first)
    return itemwise("divide", scalars, result, length) if name == "mean" else result


METHODS: dict[str, Handler] = {name: partial(_reduce, name) for name in _FOLDS}
#: These take a table as it is. The library's other functions get it as an array.
OF_TABLES = {METHODS[name] for name in _OF_TABLES}
HANDLERS: dict[object, Handler] = {
    **{getattr(np, name): handler for name, handler in METHODS.items()},
    np.dot: _dot,
    hawk.math.dot: _dot,
    **dict.fromkeys((np.matmul, np.linalg.matmul), _matmul),
    **dict.fromkeys((np.cross, np.linalg.cross, hawk.math.cross), _cross),
    hawk.math.norm: _norm,
    np.linalg.norm: _norm,
}
