"""Moves slots between their forms: rows, an array of the slot's own, and what a backend takes.

A plane of the shape `(r, c)` lies as a series with two axes does, so that is how a backend sees
one that is in memory.
"""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from hawk.ir import Const, Element, Loop, Op, Program, Region, Role, Row, Scratch, Slot, Type, Value
from hawk.ir.builder import Builder
from hawk.ir.copier import Copier, rewrite
from hawk.ir.coverage import coverage
from hawk.ir.nodes import ops_named, regions_of, slots_in
from hawk.ir.terms import Term

__all__ = ["accesses"]

#: A plane whose items are loaded more often than this is first copied to scratch, which is nearer.
_FEW_LOADS = 2


def for_each_item(builder: Builder, slot: Slot, work: Callable[..., object], *outer: Value) -> None:
    """Writes the loops that do `work(position, indices)` for each item of a slot's value."""
    if len(outer) < len(slot.shape):
        length = Const(Type.I64, slot.shape[len(outer)])
        builder.for_each(length, partial(for_each_item, builder, slot, work, *outer))
        return
    position = Term(builder, Const(Type.I64, 0))
    for index, size in zip(outer, slot.shape, strict=True):
        position = position * size + Term(builder, index)
    work(position.value, outer)


def copy_array(builder: Builder, slot: Slot, source: Scratch | Value, target: Scratch) -> None:
    """Writes a loop that fills an array of a slot's size, from another or with one number."""

    def copy(index: Value) -> None:
        item = source
        if isinstance(item, Scratch):
            item = builder.op("scratch_load", index, type=slot.type, attribute=item)
        builder.effect("scratch_store", index, item, attribute=target)

    builder.for_each(Const(Type.I64, target.size), copy)


def accesses(program: Program) -> Iterator[tuple[str, bool]]:
    """Yields each plane in memory that a launch reads or writes, and whether it writes."""
    loaded, stored = (slots_in(program.body, name) for name in ("scratch_load", "scratch_store"))
    for slot in program.slots_of(Role.INPUT, Role.MUTABLE, Role.RESULT):
        if slot.name in stored:
            if slot.role is Role.MUTABLE and coverage(program, slot.array).is_needed:
                yield slot.name, False
            yield slot.name, True
        elif slot.name in loaded:
            yield slot.name, False


def to_memory(program: Program, names: Collection[str]) -> Program:
    """Gives the program with the arrays of these slots in place of their rows."""
    by_rows = slots_in(program.body, "load") | {row.slot for row in program.stores}
    arrays = {s.name: s.array for s in program.slots if s.name in names and s.name in by_rows}
    if not arrays:
        return program

    def load(builder: Builder, op: Op, _: list[Value]) -> list[Value] | None:
        if not isinstance(row := op.attribute, Row) or row.slot not in arrays:
            return None
        op = op._replace(name="scratch_load", attribute=arrays[row.slot])
        return builder.copy(op, [Const(Type.I64, row.component)])

    builder, stores = Builder(), {}
    for row, value in zip(program.stores, Copier(builder, load).inline(program.body), strict=True):
        if row.slot in arrays:
            index = Const(Type.I64, row.component)
            builder.effect("scratch_store", index, value, attribute=arrays[row.slot])
        else:
            stores[row] = value
    return replace(program, body=builder.block.region([*stores.values()]), stores=(*stores,))


def with_private_copies(program: Program) -> Program:
    """Gives a program that stores each item of a slot's array just once, at its very end."""
    changed, builder = slots_in(program.body, "scratch_store"), Builder()
    slots = {slot: _private(program, slot) for slot in program.slots if slot.name in changed}
    if not slots:
        return program
    for slot, copy in slots.items():
        if coverage(program, slot.array).is_needed:
            first = Const(slot.type) if slot.role is Role.RESULT else slot.array
            copy_array(builder, slot, first, copy)
    moved = {slot.array: copy for slot, copy in slots.items()}
    values = Copier(builder, partial(_redirected, moved)).inline(program.body)
    for slot, copy in slots.items():
        copy_array(builder, slot, copy, slot.array)
    return replace(program, body=builder.block.region(values))


def _private(program: Program, slot: Slot) -> Scratch:
    """Gives a new array of a slot's size."""
    taken = {op.attribute for op in ops_named(program.body, "scratch_store")}
    copies = (slot.array._replace(name=f"{slot.name} {n}") for n in itertools.count())
    return next(copy for copy in copies if copy not in taken)


def _redirected(
    moved: dict[Scratch, Scratch], builder: Builder, op: Op, operands: list[Value]
) -> Sequence[Value] | None:
    if not isinstance(op.attribute, Scratch) or op.attribute not in moved:
        return None
    return builder.copy(op._replace(attribute=moved[op.attribute]), operands)


def expand_params(program: Program, native: Collection[str]) -> Program:
    """Gives the program without the arrays of its params.

    For a backend that cannot index a param, each sample copies the rows to its scratch.
    """
    used, builder = slots_in(program.body, "scratch_load"), Builder()
    params = [slot for slot in program.slots_of(Role.PARAM) if slot.name in used]
    if "load_at" not in native:
        moved = {slot.array: _private(program, slot) for slot in params}
        for slot in params:
            for row in slot.rows:
                item = builder.op("load", type=slot.type, attribute=row)
                index = Const(Type.I64, row.component)
                builder.effect("scratch_store", index, item, attribute=moved[slot.array])
        return rewrite(program, partial(_redirected, moved), (), builder) if params else program
    firsts: dict[object, Row] = {slot.array: Row(slot.name, 0) for slot in params}

    def load(builder: Builder, op: Op, operands: list[Value]) -> list[Value] | None:
        if op.attribute not in firsts:
            return None
        return builder.copy(op._replace(name="load_at", attribute=firsts[op.attribute]), operands)

    return rewrite(program, load) if params else program


def planes_as_series(program: Program, but: Collection[str] = ()) -> Program:
    """Gives the program with a series for each plane in memory, `but` those named.

    What it changes is copied to scratch and back, so that a fault leaves the plane as it was.
    """
    used = slots_in(program.body, "scratch_load", "scratch_store").difference(but)
    planes = [slot for slot in program.slots if slot.name in used and not slot.role.is_shared]
    if not planes:
        return program
    builder, stored = Builder(), slots_in(program.body, "scratch_store")
    # An input may be the very array of an output, so it is read before anything is written.
    outputs = {slot.shape for slot in program.slots if slot.role.is_written and not slot.axes}
    copied = [s for s in planes if s.shape in outputs or _is_read_often(program, s.array)]
    moved = {slot.array: _private(program, slot) for slot in copied}
    direct: dict[object, Slot] = {slot.array: slot for slot in planes if slot not in copied}

    def read(slot: Slot, indices: Sequence[Value]) -> Value:
        name = "peek" if slot.name in stored else "read"
        return builder.op(name, *indices, type=slot.type, attribute=Element(slot.name, 0))

    def copy_in(slot: Slot, position: Value, indices: Sequence[Value]) -> None:
        builder.effect("scratch_store", position, read(slot, indices), attribute=moved[slot.array])

    def copy_out(slot: Slot, position: Value, indices: Sequence[Value]) -> None:
        item = builder.op("scratch_load", position, type=slot.type, attribute=moved[slot.array])
        builder.effect("write", *indices, item, attribute=Element(slot.name, 0))

    def access(builder: Builder, op: Op, operands: list[Value]) -> Sequence[Value] | None:
        if slot := direct.get(op.attribute):
            return [read(slot, [*_unravelled(Term(builder, operands[0]), slot.shape)])]
        return _redirected(moved, builder, op, operands)

    for slot in copied:
        if slot.name not in stored or coverage(program, slot.array).is_needed:
            if slot.role is Role.RESULT:  # a finished sample's results are zeros
                copy_array(builder, slot, Const(slot.type), moved[slot.array])
            else:
                for_each_item(builder, slot, partial(copy_in, slot))
    values = Copier(builder, access).inline(program.body)
    for slot in copied:
        if slot.name in stored:
            for_each_item(builder, slot, partial(copy_out, slot))
    slots = (
        _as_series(s, is_written=s.name in stored) if s in planes else s for s in program.slots
    )
    return replace(program, slots=(*slots,), body=builder.block.region(values))


def _as_series(slot: Slot, *, is_written: bool) -> Slot:
    role = Role.MUTABLE_SERIES if is_written else Role.SERIES
    return Slot(slot.name, role, slot.type, (), len(slot.shape))


def _unravelled(position: Term, shape: Sequence[int]) -> Iterator[Value]:
    for axis in range(1, len(shape)):
        index = position.quotient(stride := math.prod(shape[axis:]))
        position -= index * stride
        yield index.value
    yield position.value


def _is_read_often(program: Program, array: Scratch) -> bool:
    def loads(region: Region) -> float:
        total = 0.0
        for statement in region.statements:
            inside = sum(map(loads, regions_of(statement)))
            if isinstance(statement, Loop) and inside:
                inside *= statement.limit.value if isinstance(statement.limit, Const) else math.inf
            total += inside + (isinstance(statement, Op) and statement.attribute == array)
        return total

    return loads(program.body) > _FEW_LOADS * array.size
