"""Fixes the sizes of the arrays that follow a param or a length, for the arguments at hand.

The code keeps each length as a run-time number. Only the room is a constant, which is rounded up to
a power of two, so that arguments of many sizes share few compiles.
"""

from collections.abc import Mapping, Sequence

from hawk.errors import BadValue
from hawk.ir import Array, Axis, Const, Op, Program, Scratch, Type, Value
from hawk.ir.builder import Builder
from hawk.ir.copier import rewrite
from hawk.ir.extents import LEAST_ROOM, extents_of, value_of
from hawk.ir.lifetimes import lives_in, most_live
from hawk.ir.limits import MAX_SCRATCH
from hawk.ir.memory import Extent
from hawk.ir.nodes import ops_in

#: The room for each extent. One that has none gets the least, or if it is a series', a workspace.
Capacities = Mapping[Extent, int]


class Sizer:
    """Chooses the capacities of one program, for the arguments of each job."""

    def __init__(self, program: Program) -> None:
        self.program, self.extents = program, extents_of(program)
        self._lives = lives_in(program.body) if self.extents else []

    def capacities(
        self, arrays: Mapping[str, Array], precision: Type, *, is_on_device: bool
    ) -> Capacities:
        """Gives the room for these arguments, or refuses them if a sample would need too much."""
        if not self.extents:
            return {}
        exact = {extent: max(value_of(extent, arrays, precision), 1) for extent in self.extents}
        roomy = {extent: max(LEAST_ROOM, 1 << (n - 1).bit_length()) for extent, n in exact.items()}
        # A workspace is as near as scratch on a device, and on the host has no limit.
        choices = [_less_series(self.program, one) for one in (roomy, exact)]
        for choice in choices if is_on_device else [roomy, *choices]:
            if self._items(choice) <= MAX_SCRATCH:
                return choice
        raise self._refusal(choices[-1])

    def _items(self, capacities: Capacities) -> int:
        """Counts the most items of scratch that are live at once."""
        return most_live(self._lives, lambda array: _size(array, capacities))

    def _refusal(self, capacities: Capacities) -> BadValue:
        largest = max((life.array for life in self._lives), key=lambda a: _size(a, capacities))
        ops = ops_in(*self.program.body.statements)
        place = next((op.location for op in ops if op.attribute == largest and op.location), None)
        names = {node.place.slot for extent in capacities for node in extent.nodes() if node.place}
        return BadValue(
            f"{place or self.program.name}: with this {' and '.join(map(repr, sorted(names)))}, a "
            f"sample of {self.program.name!r} holds {self._items(capacities):,} numbers in its "
            f"arrays at once, and the limit is {MAX_SCRATCH:,}; make them smaller, or keep a large "
            "one in a Mutable[Series[...]]"
        )


def _size(array: Scratch, capacities: Capacities) -> int:
    return array.size * (capacities.get(array.per, 0) if array.per else 1)


def _less_series(program: Program, capacities: Capacities) -> Capacities:
    return {extent: n for extent, n in capacities.items() if not _is_series(program, extent)}


def _is_series(program: Program, extent: Extent) -> bool:
    own = (slot.name for slot in program.slots if slot.axes and not slot.role.is_shared)
    return isinstance(extent.place, Axis) and extent.place.slot in own and not extent.place.number


def fix_extents(program: Program, capacities: Capacities) -> Program:
    """Gives the program with constant sizes, but for the arrays that are to be workspaces."""
    extents = extents_of(program)
    rooms = {**_less_series(program, dict.fromkeys(extents, LEAST_ROOM)), **capacities}
    numbers = {extent: number for number, extent in enumerate(extents)}

    def fixed(builder: Builder, op: Op, operands: list[Value]) -> Sequence[Value] | None:
        match op.attribute:
            case Extent(place=Axis(series)) as extent if extent not in rooms:
                return [builder.length(series)]
            case Extent() as extent:
                return [Const(Type.I64, rooms[extent])]
            case Scratch(name, size, Extent() as per) if per in rooms:
                array = Scratch(f"{name} {size} {numbers[per]}", size * rooms[per])
                return builder.copy(op._replace(attribute=array), operands)
        return None

    return rewrite(program, fixed) if extents else program
