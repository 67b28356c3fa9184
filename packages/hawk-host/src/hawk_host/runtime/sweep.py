"""Lays out one pass over the samples: its jobs, its threads, its chunks and their memory."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hawk import get_num_threads
from hawk.backend import Arguments
from hawk.ir import Row
from hawk.ir.types import Array
from hawk_host.codegen import abi as job
from hawk_host.codegen.module import LINE, whole_lines

if TYPE_CHECKING:
    from hawk_host.runtime.executable import HostExecutable

# Work is counted in simple instructions of one sample, of which a thread does some 10^10 a second.
#: What the calling thread may take on while it sees no signal.
SLICE = 100_000_000
CHUNKS_PER_THREAD = 16
_WORTH_A_THREAD = 400_000
_WAKE = 50_000  # what it costs one thread to wake another
_CHUNK = 3_000_000
_CACHES = 1 << 26  # bytes; few processors keep more
_BRIEF_TILES = 16  # in a chunk, so that the rows stream from memory
_CALL = 500  # of a kernel, however few its samples
# Short tiles keep all the planes streaming from memory at once. Few samples are in the cache
# already, and are better off with fewer calls.
_SHARED_TILE, _FEW_SAMPLES = 64, 1024


class Member(NamedTuple):
    """A kernel with its arguments, and where its rows lie."""

    executable: HostExecutable
    arguments: Arguments
    places: ctypes.Array[job.RowPlace]
    layouts: Mapping[str, Array]

    def work(self) -> float:
        """A bound for one sample, by the params as they are now."""

        def param(row: Row) -> int:
            return int(self.arguments.arrays[row.slot].flat[row.component])

        return self.executable.bound(param) * self.executable.slowness


class Sweep:
    """Members with the same samples, each of which needs of the others only the sample at hand."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.members = members
        self.jobs = (job.Job * len(members))(*(member.executable.job for member in members))
        for one, (_, arguments, places, _) in zip(self.jobs, members, strict=True):
            one.rows, one.first_sample = ctypes.addressof(places), arguments.first_sample
            is_contiguous = all(place.stride == place.size for place in places)
            one.is_direct = len(places) > 0 and not one.refills and is_contiguous
            one.control = ctypes.addressof(arguments.control)
        first = self.jobs[0]
        self.lanes = math.lcm(*(one.lanes for one in self.jobs))
        samples = members[0].arguments.samples
        shared = _FEW_SAMPLES if samples <= _FEW_SAMPLES else _SHARED_TILE
        self.record = job.Sweep(
            jobs=ctypes.addressof(self.jobs),
            count=len(members),
            control=first.control,
            samples=samples,
            tile=first.tile if len(members) == 1 else -(-shared // self.lanes) * self.lanes,
            memory_size=max(member.executable.memory_size for member in members),
        )
        written = sum(place.size for place in members[0].places[first.reads :])
        first.streams = len(members) == 1 and first.is_direct and samples * written > _CACHES
        # By the last row, which is written. Large arrays mostly begin alike within their line.
        self._skew = sum(p.address % LINE // p.size for p in members[-1].places[-1:] if p.size)
        #: Whether more threads would help, if there were any.
        self.is_large, self.team_size = False, 1
        self._case: tuple[float, ...] | None = None

    def limit(self, cell: Array) -> None:
        """Have a replay read the number of samples from a cell."""
        record, self._skew = self.record, 0
        record.limit, record.capacity, record.lanes = cell.ctypes.data, record.samples, self.lanes
        record.limit_mask = np.iinfo(cell.dtype).max

    def count_launches_of(self, jobs: ctypes.Array[job.Job]) -> None:
        self._counted = jobs
        self.record.counted, self.record.counted_size = ctypes.addressof(jobs), len(jobs)

    def plan(self) -> float:
        """Choose the threads and the chunks. Returns a bound for the work of one chunk."""
        record, each = self.record, sum(member.work() for member in self.members)
        record.samples = record.capacity or record.samples
        vectors = max(1, -(-record.samples // self.lanes))
        work = each * vectors * self.lanes
        self.is_large = work >= 2 * _WORTH_A_THREAD
        self.team_size = get_num_threads() if self.is_large else 1
        if (case := (record.samples, each, self.team_size, self.jobs[0].brief_entry)) != self._case:
            self._case = None
            self._divide(each, vectors, work)
            self._case = case
        return float(each * record.longest_chunk)

    def _divide(self, each: float, vectors: int, work: float) -> None:
        record = self.record
        # One thread wakes the others in turn, so past that root another costs more than it saves.
        useful = min(work / _WORTH_A_THREAD, math.sqrt(work / _WAKE))
        threads = max(1, int(min(useful, self.team_size, vectors)))

        # Chunks are long enough to hide their claiming, and many enough to even out the threads.
        tiles = _BRIEF_TILES if self.jobs[0].brief_entry else self.jobs[0].refills
        length = max(_CHUNK / each, tiles * record.tile) / self.lanes
        length = min(length, vectors / (threads * CHUNKS_PER_THREAD) if threads > 1 else vectors)
        record.threads, record.chunk = threads, max(1, int(length)) * self.lanes
        record.longest_chunk = record.chunk
        record.least = max(int(_WORTH_A_THREAD / each), self.lanes)
        record.skew = self._skew if record.chunk > LINE and record.samples > 2 * record.chunk else 0
        record.cost = int(min(work / threads + _CALL * record.count, 2 * SLICE))


class Memory:
    """What the threads of some sweeps work in. Sweeps that never overlap share it."""

    def __init__(self) -> None:
        self._bytes, self._address = np.empty(0, np.uint8), 0

    def provide(self, sweeps: Sequence[Sweep]) -> None:
        records = [sweep.record for sweep in sweeps]
        size = LINE + max((record.threads * record.memory_size for record in records), default=0)
        if self._bytes.size < size:
            larger = np.empty(size, np.uint8)
            self._bytes, self._address = larger, whole_lines(larger.ctypes.data)
        for record in records:
            record.memory = self._address
