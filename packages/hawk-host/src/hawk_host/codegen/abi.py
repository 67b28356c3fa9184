"""The records and constants that Python, the kernels and the native runtime share."""

import ctypes
import enum

#: Memory is handed out in whole cache lines, so that no vector straddles two.
LINE = 64
#: A thread gets so many chunks where there are enough samples, so that the threads end together.
CHUNKS_PER_THREAD = 16


def whole_lines(size: int) -> int:
    """A size or an address, rounded up to a cache line."""
    return -(-size // LINE) * LINE


def _words(names: str) -> list[tuple[str, type[ctypes.c_int64]]]:
    return [(name, ctypes.c_int64) for name in names.split()]


class RowPlace(ctypes.Structure):
    """Where a row's elements lie. A param has the size 0, and is never copied."""

    _fields_ = _words("address stride size")


class Dispatch(ctypes.Structure):
    """A kernel's entry, and all that the native runtime needs to call it."""

    _fields_ = (
        # In a graph, `launches` points to the counter that `step` is taken from.
        *_words("entry control first_sample step launches"),
        # `rows` points to a RowPlace for each row that is read, and then each that is written.
        # `is_direct` says that there are some, and that none needs a buffer but for a tail.
        *_words("rows reads writes is_direct"),
        # The entry takes a tile at most, and `refills` says whether it keeps samples in its lanes.
        # Where there is a `masked_entry`, that has each tile first.
        *_words("lanes tile refills masked_entry"),
        # Whether its outputs are too large for the caches, and had better go past them.
        *_words("streams"),
        # A thread's memory holds row pointers, then row buffers, then the entry's state.
        *_words("buffers buffer_size state"),
    )


class SweepRecord(ctypes.Structure):
    """One pass over the samples by `count` dispatches. Only its last words change as it runs."""

    _fields_ = (
        *_words("dispatches count control samples"),
        # In a graph, `limit` may point to a cell, whose greatest value is `limit_mask`. It sets
        # `samples`, up to `capacity`. The chunks shrink to match; a thread needs `least` samples.
        *_words("limit limit_mask capacity longest_chunk lanes least"),
        # In a graph, the dispatches whose launches it counts: its own, or those fused into them.
        *_words("counted counted_size"),
        # Threads claim a chunk at a time, and take each tile of it through all the dispatches.
        # The first chunk is `skew` samples short, so that the others begin on a cache line.
        *_words("chunk tile skew"),
        # Whether a fault makes the samples after it pointless.
        *_words("stops_at_fault"),
        # `cost` bounds the work of each of its threads, and each has `memory_size` bytes.
        *_words("threads cost memory memory_size"),
        ("_apart", ctypes.c_int64 * 7),
        # `ticks` adds up the iterations of the threads' refilled loops.
        *_words("cursor ticks"),
        ("_end", ctypes.c_int64 * 6),
    )


class Mailbox(ctypes.Structure):
    """How a worker is reached: two of CPython's locks, the functions for them, and its next call.

    Either side tries a lock `spins` times before it sleeps on it. `rank` is the worker's number
    among the threads of a sweep.
    """

    _fields_ = _words("wake done acquire release spins busy function record rank")


Opcode = enum.IntEnum("Opcode", "SWEEP FOREIGN JUMP TEST ENTER PASS END")


class Status(enum.IntEnum):
    """Why the replay's interpreter, `play`, returned."""

    OVER = 0  # the run has ended, by itself, by a fault or by cancellation
    WANTS_PYTHON = 1
    SPENT = 2  # the next instruction is beyond its budget


class Instruction(ctypes.Structure):
    """One step of a replay. `graphs/replay.ll` says what each opcode does with the other fields."""

    _fields_ = _words("opcode address number target")


class ReplayState(ctypes.Structure):
    """Where a replay stands, so that any thread can take it further."""

    _fields_ = (
        *_words("instructions next times status control"),
        # `workers` points to the addresses of mailboxes. The runtime's functions come last.
        *_words("workers worker_count work assign await_"),
    )
