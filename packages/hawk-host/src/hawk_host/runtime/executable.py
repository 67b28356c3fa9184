"""A program compiled for the host."""

import numpy as np

from hawk.backend import Arguments, Cache, Task
from hawk.codegen.layout import word_count, words
from hawk.codegen.lifting import analysed
from hawk.ir.nodes import Program, Role, ops_named
from hawk_host.codegen.abi import Job, RowPlace
from hawk_host.codegen.brief import Brief, most_turns
from hawk_host.codegen.deadlines import with_deadlines
from hawk_host.codegen.kernel import write_brief, write_kernel
from hawk_host.codegen.module import whole_lines
from hawk_host.codegen.sizing import WorkBound, choose_shape, choose_tile
from hawk_host.runtime import jit
from hawk_host.runtime.native import runtime
from hawk_host.runtime.sweep import Member
from hawk_host.runtime.task import HostTask


class HostExecutable:
    def __init__(self, program: Program, cache: Cache) -> None:
        processor, analysis = jit.processor(), analysed(program)
        self.program = program
        self.slots = analysis.slots
        shape = choose_shape(analysis, processor)
        tile = choose_tile(analysis, shape.lanes)
        bounded = with_deadlines(analysis)
        text, reads, state_size = write_kernel(bounded, shape, tile, processor)
        self.library, self.runtime = jit.Library(text, processor, cache), runtime(cache)
        self.brief = Brief(
            most_turns(bounded),
            shape.lanes,
            lambda: jit.Library(write_brief(bounded, shape, processor), processor, cache),
        )
        self.rows = [*reads, *program.stores]
        self.bound = WorkBound(analysis, analysis.program.body)
        # Without the instruction, an fma is a call for each lane.
        self.slowness = 1 if processor.has("fma") or not processor.is_x86 else 10
        self.may_fault = any(ops_named(program.body, "report"))
        self.only_makes_results = not analysis.changes_tables and all(
            self.slots[name].role is Role.RESULT for name, _ in program.stores
        )

        # A refilling kernel may finish a whole tile and all its lanes, and stores whole vectors.
        buffer_size = whole_lines(8 * (tile + 2 * shape.lanes))
        buffers = whole_lines(8 * (len(self.rows) + 1))
        self.job = Job(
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
        self.memory_size: int = self.job.state + state_size

    def bind(self, arguments: Arguments) -> Task:
        return HostTask(self.member(arguments))

    def member(self, arguments: Arguments) -> Member:
        addresses = {name: array.ctypes.data for name, array in arguments.arrays.items()}
        places = (RowPlace * len(self.rows))()
        layouts = {}
        for place, row in zip(places, self.rows, strict=True):
            array, slot = arguments.arrays[row.slot], self.slots[row.slot]
            if slot.axes:
                # The last word is the spare one.
                layout = layouts[slot.name] = np.zeros(word_count(slot) + 1, np.int64)
                place.address = layout.ctypes.data
                layout[:-1] = words(slot, array, addresses[row.slot], layout[-1:].ctypes.data)
                continue
            place.address, rest = addresses[row.slot], row.component
            for axis in reversed(range(len(slot.shape))):
                rest, index = divmod(rest, slot.shape[axis])
                place.address += index * array.strides[axis]
            if slot.role is not Role.PARAM:
                place.stride, place.size = array.strides[-1], array.itemsize
        return Member(self, arguments, places, layouts)
