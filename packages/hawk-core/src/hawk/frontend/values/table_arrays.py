"""Tables and series as whole arrays, for slices, arithmetic and products. Nothing is copied.

A view has one position for an item, where a table has an index for each axis. So each axis takes
some of the position's bits, and the components of an item take the lowest.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from hawk.frontend.refusal import Refusal
from hawk.frontend.values.buffers import Bounds, Buffer, Shape, View, c_strides
from hawk.frontend.values.model import NumberKind, Scalar
from hawk.frontend.values.objects import constant
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.tables import TableView
from hawk.ir import Const, Element, Slot, Type, Value
from hawk.ir.memory import SMALL, Extent

_BITS = 62


def as_array(scalars: Scalars, value: Any) -> Any:
    """Gives a table or a series as an array that shares its memory. Anything else stays."""
    if not isinstance(value, TableView) or not scalars.has_arrays:
        return value
    heap, slot = scalars.heap, value.slot
    if math.prod(slot.shape) > SMALL:
        raise Refusal(
            f"{value.declared}, whose items are too wide to take it whole; index it, or declare "
            f"it with {slot.axes + len(slot.shape)} axes of Scalar"
        )
    if slot.name not in heap.of_slots:
        heap.buffers.append(_TableBuffer(len(heap.buffers), slot))
        heap.of_slots[slot.name] = heap.buffers[-1]
    buffer, whole = heap.of_slots[slot.name], TableView(slot)
    assert isinstance(buffer, _TableBuffer)
    lengths = [whole.length(scalars, axis) for axis in range(slot.axes)]
    for length in lengths if slot.axes > 1 else ():
        problem = f"{slot.name!r} is too long to be taken whole; index it"
        scalars.check(scalars.compare("lt", length, 1 << buffer.bits), "value", problem)
    strides = *(1 << shift for shift in buffer.shifts[:-1]), *c_strides(slot.shape)
    bounds: Bounds = *(Extent.of_axis(slot.name, axis) for axis in range(slot.axes)), *slot.shape
    shape: Shape = *lengths, *slot.shape
    view = View(heap, (buffer,), buffer.number, 0, shape, strides, bounds, not slot.role.is_written)
    return view.part(value.indices)


def with_arrays(scalars: Scalars, value: Any) -> Any:
    """As `as_array`, and for each item of a sequence too."""
    if isinstance(value, tuple | list) and any(isinstance(item, TableView) for item in value):
        return tuple(as_array(scalars, item) for item in value)
    return as_array(scalars, value)


class _TableBuffer(Buffer):
    """A table's items. `shifts` says where each axis lies in a position, and last the component."""

    def __init__(self, number: int, slot: Slot) -> None:
        super().__init__(number, NumberKind(slot.type), slot)
        self.slot, self.stays_in_memory = slot, True
        item_bits = (math.prod(slot.shape) - 1).bit_length()
        self.bits = (_BITS - item_bits) // slot.axes
        self.shifts = [*(item_bits + self.bits * n for n in reversed(range(slot.axes))), 0]

    def load(self, view: View, indices: Sequence[Scalar]) -> Value:
        builder, (*place, component) = view.heap.builder, self._place(view, indices)
        read = partial(builder.op, TableView(self.slot).reading, *place, type=self.slot.type)
        items = [(read(attribute=e), is_meant) for e, is_meant in self._elements(view, component)]
        found = items[0][0]
        for item, is_meant in items[1:]:
            found = builder.select(is_meant, item, found)
        return found

    def store(self, view: View, indices: Sequence[Scalar], item: Value) -> None:
        builder, (*place, component) = view.heap.builder, self._place(view, indices)
        self.known.clear()  # other samples, and plain assignments to the table, change it too
        for element, is_meant in self._elements(view, component):
            builder.when(
                is_meant, partial(builder.effect, "write", *place, item, attribute=element)
            )

    def _elements(self, view: View, component: Value) -> list[tuple[Element, Value]]:
        """Gives each element that a component may be, with whether it is."""
        numbers = range(math.prod(self.slot.shape))
        if isinstance(component, Const):
            numbers = numbers[min(max(int(component.value), 0), len(numbers) - 1) :][:1]
        is_meant = partial(view.heap.builder.op, "eq", component)
        return [(Element(self.slot.name, n), is_meant(Const(Type.I64, n))) for n in numbers]

    def _place(self, view: View, indices: Sequence[Scalar]) -> list[Value]:
        """Writes an item's index along each axis, and then its component."""
        heap, steps = view.heap, [constant(stride) for stride in view.strides]
        if len(self.shifts) == 2 and not self.shifts[0]:
            return [view.position(indices), Const(Type.I64, 0)]
        # A constant stride moves along one axis, so only the first item need be taken apart.
        is_even = None not in steps
        start = view.offset if is_even else heap.integer("add", view.offset, view.distance(indices))
        place = [heap.integer("shr", start, shift) for shift in self.shifts]
        for axis in range(1, len(place)):
            mask = (1 << self.shifts[axis - 1] - self.shifts[axis]) - 1
            place[axis] = heap.integer("and", place[axis], mask)
        for index, step in zip(indices, steps, strict=True) if is_even else ():
            for axis, part in enumerate(self._parts(int(step or 0))):
                place[axis] = heap.integer("add", place[axis], heap.integer("mul", index, part))
        return [*map(heap.lift, place)]

    def _parts(self, stride: int) -> list[int]:
        """Splits a stride into its steps along each axis, which all have its sign."""
        parts, rest = [], abs(stride)
        for shift in self.shifts:
            parts.append((rest >> shift) * (-1 if stride < 0 else 1))
            rest &= (1 << shift) - 1
        return parts
