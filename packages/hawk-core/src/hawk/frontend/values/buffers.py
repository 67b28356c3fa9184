"""Arrays that are written, or are large: their memory, and the views by which names reach it.

Most arrays are never written, and then nothing can tell them from values. So an array starts as a
`Tensor` or a constant, which only remembers the places in the source that it came from. A write
to one asks for those to be `in_memory`, and the kernel is translated again.
"""

import copy
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from hawk.frontend.refusal import Refusal
from hawk.frontend.values.budget import require_unrollable
from hawk.frontend.values.model import (
    INT,
    Num,
    NumberKind,
    Pair,
    Scalar,
    Symbolic,
    Tensor,
    shown_as,
)
from hawk.frontend.values.sizes import Sizes
from hawk.ir import Array, Const, Constants, Row, Scratch, Slot, Type, Value
from hawk.ir.builder import Block, Builder
from hawk.ir.extents import Size, product
from hawk.ir.limits import MAX_SCRATCH
from hawk.ir.memory import SMALL

#: An array that cannot be in registers anyway gets loops for more items than this.
FEW = 16

#: The origins of what is a value on some path, of a global array, and of a result with no name yet.
VALUE, GLOBAL, FRESH = "a value", "a global", "fresh"

Shape = tuple[Scalar, ...]
Bounds = tuple[Size, ...]


class Origin:
    """One array that is not in memory, and the `site` in the source that made it."""

    def __init__(self, site: Hashable) -> None:
        self.site = site


class LocalConstant(np.ndarray[Any, np.dtype[Any]]):
    """A constant array that the kernel made, unlike a global one."""

    origins: frozenset[object] = frozenset({FRESH})


class Buffer:
    """The items of one array: in a sample's scratch, in a slot, or constants."""

    def __init__(self, number: int, kind: NumberKind, place: Scratch | Constants | Slot) -> None:
        self.number, self.kind, self.place = number, kind, place
        #: Whether a loop has filled it, or it is a slot's, so that it will not be in registers.
        self.stays_in_memory = isinstance(place, Scratch) and place.slot is not None
        #: The variable whose value it holds, if that is changed in place: see `evaluate.owners`.
        self.owner: object = None
        #: How many statements have written to it so far.
        self.writes = 0
        #: The constants that were last stored at constant positions, and the block that did so.
        self.known: dict[Value, tuple[Block, Value]] = {}

    def load(self, view: "View", indices: Sequence[Scalar]) -> Value:
        assert not isinstance(self.place, Slot)
        name = "scratch_load" if isinstance(self.place, Scratch) else "gather"
        position = view.position(indices)
        return view.heap.builder.op(name, position, type=self.kind.type, attribute=self.place)

    def store(self, view: "View", indices: Sequence[Scalar], item: Value) -> None:
        assert not isinstance(self.place, Slot)
        assert isinstance(self.place, Scratch) or view.heap.is_provisional, "a write to constants"
        view.heap.builder.effect(
            "scratch_store", view.position(indices), item, attribute=self.place
        )


class Heap:
    """The buffers of one translation. `in_memory` has the sites whose arrays need one."""

    def __init__(self, builder: Builder) -> None:
        self.builder, self.sizes = builder, Sizes(builder)
        self.in_memory: set[Hashable] = set()
        self.buffers: list[Buffer] = []
        self._constants: dict[tuple[Type, Constants], Buffer] = {}
        #: The buffers of the slots that have needed one, by name.
        self.of_slots: dict[str, Buffer] = {}
        #: The read-only slot and the component of each row that could be read from memory instead.
        self.rows: dict[Value, tuple[Slot, Row]] = {}
        #: Whether more arrays have turned out to need memory, so that this translation is dropped.
        self.is_provisional = False
        #: The origins of the arrays that a statement has written, and of those copied to cells.
        self.written: set[object] = set()
        self.held: set[object] = set()
        #: The number of the first buffer that the innermost run-time loop makes.
        self.first_of_loop = 0
        #: The calls that are being evaluated, outermost first.
        self.calls: list[Any] = []
        #: The vector that each field's buffer began as a copy of, until the field is assigned.
        self.copied: dict[Buffer, object] = {}
        #: What to raise at the end, unless a field's buffer has been read by then.
        self.unread: dict[Buffer, Refusal] = {}

    @property
    def scratch(self) -> set[Scratch]:
        places = (buffer.place for buffer in self.buffers)
        return {place for place in places if isinstance(place, Scratch) and not place.slot}

    def allocate(self, kind: NumberKind, size: Size) -> Buffer:
        """Makes a buffer whose items are not yet defined."""
        name = f"{kind.type}_{len(self.buffers)}"
        if not isinstance(size, int):
            return self._add(kind, Scratch(name, 1, size))
        require_size(size)
        return self._add(kind, Scratch(name, max(size, 1)))

    def new(self, kind: NumberKind, shape: Shape, bounds: Bounds) -> "View":
        """Makes an array whose items are not yet defined."""
        return View.of(self, self.allocate(kind, product(bounds)), shape, bounds)

    def of_slot(self, slot: Slot) -> "View":
        """Gives a plane or a param as a value in memory."""
        if slot.name not in self.of_slots:
            self.of_slots[slot.name] = self._add(NumberKind(slot.type), slot.array)
        view = View.of(self, self.of_slots[slot.name], slot.shape, slot.shape)
        return view.with_origins(frozenset())

    def constants(self, kind: NumberKind, array: Array) -> Buffer:
        """Gives the read-only buffer of an array's items, in C order."""
        # The same one each time, or a loop that hands it on would never settle.
        place = Constants.of(array if array.size else np.zeros(1), kind.type)
        if (kind.type, place) not in self._constants:
            self._constants[kind.type, place] = self._add(kind, place)
        return self._constants[kind.type, place]

    def _add(self, kind: NumberKind, place: Scratch | Constants) -> Buffer:
        self.buffers.append(Buffer(len(self.buffers), NumberKind(kind.type), place))
        return self.buffers[-1]

    def require_memory(self, origins: Iterable[object]) -> None:
        """Asks for the arrays of these origins to be in memory, in the next translation."""
        sites = {origin.site for origin in origins if isinstance(origin, Origin)}
        self.is_provisional |= not sites <= self.in_memory
        self.in_memory |= sites

    def note_length(self, length: Scalar, bound: Size) -> None:
        """Notes what an array's length never exceeds, for the arrays that are made as long."""
        if isinstance(length, Num):
            self.sizes.slices.setdefault(length.value, bound)

    def bound(self, length: Scalar) -> Size:
        """Gives the room for a length, or refuses one that may be any."""
        return self.sizes.bound(self.lift(length))

    def lift(self, number: Scalar) -> Value:
        """Gives an index, a length or a stride as an IR value."""
        if not isinstance(number, Num):
            return Const(Type.I64, number)
        if not self.builder.sees(number.value):
            raise Refusal(
                "a function uses an array from a branch or a loop that has ended; "
                "pass the array to it as an argument"
            )
        return number.value

    def integer(self, name: str, a: Scalar, b: Scalar) -> Scalar:
        """Does arithmetic on indices, whose result is a Python integer if it is known."""
        value = self.builder.op(name, self.lift(a), self.lift(b))
        return value.value if isinstance(value, Const) else Num(value, INT)

    def for_each(self, shape: Shape, work: Callable[[Shape], object], outer: Shape = ()) -> None:
        """Writes the nest of loops that does `work` for each index of a shape, in C order."""

        def iteration(index: Value) -> None:
            self.for_each(shape[1:], work, (*outer, Num(index, INT)))

        if not shape:
            work(outer)
        elif is_one(shape[0]):
            self.for_each(shape[1:], work, (*outer, 0))
        elif not is_same(shape[0], 0):
            self.builder.for_each(self.lift(shape[0]), iteration)


def require_size(size: int) -> None:
    """Refuses an array that a sample has no room for."""
    if size > MAX_SCRATCH:
        raise Refusal(
            f"an array of {size:,} items is more than a sample may hold, which is "
            f"{MAX_SCRATCH:,}; use a smaller one, or pass it as a Table"
        )


def is_one(length: Scalar) -> bool:
    return isinstance(length, int) and length == 1


def is_same(a: Scalar, b: Scalar) -> bool:
    """Whether two lengths or strides are sure to be equal."""
    if isinstance(a, Num) and isinstance(b, Num):
        return a.value is b.value
    return not isinstance(a, Num) and not isinstance(b, Num) and a == b


def is_alike(a: Shape, b: Shape) -> bool:
    return len(a) == len(b) and all(map(is_same, a, b))


def exceeds(bounds: Iterable[Size], most: int) -> bool:
    """Whether an array with these bounds may have more than so many items."""
    size = product(bounds)
    return not isinstance(size, int) or size > most


def dense_strides(heap: Heap, lengths: Sequence[Scalar]) -> Shape:
    """Writes the strides of an array that is contiguous at these lengths."""
    strides: list[Scalar] = [1]
    for length in reversed(lengths[1:]):
        strides.insert(0, heap.integer("mul", strides[0], length))
    return (*strides,) if lengths else ()


def c_strides(shape: Sequence[int]) -> tuple[int, ...]:
    """Gives the strides, in items, of a contiguous array."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@shown_as("array")
class View(Symbolic):
    """An array in memory. The item at `indices` lies at `offset + dot(indices, strides)`.

    Where paths have met, it lies in that of the `buffers` whose number is `which`. The shape may
    be known only at run time, but never exceeds `bounds`. With `origins` it is a value, as a
    `Tensor` with those would be.
    """

    def __init__(
        self,
        heap: Heap,
        buffers: tuple[Buffer, ...],
        which: Scalar,
        offset: Scalar,
        shape: Shape,
        strides: Shape,
        bounds: Bounds,
        is_read_only: bool = False,
        origins: frozenset[object] | None = None,
    ) -> None:
        self.heap, self.buffers, self.which, self.offset = heap, buffers, which, offset
        self.shape, self.strides, self.bounds = shape, strides, bounds
        self.is_read_only, self.kind, self.origins = is_read_only, buffers[0].kind, origins

    @staticmethod
    def of(heap: Heap, buffer: Buffer, shape: Shape, bounds: Bounds) -> "View":
        """Gives the contiguous view of a buffer that has room for `bounds`."""
        is_constant = isinstance(buffer.place, Constants)
        rooms = [n if isinstance(n, int) else own for n, own in zip(bounds, shape, strict=True)]
        strides = dense_strides(heap, rooms)
        return View(heap, (buffer,), buffer.number, 0, shape, strides, bounds, is_constant)

    def with_origins(self, origins: frozenset[object] | None) -> "View":
        """Gives it as a value with these origins, or with None as an array."""
        if origins == self.origins:
            return self
        view = copy.copy(self)
        view.origins = origins
        return view

    def relaid(
        self,
        moved: Scalar,
        shape: Shape,
        strides: Shape,
        bounds: Bounds,
        is_read_only: bool = False,
    ) -> "View":
        """Gives another view of its memory, which starts `moved` items further on."""
        heap, layout = self.heap, (shape, strides, bounds, self.is_read_only or is_read_only)
        offset = heap.integer("add", self.offset, moved)
        return View(heap, self.buffers, self.which, offset, *layout, self.origins)

    @property
    def is_large(self) -> bool:
        """Whether work on it must be a loop."""
        most = FEW if any(buffer.stays_in_memory for buffer in self.buffers) else SMALL
        return not self.has_known_shape or math.prod(self.known_shape) > most

    @property
    def has_known_shape(self) -> bool:
        return not any(isinstance(length, Num) for length in self.shape)

    @property
    def known_shape(self) -> tuple[int, ...]:
        """Its shape, for work that needs that now."""
        if not self.has_known_shape:
            raise Refusal(
                "the length of this array is known only at run time, and this needs it now; give "
                "it constant bounds and one length on all paths, or write the work as a for loop"
            )
        return tuple(length for length in self.shape if isinstance(length, int))

    def distance(self, indices: Sequence[Scalar]) -> Scalar:
        """Gives how far from its first item the one at some leading indices lies."""
        total: Scalar = 0
        for index, stride in zip(indices, self.strides, strict=False):
            total = self.heap.integer("add", total, self.heap.integer("mul", index, stride))
        return total

    def part(self, indices: Sequence[Scalar]) -> "View":
        """Gives the view at some leading indices, which are known to be inside."""
        n = len(indices)
        return self.relaid(
            self.distance(indices), self.shape[n:], self.strides[n:], self.bounds[n:]
        )

    def row(self, index: Scalar) -> "View | Num":
        """Gives `self[index]`, for an index that is known to be inside."""
        return self.load(index) if len(self.shape) == 1 else self.part([index])

    def load(self, *indices: Scalar) -> Num:
        """Reads the item at indices that are known to be inside."""
        builder, known = self.heap.builder, self.buffers[0].known
        block, found = known.get(self.position(indices), (None, None)) if known else (None, None)
        if found is not None and block is builder.block and len(self.buffers) == 1:
            return Num(found, self.kind)  # so that it can be a size, or pick from a list
        found = None
        for buffer in self.buffers:
            item = buffer.load(self, indices)
            found = item if found is None else builder.select(self.is_in(buffer), item, found)
        assert found is not None
        return Num(found, self.kind)

    def store(self, indices: Sequence[Scalar], item: Value) -> None:
        """Writes the item at indices that are known to be inside."""
        builder, position = self.heap.builder, self.position(indices)
        for buffer in self.buffers:
            buffer.writes += 1
            if not isinstance(position, Const) or len(self.buffers) > 1:
                buffer.known.clear()
            elif isinstance(item, Const):
                buffer.known[position] = builder.block, item
            else:
                buffer.known.pop(position, None)
            builder.when(self.is_in(buffer), partial(buffer.store, self, indices, item))

    def is_in(self, buffer: Buffer) -> Value:
        """Writes whether it lies in one of its buffers."""
        which = buffer.number if len(self.buffers) == 1 else self.which
        return self.heap.builder.op("eq", self.heap.lift(which), self.heap.lift(buffer.number))

    def position(self, indices: Sequence[Scalar]) -> Value:
        return self.heap.lift(self.heap.integer("add", self.offset, self.distance(indices)))

    def snapshot(self) -> Tensor:
        """Reads all its items."""
        require_unrollable(math.prod(self.known_shape), "this use of an array")
        items = (self.load(*index) for index in np.ndindex(self.known_shape))
        return Tensor(items, self.known_shape, origins_of(self))


def origins_of(array: object) -> frozenset[object]:
    """Gives what an array may share its memory with. A value has no origins."""
    if isinstance(array, View):
        return frozenset(array.buffers) if array.origins is None else array.origins
    if isinstance(array, Tensor | LocalConstant):
        return array.origins
    return frozenset({GLOBAL} if isinstance(array, np.ndarray) else ())


def with_origins(array: Any, origins: frozenset[object]) -> Any:
    """Gives an array with other origins. One in memory can only become a value."""
    if isinstance(array, Pair):
        return array.map(lambda part: with_origins(part, origins))
    if isinstance(array, View) and (not origins or VALUE in origins):
        return array.with_origins(origins)
    if isinstance(array, Tensor) and array.origins != origins:
        return Tensor(array.items.flat, array.items.shape, origins)
    if isinstance(array, np.ndarray) and type(array) in (np.ndarray, LocalConstant):
        if not origins or origins == {GLOBAL}:
            return array.view(np.ndarray)
        array = array.view(LocalConstant)
        array.origins = origins
    return array
