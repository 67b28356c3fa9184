"""A program compiled for the host, and its runs: who works, and on what."""

import ctypes

import numpy as np

from hawk import get_num_threads
from hawk.backend import Arguments, Cache, Task
from hawk.ir import Program, Role, Row
from hawk_host import jit, team
from hawk_host.analysis import Analysis
from hawk_host.job import Job, RowPlace
from hawk_host.kernel import write_kernel
from hawk_host.module import LINE
from hawk_host.runtime import runtime
from hawk_host.sizing import WorkBound, choose_shape, choose_tile

# Work is counted in simple instructions of one sample, of which a thread does some 10^10 a second.
_WORTH_A_THREAD = 400_000
_SLICE = 200_000_000  # what the calling thread may take on while it sees no signal
_CHUNK = 200_000
_CHUNKS_PER_THREAD = 16


class HostExecutable:
    def __init__(self, program: Program, cache: Cache) -> None:
        processor, analysis = jit.processor(), Analysis(program)
        self.slots = {slot.name: slot for slot in program.slots}
        shape = choose_shape(analysis, processor)
        tile = choose_tile(analysis, shape.lanes)
        text, reads, state_size = write_kernel(analysis, shape, tile)
        self.library, self.runtime = jit.Library(text, processor, cache), runtime(cache)
        self.rows = [*reads, *program.stores]
        self.bound = WorkBound(analysis, program.body)

        # A refilling kernel may finish a whole tile and all its lanes, and stores whole vectors.
        buffers, buffer_size = (
            _lines(8 * (len(self.rows) + 1)),
            _lines(8 * (tile + 2 * shape.lanes)),
        )
        state = buffers + buffer_size * (len(self.rows) + 1)
        self.job = Job(
            entry=self.library.address("kernel"),
            reads=len(reads),
            writes=len(program.stores),
            lanes=shape.lanes,
            tile=tile,
            refills=analysis.refilled is not None,
            stops_at_fault=all(self.slots[row.slot].role is Role.RESULT for row in program.stores),
            buffers=buffers,
            buffer_size=buffer_size,
            state=state,
            memory_size=state + state_size,
        )

    def bind(self, arguments: Arguments) -> Task:
        return _Task(self, arguments)


def _lines(size: int) -> int:
    return -(-size // LINE) * LINE


class _Task:
    def __init__(self, executable: HostExecutable, arguments: Arguments) -> None:
        self.executable, self.arguments = executable, arguments
        self.job = job = Job.from_buffer_copy(executable.job)
        self.places = (RowPlace * len(executable.rows))(*map(self._place, executable.rows))
        job.rows, job.control = ctypes.addressof(self.places), ctypes.addressof(arguments.control)
        job.samples, job.first_sample = arguments.samples, arguments.first_sample
        self.memory = np.empty(0, np.uint8)
        self.crew: list[team.Worker] = []
        #: How many chunks the calling thread takes at a time, while it has any to take.
        self.share = 0

    def _place(self, row: Row) -> RowPlace:
        array, slot = self.arguments.arrays[row.slot], self.executable.slots[row.slot]
        address, rest = array.ctypes.data, row.component
        for axis in reversed(range(len(slot.shape))):
            rest, index = divmod(rest, slot.shape[axis])
            address += index * array.strides[axis]
        if slot.role is Role.PARAM:
            return RowPlace(address, 0, 0)
        return RowPlace(address, array.strides[-1], array.itemsize)

    def _param(self, row: Row) -> int:
        return int(self.arguments.arrays[row.slot].flat[row.component])

    def start(self, step: int) -> None:
        job, samples = self.job, self.arguments.samples
        if not samples:
            return
        each = self.executable.bound(self._param)
        vectors = -(-samples // job.lanes)
        work = each * vectors * job.lanes
        team_size = get_num_threads() if work >= 2 * _WORTH_A_THREAD else 1
        threads = int(max(1, min(work / _WORTH_A_THREAD, team_size, vectors)))

        # Chunks are long enough to hide their claiming, and many enough to even out the threads.
        length = max(_CHUNK / each, job.tile if job.refills else 0) / job.lanes
        length = min(length, vectors / (threads * _CHUNKS_PER_THREAD) if threads > 1 else vectors)
        job.chunk = max(1, int(length)) * job.lanes
        job.step, job.cursor = step, 0
        if self.memory.size < threads * job.memory_size + LINE:
            self.memory = np.empty(threads * job.memory_size + LINE, np.uint8)
            job.memory = _lines(self.memory.ctypes.data)

        # Lanes drain at the end of each slice, so slices of few chunks would leave them idle.
        share = _SLICE / (each * job.chunk)
        enough = min(_CHUNKS_PER_THREAD, samples / job.chunk) if job.refills else 1
        self.share = int(share) if share >= enough else 0
        for ticket in range(bool(self.share), threads):
            self.crew.append(team.borrow(self.executable.runtime))
            self.crew[-1].assign(ctypes.addressof(job), ticket)

    def wait(self, seconds: float) -> bool:
        if self.share:
            if not self.executable.runtime.work(ctypes.addressof(self.job), 0, self.share):
                return False
            self.share = 0
        while self.crew:
            if not self.crew[-1].wait(seconds):
                return False
            team.give_back(self.crew.pop(), get_num_threads())
        return True
