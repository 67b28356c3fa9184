"""Keeps the LLVM values that stand for IR values while a function is written."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from hawk.backend import ControlBlock
from hawk.codegen import Analysis, Storage, carried_arrays, layout, llvm
from hawk.ir import Const, Role, Row, Scratch, Type, Value
from hawk_host.codegen.columns import Columns, Group
from hawk_host.codegen.module import Module
from hawk_host.codegen.vectors import Mask, Parts, Shape, Vectors
from hawk_host.codegen.writer import Writer


class Interleaved(NamedTuple):
    """Where an array lies: the address of its first item, and the lanes that each item has."""

    base: str
    lanes: int


class Emitter:
    """A function that is being written, and the vectors or the scalar of each IR value so far.

    Every function has `%control`, the control block. An entry has its parameters too, and
    `%first_sample` and `%step`.
    """

    def __init__(self, shape: Shape, module: Module, analysis: Analysis) -> None:
        self.out, self.shape, self.module, self.analysis = Writer(), shape, module, analysis
        self.vectors = Vectors(self.out, shape)
        #: Each lane's place among the samples of the launch, and the first one's in its tile.
        self.index: Parts = ()
        self.offset = "0"
        #: Where those samples lie in each series.
        self.columns: dict[str, Columns] = {}
        #: The mask that leaves out only the padding.
        self.unpadded: Mask = None
        self.rows: dict[Row, str] = {}
        self.layouts: dict[str, layout.Layout] = {}
        #: The scratch that no refill moves, and its offset in the thread's state.
        self.storage, self.scratch_start = Storage(()), 0
        #: Where the other arrays lie for the code at hand.
        self.carried: dict[Scratch, Interleaved] = {}
        #: The lanes in which each array has begun its life.
        self.scopes: dict[Scratch, Mask] = {}
        self._scalars: dict[Value, str] = {}
        self._parts: dict[Value, Parts] = {}

    def reserve_scratch(self) -> None:
        """Sets room aside for the arrays that stay in their lanes."""
        moved = {one.life for one in carried_arrays(self.analysis)}
        self.storage = Storage(life for life in self.analysis.lives if life not in moved)
        self.scratch_start = self.module.reserve(Storage, self.storage.size * self.shape.lanes)

    def fork(self, parts: int) -> "Emitter":
        """An emitter for later code of so many vectors, which knows the scalars so far."""
        other = copy.copy(self)
        other.shape = self.shape._replace(parts=parts)
        other.vectors, other._scalars = Vectors(self.out, other.shape), dict(self._scalars)
        other.scopes = {}
        other._parts = {value: [self._parts[value][0]] * parts for value in self._scalars}
        return other

    def knows(self, value: Value) -> bool:
        return isinstance(value, Const) or value in self._parts

    def varies(self, value: Value) -> bool:
        return value in self.analysis.varying

    def scalar(self, value: Value) -> str:
        """The scalar of a value that is the same in all lanes."""
        if not isinstance(value, Const):
            return self._scalars[value]
        index = self.module.spilled(value)
        if index is None:
            return llvm.literal(value)
        # Volatile, or LLVM would hoist all these out of the loop and onto the stack.
        base = self.out.let("load volatile ptr, ptr @constants.address")
        return self.out.load(llvm.spelling(value.type), self.out.at(base, index, "i64"))

    def parts(self, value: Value) -> Parts:
        """The vectors of any value."""
        if not isinstance(value, Const):
            return self._parts[value]
        if self.module.spilled(value) is None:
            return self.vectors.constant(value)
        return self.vectors.splat(self.scalar(value), value.type)

    def form(self, value: Value, like: Value) -> Parts:
        """A value in the form that `like` has: its vectors, or its one scalar."""
        return self.parts(value) if self.varies(like) else [self.scalar(value)]

    def type(self, value: Value) -> str:
        """The LLVM type of a value's form."""
        return self.vectors.type(value.type) if self.varies(value) else llvm.spelling(value.type)

    def bind(self, value: Value, form: Parts) -> None:
        """Defines a value by its form."""
        if self.varies(value):
            self._parts[value] = form
        else:
            self.bind_scalar(value, form[0])

    def bind_scalar(self, value: Value, scalar: str) -> None:
        """Defines a value, of either form, as one scalar in all lanes."""
        # Splatting here keeps that out of the loops below. LLVM drops a splat that nothing uses.
        self._parts[value] = self.vectors.splat(scalar, value.type)
        if not self.varies(value):
            self._scalars[value] = scalar

    def take_samples(self, index: Parts, group: Group | None = None) -> None:
        """Says which samples the lanes hold from here on. Without `group`, they may be any."""
        self.index, self.columns = index, {}
        for slot in self.analysis.program.slots_of(Role.SERIES, Role.MUTABLE_SERIES):
            group = group or Group.of(self.vectors, index)
            own = self.layouts[slot.name]
            self.columns[slot.name] = Columns.of(self.vectors, group, own, slot.type)

    def goes_on(self) -> str:
        """Polls the cancel flag: whether the launch has not been cancelled."""
        address = self.out.at("%control", ControlBlock.offset("cancel"))
        flag = self.out.let(f"load atomic volatile i64, ptr {address} monotonic, align 8")
        return self.out.op("icmp eq", flag, 0)

    @contextmanager
    def over_tile(self) -> Iterator[Mask]:
        """Runs the body for each group of lanes in the entry function's tile.

        The last may be padded with copies of a sample. Only a change to a table could show those.
        """
        out, vectors = self.out, self.vectors
        end = out.op("add", out.op("add", "%first", "%count"), -1)
        last = vectors.splat(end)
        with out.counting("%count", self.shape.lanes) as self.offset:
            first = out.op("add", "%first", self.offset)
            index = vectors.count_from(first)
            is_sample = vectors.op("le", Type.I64, index, last)
            group = Group(first, out.call("smin", out.op("add", first, self.shape.lanes - 1), end))
            self.take_samples(vectors.select(is_sample, index, last), group)
            self.unpadded = is_sample if self.analysis.changes_tables else None
            yield self.unpadded
