"""Inlines the IR of one kernel into another that calls it."""

import itertools
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from hawk.arrays import elements
from hawk.declarations import Declaration
from hawk.definition import Definition, Like, Signature, answer
from hawk.frontend.evaluate.frame import Frame
from hawk.frontend.refusal import Refusal, in_python
from hawk.frontend.values import grouping, sweeps
from hawk.frontend.values.buffers import View, c_strides, is_alike, require_size
from hawk.frontend.values.identity import as_value
from hawk.frontend.values.model import INT, Num, NumberKind
from hawk.frontend.values.objects import describe, from_python
from hawk.frontend.values.scalars import Scalars
from hawk.frontend.values.slots import local_of, rows_of, storable
from hawk.frontend.values.tables import TableView
from hawk.frontend.values.trees import as_python
from hawk.ir.coverage import coverage
from hawk.ir.extents import Size, size_of, substituted
from hawk.ir.memory import Axis, Constants, Element, Extent, Role, Row, Scratch, Slot
from hawk.ir.nodes import Op, ops_named, slots_in_memory, slots_stored
from hawk.ir.operations import Claim
from hawk.ir.terms import Term
from hawk.ir.types import Array, Type
from hawk.ir.values import Const, Value
from hawk.passes.draws import count_draws, is_stream_key, seeded_ops, stream_keys, stream_of
from hawk.passes.inline import Inliner
from hawk.passes.schedule import unless_finished
from hawk.passes.sortedness import FALLS, RISES, order_of

# Spreads the counts of calls within calls over 64 bits: 2**64 over the golden ratio.
_ODD = 0x9E3779B97F4A7C15


def inline_kernel(
    frame: Frame, kernel: Definition, args: Sequence[object], named: Mapping[str, object]
) -> object:
    """What a call of `kernel` gives, exactly as it was compiled."""
    scalars, signature, program = frame.scalars, Signature.of(kernel), kernel.program
    given = in_python(
        signature.match, args, named, partial(grouping.parts, scalars, signature.groups)
    )
    given = {**signature.defaults, **given}
    given = {name: value for name, value in given.items() if not isinstance(value, Like)}
    rows: dict[Row, Value] = {}
    tables: dict[str, TableView | Array] = {}
    in_memory, stored = slots_in_memory(program), slots_stored(program)
    arrays: dict[str, View] = {}
    for slot in program.slots_of(Role.RESULT):
        if slot.name in in_memory:
            is_filled = not program.mask and coverage(program, slot.array).overwrites_all
            arrays[slot.name] = (
                scalars.heap.new(NumberKind(slot.type), slot.shape, slot.shape)
                if is_filled
                else _array(scalars, slot, False, is_stored=True)
            )
    for slot in signature.slots:
        is_needed = slot.axes or not slot.role.is_written or slot.name in signature.defaults
        if slot.name not in given and is_needed:
            raise Refusal(str(signature.missing(slot)))
        if slot.axes:
            tables[slot.name] = _table(signature.name, slot, given[slot.name])
        elif slot.name in in_memory:
            value = from_python(given.get(slot.name, False))
            arrays[slot.name] = _array(scalars, slot, value, is_stored=slot.name in stored)
        elif given.get(slot.name, False) is not False:  # a derivative's default of zeros
            value = storable(scalars, slot, from_python(given[slot.name]))
            rows |= rows_of(scalars, slot, value)
        else:
            rows |= dict.fromkeys(slot.rows, Const(slot.type))
    _require_apart(signature, tables)
    if program.mask and program.mask.rows[0] in program.stores:
        raise Refusal(
            f"{signature.name!r} assigns its Terminated, which a call from another kernel would "
            "lose; pass both kernels to simulate as a list, or return the condition"
        )
    # The draws are counted now if a value and its derivative share a stream.
    drawn = {*map(stream_of, ops_named(program.body, "draw"))}
    is_shared = any(stream_of(key) in drawn for key in stream_keys(program.body))
    inliner = _KernelInliner(frame, kernel, rows, tables, arrays)
    rows |= unless_finished(inliner, count_draws(program) if is_shared else program)

    def output(slot: Slot) -> object:
        if slot.name in arrays:
            return as_value(scalars, arrays[slot.name])
        return tables[slot.name] if slot.axes else as_value(scalars, local_of(slot, rows))

    return answer(kernel, output, partial(grouping.made, scalars))


def _array(scalars: Scalars, slot: Slot, value: object, *, is_stored: bool) -> View:
    """The contiguous array that stands for a slot in memory. False stands for zeros."""
    if value is False:
        zeros = sweeps.filled(slot.shape, slot.shape, scalars.cast(0, NumberKind(slot.type)))
        return sweeps.copied(scalars, zeros)
    if not (
        isinstance(value, View)
        and value.has_known_shape
        and value.shape == slot.shape
        and value.kind.type.is_float
    ):
        value = storable(scalars, slot, value)
    view = sweeps.in_memory(scalars, value)
    is_dense = is_alike(view.strides, c_strides(slot.shape)) and not isinstance(
        view.buffers[0].place, Slot
    )
    return view if is_dense and not is_stored else sweeps.copied(scalars, view)


def _require_apart(signature: Signature, tables: Mapping[str, TableView | Array]) -> None:
    """Refuses one table under two names if either is written. The kernel assumes they differ."""
    written = {slot.name for slot in signature.slots if slot.role.is_written}
    views = [(name, view.slot.name) for name, view in tables.items() if isinstance(view, TableView)]
    for (a, source), (b, other) in itertools.combinations(views, 2):
        if source == other and written & {a, b}:
            raise Refusal(
                f"{signature.name} gets {source!r} as both {a!r} and {b!r}, and writes it; "
                "pass two tables, or make it a plain function"
            )


def _table(who: str, slot: Slot, value: object) -> TableView | Array:
    """The caller's table, or the constant array, for one of the kernel's table slots."""
    if isinstance(value, TableView):
        own = value.slot
        alike = (own.type, own.shape, value.axes) == (slot.type, slot.shape, slot.axes)
        if alike and (not slot.role.is_written or own.role is slot.role):
            return value
    elif not slot.role.is_written:
        constant = value if isinstance(value, np.ndarray) else as_python(value, "this table")
        array = in_python(elements.as_array, who, slot, constant)
        if array.size and array.ndim >= slot.axes and array.shape[slot.axes :] == slot.shape:
            converted: Array = in_python(elements.converted, who, slot, array, slot.type)
            return converted
    found = value.declared if isinstance(value, TableView) else f"this is {describe(value)}"
    raise Refusal(f"{who} takes {slot.name!r} as {Declaration.of(slot)}, but {found}; match them")


class _KernelInliner(Inliner):
    """An inliner that gives a kernel its caller's tables, and random streams of its own."""

    def __init__(
        self,
        frame: Frame,
        kernel: Definition,
        rows: Mapping[Row, Value],
        tables: Mapping[str, TableView | Array],
        arrays: Mapping[str, View],
    ) -> None:
        super().__init__(frame.builder, rows)
        self.scalars, self.tables, self.views = frame.scalars, tables, arrays
        if any(seeded_ops(kernel.program.body)):
            self.streams = frame.translation.streams
            self.site = self.streams.site(frame.translation.calls, kernel)
            self.earlier_calls = self.builder.op("calls", attribute=(str(self.site.counter),))

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if op.name in ("draw", "calls"):
            op = op._replace(attribute=(str(self.streams.tag_within(self.site, op)),))
        if is_stream_key(op):
            # Its counts start from 0 at each call, so each call has a key of its own.
            call = Term(self.builder, operands[1]) * _ODD + Term(self.builder, self.earlier_calls)
            operands[:2] = Const(Type.U64, self.streams.tag_within(self.site, op)), call.value
        if isinstance(op.attribute, Scratch):
            return self.scratch(op, op.attribute, operands)
        if isinstance(op.attribute, Extent):
            size = self.size(op.attribute)
            if isinstance(size, int):
                return [Const(Type.I64, size)]
            op = op._replace(attribute=size)
        if op.name == "claim":
            return self.claim(op, operands)
        if not isinstance(op.attribute, Axis | Element):
            return super().op(op, operands)
        table, number = self.tables[op.attribute.slot], op.attribute[1]
        if not isinstance(table, TableView):
            return [self.constant(op, table, number, operands)]
        if op.name == "length":
            return [table.length(self.scalars, number).value]
        if op.name == "order":
            row = TableView(table.slot, [*table.indices, *map(Num, operands)])
            return [row.order(self.scalars)]
        name = table.reading if op.name == "read" else op.name
        op = op._replace(name=name, attribute=Element(table.slot.name, number))
        return super().op(op, [*table.positions(self.scalars), *operands])

    def scratch(self, op: Op, array: Scratch, operands: list[Value]) -> Sequence[Value]:
        """Accesses a slot's array, which is the caller's, or one of the kernel's own."""
        if array.slot:
            flat, index = self.views[array.slot].relaid(0, (1,), (1,), (1,)), operands[0]
            if op.results:
                return [flat.load(Num(index, INT)).value]
            flat.store([Num(index, INT)], operands[1])
            return ()
        name, size, per = f"in_{array.name}", array.size, array.per and self.size(array.per)
        if isinstance(per, int):
            require_size(size := size * per)
        array = Scratch(name, size, per if isinstance(per, Extent) else None)
        return super().op(op._replace(attribute=array), operands)

    def size(self, extent: Extent) -> Size:
        """Gives one of the kernel's extents in the caller's terms. A constant is at least 1."""

        def leaf(node: Extent) -> Extent | Const:
            if isinstance(node.place, Row):
                return self.scalars.heap.sizes.formula(self.rows[node.place])
            assert node.place is not None
            table, axis = self.tables[node.place.slot], node.place.number
            if isinstance(table, TableView):
                return Extent.of_axis(table.slot.name, len(table.indices) + axis)
            return Const(Type.I64, table.shape[axis])

        size = size_of(substituted(extent, leaf))
        return max(size, 1) if isinstance(size, int) else size

    def claim(self, op: Op, indices: list[Value]) -> Sequence[Value]:
        """Claims an item of the caller's table. A series or a constant needs no claim."""
        claim = Claim.of(op)
        table = self.tables[claim.table]
        if isinstance(table, TableView) and table.slot.role.is_shared:
            indices = [*table.positions(self.scalars), *indices]
            self.builder.effect("claim", *indices, attribute=(table.slot.name, *claim[1:]))
        return ()

    def constant(self, op: Op, array: Array, number: int, indices: list[Value]) -> Value:
        """A length, an order or an item of a table that the caller gave as a constant array."""
        if op.name == "length":
            return Const(Type.I64, array.shape[number])
        if op.name == "order":
            array, number = order_of(array), 0
            if not indices and array == RISES | FALLS:
                raise Refusal(
                    "the kernel searches a table here whose points are in no order; sort it"
                )
            if not indices:
                return Const(Type.I64, int(array))
        position, type = Term(self.builder, indices[0]), op.results[0].type
        for index, length in zip(indices[1:], array.shape[1:], strict=False):
            position = position * length + Term(self.builder, index)
        items = Constants.of(array.reshape(*array.shape[: len(indices)], -1)[..., number], type)
        return self.builder.op("gather", position.value, type=type, attribute=items)
