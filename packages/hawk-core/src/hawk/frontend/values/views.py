"""Indexes and rearranges arrays in memory. What is a view in NumPy is a view here."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import sweeps, tensors
from hawk.frontend.values.buffers import Shape, View, c_strides
from hawk.frontend.values.model import BOOL, INT, Num, NumberKind, Scalar, Tensor
from hawk.frontend.values.objects import constant, describe, is_array, is_scalar
from hawk.frontend.values.scalars import Scalars, promote
from hawk.frontend.values.trees import as_python, is_constant
from hawk.ir import Array, Slot, Type
from hawk.ir.extents import Size, applied, larger
from hawk.ir.memory import SMALL


def get_item(scalars: Scalars, view: View, index: object) -> Any:
    """Gives `view[index]`."""
    if is_basic(index):
        part = narrowed(scalars, view, index)
        return part if part.shape else part.load()
    if is_constant([index, view.shape]) and _is_compact(view):
        fixed = as_python(index, "an index")
        return rearranged(scalars, view, lambda places: places[fixed])
    picked = _Picked(scalars, view, index)
    return sweeps.copied(scalars, sweeps.Pending(picked.shape, picked.bounds, picked.load))


def set_item(scalars: Scalars, view: View, index: object, value: object) -> None:
    """Does `view[index] = value`."""
    require_writable(view)
    stored = partial(stored_as, scalars, view.kind)
    if is_basic(index):
        part = narrowed(scalars, view, index)
        if (is_array(value) or isinstance(value, sweeps.Pending)) and not part.shape:
            value = sweeps.computed(scalars, value)
            raise Refusal(f"one item cannot hold {describe(value)}; assign a number, or to a slice")
        sweeps.assign(scalars, part, value, stored)
        return
    value = sweeps.computed(scalars, value)
    if is_constant([index, view.shape, view.strides]) and _is_compact(view):
        places = in_python(operator.getitem, _places(view)[0], as_python(index, "an index"))
        flat, items = _flat(view), tensors.spread(value, places.shape)
        for place, item in zip(places.flat, items.flat, strict=True):
            flat.store([int(place)], scalars.lift(stored(item), view.kind.type))
    elif is_mask(scalars, index):
        require_one_number(value)
        sweeps.assign(scalars, view, where(scalars, index, stored(value), view), stored)
    else:
        picked = _Picked(scalars, view, index)
        source = value if is_scalar(value) else sweeps.copied(scalars, value)
        item = sweeps.stretched(scalars, source, picked.shape)
        scalars.heap.for_each(picked.shape, lambda at: picked.store(at, stored(item(at))))


def is_mask(scalars: Scalars, index: object) -> bool:
    """Whether an index is an array of bools."""
    return is_array(index) and sweeps.kind_of(scalars, index) == BOOL


def require_writable(view: View) -> None:
    if view.is_read_only:
        raise Refusal(
            "this array is read-only, as a global one, a Table, a broadcast and a vector's slice "
            "with run-time bounds are; change a .copy() of it"
        )


def stored_as(scalars: Scalars, kind: NumberKind, x: object) -> Scalar:
    """Converts a number to be an item of an array."""
    if kind == BOOL:
        return scalars.flag(scalars.truth(x))
    if scalars.is_float(x) and not kind.type.is_float:
        raise Refusal(
            "this array holds integers and would cut a float short; make it of floats, as "
            "np.zeros(...) and vec(...) do, or store int(x)"
        )
    return scalars.cast(x, kind)


def require_one_number(value: object) -> None:
    if not is_scalar(value):
        raise Refusal("a run-time mask can be assigned one number; use np.where(mask, a, b)")


def where(scalars: Scalars, mask: object, new: object, array: object) -> Any:
    """Gives an array with `new` items in the places of a mask, which has its first axes."""
    own, shape = _shape(mask), _shape(array)
    if len(own) > len(shape) or (is_constant([own, shape]) and own != shape[: len(own)]):
        raise Refusal(f"a mask needs the first axes of {describe(array)}; use np.where")
    for ours, theirs in zip(own, shape, strict=False):
        scalars.check(scalars.compare("eq", ours, theirs), "index", "a mask has the wrong length")
    spread = (..., *[None] * (len(shape) - len(own)))
    if isinstance(mask, View):
        mask = narrowed(scalars, mask, spread)
    else:
        mask = tensors.value_of(tensors.items_of(mask)[spread])
    return sweeps.elementwise(scalars, scalars.select, mask, new, array)


def _shape(array: Any) -> Shape:
    return tuple((array.items if isinstance(array, Tensor) else array).shape)


def is_basic(index: object) -> bool:
    """Whether an index has no array or list in it, and so gives a view."""
    parts = index if isinstance(index, tuple) else (index,)
    return all(is_scalar(p) or isinstance(p, slice) or p is None or p is ... for p in parts)


class _Picked:
    """The items that an index with arrays of integers picks from a view, in NumPy's order."""

    def __init__(self, scalars: Scalars, view: View, index: object) -> None:
        parts = [*index] if isinstance(index, tuple) else [index]
        # Beside an array, an integer counts as one too.
        places = [i for i, part in enumerate(parts) if is_scalar(part) or not is_basic(part)]
        lists = [parts[i] for i in places]
        if not all(sweeps.kind_of(scalars, part).type.is_integer for part in lists):
            raise Refusal(
                "a run-time index takes integers, slices and arrays of integers. A mask would pick "
                "a number of items that only a run can tell; write np.where(mask, a, b)"
            )
        whole = narrowed(
            scalars, view, tuple(slice(None) if i in places else p for i, p in enumerate(parts))
        )
        gap = next((i for i, part in enumerate(parts) if part is ...), len(parts))
        axes = [i if i < gap else i + len(whole.shape) - len(parts) for i in places]
        others = [axis for axis in range(len(whole.shape)) if axis not in axes]
        self._scalars, self._view = scalars, transposed(whole, axes + others)

        # A copy, since an array of indices may be the very one that is written.
        lists = [sweeps.copied(scalars, x) if isinstance(x, View) else x for x in lists]
        shape, bounds, self._lists = sweeps.broadcast(scalars, lists)
        first = axes[0] if places[-1] - places[0] == len(places) - 1 else 0
        self._own = slice(first, first + len(shape))
        rest, most = self._view.shape[len(axes) :], self._view.bounds[len(axes) :]
        self.shape = rest[:first] + shape + rest[first:]
        self.bounds = most[:first] + bounds + most[first:]

    def load(self, at: Shape) -> Scalar:
        return self._view.load(*self._indices(at))

    def store(self, at: Shape, item: Scalar) -> None:
        self._view.store(self._indices(at), self._scalars.lift(item, self._view.kind.type))

    def _indices(self, at: Shape) -> list[Scalar]:
        pairs = zip(self._lists, self._view.shape, strict=False)
        given = [checked_index(self._scalars, item(at[self._own]), n) for item, n in pairs]
        return [*given, *at[: self._own.start], *at[self._own.stop :]]


def narrowed(scalars: Scalars, view: View, index: object) -> View:
    """Gives the view for integers and slices. That of one item has no axes."""
    heap, parts = view.heap, [*index] if isinstance(index, tuple) else [index]
    gaps = [i for i, part in enumerate(parts) if part is ...] or [len(parts)]
    missing = len(view.shape) - sum(part is not None and part is not ... for part in parts)
    if missing < 0 or len(gaps) > 1:
        raise Refusal(f"{describe(view)} has too few axes for this; drop an index")
    parts[gaps[0] : gaps[0] + 1] = [slice(None)] * missing

    firsts: list[Scalar] = []
    axes: list[tuple[Scalar, Scalar, Any]] = []
    for part in parts:
        if part is None:
            axes.append((1, 0, 1))
            continue
        axis = len(firsts)
        length, stride, bound = view.shape[axis], view.strides[axis], view.bounds[axis]
        if isinstance(part, slice):
            first, count, step = _sliced(scalars, part, length)
            most = count if isinstance(count, int) else _most_items(part, bound)
            heap.note_length(count, most)
            axes.append((count, heap.integer("mul", stride, step), most))
        else:
            first = checked_index(scalars, part, length)
        firsts.append(first)
    shape, strides, bounds = zip(*axes, strict=True) if axes else ((), (), ())
    return view.relaid(view.distance(firsts), shape, strides, bounds)


def _most_items(part: slice, bound: Size) -> Size:
    """Gives the most items that a slice takes of so many, by those of its ends that are known."""
    start, stop = (0 if part.start is None else constant(part.start)), constant(part.stop)
    if not (part.step is None or (constant(part.step) or 0) > 0) or start is None:
        return bound
    if start < 0 or (stop is not None and stop >= 0):
        count = int(-start if start < 0 else max((stop or 0) - start, 0))
        return min(count, bound) if isinstance(bound, int) else count if count <= SMALL else bound
    dropped = int(start - (stop or 0))
    return applied("add", larger(bound, dropped), -dropped) if dropped else bound


def checked_index(scalars: Scalars, index: object, length: Scalar) -> Scalar:
    """Gives an index counted from the front, with the check that it is inside."""
    if not scalars.kind(index).type.is_integer:
        is_bool = scalars.kind(index) == BOOL
        raise Refusal(
            "NumPy takes a bool for a mask, not for an index; use int(x)"
            if is_bool
            else "an index must be an integer; use int(x), or // in place of /"
        )
    position = scalars.cast(index, INT)
    if isinstance(position, int) and isinstance(length, int):
        return int(in_python(range(length).__getitem__, position))
    position = scalars.from_front(position, length)
    # Without a sign, a negative index is beyond any length.
    inside = scalars.apply(
        "lt", NumberKind(Type.U64), Num(scalars.lift(position, Type.I64)), length
    )
    items = f"{length} items" if isinstance(length, int) else "its slice"
    scalars.check(inside, "index", f"an index is out of range for {items}")
    return position


def _sliced(scalars: Scalars, part: slice, length: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """Gives a slice's first index, its number of items and its step, as Python finds them."""
    given = part.start, part.stop, 1 if part.step is None else part.step
    if any(x is not None and scalars.is_float(x) for x in given):
        raise Refusal("the bounds of a slice must be integers; use int(x), or // in place of /")
    start, stop, step = (x if x is None else scalars.cast(x, INT) for x in given)
    assert step is not None
    if isinstance(length, int) and not any(isinstance(x, Num) for x in (start, stop, step)):
        items = in_python(range(length).__getitem__, slice(start, stop, step))
        return (items.start, len(items), items.step) if items else (0, 0, 1)
    if start is stop is None and constant(step) == 1:
        return 0, length, 1
    select, compare, binary = scalars.select, scalars.compare, scalars.binary
    scalars.check(compare("ne", step, 0), "value", "the step of a slice is zero")
    is_rising = compare("lt", 0, step)
    low = select(is_rising, 0, -1)
    high = binary("add", length, low)

    def clamped(bound: Scalar | None, default: Scalar) -> Scalar:
        if bound is None:
            return default
        position = scalars.from_front(bound, length)
        position = select(compare("lt", position, low), low, position)
        return select(compare("lt", high, position), high, position)

    first = clamped(start, select(is_rising, low, high))
    gap = binary("sub", clamped(stop, select(is_rising, high, low)), first)
    gap, size = (select(is_rising, x, scalars.negative(x)) for x in (gap, step))
    steps = scalars.apply("quotient", INT, binary("sub", gap, 1), size)
    count = gap if constant(size) == 1 else binary("add", steps, 1)
    return first, select(compare("lt", 0, gap), count, 0), step


def transposed(view: View, axes: Sequence[int]) -> View:
    """Gives the view whose axes are these of another's."""
    shape, strides = (tuple(own[i] for i in axes) for own in (view.shape, view.strides))
    return view.relaid(0, shape, strides, tuple(view.bounds[i] for i in axes))


def _places(view: View) -> tuple[Array, Array]:
    """Gives an array with a view's layout, and the memory under that.

    Each item says how far it lies from the view's first, so NumPy can tell where it moves them.
    """
    shape = view.known_shape
    strides = [int(constant(stride) or 0) for stride in view.strides]
    reaches = [max(length - 1, 0) * stride for length, stride in zip(shape, strides, strict=True)]
    low, high = sum(min(n, 0) for n in reaches), sum(max(n, 0) for n in reaches)
    memory = np.arange(low, high + 1)
    return as_strided(memory[-low:], shape, [memory.itemsize * s for s in strides]), memory


def _is_compact(view: View) -> bool:
    """Whether `_places` can show it. A table's positions lie too far apart."""
    return not any(isinstance(buffer.place, Slot) for buffer in view.buffers)


def _flat(view: View) -> View:
    """Gives the view whose index is a distance from another's first item."""
    return view.relaid(0, (1,), (1,), (1,))


def rearranged(scalars: Scalars, view: View, move: Callable[[Array], Array]) -> Any:
    """Applies a NumPy function that only moves items. It gives a view where NumPy does."""
    if not is_constant(view.strides) or not _is_compact(view):
        return _rearranged_by_axes(scalars, view, move)
    places, memory = _places(view)
    moved = np.asarray(in_python(move, places))
    if not moved.ndim:
        return _flat(view).load(int(moved))
    if not moved.size or np.may_share_memory(moved, memory):
        first = int(moved.flat[0]) if moved.size else 0
        strides = tuple(stride // moved.itemsize for stride in moved.strides)
        return view.relaid(first, moved.shape, strides, moved.shape, not moved.flags.writeable)
    flat = _flat(view)
    if moved.size <= SMALL:
        return Tensor((flat.load(int(place)) for place in moved.flat), moved.shape)
    table = sweeps.in_memory(scalars, moved)
    gathered = sweeps.Pending(moved.shape, moved.shape, lambda at: flat.load(table.load(*at)))
    return sweeps.copied(scalars, gathered)


def _rearranged_by_axes(scalars: Scalars, view: View, move: Callable[[Array], Array]) -> Any:
    """As `rearranged`, for a view whose strides only a run can tell."""
    shape = view.known_shape
    # With a gap after each axis, NumPy can give a view only where any strides would let it.
    roomy = tuple(length + 1 for length in shape)
    spaced, memory = _places(view.relaid(0, shape, c_strides(roomy), shape))
    moved = np.asarray(in_python(move, spaced))
    if not moved.size or not np.may_share_memory(moved, memory):
        dense = np.empty(shape, bool)
        if np.may_share_memory(move(dense), dense):
            raise Refusal(
                "only a run can tell whether this gives a view or a copy; rearrange a .copy()"
            )
        return rearranged(scalars, sweeps.copied(scalars, view), move)
    first = np.array(np.unravel_index(moved.flat[0], roomy))
    steps = [
        np.unravel_index(moved.flat[0] + stride // moved.itemsize * (length > 1), roomy) - first
        for length, stride in zip(moved.shape, moved.strides, strict=True)
    ]
    start, *strides = (view.distance(indices.tolist()) for indices in (first, *steps))
    return view.relaid(start, moved.shape, (*strides,), moved.shape, not moved.flags.writeable)


def padded(scalars: Scalars, view: View, move: Callable[[Array], Array]) -> Any:
    """Applies a NumPy function that moves items, and puts zeros between them."""
    shape, zero = view.known_shape, [scalars.cast(0, view.kind)]
    flat = joined(scalars, [zero, view], lambda parts: np.append(*parts))
    order = in_python(move, 1 + np.arange(math.prod(shape)).reshape(shape))
    return rearranged(scalars, flat, lambda items: items[order])


def joined(scalars: Scalars, parts: Sequence[object], join: Callable[[list[Array]], Array]) -> Any:
    """Applies a NumPy function that joins arrays. They are copied into one, and then moved."""
    heap, views = scalars.heap, [sweeps.in_memory(scalars, part) for part in parts]
    total = sum(math.prod(view.known_shape) for view in views)
    buffer = heap.allocate(reduce(promote, (view.kind for view in views)), total)
    places, start = [], 0
    for view in views:
        room = View.of(heap, buffer, shape := view.known_shape, shape)
        sweeps.assign(scalars, room.relaid(start, room.shape, room.strides, room.bounds), view)
        places.append(start + np.arange(math.prod(shape)).reshape(shape))
        start += places[-1].size
    order = in_python(join, places)
    if np.array_equal(order.ravel(), np.arange(total)):
        return View.of(heap, buffer, order.shape, order.shape)
    return rearranged(scalars, View.of(heap, buffer, (total,), (total,)), lambda flat: flat[order])


def may_overlap(a: View, b: View) -> bool:
    """Whether two views may share an item."""
    if set(a.buffers).isdisjoint(b.buffers):
        return False
    if not _is_compact(a) or not is_constant(
        [(view.offset, view.shape, view.strides) for view in (a, b)]
    ):
        return True
    ours, theirs = (_places(view)[0] + constant(view.offset) for view in (a, b))
    return bool(np.intersect1d(ours, theirs).size)
