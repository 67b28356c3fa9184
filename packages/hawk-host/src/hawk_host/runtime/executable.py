"""Runs one launch on the host: the calling thread and the team share its sweep."""

import ctypes

from hawk.backend import Arguments, Cache, Task
from hawk.ir import Program
from hawk_host.codegen.abi import CHUNKS_PER_THREAD
from hawk_host.runtime import team
from hawk_host.runtime.kernels import BoundKernel, CompiledKernel
from hawk_host.runtime.native import Runtime, runtime
from hawk_host.runtime.sweep import SLICE, Memory, Sweep

# So few samples may well be done before a second worker would be awake.
_FEW_SAMPLES = 512


class HostExecutable:
    """The backend's `Executable`: a compiled kernel, and the runtime that will call it."""

    def __init__(self, program: Program, cache: Cache) -> None:
        self.kernel, self.runtime = CompiledKernel(program, cache), runtime(cache)

    def bind(self, arguments: Arguments) -> Task:
        return HostTask(self.kernel.bind(arguments), self.runtime)


class HostTask:
    """The backend's `Task`. The calling thread works too, if that takes a bounded time."""

    def __init__(self, kernel: BoundKernel, runtime: Runtime) -> None:
        self.masked, self.runtime = kernel.compiled.masked, runtime
        self.sweep, self.memory = Sweep([kernel]), Memory()
        self.record, self.dispatch = self.sweep.record, self.sweep.dispatches[0]
        # Nobody sees the results of a launch that raises.
        self.record.stops_at_fault = kernel.compiled.only_makes_results
        self.workers: list[team.Worker] = []
        #: How many chunks the calling thread takes at a time, while it has any to take.
        self.share = 0
        #: The ranks of the workers that are called only if the first is not soon done.
        self.reserve = range(0)

    def start(self, step: int, count: int) -> None:
        record, dispatch = self.record, self.dispatch
        record.samples, self.reserve = count, range(0)
        if not count:
            return
        dispatch.masked_entry = self.masked.address()
        share = SLICE / self.sweep.plan()
        self.memory.provide([self.sweep])
        dispatch.step, record.cursor, record.ticks = step, 0, 0

        # Lanes drain at the end of each slice, so slices of few chunks would leave them idle.
        enough = min(CHUNKS_PER_THREAD, count / record.chunk) if dispatch.refills else 1
        self.share = int(share) if share >= enough else 0
        ranks = range(1 if self.share else 0, record.threads)
        if not self.share and count <= _FEW_SAMPLES and len(ranks) > 1:
            ranks, self.reserve = range(1), range(1, record.threads)
        self._call(ranks, spins=len(ranks) < self.sweep.team_size)

    def _call(self, ranks: range, *, spins: bool) -> None:
        """Borrows a worker for each rank, and sets it to work."""
        for rank in ranks:
            team.borrow(self.runtime, self.workers, spins=spins)
            self.workers[-1].assign("work", self.record, rank)

    def wait(self, seconds: float) -> bool:
        record, workers = self.record, self.workers
        if self.share:
            if not self.runtime.work(ctypes.addressof(record), 0, self.share):
                return False
            self.share = 0
        if self.reserve:
            ranks, self.reserve = self.reserve, range(0)
            if workers and not workers[0].wait(0) and record.cursor < record.samples:
                workers[0].mailbox.spins = 0
                self._call(ranks, spins=False)
        while workers:
            if not workers[-1].wait(seconds):
                return False
            team.give_back(workers)
        self.masked.note(record.samples, record.ticks)
        return True
