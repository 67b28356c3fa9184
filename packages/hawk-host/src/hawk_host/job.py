"""The records that Python and the native runtime share."""

import ctypes


def _words(names: str) -> list[tuple[str, type[ctypes.c_int64]]]:
    return [(name, ctypes.c_int64) for name in names.split()]


class RowPlace(ctypes.Structure):
    """Where a row's elements lie. A param has the size 0, and is never copied."""

    _fields_ = _words("address stride size")


class Job(ctypes.Structure):
    """One run of a kernel. Only `cursor` changes while threads work on it."""

    _fields_ = (
        *_words("entry control first_sample step samples"),
        # `rows` points to a RowPlace for each row that is read, and then each that is written.
        *_words("rows reads writes"),
        # Threads claim a chunk at a time, and call the entry for each tile of it.
        *_words("lanes tile chunk"),
        # Whether the entry refills lanes, and whether a fault makes later samples pointless.
        *_words("refills stops_at_fault"),
        # Each thread has `memory_size` bytes: row pointers, row buffers, the entry's state.
        *_words("memory memory_size buffers buffer_size state"),
        ("_apart", ctypes.c_int64 * 7),
        *_words("cursor"),
        ("_end", ctypes.c_int64 * 7),
    )


class Seat(ctypes.Structure):
    """A worker's mailbox: two of CPython's locks, its functions for them, and the job at hand."""

    _fields_ = _words("wake done acquire release busy job ticket")
