"""Plans a sweep, which is one pass over the samples: its threads, its chunks and their memory."""

import ctypes
import math
import weakref
from collections.abc import Sequence

import numpy as np

from hawk import get_num_threads
from hawk.ir import Array
from hawk_host.codegen.abi import CHUNKS_PER_THREAD, LINE, Dispatch, SweepRecord, whole_lines
from hawk_host.runtime.kernels import BoundKernel

# Work is counted in simple instructions of one sample, of which a thread does some 10^10 a second.
#: What the calling thread may take on while it sees no signal.
SLICE = 100_000_000
_WORTH_A_THREAD = 400_000
_WAKE = 50_000  # what it costs one thread to wake another
_CHUNK = 3_000_000
_CACHES = 1 << 26  # bytes; few processors keep more
_MASKED_TILES = 16  # in a chunk of a masked entry, so that the rows stream from memory
_CALL = 500  # of a kernel, however few its samples
# Short tiles keep all the planes streaming from memory at once. Few samples are in the cache
# already, and are better off with fewer calls.
_SHARED_TILE, _FEW_SAMPLES = 64, 1024


# One block of such a size is kept for the next job, since each fresh page would cost a fault.
_SPARED = range(1 << 17, 1 << 23)
_spare: dict[str, tuple[weakref.ref["Memory"], Array]] = {}


class Sweep:
    """Kernels with the same samples, each of which needs of the others only the sample at hand."""

    def __init__(self, kernels: Sequence[BoundKernel]) -> None:
        self.kernels = kernels
        self.dispatches = (Dispatch * len(kernels))(*(one.compiled.dispatch for one in kernels))
        for one, (_, arguments, places, _) in zip(self.dispatches, kernels, strict=True):
            one.rows, one.first_sample = ctypes.addressof(places), arguments.first_sample
            is_contiguous = all(place.stride == place.size for place in places)
            one.is_direct = len(places) > 0 and not one.refills and is_contiguous
            one.control = ctypes.addressof(arguments.control)
        first = self.dispatches[0]
        self.lanes = math.lcm(*(dispatch.lanes for dispatch in self.dispatches))
        samples = kernels[0].arguments.samples
        shared = _FEW_SAMPLES if samples <= _FEW_SAMPLES else _SHARED_TILE
        self.record = SweepRecord(
            dispatches=ctypes.addressof(self.dispatches),
            count=len(kernels),
            control=first.control,
            samples=samples,
            tile=first.tile if len(kernels) == 1 else -(-shared // self.lanes) * self.lanes,
            memory_size=max(kernel.compiled.memory_size for kernel in kernels),
        )
        written = sum(place.size for place in kernels[0].places[first.reads :])
        first.streams = len(kernels) == 1 and first.is_direct and samples * written > _CACHES
        # By the last row, which is written. Large arrays mostly begin alike within their line.
        last = kernels[-1].places[-1] if kernels[-1].places else None
        self._skew = last.address % LINE // last.size if last and last.size else 0
        #: Whether more threads would help, if there were any.
        self.is_large, self.team_size = False, 1
        self._case: tuple[float, ...] | None = None

    def limit(self, cell: Array) -> None:
        """Has a replay read the number of samples from a cell."""
        record, self._skew = self.record, 0
        record.limit, record.capacity, record.lanes = cell.ctypes.data, record.samples, self.lanes
        record.limit_mask = np.iinfo(cell.dtype).max

    def count_launches_of(self, dispatches: ctypes.Array[Dispatch]) -> None:
        """Has a replay advance the step counters of some dispatches at each run."""
        record, self._counted = self.record, dispatches
        record.counted, record.counted_size = ctypes.addressof(dispatches), len(dispatches)

    def plan(self) -> float:
        """Chooses the threads and the chunks. Returns a bound for the work of one chunk."""
        record, each = self.record, sum(kernel.work() for kernel in self.kernels)
        record.samples = record.capacity or record.samples
        vectors = max(1, -(-record.samples // self.lanes))
        work = each * vectors * self.lanes
        self.is_large = work >= 2 * _WORTH_A_THREAD
        self.team_size = get_num_threads() if self.is_large else 1
        case = record.samples, each, self.team_size, self.dispatches[0].masked_entry
        if case != self._case:
            self._case = None
            self._divide(each, vectors, work)
            self._case = case
        return float(each * record.longest_chunk)

    def _divide(self, each: float, vectors: int, work: float) -> None:
        """Shares out `work` in all, of which a sample has `each`."""
        record, first = self.record, self.dispatches[0]
        # One thread wakes the others in turn, so past that root another costs more than it saves.
        useful = min(work / _WORTH_A_THREAD, math.sqrt(work / _WAKE))
        threads = max(1, int(min(useful, self.team_size, vectors)))

        # Chunks are long enough to hide their claiming, and many enough to even out the threads.
        tiles = _MASKED_TILES if first.masked_entry else 1 if first.refills else 0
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

    def _block(self, size: int) -> Array:
        """Allocates some bytes, or takes over those of an earlier job that is gone."""
        if size not in _SPARED:
            return np.empty(size, np.uint8)
        owner, block = _spare.pop("latest", (None, self._bytes))
        if (owner and owner() is not None) or block.size < size:
            block = np.empty(size, np.uint8)
        _spare["latest"] = weakref.ref(self), block
        return block

    def provide(self, sweeps: Sequence[Sweep]) -> None:
        """Gives some sweeps as much memory as their plans need."""
        records = [sweep.record for sweep in sweeps]
        size = LINE + max((record.threads * record.memory_size for record in records), default=0)
        if self._bytes.size < size:
            larger = self._block(size)
            self._bytes, self._address = larger, whole_lines(larger.ctypes.data)
        for record in records:
            record.memory = self._address
