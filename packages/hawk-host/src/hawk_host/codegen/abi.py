"""The records that Python and the native runtime share."""

import ctypes
import enum


def _words(names: str) -> list[tuple[str, type[ctypes.c_int64]]]:
    return [(name, ctypes.c_int64) for name in names.split()]


class RowPlace(ctypes.Structure):
    """Where a row's elements lie. A param has the size 0, and is never copied."""

    _fields_ = _words("address stride size")


class Job(ctypes.Structure):
    """A kernel and its arguments."""

    _fields_ = (
        # In a graph, `launches` points to the counter that `step` is taken from.
        *_words("entry control first_sample step launches"),
        # `rows` points to a RowPlace for each row that is read, and then each that is written.
        # `is_direct` says that there are some, and that none needs a buffer but for a tail.
        *_words("rows reads writes is_direct"),
        # The entry takes a tile at most, and `refills` says whether it keeps samples in its lanes.
        *_words("lanes tile refills"),
        # Where there is a `brief_entry`, it has each tile first: see `brief.py`.
        *_words("brief_entry"),
        # Whether its outputs are too large for the caches, and had better go past them.
        *_words("streams"),
        # A thread's memory holds row pointers, then row buffers, then the entry's state.
        *_words("buffers buffer_size state"),
    )


class Sweep(ctypes.Structure):
    """One pass over the samples, by one job or several. Only its last words change as it runs."""

    _fields_ = (
        *_words("jobs count control samples"),
        # In a graph, `limit` may point to a cell, whose greatest value is `limit_mask`. It sets
        # `samples`, up to `capacity`. The chunks shrink to match; a thread needs `least` samples.
        *_words("limit limit_mask capacity longest_chunk lanes least"),
        # In a graph, the jobs whose launches it counts: its own, or those fused into its own.
        *_words("counted counted_size"),
        # Threads claim a chunk at a time, and take each tile of it through all the jobs.
        # The first chunk is `skew` samples short, so that the others begin on a cache line.
        *_words("chunk tile skew"),
        # Whether a fault makes the samples after it pointless.
        *_words("stops_at_fault"),
        # `cost` bounds the work of each of its threads, and each has `memory_size` bytes.
        *_words("threads cost memory memory_size"),
        ("_apart", ctypes.c_int64 * 7),
        # `ticks` adds up the turns of the threads' refilled loops.
        *_words("cursor ticks"),
        ("_end", ctypes.c_int64 * 6),
    )


class Seat(ctypes.Structure):
    """A worker's mailbox: two of CPython's locks, its functions for them, and the call at hand.

    Either side tries a lock `spins` times before it sleeps on it.
    """

    _fields_ = _words("wake done acquire release spins busy function record ticket")


Code = enum.IntEnum("Code", "SWEEP FOREIGN JUMP TEST ENTER PASS END")


class Status(enum.IntEnum):
    """Why `play` returned."""

    OVER = 0  # the run has ended, by itself, by a fault or by cancellation
    WANTS_PYTHON = 1
    SPENT = 2  # the next instruction is beyond its budget


class Instruction(ctypes.Structure):
    """One step of a replay. `replay.ll` says what each code does with the other fields."""

    _fields_ = _words("code address number target")


class Player(ctypes.Structure):
    """Where a replay stands, so that any thread can take it further."""

    _fields_ = (
        *_words("instructions next times status control"),
        # `crew` points to the addresses of seats. The last three are the runtime's functions.
        *_words("crew crew_size work assign await_"),
    )
