"""Writes IR statements as vector code. Branches and loops run under masks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from hawk.backend import ControlBlock
from hawk.codegen.analysis import Analysis
from hawk.codegen.layout import Layout
from hawk.codegen.llvm import literal, load, primitive, spelling
from hawk.ir.nodes import (
    NO_LIMIT,
    Axis,
    Const,
    Constants,
    Element,
    If,
    Op,
    Region,
    Row,
    Scratch,
    Statement,
    Value,
    operands_of,
)
from hawk.ir.types import Type
from hawk_host.codegen import branches, lookups, loops, tables, writer
from hawk_host.codegen.module import Module
from hawk_host.codegen.vectors import Parts, Shape, Vectors
from hawk_host.codegen.writer import Writer

#: The lanes that are at work, or None for all. The others compute garbage, harmlessly.
Mask = Parts | None


class Context(NamedTuple):
    """The LLVM values that a function is given, or reads once."""

    control: str
    state: str
    first_sample: str
    step: str


class Emitter:
    """`index` holds each lane's place among the samples of the launch."""

    def __init__(
        self, out: Writer, shape: Shape, module: Module, analysis: Analysis, context: Context
    ) -> None:
        self.out, self.shape, self.module = out, shape, module
        self.analysis, self.context = analysis, context
        self.vectors = Vectors(out, shape)
        self.index: Parts = ()
        #: The mask that leaves out only the padding.
        self.real: Mask = None
        self.rows: dict[Row, str] = {}
        self.layouts: dict[str, Layout[str]] = {}
        self.offset = "0"
        self._scalars: dict[Value, str] = {}
        self._parts: dict[Value, Parts] = {}

    def fork(self, shape: Shape) -> "Emitter":
        """An emitter for later code, which knows the scalars so far."""
        other = Emitter(self.out, shape, self.module, self.analysis, self.context)
        other.rows, other.layouts, other._scalars = self.rows, self.layouts, dict(self._scalars)
        other._parts = {value: [self._parts[value][0]] * shape.parts for value in self._scalars}
        return other

    def aside(self) -> "Emitter":
        """An emitter for a new function of one vector, which takes `%control`."""
        shape, context = self.shape._replace(parts=1), Context("%control", "null", "0", "0")
        return Emitter(Writer(), shape, self.module, self.analysis, context)

    def knows(self, value: Value) -> bool:
        return isinstance(value, Const) or value in self._parts

    def varies(self, value: Value) -> bool:
        return value in self.analysis.varying

    def scalar(self, value: Value) -> str:
        if not isinstance(value, Const):
            return self._scalars[value]
        index = self.module.spilled(value)
        if index is None:
            return literal(value)
        # Volatile, or LLVM would hoist all these out of the loop and onto the stack.
        base = self.out.let("load volatile ptr, ptr @constants.address")
        return self.out.load(spelling(value.type), self.out.at(base, index, "i64"))

    def parts(self, value: Value) -> Parts:
        if not isinstance(value, Const):
            return self._parts[value]
        if self.module.spilled(value) is None:
            return self.vectors.constant(value)
        return self.vectors.splat(self.scalar(value), value.type)

    def form(self, value: Value, like: Value) -> Parts:
        """A value in the form that `like` has: its vectors, or its one scalar."""
        return self.parts(value) if self.varies(like) else [self.scalar(value)]

    def type(self, value: Value) -> str:
        return self.vectors.type(value.type) if self.varies(value) else spelling(value.type)

    def bind(self, value: Value, form: Parts) -> None:
        if self.varies(value):
            self._parts[value] = form
        else:
            self.bind_scalar(value, form[0])

    def bind_scalar(self, value: Value, scalar: str) -> None:
        # Splatting here keeps that out of the loops below. LLVM drops a splat that nothing uses.
        self._parts[value] = self.vectors.splat(scalar, value.type)
        if not self.varies(value):
            self._scalars[value] = scalar

    def goes_on(self) -> str:
        """Whether the launch has not been cancelled."""
        address = self.out.at(self.context.control, ControlBlock.offset("cancel"))
        flag = self.out.let(f"load atomic volatile i64, ptr {address} monotonic, align 8")
        return self.out.let(f"icmp eq i64 {flag}, 0")

    @contextmanager
    def over_tile(self) -> Iterator[Mask]:
        """Run the body for each group of lanes in the entry function's tile.

        The last may be padded with copies of a sample. Only a change to a table could show those.
        """
        out, vectors = self.out, self.vectors
        last = vectors.splat(out.let(f"add i64 {out.let('add i64 %first, %count')}, -1"), Type.I64)
        with out.counting("%count", self.shape.lanes) as self.offset:
            index = vectors.count_from(out.let(f"add i64 %first, {self.offset}"))
            is_real = vectors.op("le", Type.I64, index, last)
            self.index = vectors.op("select", Type.I64, is_real, index, last)
            self.real = is_real if self.analysis.changes_tables else None
            yield self.real

    def region(self, region: Region, mask: Mask, like: Sequence[Value]) -> list[Parts]:
        """Write a region, and give what it yields in the forms of `like`."""
        self.statements(region.statements, mask)
        return [self.form(value, result) for value, result in zip(region.yields, like, strict=True)]

    def statements(self, statements: Sequence[Statement], mask: Mask) -> None:
        start = 0
        for i, statement in enumerate(statements):
            if self.out.block_length > writer.LONGEST_BLOCK:
                self._end_block(statements[start:i])
                start = i
            if isinstance(statement, Op):
                self._op(statement, mask)
            elif isinstance(statement, If):
                branches.emit(self, statement, mask)
            else:
                loops.emit(self, statement, mask)

    def _end_block(self, done: Sequence[Statement]) -> None:
        used = {operand for statement in done for operand in operands_of(statement)}
        loose = [v for s in done for v in s.results if self.varies(v) and v not in used]
        self.out.split([f"{self.type(v)} {part}" for v in loose for part in self.parts(v)])

    def _op(self, op: Op, mask: Mask) -> None:
        vectors, operands = self.vectors, op.operands
        match op.name, op.attribute:
            case "load", Row() as row:
                self._load(op.results[0], row)
            case "step", _:
                self.bind_scalar(op.results[0], self.context.step)
            case "sample", _:
                first = vectors.splat(self.context.first_sample, Type.I64)
                self.bind(op.results[0], vectors.op("add", Type.I64, self.index, first))
            case "most", _:
                self.bind_scalar(op.results[0], self._most(operands[0], mask))
            case "report", _:
                self._report(operands[0], mask)
            case _, Constants() as table:
                lookups.gather(self, table, operands[0], op.results[0])
            case _, Axis(slot, number):
                self.bind_scalar(op.results[0], self.layouts[slot].lengths[number])
            case _, Element() as element:
                tables.access(self, element, op, mask)
            case _, Scratch() as scratch:
                lookups.scratch(self, scratch, op, mask)
            case name, _ if any(map(self.varies, operands)):
                parts = map(self.parts, operands)
                result = vectors.op(name, operands[-1].type, *parts, result=op.results[0].type)
                self.bind(op.results[0], result)
            case name, _:
                scalars, types = (
                    [*map(self.scalar, operands)],
                    (operands[-1].type, op.results[0].type),
                )
                self.bind_scalar(op.results[0], primitive(self.out, name, scalars, *types, None))

    def _load(self, result: Value, row: Row) -> None:
        if self.varies(result):
            self.bind(
                result, self.vectors.load(result.type, self.rows[row], self.offset, plane=True)
            )
        else:
            self.bind_scalar(result, load(self.out, result.type, f"ptr {self.rows[row]}"))

    def _most(self, number: Value, mask: Mask) -> str:
        if not self.varies(number):
            return self.scalar(number)
        vectors = self.vectors
        flipped = vectors.op("not", Type.I64, self.parts(number))
        if mask is not None:
            flipped = vectors.op("select", Type.I64, mask, flipped, vectors.constant(NO_LIMIT))
        return self.out.let(f"xor i64 {vectors.least(flipped)}, -1")

    def _report(self, number: Value, mask: Mask) -> None:
        vectors, out = self.vectors, self.out

        def each(value: int) -> Parts:
            return vectors.constant(Const(Type.I64, value))

        failed = vectors.both(mask, vectors.op("ne", Type.I64, self.parts(number), each(0)))
        with out.when(vectors.any(failed), likely=False):
            sample = vectors.op("shl", Type.I64, self.index, each(ControlBlock.FAULT_BITS))
            word = vectors.op("or", Type.I64, sample, self.parts(number))
            word = vectors.op("select", Type.I64, failed, word, each(ControlBlock.NO_FAULT))
            address = out.at(self.context.control, ControlBlock.offset("fault"))
            out.let(f"atomicrmw min ptr {address}, i64 {vectors.least(word)} monotonic, align 8")
