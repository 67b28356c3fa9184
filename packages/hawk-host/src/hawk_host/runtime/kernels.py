"""Compiles a program for the host, and says where its rows lie in the arguments of a launch."""

import ctypes
from collections.abc import Callable, Mapping
from operator import mul
from typing import NamedTuple

import numpy as np

from hawk.backend import Arguments, Cache, dump
from hawk.codegen import analyse, layout, with_deadlines
from hawk.ir import Array, Program, Role
from hawk_host.codegen import sizing
from hawk_host.codegen.abi import Dispatch, RowPlace, whole_lines
from hawk_host.codegen.kernel import masked_iterations, write_kernel, write_masked
from hawk_host.runtime import jit

# After so many short samples, their swaps have cost about what a compile does.
_WORTH_COMPILING = 1_000_000


class MaskedEntry:
    """Watches the runs of a kernel, and compiles its masked entry once that would have paid."""

    def __init__(self, iterations: int, lanes: int, compile: Callable[[], jit.Library]) -> None:
        self._iterations, self._lanes, self._compile = iterations, lanes, compile
        self._short_samples = self._address = 0

    def note(self, samples: int, ticks: int) -> None:
        """Records a run whose loop made `ticks` iterations, each in all the lanes."""
        if 2 * ticks * self._lanes < samples * self._iterations:
            self._short_samples += samples

    def address(self) -> int:
        """The entry's address, or 0 while it is not worth having."""
        if not self._address and self._short_samples >= _WORTH_COMPILING:
            library = vars(self).setdefault("_library", self._compile())  # threads may race here
            self._address = library.addresses["kernel"]
        return self._address


class CompiledKernel:
    """A program's machine code, and what a sweep must know to schedule it.

    `dispatch` has all the fields that do not depend on the arguments.
    """

    def __init__(self, program: Program, cache: Cache) -> None:
        processor, analysis = jit.processor(), analyse(program)
        self.program, self.slots = program, analysis.slots
        shape = sizing.choose_shape(analysis, processor)
        tile, bounded = sizing.choose_tile(analysis, shape.lanes), with_deadlines(analysis)
        text, reads, state_size = write_kernel(bounded, shape, tile, processor)

        def load(name: str, text: str) -> jit.Library:
            dump(program, name, text)
            return jit.Library(text, processor, cache)

        self.library = load("host.ll", text)
        self.masked = MaskedEntry(
            masked_iterations(bounded),
            shape.lanes,
            lambda: load("host-masked.ll", write_masked(bounded, shape, processor)),
        )
        self.rows = [*reads, *program.stores]
        #: Each row's index along the axes of its slot's shape.
        self.positions = [layout.position(self.slots[name], item) for name, item in self.rows]
        self.work = sizing.WorkBound(analysis, analysis.program.body)
        # Without the instruction, an fma is a call for each lane.
        self.slowness = 1 if processor.has("fma") or not processor.is_x86 else 10
        self.may_fault = analysis.may_fault
        self.only_makes_results = not analysis.changes_tables and all(
            self.slots[name].role is Role.RESULT for name, _ in program.stores
        )

        # A refilling kernel may finish a whole tile and all its lanes, and stores whole vectors.
        buffer_size = whole_lines(8 * (tile + 2 * shape.lanes))
        buffers = whole_lines(8 * (len(self.rows) + 1))
        self.dispatch = Dispatch(
            entry=self.library.addresses["kernel"],
            reads=len(reads),
            writes=len(program.stores),
            lanes=shape.lanes,
            tile=tile,
            refills=analysis.refilled is not None,
            buffers=buffers,
            buffer_size=buffer_size,
            state=buffers + buffer_size * (len(self.rows) + 1),
        )
        self.memory_size: int = self.dispatch.state + state_size

    def bind(self, arguments: Arguments) -> "BoundKernel":
        addresses = {name: array.ctypes.data for name, array in arguments.arrays.items()}
        places, layouts = (RowPlace * len(self.rows))(), {}
        for place, row, position in zip(places, self.rows, self.positions, strict=True):
            array, slot = arguments.arrays[row.slot], self.slots[row.slot]
            if slot.axes:
                # The last word is the spare one.
                words = layouts[slot.name] = np.zeros(layout.word_count(slot) + 1, np.int64)
                place.address = words.ctypes.data
                words[:-1] = layout.words(slot, array, addresses[row.slot], words[-1:].ctypes.data)
                continue
            place.address = addresses[row.slot] + sum(map(mul, position, array.strides))
            if slot.role is not Role.PARAM:
                place.stride, place.size = array.strides[-1], array.itemsize
        return BoundKernel(self, arguments, places, layouts)


class BoundKernel(NamedTuple):
    """A kernel with its arguments, the places of its rows, and the layouts of its tables."""

    compiled: CompiledKernel
    arguments: Arguments
    places: ctypes.Array[RowPlace]
    layouts: Mapping[str, Array]

    def work(self) -> float:
        """A bound for the work of one sample, by the params as they are now."""
        arrays, kernel = self.arguments.arrays, self.compiled
        return kernel.slowness * kernel.work(lambda row: int(arrays[row.slot].flat[row.component]))
