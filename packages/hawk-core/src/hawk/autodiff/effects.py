"""A derivative recomputes its original, but must repeat none of its effects."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from hawk.autodiff.arrays import Arrays, each
from hawk.autodiff.meetings import claimed
from hawk.autodiff.refusals import missing, unordered
from hawk.ir.builder import Builder
from hawk.ir.copier import Copier
from hawk.ir.nodes import (
    Axis,
    Const,
    Element,
    If,
    Loop,
    Op,
    Program,
    Region,
    Role,
    Row,
    Scratch,
    Slot,
    Value,
    walk,
)
from hawk.ir.operations import OPERATIONS, Category
from hawk.ir.types import Type
from hawk.passes.hoist import hoist
from hawk.passes.sharing.accumulations import accumulated


def changes(region: Region) -> Iterator[tuple[str, str]]:
    """The slot and the operation of each change to a table or a series."""
    for op in walk(region):
        match op:
            case Op(name, _, _, Element(slot)) if OPERATIONS[name].category is Category.EFFECT:
                yield slot, name


def overwritten(region: Region) -> set[str]:
    """The tables and series that are not merely added to."""
    return {slot for slot, name in changes(region) if name != "atomic_add"}


def raced(program: Program) -> set[Value]:
    """The looks at an item to which the samples add, where that is one item for them all."""
    params = {slot.name for slot in program.slots_of(Role.PARAM)}
    tables = {slot.name for slot in program.slots if slot.role.is_shared}
    #: Equal numbers for values that are made alike. Those that differ by sample have none.
    numbers: dict[object, int] = {}
    shared: dict[Value, int] = {}
    looks: dict[Value, object] = {}
    sums = set()
    for op in walk(program.body):
        if not isinstance(op, Op) or not op.results:
            continue
        operands = [(v.value,) if isinstance(v, Const) else shared.get(v) for v in op.operands]
        place = op.attribute
        if op.name == "atomic_add":
            sums.add((place, *operands[:-1]))
        elif None not in operands:
            if isinstance(place, Element):
                looks[op.results[0]] = (place, *operands)
            is_param = isinstance(place, Row) and place.slot in params
            is_length = isinstance(place, Axis) and place.slot in tables
            if is_param or is_length or (operands and place is None):
                recipe = op.name, op.results[0].type, place, *operands
                shared[op.results[0]] = numbers.setdefault(recipe, len(numbers))
    return {value for value, item in looks.items() if item in sums}


def isolated(program: Program, inputs: Collection[str]) -> Program:
    """The program with no look at what it has written itself, but at tables that samples share.

    A `peek` before any write becomes a `read` of the slot as it was. A series that is read later
    than that is copied to scratch, and back at the end. What a loop does not change is hoisted, so
    that its derivative too is made once. `inputs` are the slots to differentiate by.
    """
    tables = {slot.name for slot in program.slots_of(Role.MUTABLE_TABLE)}
    if tables:
        program = claimed(accumulated(program, tables, is_exact=False), inputs)
    late: dict[Value, str] = {}
    _find_late(program.body, set(), late)
    series = [s for s in program.slots if s.name in late.values() and not s.role.is_shared]
    return hoist(_Isolator(program, late, series).program(program))


def _find_late(region: Region, written: set[str], late: dict[Value, str]) -> None:
    for statement in region.statements:
        match statement:
            case Op("peek", _, (result,), Element(slot)) if slot in written:
                late[result] = slot
            case Op():
                written.update(slot for slot, _ in changes(Region((statement,), ())))
            case If(_, then, otherwise):
                before = set(written)
                _find_late(then, written, late)
                _find_late(otherwise, before, late)
                written |= before
            case Loop(body=body):
                written.update(slot for slot, _ in changes(body))
                _find_late(body, written, late)


class _Isolator(Copier):
    def __init__(self, program: Program, late: dict[Value, str], series: list[Slot]) -> None:
        super().__init__()
        self.late, arrays = late, Arrays(program)
        self.copies = {
            Element(*row): (arrays.new(slot.type, 1, slot.name), slot.type)
            for slot in series
            for row in slot._replace(axes=0).rows
        }

    def program(self, program: Program) -> Program:
        self._each_item(self._copy_in)
        values = self.inline(program.body)
        self._each_item(self._copy_out)
        body = self.builder.block.region(values)
        return Program(program.name, program.slots, body, program.stores)

    def _each_item(self, move: Callable[[Element, Scratch, Type, Value], None]) -> None:
        for element, (copy, type) in self.copies.items():
            length = self.builder.op("length", attribute=Axis(element.slot, 0))
            each(self.builder, length, partial(move, element, copy, type))

    def _copy_in(self, element: Element, copy: Scratch, type: Type, index: Value) -> None:
        item = self.builder.op("read", index, type=type, attribute=element)
        self.builder.effect("scratch_store", index, item, attribute=copy)

    def _copy_out(self, element: Element, copy: Scratch, type: Type, index: Value) -> None:
        item = self.builder.op("scratch_load", index, type=type, attribute=copy)
        self.builder.effect("write", index, item, attribute=element)

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if isinstance(op.attribute, Element) and op.attribute in self.copies:
            name = "scratch_load" if op.results else "scratch_store"
            op = op._replace(name=name, attribute=self.copies[op.attribute][0])
        elif op.name == "peek" and op.results[0] not in self.late:
            op = op._replace(name="read")
        return super().op(op, operands)


class Recomputer(Copier):
    """Copies an isolated program's values, and with `checks` its checks, but no other effect."""

    def __init__(self, builder: Builder, values: dict[Value, Value], *, checks: bool) -> None:
        super().__init__(builder)
        self.values, self.checks = values, checks

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if op.name in ("print", "write") or (op.name == "check" and not self.checks):
            return ()
        if op.name == "level":  # it holds for these inputs only, and not for the next derivative's
            return operands[1:]
        if op.name == "read" or not isinstance(op.attribute, Element):
            return super().op(op, operands)
        return [missing(self.builder, op.results[0].type, unordered(op.attribute.slot))]
