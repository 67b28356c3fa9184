"""Makes a program of a region, so that what differentiates kernels can differentiate it.

All that the region takes from around it becomes a slot with no derivative. So an enclosing
derivative, which sees only the finished code, cannot be confused with this one.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from hawk.errors import NotDifferentiable
from hawk.ir import Element, Op, Program, Region, Role, Row, Scratch, Slot, Type, Value
from hawk.ir.builder import Builder
from hawk.ir.copier import Copier
from hawk.ir.extents import Size
from hawk.ir.nodes import free_variables, ops_in, scratch_in, slots_in
from hawk.passes.promote import promote
from hawk.passes.scopes import with_scopes
from hawk.passes.sharing.items import is_effect
from hawk.passes.simplify import simplify

_OUTER = "=."  # as a slot's array, which a derivative reads where it lies


class Part(NamedTuple):
    """Floats that are numbered together: numbers with a slot each, or the items of one series."""

    slots: tuple[Slot, ...]
    #: The most that there are.
    room: Size
    #: How many there are, if a compile can tell.
    size: int | None

    @classmethod
    def of_numbers(cls, name: str, role: Role, count: int) -> "Part":
        return cls(tuple(Slot(f"{name}.{i}", role, Type.FLOAT) for i in range(count)), count, count)

    @classmethod
    def of_series(cls, name: str, role: Role, room: Size, size: int | None) -> "Part":
        return cls((Slot(name, role, Type.FLOAT, axes=1),), room, size)

    @property
    def is_series(self) -> bool:
        return any(slot.axes for slot in self.slots)


class Trace(NamedTuple):
    """What one call of a helper wrote.

    Attributes:
        name: The name that messages use.
        region: The code. It writes the output series, and yields the values of `results`.
        results: The slots of the numbers that it gives.
        numbers: The slot of each variable that stands for an input.
        arrays: The series of each array that stands for an input.
        own: The arrays that it made, and that have no scope yet.
        outer: The arrays that were there before it.
    """

    name: str
    region: Region
    results: Sequence[Slot]
    numbers: Mapping[Value, Slot]
    arrays: Mapping[Scratch, Slot]
    own: Collection[Scratch]
    outer: Collection[Scratch]


class Function(NamedTuple):
    """A helper as a program. The first part of its `inputs` and `outputs` has the numbers."""

    program: Program
    inputs: Sequence[Part]
    outputs: Sequence[Part]
    #: The value around it that each of its other rows stands for.
    captured: dict[Row, Value]
    #: The tables and series that it reads and that the kernel may change.
    peeked: set[str]


def outer_array(array: Scratch) -> Scratch | None:
    """Gives the array around a function that one of its own stands for, if it is such a one."""
    if array.name.startswith(_OUTER):
        return array._replace(name=array.name.removeprefix(_OUTER))
    return array if array.slot else None


def outlined(trace: Trace, inputs: Sequence[Part], outputs: Sequence[Part]) -> Function:
    """Gives the function that does what a trace does."""
    series = [part.slots[0] for part in outputs if part.is_series]
    _require_no_outer_change(trace, {slot.name for slot in series})
    free = [value for value in free_variables(trace.region) if value not in trace.numbers]
    captured = {
        value: Slot(f".captured{i}", Role.INPUT, value.type) for i, value in enumerate(free)
    }
    stored, builder = scratch_in(trace.region, "scratch_store"), Builder()
    copier = Copier(builder, partial(_moved, trace, stored))
    for value, slot in (*trace.numbers.items(), *captured.items()):
        copier.values[value] = builder.op("load", type=slot.type, attribute=slot.rows[0])
    for array, slot in trace.arrays.items():
        if array in stored:
            builder.for_each(builder.length(slot.name), partial(_copy_item, builder, slot, array))
    body = builder.block.region(copier.inline(trace.region))

    slots = *(slot for part in inputs for slot in part.slots), *captured.values()
    stores = tuple(slot.rows[0] for slot in trace.results)
    program = simplify(Program(trace.name, (*slots, *trace.results, *series), body, stores))
    if trace.own:
        program = with_scopes(simplify(promote(program, trace.own)), trace.own)
    rows: dict[Row, Value] = {slot.rows[0]: value for value, slot in captured.items()}
    return Function(program, inputs, outputs, rows, slots_in(trace.region, "peek"))


def _require_no_outer_change(trace: Trace, outputs: Collection[str]) -> None:
    for op in ops_in(*trace.region.statements):
        place = op.attribute
        if isinstance(place, Element) and is_effect(op) and place.slot not in outputs:
            raise NotDifferentiable(
                f"{trace.name} cannot be made: the function changes {place.slot!r}; return the "
                "value, and store it outside the function"
            )
        is_outer = isinstance(place, Scratch) and (place.slot or place in trace.outer)
        if op.name == "scratch_store" and is_outer:
            raise NotDifferentiable(
                f"{trace.name} cannot be made: the function changes an array that was made outside "
                "it, or such an object; make the work array inside it, or change a copy"
            )


def _copy_item(builder: Builder, series: Slot, array: Scratch, index: Value) -> None:
    item = builder.op("read", index, type=series.type, attribute=Element(series.name, 0))
    builder.effect("scratch_store", index, item, attribute=array)


def _moved(
    trace: Trace, stored: Collection[Scratch], builder: Builder, op: Op, operands: list[Value]
) -> Sequence[Value] | None:
    """Has an operation read its input, or what lies around the function, from a slot."""
    array = op.attribute
    if op.name == "peek":
        return builder.copy(op._replace(name="read"), operands)
    if not isinstance(array, Scratch):
        return None
    if array in trace.arrays and array not in stored:
        element = Element(trace.arrays[array].name, 0)
        return builder.copy(op._replace(name="read", attribute=element), operands)
    if array in trace.outer:
        array = array._replace(name=_OUTER + array.name)
        return builder.copy(op._replace(attribute=array), operands)
    return None
