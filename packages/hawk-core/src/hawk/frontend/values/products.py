"""Dot and matrix products as loops, with the bits that they have when they are written out."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from hawk.frontend.refusal import Refusal
from hawk.frontend.values import sweeps, tensors
from hawk.frontend.values.buffers import Shape, View, origins_of
from hawk.frontend.values.model import BOOL, Scalar
from hawk.frontend.values.objects import describe, is_array, is_scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.trees import is_constant
from hawk.ir import Constants, Scratch, Slot
from hawk.ir.builder import Block

#: So many items of a result are summed together, and share the loads of their common factor.
_BLOCK = 4
#: A product of what is not in memory is written out, up to so many multiplications.
_MOST_WRITTEN = 1024

#: Gives the two factors of a term, by its number, for each of several sums.
_Terms = Callable[[Scalar], Sequence[Sequence[Scalar]]]


def dots(scalars: Scalars, length: Scalar, terms: _Terms) -> Sequence[Scalar]:
    """Gives some sums of `length` products each, which round as in `tensors.dot`."""

    def products(index: Scalar) -> list[Scalar]:
        return [scalars.binary("mul", a, b) for a, b in terms(index)]

    def step(totals: Sequence[Scalar], indices: Shape) -> list[Scalar]:
        pairs = zip(terms(scalars.heap.integer("add", indices[0], 2)), totals, strict=True)
        return [tensors.multiply_add(scalars, a, b, total) for (a, b), total in pairs]

    def start(first: Scalar, second: Scalar) -> Scalar:
        one = scalars.select(scalars.compare("lt", 0, length), first, 0)
        both = scalars.binary("add", first, second)
        return scalars.select(scalars.compare("lt", 1, length), both, one)

    if isinstance(length, int) and length < 2:
        return products(0) if length else [0.0 for _ in terms(0)]
    # A read beyond a short slice touches no one else's memory, and is not selected.
    starts = [*map(start, products(0), products(1))]
    return sweeps.fold(scalars, (scalars.heap.integer("sub", length, 2),), step, starts)


def matmul(scalars: Scalars, a: object, b: object) -> Any:
    """Gives `a @ b`, for vectors and matrices. That of two arrays of bools is of bools."""
    a, b = sweeps.computed(scalars, a), sweeps.computed(scalars, b)
    product = (
        _by_loops(scalars, a, b) if _needs_loops(scalars, a, b) else tensors.matmul(scalars, a, b)
    )
    kinds = (origins_of(x) and sweeps.kind_of(scalars, x) for x in (a, b))
    if scalars.has_arrays and all(kind == BOOL for kind in kinds):
        truths = sweeps.elementwise(scalars, partial(scalars.compare, "ne"), product, 0)
        return sweeps.computed(scalars, truths)
    return product


def _needs_loops(scalars: Scalars, a: object, b: object) -> bool:
    if is_scalar(a) or is_scalar(b) or not scalars.has_arrays:
        return False
    if any(isinstance(x, View) and x.is_large for x in (a, b)) or not (is_array(a) and is_array(b)):
        return sweeps.needs_loop(scalars, a, b)
    left, right = tensors.shape_of(a), tensors.shape_of(b)
    if is_constant([a, b]):
        return sweeps.needs_loop(scalars, a, b)
    return math.prod(left) * math.prod(right[1:]) > _MOST_WRITTEN


def _by_loops(scalars: Scalars, a: object, b: object) -> Any:
    left, right = sweeps.in_memory(scalars, a), sweeps.in_memory(scalars, b)
    if not {len(left.shape), len(right.shape)} <= {1, 2}:
        raise Refusal(f"@ needs vectors or matrices, not {describe(a)} and {describe(b)}; use *")
    fits = scalars.compare("eq", left.shape[-1], right.shape[0])
    if fits is False:
        raise tensors.no_product(a, b)
    scalars.check(fits, "value", "the lengths of the factors of a product differ")
    if len(left.shape) == len(right.shape) == 1:
        return dots(scalars, left.shape[0], lambda k: [(left.load(k), right.load(k))])[0]

    with scalars.builder.inside(Block()):  # a trial, which is dropped
        kind = scalars.kind(
            scalars.binary("mul", *(x.load(*[0] * len(x.shape)) for x in (left, right)))
        )
    shape, bounds = left.shape[:-1] + right.shape[1:], left.bounds[:-1] + right.bounds[1:]
    result = scalars.heap.new(kind, shape, bounds)
    result.buffers[0].stays_in_memory = True
    # A shared factor is one number for all lanes, so a block takes several items of that one.
    if len(right.shape) == 1 or (len(left.shape) == 2 and _is_shared(left)):
        _fill(scalars, _flipped(result), _flipped(right), left, is_flipped=True)
    else:
        _fill(scalars, result, left, _flipped(right), is_flipped=False)
    return result


def _is_shared(view: View) -> bool:
    place = view.buffers[0].place
    is_param = isinstance(place, Scratch) and place.slot in view.heap.sizes.params
    return (
        is_param
        or isinstance(place, Constants)
        or (isinstance(place, Slot) and place.role.is_shared)
    )


def _flipped(view: View) -> View:
    return view.relaid(0, view.shape[::-1], view.strides[::-1], view.bounds[::-1])


def _fill(scalars: Scalars, result: View, common: View, rows: View, *, is_flipped: bool) -> None:
    """Does `result[..., j] = dot(common[...], rows[j])`, for a block of `j` at a time."""
    heap, count = scalars.heap, rows.shape[0]

    def block(outer: Shape, first: Scalar, size: int) -> None:
        places = [heap.integer("add", first, j) for j in range(size)]

        def terms(k: Scalar) -> list[Sequence[Scalar]]:
            x = common.load(*outer, k)
            return [(rows.load(j, k), x) if is_flipped else (x, rows.load(j, k)) for j in places]

        for j, total in zip(places, dots(scalars, rows.shape[1], terms), strict=True):
            result.store([*outer, j], scalars.lift(total, result.kind.type))

    def blocks(outer: Shape) -> None:
        whole = heap.integer("quotient", count, _BLOCK)
        done = heap.integer("mul", whole, _BLOCK)
        heap.for_each((whole,), lambda at: block(outer, heap.integer("mul", at[0], _BLOCK), _BLOCK))
        rest = heap.integer("sub", count, done)
        heap.for_each((rest,), lambda at: block(outer, heap.integer("add", done, at[0]), 1))

    heap.for_each(common.shape[:-1], blocks)
