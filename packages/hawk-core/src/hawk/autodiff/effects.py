"""Keeps a derivative, which recomputes its original, from repeating any of its effects."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from hawk.autodiff.activity import Changes, varied
from hawk.autodiff.races import with_race_checks
from hawk.autodiff.refusals import COMPARING_ATOMICS, unordered
from hawk.autodiff.scratch import ScratchArrays, is_of_slot
from hawk.ir import Element, If, Loop, Op, Program, Region, Role, Scratch, Type, Value
from hawk.ir.builder import Builder
from hawk.ir.copier import Copier
from hawk.ir.memory import Extent
from hawk.ir.nodes import ops_in
from hawk.passes.hoist import hoist
from hawk.passes.sharing.accumulations import accumulated
from hawk.passes.sharing.items import is_effect
from hawk.passes.slot_arrays import with_private_copies


def changes(region: Region) -> Iterator[tuple[str, str]]:
    """Yields the slot and the operation of each change to a table or a series."""
    for op in ops_in(*region.statements):
        if isinstance(op.attribute, Element) and is_effect(op):
            yield op.attribute.slot, op.name


def contested(program: Program) -> set[str]:
    """Gives the tables in which one sample wins over the others. Those have no derivative."""
    return {slot for slot, name in changes(program.body) if name in COMPARING_ATOMICS}


def passive_tables(program: Program, inputs: Collection[str]) -> set[str]:
    """Gives the tables that have no derivative and need none, such as one of worst errors."""
    tables = contested(program)
    reached = varied(program, {*inputs} - tables) if tables else set()
    return {name for name in tables if Changes(name) not in reached}


def overwritten(region: Region) -> set[str]:
    """Gives the tables and series that are not merely added to."""
    return {slot for slot, name in changes(region) if name != "atomic_add"}


def isolated(program: Program, inputs: Collection[str]) -> Program:
    """Gives a program that never reads back what it has written, except in shared tables.

    A `peek` before any write becomes a `read` of the slot as it was. A series that is read later
    than that is copied to scratch, and back at the end. What a loop does not change is hoisted, so
    that its derivative too is made once. `inputs` are the slots to differentiate by.
    """
    program = with_private_copies(program)
    tables = {slot.name for slot in program.slots_of(Role.MUTABLE_TABLE)}
    if tables:
        program = with_race_checks(accumulated(program, tables, is_exact=False), inputs)
    late: dict[Value, str] = {}
    _find_late(program.body, set(), late)
    series = [s for s in program.slots if s.name in late.values() and not s.role.is_shared]
    arrays, builder = ScratchArrays(program), Builder()
    copies = {
        Element(*row): (arrays.new(slot.type, 1, Extent.of_axis(slot.name)), slot.type)
        for slot in series
        for row in slot._replace(axes=0).rows
    }

    def redirect(builder: Builder, op: Op, operands: list[Value]) -> list[Value]:
        if isinstance(op.attribute, Element) and op.attribute in copies:
            name = "scratch_load" if op.results else "scratch_store"
            op = op._replace(name=name, attribute=copies[op.attribute][0])
        elif op.name == "peek" and op.results[0] not in late:
            op = op._replace(name="read")
        return builder.copy(op, operands)

    def move(source: Element | Scratch, target: Element | Scratch, type: Type, i: Value) -> None:
        is_in = isinstance(target, Scratch)
        item = builder.op("read" if is_in else "scratch_load", i, type=type, attribute=source)
        builder.effect("scratch_store" if is_in else "write", i, item, attribute=target)

    for element, (copy, type) in copies.items():
        builder.for_each(builder.length(element.slot), partial(move, element, copy, type))
    values = Copier(builder, redirect).inline(program.body)
    for element, (copy, type) in copies.items():
        builder.for_each(builder.length(element.slot), partial(move, copy, element, type))
    return hoist(replace(program, body=builder.block.region(values)))


def _find_late(region: Region, written: set[str], late: dict[Value, str]) -> None:
    """Adds to `late` each read that may follow a write of its slot."""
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


class Recomputer(Copier):
    """Copies an isolated program's values, and with `checks` its checks, but no other effect."""

    def __init__(self, builder: Builder, values: dict[Value, Value], *, checks: bool) -> None:
        super().__init__(builder)
        self.values, self.checks = values, checks
        #: Whether it also prints, while it has `checks`, as the only run of a program must.
        self.prints = False

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if op.name == "write" or (op.name in ("check", "print") and not self.checks):
            return ()
        if op.name == "print" and not self.prints:
            return ()
        if op.name == "scratch_store" and is_of_slot(op.attribute):
            return ()
        if op.name == "level":  # it holds for these inputs only, and not for the next derivative's
            return operands[1:]
        if op.name == "read" or not isinstance(op.attribute, Element):
            return super().op(op, operands)
        return [unordered(self.builder, op.results[0].type, op.attribute.slot)]
