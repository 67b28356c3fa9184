"""Allocates the scratch arrays that a derivative adds to a program, and copies and fills them."""

import itertools
from collections.abc import Collection, Mapping

from hawk.ir import Const, Op, Program, Scratch, Slot, Type, Value
from hawk.ir.builder import Block, Builder
from hawk.ir.memory import Extent
from hawk.ir.nodes import ops_in, scratch_in

ZERO = Const(Type.I64, 0)


class ScratchArrays:
    """Names new arrays. `own` are those that the program has already."""

    def __init__(self, program: Program) -> None:
        self.own = scratch_in(program.body, "scratch_load", "scratch_store")
        places = (op.attribute for op in ops_in(*program.body.statements))
        self._taken = {place.name for place in places if isinstance(place, Scratch)}
        self._numbers = itertools.count()

    def new(self, type: Type, size: int, per: Extent | None = None) -> Scratch:
        """Gives an array with a name of its own."""
        # Kernels that are inlined side by side may share an array, so its name tells its type.
        # The letter keeps it apart from the work arrays of a kernel that calls the derivative.
        names = (f"{type}_d{number}" for number in self._numbers)
        return Scratch(next(name for name in names if name not in self._taken), size, per)

    def like(self, array: Scratch) -> Scratch:
        """Gives a new array of the type and the size of one of the program's."""
        return self.new(self.own[array], array.size, array.per)

    def shadows(
        self, varied: Collection[object], slots: Mapping[str, Slot]
    ) -> dict[Scratch, Scratch]:
        """Gives an array for the derivative of each of the program's arrays that is varied.

        That of a slot's array is the array of the derivative's slot, which `slots` has.
        """
        given = {a: slots[a.slot].array for a in self.own if a.slot and a.slot in slots}
        return given | {array: self.like(array) for array in self.own if array in varied}


def is_of_slot(place: object) -> bool:
    """Tells whether an operation's attribute is the array of a slot."""
    return isinstance(place, Scratch) and place.slot is not None


def begin(block: Block, array: Scratch) -> Scratch:
    """Begins an array's life in an open block, before any statement that is being written."""
    block.statements.append(Op("scratch_new", (), (), array))
    return array


def length(builder: Builder, array: Scratch) -> Value:
    """Writes the number of elements that an array has room for."""
    size = Const(Type.I64, array.size)
    if array.per is None:
        return size
    return builder.op("mul", builder.op("extent", attribute=array.per), size)


def copy_items(
    builder: Builder,
    type: Type,
    count: Value,
    source: tuple[Scratch, Value],
    target: tuple[Scratch, Value],
) -> None:
    """Writes a loop that copies `count` items. Each array comes with the index of its first."""

    def copy(index: Value) -> None:
        i, j = (builder.op("add", first, index) for _, first in (source, target))
        item = builder.op("scratch_load", i, type=type, attribute=source[0])
        builder.effect("scratch_store", j, item, attribute=target[0])

    builder.for_each(count, copy)
