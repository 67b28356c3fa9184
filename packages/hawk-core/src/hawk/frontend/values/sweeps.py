"""Work on large arrays as loops, with the bits that it has when it is written out."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from hawk.frontend.refusal import Refusal
from hawk.frontend.values import tensors
from hawk.frontend.values.budget import MAX_UNROLLED
from hawk.frontend.values.buffers import (
    FEW,
    FRESH,
    Bounds,
    Shape,
    View,
    is_alike,
    is_one,
    is_same,
    require_size,
    with_origins,
)
from hawk.frontend.values.model import (
    INT,
    Num,
    NumberKind,
    Scalar,
    Symbolic,
    Tensor,
    shown_as,
)
from hawk.frontend.values.objects import from_python, is_array, is_scalar
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.trees import as_python, is_constant
from hawk.ir import TRUE, Type, Value
from hawk.ir.builder import Block
from hawk.ir.extents import Size, larger
from hawk.ir.memory import SMALL

Item = Callable[[Shape], Scalar]

#: Small operands may broadcast to so many items before their work is a loop.
_MOST_SPREAD = 4 * SMALL


@shown_as("array")
class Pending(Symbolic):
    """A large array that is not computed yet, so that one loop can do a whole expression.

    `item` writes the item at some indices. It reads each of the `views` at those, as broadcast.
    """

    def __init__(
        self,
        shape: Shape,
        bounds: Bounds,
        item: Item,
        views: Iterable[View] = (),
        origins: frozenset[object] = frozenset({FRESH}),
    ) -> None:
        self.shape, self.bounds, self._item, self.origins = shape, bounds, item, origins
        self.views = [*views]
        self._writes = {buffer: buffer.writes for view in self.views for buffer in view.buffers}

    def load(self, *indices: Scalar) -> Scalar:
        return self._item(indices)

    @property
    def is_stale(self) -> bool:
        """Whether an array that it reads has been written since it was made."""
        return any(buffer.writes != writes for buffer, writes in self._writes.items())


def is_large(value: object) -> bool:
    """Whether work on a value should be a loop."""
    if isinstance(value, View):
        return value.is_large
    items = value.items if isinstance(value, Tensor) and not value.origins else value
    return isinstance(items, Pending) or (isinstance(items, np.ndarray) and items.size > SMALL)


def needs_loop(scalars: Scalars, *operands: object) -> bool:
    """Whether an operation on these is a loop. Constants fold, unless they are huge."""
    if not scalars.has_arrays or not any(map(is_large, operands)):
        return False
    if any(isinstance(x, Pending | View) for x in operands):
        return True
    is_huge = any(isinstance(x, np.ndarray) and x.size > MAX_UNROLLED for x in operands)
    # A provisional translation is dropped, so it need not fold.
    return is_huge or scalars.heap.is_provisional or not is_constant(operands)


def in_memory(scalars: Scalars, value: object) -> View:
    """Gives any array or sequence as a view that is only to be read."""
    if isinstance(value, View):
        return value
    if isinstance(value, Tensor) and (home := in_slot(scalars, value)) is not None:
        return home
    if isinstance(value, Pending) or not is_constant(value):
        return copied(scalars, value)
    if not isinstance(value, np.ndarray):
        items = tensors.array(scalars, value)
        kind = kind_of(scalars, items)
        value = np.asarray(as_python(items, "this array"), kind.type.dtype)
    tensors.require_numbers(value)
    buffer = scalars.heap.constants(kind_of(scalars, value), value)
    return View.of(scalars.heap, buffer, value.shape, value.shape)


def in_slot(scalars: Scalars, tensor: Tensor) -> View | None:
    """Gives a view of a read-only slot's own memory, if a tensor's items lie evenly there."""
    heap, shape = scalars.heap, tensor.items.shape
    if tensor.items.size <= FEW:
        return None
    found = [heap.rows.get(x.value) if isinstance(x, Num) else None for x in tensor.items.flat]
    if not found[0] or any(not one or one[0] is not found[0][0] for one in found):
        return None
    places = np.reshape([one[1].component for one in found if one], shape)
    first = int(places.flat[0])
    strides = [int(np.diff(places, axis=i).flat[0]) if n > 1 else 0 for i, n in enumerate(shape)]
    if not np.array_equal(places, first + np.tensordot(strides, np.indices(shape), 1)):
        return None
    return heap.of_slot(found[0][0]).relaid(first, shape, (*strides,), shape)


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
    return scalars.kind(value if is_scalar(value) else next(tensors.items_of(value).flat, 0.0))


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
    bounds: Bounds
    if isinstance(value, View | Pending):
        shape, bounds = value.shape, value.bounds
    else:
        value = tensors.array(scalars, value)
        shape = bounds = tensors.items_of(value).shape
    assign(
        scalars, target := scalars.heap.new(kind or kind_of(scalars, value), shape, bounds), value
    )
    return target


def filled(shape: Shape, bounds: Bounds, item: Scalar) -> Pending:
    """Gives the array that has one number everywhere."""
    return Pending(shape, bounds, lambda _: item)


def computed(scalars: Scalars, value: object) -> object:
    """Gives a pending array as one in memory. Anything else stays as it is."""
    if not isinstance(value, Pending):
        return value
    return with_origins(copied(scalars, value), value.origins)


def assign(
    scalars: Scalars, target: View, source: Any, stored: Callable[[Scalar], Scalar] = lambda x: x
) -> None:
    """Does `target[...] = source` as if the source were read first. `stored` converts an item."""

    def store(item: Scalar, indices: Shape) -> None:
        target.store(indices, scalars.lift(stored(item), target.kind.type))

    if isinstance(source, View) and source.buffers == target.buffers and _lie_alike(source, target):
        return
    size = math.prod(target.known_shape) if target.has_known_shape else None
    is_at_hand = isinstance(source, Tensor) and source.items.size == size
    if is_at_hand and is_large(source) and is_constant(source):
        source, is_at_hand = in_memory(scalars, source), False
    if is_at_hand or not (target.is_large or is_large(source)):
        for indices, own in np.ndenumerate(tensors.spread(source, target.known_shape)):
            store(own, indices)
        return
    source = _readable(scalars, source)
    if any(_is_spoilt(view, target) for view in views_read(source)):
        source = copied(scalars, source)
    item = stretched(scalars, source, target.shape)
    for buffer in target.buffers:
        buffer.stays_in_memory = True
    scalars.heap.for_each(target.shape, lambda indices: store(item(indices), indices))


def views_read(array: View | Pending) -> list[View]:
    return array.views if isinstance(array, Pending) else [array]


def _is_spoilt(view: View, target: View) -> bool:
    """Whether writing a target item by item could change an item of a view before it is read."""
    return not set(view.buffers).isdisjoint(target.buffers) and not _lie_alike(view, target)


def _lie_alike(a: View, b: View) -> bool:
    return is_alike(*((view.which, view.offset, *view.shape, *view.strides) for view in (a, b)))


def _readable(scalars: Scalars, value: object) -> View | Pending:
    if isinstance(value, Pending):
        return value
    return filled((), (), value) if is_scalar(value) else in_memory(scalars, value)


def elementwise(scalars: Scalars, function: Callable[..., Any], *operands: object) -> Any:
    """Gives `function` of each set of items, with NumPy's broadcasting. It may stay pending."""
    if all(map(is_scalar, operands)):
        return function(*operands)
    if not needs_loop(scalars, *operands) and not _spreads_far(scalars, operands):
        return tensors.elementwise(function, *operands)
    parts = [_readable(scalars, operand) for operand in operands]
    shape, bounds, items = broadcast(scalars, parts)
    views = (view for part in parts for view in views_read(part))
    return Pending(shape, bounds, lambda at: function(*(item(at) for item in items)), views)


def _spreads_far(scalars: Scalars, operands: Sequence[object]) -> bool:
    """Whether small operands broadcast to many items, as in an outer product."""
    shapes = [tensors.shape_of(x) for x in operands if scalars.has_arrays and is_array(x)]
    if len(shapes) < 2 or max(map(len, shapes)) < 2:
        return False
    lengths = map(max, itertools.zip_longest(*map(reversed, shapes), fillvalue=1))
    return math.prod(lengths) > _MOST_SPREAD and not is_constant(operands)


def broadcast(scalars: Scalars, operands: Sequence[object]) -> tuple[Shape, Bounds, list[Item]]:
    """Gives the shape that some arrays broadcast to, its bounds, and how to read each in it."""
    parts = [_readable(scalars, operand) for operand in operands]
    shape, bounds = _common_shape(scalars, parts)
    return shape, bounds, [stretched(scalars, part, shape) for part in parts]


def _common_shape(scalars: Scalars, parts: Sequence[View | Pending]) -> tuple[Shape, Bounds]:
    """Broadcasts the shapes. `stretched` then checks each part against the result."""
    shape: list[Scalar] = [1] * max(len(part.shape) for part in parts)
    bounds: list[Size] = [1] * len(shape)
    for part in parts:
        for axis in range(-len(part.shape), 0):
            length, common = part.shape[axis], shape[axis]
            if is_one(common) or (isinstance(length, int) and length != 1):
                shape[axis], bounds[axis] = length, part.bounds[axis]
            elif (
                isinstance(common, Num) and isinstance(length, Num) and not is_same(common, length)
            ):
                shape[axis] = scalars.select(scalars.compare("eq", common, 1), length, common)
                bounds[axis] = larger(bounds[axis], part.bounds[axis])
                scalars.heap.note_length(shape[axis], bounds[axis])
    return (*shape,), (*bounds,)


def stretched(scalars: Scalars, array: object, shape: Shape) -> Item:
    """Gives the function that reads an array as if it were broadcast to a shape."""
    part = _readable(scalars, array)
    extra = len(part.shape) - len(shape)
    steps: list[Scalar] = []
    for own, wanted in zip(part.shape, (*[1] * extra, *shape[max(-extra, 0) :]), strict=True):
        is_single = scalars.compare("eq", own, 1)
        is_alike = is_same(own, wanted)
        fits = is_alike or scalars.binary("or", is_single, scalars.compare("eq", own, wanted))
        if fits is False:
            raise Refusal(
                f"the shapes {shape_text(part.shape)} and {shape_text(shape)} do not combine; "
                "give them the same length"
            )
        scalars.check(fits, "value", "the lengths of two arrays do not combine")
        steps.append(1 if is_alike else scalars.select(is_single, 0, 1))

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
