"""Work on large arrays as loops, with the bits that it has when it is written out."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from hawk.frontend.refusal import Refusal
from hawk.frontend.values import tensors
from hawk.frontend.values.budget import MAX_UNROLLED
from hawk.frontend.values.buffers import (
    SMALL,
    Buffer,
    Shape,
    View,
    is_one,
    origins_of,
    require_size,
)
from hawk.frontend.values.model import (
    BOOL,
    INT,
    Num,
    NumberKind,
    Scalar,
    Symbolic,
    Tensor,
    shown_as,
)
from hawk.frontend.values.objects import describe, from_python, is_scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.trees import as_python, is_constant
from hawk.ir import TRUE, Type, Value
from hawk.ir.builder import Block

Item = Callable[[Shape], Scalar]


@shown_as("array")
class Pending(Symbolic):
    """A large array that is not computed yet, so that one loop can do a whole expression.

    `item` writes the item at some indices, and reads the `buffers` for that.
    """

    def __init__(
        self, shape: Shape, bounds: tuple[int, ...], item: Item, buffers: Iterable[Buffer] = ()
    ) -> None:
        self.shape, self.bounds, self._item = shape, bounds, item
        self.buffers = {buffer: buffer.writes for buffer in buffers}

    def load(self, *indices: Scalar) -> Scalar:
        return self._item(indices)

    @property
    def is_stale(self) -> bool:
        """Whether an array that it reads has been written since it was made."""
        return any(buffer.writes != writes for buffer, writes in self.buffers.items())


def is_large(value: object) -> bool:
    """Whether work on a value should be a loop."""
    if isinstance(value, View):
        return value.is_large
    return isinstance(value, Pending) or (isinstance(value, np.ndarray) and value.size > SMALL)


def needs_loop(scalars: Scalars, *operands: object) -> bool:
    """Whether an operation on these is a loop. Constants fold, and a value's items are at hand."""
    if not scalars.has_arrays or not any(map(is_large, operands)):
        return False
    values = [x.items.size for x in operands if isinstance(x, Tensor) and not x.origins]
    if any(isinstance(x, Pending) for x in operands):
        return True
    if any(isinstance(x, View) for x in operands):
        return max(values, default=0) <= SMALL
    is_huge = any(isinstance(x, np.ndarray) and x.size > MAX_UNROLLED for x in operands)
    # A provisional translation is dropped, so it need not fold.
    return is_huge or scalars.heap.is_provisional or not (values or is_constant(operands))


def in_memory(scalars: Scalars, value: object) -> View:
    """Gives any array or sequence as a view that is only to be read."""
    if isinstance(value, View):
        return value
    if isinstance(value, Pending) or not is_constant(value):
        return copied(scalars, value)
    if not isinstance(value, np.ndarray):
        items = tensors.array(scalars, value)
        kind = scalars.kind(next(tensors.items_of(items).flat, 0.0))
        value = np.asarray(as_python(items, "this array"), kind.type.dtype)
    tensors.require_numbers(value)
    buffer = scalars.heap.constants(kind_of(scalars, value), value)
    return View.of(scalars.heap, buffer, value.shape, value.shape)


def kind_of(scalars: Scalars, value: object) -> NumberKind:
    """Gives the kind of a number, or of an array's items."""
    if isinstance(value, View):
        return value.kind
    if isinstance(value, Pending):
        with scalars.builder.inside(Block()):  # a trial, which is dropped
            return scalars.kind(value.load(*[0] * len(value.shape)))
    if isinstance(value, np.ndarray):
        tensors.require_numbers(value)
        return scalars.kind(from_python(np.zeros((), value.dtype)))
    return scalars.kind(value if is_scalar(value) else next(tensors.items_of(value).flat, 0))


def copied(scalars: Scalars, value: Any) -> View:
    """Gives a new array in memory, with the items of any array or sequence."""
    if isinstance(value, np.ndarray) and is_large(value):
        require_size(value.size)
        first = value.flat[0]
        is_even = value.tobytes() == first.tobytes() * value.size
        tensors.require_numbers(value)
        value = (
            filled(value.shape, value.shape, from_python(first))
            if is_even
            else in_memory(scalars, value)
        )
    kind = kind_of(scalars, value) if isinstance(value, np.ndarray | View | Pending) else None
    if isinstance(value, View | Pending):
        shape, bounds = value.shape, value.bounds
    else:
        value = tensors.array(scalars, value)
        shape = bounds = tensors.items_of(value).shape
    buffer = scalars.heap.allocate(kind or kind_of(scalars, value), math.prod(bounds))
    assign(scalars, target := View.of(scalars.heap, buffer, shape, bounds), value)
    return target


def filled(shape: Shape, bounds: tuple[int, ...], item: Scalar) -> Pending:
    """Gives the array that has one number everywhere."""
    return Pending(shape, bounds, lambda _: item)


def computed(scalars: Scalars, value: object) -> object:
    """Gives a pending array as one in memory. Anything else stays as it is."""
    return copied(scalars, value) if isinstance(value, Pending) else value


def assign(
    scalars: Scalars, target: View, source: Any, stored: Callable[[Scalar], Scalar] = lambda x: x
) -> None:
    """Does `target[...] = source` as if the source were read first. `stored` converts an item."""

    def store(item: Scalar, indices: Shape) -> None:
        target.store(indices, scalars.lift(stored(item), target.kind.type))

    is_known = not any(isinstance(length, Num) for length in target.shape)
    is_at_hand = isinstance(source, Tensor) and source.items.size == math.prod(target.bounds)
    if is_known and (is_at_hand or not (target.is_large or is_large(source))):
        for indices, own in np.ndenumerate(tensors.spread(source, target.bounds)):
            store(own, indices)
        return
    source = _readable(scalars, source)
    if not set(source.buffers).isdisjoint(target.buffers):
        source = copied(scalars, source)
    item = stretched(scalars, source, target.shape)
    scalars.heap.for_each(target.shape, lambda indices: store(item(indices), indices))


def _readable(scalars: Scalars, value: object) -> View | Pending:
    if isinstance(value, Pending):
        return value
    return filled((), (), value) if is_scalar(value) else in_memory(scalars, value)


def elementwise(scalars: Scalars, function: Callable[..., Any], *operands: object) -> Any:
    """Gives `function` of each set of items, with NumPy's broadcasting. It may stay pending."""
    if all(map(is_scalar, operands)):
        return function(*operands)
    if not needs_loop(scalars, *operands):
        return tensors.elementwise(function, *operands)
    parts = [_readable(scalars, operand) for operand in operands]
    shape, bounds, items = broadcast(scalars, parts)
    buffers = (buffer for part in parts for buffer in part.buffers)
    return Pending(shape, bounds, lambda at: function(*(item(at) for item in items)), buffers)


def broadcast(
    scalars: Scalars, operands: Sequence[object]
) -> tuple[Shape, tuple[int, ...], list[Item]]:
    """Gives the shape that some arrays broadcast to, its bounds, and how to read each in it."""
    parts = [_readable(scalars, operand) for operand in operands]
    shape, bounds = _common_shape(scalars, parts)
    return shape, bounds, [stretched(scalars, part, shape) for part in parts]


def _common_shape(
    scalars: Scalars, parts: Sequence[View | Pending]
) -> tuple[Shape, tuple[int, ...]]:
    """Broadcasts the shapes. `stretched` then checks each part against the result."""
    shape: list[Scalar] = [1] * max(len(part.shape) for part in parts)
    bounds = [1] * len(shape)
    for part in parts:
        for axis in range(-len(part.shape), 0):
            length, common = part.shape[axis], shape[axis]
            if is_one(common) or (isinstance(length, int) and length != 1):
                shape[axis], bounds[axis] = length, part.bounds[axis]
            elif isinstance(common, Num) and isinstance(length, Num):
                shape[axis] = scalars.select(scalars.compare("eq", common, 1), length, common)
                bounds[axis] = max(bounds[axis], part.bounds[axis])
    return (*shape,), (*bounds,)


def stretched(scalars: Scalars, array: object, shape: Shape) -> Item:
    """Gives the function that reads an array as if it were broadcast to a shape."""
    part = _readable(scalars, array)
    extra = len(part.shape) - len(shape)
    steps: list[Scalar] = []
    for own, wanted in zip(part.shape, (*[1] * extra, *shape[max(-extra, 0) :]), strict=True):
        is_single = scalars.compare("eq", own, 1)
        fits = own is wanted or scalars.binary("or", is_single, scalars.compare("eq", own, wanted))
        if fits is False:
            raise Refusal(
                f"the shapes {shape_text(part.shape)} and {shape_text(shape)} do not combine; "
                "give them the same length"
            )
        scalars.check(fits, "value", "the lengths of two arrays do not combine")
        steps.append(1 if own is wanted else scalars.select(is_single, 0, 1))

    def item(indices: Shape) -> Scalar:
        own = (*[0] * extra, *indices[max(-extra, 0) :])
        return part.load(*map(partial(scalars.heap.integer, "mul"), own, steps))

    return item


def shape_text(shape: Shape) -> str:
    return str(tuple(n if isinstance(n, int) else ... for n in shape)).replace("Ellipsis", "?")


def fold(
    scalars: Scalars,
    shape: Shape,
    step: Callable[[Sequence[Scalar], Shape], Sequence[Scalar]],
    start: Sequence[Scalar],
    outer: Shape = (),
) -> Sequence[Scalar]:
    """Carries some numbers through the indices of a shape: `step(totals, indices)` is the next."""
    if not shape:
        return step(start, outer)
    builder = scalars.builder
    with builder.inside(Block()):  # a trial, which is dropped, tells the kinds that are carried
        kinds = [*map(scalars.kind, step(start, (*outer, *[0] * len(shape))))]

    def lifted(totals: Sequence[Scalar]) -> list[Value]:
        return [scalars.lift(x, kind.type) for x, kind in zip(totals, kinds, strict=True)]

    def iteration(index: Value, *carried: Value) -> list[Value]:
        totals, indices = [*map(Num, carried, kinds)], (*outer, Num(index, INT))
        return [TRUE, *lifted(fold(scalars, shape[1:], step, totals, indices))]

    _, *totals = builder.repeat(scalars.lift(shape[0], Type.I64), lifted(start), iteration)
    return [*map(Num, totals, kinds)]


def dot(scalars: Scalars, length: Scalar, pair: Callable[[Scalar], Sequence[Scalar]]) -> Scalar:
    """Gives the sum of the products of each `pair`, which rounds as in `tensors.dot`."""

    def product(index: Scalar) -> Scalar:
        return scalars.binary("mul", *pair(index))

    def step(totals: Sequence[Scalar], indices: Shape) -> list[Scalar]:
        a, b = pair(scalars.heap.integer("add", indices[0], 2))
        return [tensors.multiply_add(scalars, a, b, totals[0])]

    if isinstance(length, int) and length < 2:
        return product(0) if length else 0.0
    # A read beyond a short slice touches no one else's memory, and is not selected.
    first = product(0)
    start = scalars.select(scalars.compare("lt", 0, length), first, 0)
    both = scalars.binary("add", first, product(1))
    start = scalars.select(scalars.compare("lt", 1, length), both, start)
    return fold(scalars, (scalars.heap.integer("sub", length, 2),), step, [start])[0]


def matmul(scalars: Scalars, a: object, b: object) -> Any:
    """Gives `a @ b`, for vectors and matrices. That of two arrays of bools is of bools."""
    a, b = computed(scalars, a), computed(scalars, b)
    product = _matmul(scalars, a, b)
    if scalars.has_arrays and all(origins_of(x) and kind_of(scalars, x) == BOOL for x in (a, b)):
        return computed(scalars, elementwise(scalars, partial(scalars.compare, "ne"), product, 0))
    return product


def _matmul(scalars: Scalars, a: object, b: object) -> Any:
    if is_scalar(a) or is_scalar(b) or not needs_loop(scalars, a, b):
        return tensors.matmul(scalars, a, b)
    left, right = in_memory(scalars, a), in_memory(scalars, b)
    if not {len(left.shape), len(right.shape)} <= {1, 2}:
        raise Refusal(f"@ needs vectors or matrices, not {describe(a)} and {describe(b)}; use *")
    fits = scalars.compare("eq", left.shape[-1], right.shape[0])
    if fits is False:
        raise tensors.no_product(a, b)
    scalars.check(fits, "value", "the lengths of the factors of a product differ")
    rows = len(left.shape) - 1

    def item(at: Shape) -> Scalar:
        return dot(
            scalars, left.shape[-1], lambda k: (left.load(*at[:rows], k), right.load(k, *at[rows:]))
        )

    shape, bounds = left.shape[:-1] + right.shape[1:], left.bounds[:-1] + right.bounds[1:]
    return copied(scalars, Pending(shape, bounds, item)) if shape else item(())
