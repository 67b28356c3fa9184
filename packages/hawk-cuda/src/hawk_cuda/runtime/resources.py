"""Lends the streams and the memory of one GPU, and frees the driver's objects when that is safe."""

import contextlib
import os
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import SupportsInt

from hawk.errors import HawkError, OutOfMemory
from hawk_cuda.runtime import driver
from hawk_cuda.runtime.driver import api, call

# The driver takes far longer to allocate than a small kernel takes to run, so a few small blocks
# of each size wait for their next use.
_SMALLEST, _LARGEST_KEPT, _MOST_KEPT = 512, 4096, 16


def _rounded(size: int) -> int:
    return 1 << (max(size, _SMALLEST) - 1).bit_length()


class Owned:
    """A handle of the driver's, which is released when this is. `parts` outlive it."""

    def __init__(self, handle: int, release: Callable[[int], None], *parts: object) -> None:
        self.handle = handle
        weakref.finalize(self, lambda _: release(handle), parts).atexit = False


class Stream:
    """A stream of ours, an event with which to order it, and a `side` stream.

    By that one the host reaches a running kernel. It is made beforehand, since a driver may wait
    for the kernel before it makes a stream.
    """

    def __init__(self, stream: Owned, event: Owned, side: Owned) -> None:
        self.handle, self._stream, self._event, self.side = stream.handle, stream, event, side

    def order(self, earlier: int, later: int) -> None:
        """Has what goes to one stream from now on wait for what another has so far."""
        call("cuEventRecord", self._event.handle, earlier)
        call("cuStreamWaitEvent", later, self._event.handle, 0)


class Resources:
    """Our objects on one GPU. It takes no lock, since a finalizer may use it at any moment."""

    def __init__(self, context: int, is_capturing: Callable[[], bool]) -> None:
        self._context, self._is_capturing, self._process = context, is_capturing, os.getpid()
        self._idle: list[Stream] = []
        self._blocking: list[int] = []
        # Weak, so that a stream which a Ctrl-C has made us lose does not hold up freeing for good.
        self._lent: weakref.WeakSet[Stream | Owned] = weakref.WeakSet()
        self._kept: dict[int, list[int]] = defaultdict(list)
        self._abandoned: deque[tuple[str, int]] = deque()

    def own(self, destroyer: str, handle: SupportsInt, *parts: object) -> Owned:
        """Takes charge of a handle, which the driver's function `destroyer` will free."""
        return Owned(int(handle), lambda handle: self._abandon(destroyer, handle), *parts)

    def memory(self, size: int, *, is_private: bool) -> Owned:
        """Allocates memory. Only private memory, which no caller's work can outlast, is reused."""
        if not is_private or size > _LARGEST_KEPT:
            return self.own("cuMemFree", self._allocate(max(size, _SMALLEST)))
        size = _rounded(size)
        return Owned(self._allocate(size), lambda address: self._keep(size, address))

    def kept(self, size: int) -> Owned | None:
        """Private memory that is waiting for its next use. This calls no driver."""
        size = _rounded(size)
        try:
            return Owned(self._kept[size].pop(), lambda address: self._keep(size, address))
        except IndexError:
            return None

    def _allocate(self, size: int) -> int:
        self._collect()
        try:
            return int(call("cuMemAlloc", size))
        except OutOfMemory:
            self.trim()
            return int(call("cuMemAlloc", size))

    def _keep(self, size: int, address: int) -> None:
        if len(self._kept[size]) < _MOST_KEPT:
            self._kept[size].append(address)
        else:
            self._abandon("cuMemFree", address)

    def _new_stream(self) -> Stream:
        flag = int(api().CUstream_flags.CU_STREAM_NON_BLOCKING)
        stream, side = (self.own("cuStreamDestroy", call("cuStreamCreate", flag)) for _ in range(2))
        event = call("cuEventCreate", int(api().CUevent_flags.CU_EVENT_DISABLE_TIMING))
        return Stream(stream, self.own("cuEventDestroy", event), side)

    def borrow(self) -> Stream:
        """An idle stream that waits for no other unless it is told to."""
        try:
            stream = self._idle.pop()
        except IndexError:
            stream = self._new_stream()
        self._lent.add(stream)
        return stream

    def give_back(self, stream: Stream) -> None:
        self._lent.discard(stream)
        self._idle.append(stream)
        self._collect()

    @contextlib.contextmanager
    def blocking_stream(self) -> Iterator[Owned]:
        """A stream of the kind that the default stream waits for, which no one else has meanwhile.

        It is never destroyed, since the libraries that are told of it may remember it.
        """
        try:
            handle = self._blocking.pop()
        except IndexError:
            handle = int(call("cuStreamCreate", int(api().CUstream_flags.CU_STREAM_DEFAULT)))
        self._lent.add(stream := Owned(handle, self._blocking.append))
        try:
            yield stream
        finally:
            self._lent.discard(stream)

    def trim(self) -> None:
        """Frees all that nobody is using, even if that must wait for a run."""
        self._idle.clear()
        for addresses in list(self._kept.values()):
            with contextlib.suppress(IndexError):
                while True:
                    self._abandoned.append(("cuMemFree", addresses.pop()))
        self._destroy()

    def _abandon(self, destroyer: str, handle: int) -> None:
        self._abandoned.append((destroyer, handle))
        self._collect()

    def _collect(self) -> None:
        """Frees what is abandoned, unless anything runs: freeing waits where no Ctrl-C reaches."""
        if self._abandoned and not self._lent:
            self._destroy()

    def _destroy(self) -> None:
        if os.getpid() != self._process:
            return
        # A context that has failed has lost it all anyway, and another thread may empty the queue.
        with contextlib.suppress(HawkError, IndexError), driver.Current(self._context):
            while self._abandoned and not self._is_capturing():
                call(*self._abandoned.popleft())
