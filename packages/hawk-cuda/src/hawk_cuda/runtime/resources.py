"""What we hold of the driver's on one GPU: lending streams and memory, and freeing what is left."""

from __future__ import annotations

import contextlib
import os
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterator

from hawk.errors import HawkError, OutOfMemory
from hawk_cuda.runtime import driver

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
    """A stream of ours, an event with which to order it, and a stream `beside` it.

    By that one the host reaches a running kernel. It is made beforehand, since a driver may wait
    for the kernel before it makes a stream.
    """

    def __init__(self, stream: Owned, event: Owned, beside: Owned) -> None:
        self.handle, self._stream, self._event, self.beside = stream.handle, stream, event, beside

    def follow(self, other: int) -> None:
        driver.order(other, self.handle, self._event.handle)

    def precede(self, other: int) -> None:
        driver.order(self.handle, other, self._event.handle)


class Holdings:
    """Any thread may use it, and so may a finalizer at any moment. Hence it takes no lock."""

    def __init__(self, context: int, is_capturing: Callable[[], bool]) -> None:
        self._context, self._is_capturing, self._process = context, is_capturing, os.getpid()
        self._idle: list[Stream] = []
        # Weak, so that a stream which a Ctrl-C has made us lose does not hold up freeing for good.
        self._lent: weakref.WeakSet[Stream] = weakref.WeakSet()
        self._kept: dict[int, list[int]] = defaultdict(list)
        self._abandoned: deque[tuple[driver.Kind, int]] = deque()

    def own(self, kind: driver.Kind, handle: int, *parts: object) -> Owned:
        return Owned(handle, lambda handle: self._abandon(kind, handle), *parts)

    def memory(self, size: int, *, is_private: bool) -> Owned:
        """A caller's own work may outlast their array, so only what none has seen is used again."""
        size = max(size, _SMALLEST)
        if not is_private or size > _LARGEST_KEPT:
            return self.own("memory", self._allocate(size))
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
            return driver.allocate(size)
        except OutOfMemory:
            self.trim()
            return driver.allocate(size)

    def _keep(self, size: int, address: int) -> None:
        if len(self._kept[size]) < _MOST_KEPT:
            self._kept[size].append(address)
        else:
            self._abandon("memory", address)

    def _new_stream(self, *, is_blocking: bool) -> Stream:
        stream = self.own("stream", driver.new_stream(is_blocking=is_blocking))
        beside = self.own("stream", driver.new_stream(is_blocking=False))
        return Stream(stream, self.own("event", driver.new_event()), beside)

    def borrow(self) -> Stream:
        """An idle stream that waits for no other unless it is told to."""
        try:
            stream = self._idle.pop()
        except IndexError:
            stream = self._new_stream(is_blocking=False)
        self._lent.add(stream)
        return stream

    def give_back(self, stream: Stream) -> None:
        self._lent.discard(stream)
        self._idle.append(stream)
        self._collect()

    @contextlib.contextmanager
    def stream(self) -> Iterator[Stream]:
        stream = self.borrow()
        try:
            yield stream
        finally:
            self.give_back(stream)

    @contextlib.contextmanager
    def blocking_stream(self) -> Iterator[Stream]:
        """A new stream of the kind that the default stream waits for."""
        stream = self._new_stream(is_blocking=True)
        self._lent.add(stream)
        try:
            yield stream
        finally:
            self._lent.discard(stream)

    def trim(self) -> None:
        """Free all that nobody is using, even if that must wait for a run."""
        self._idle.clear()
        for addresses in list(self._kept.values()):
            with contextlib.suppress(IndexError):
                while True:
                    self._abandoned.append(("memory", addresses.pop()))
        self._destroy()

    def _abandon(self, kind: driver.Kind, handle: int) -> None:
        self._abandoned.append((kind, handle))
        self._collect()

    def _collect(self) -> None:
        """Freeing waits for the whole device, where no Ctrl-C reaches it, so not during a run."""
        if self._abandoned and not self._lent:
            self._destroy()

    def _destroy(self) -> None:
        if os.getpid() != self._process:
            return
        # A context that has failed has lost it all anyway, and another thread may empty the queue.
        with contextlib.suppress(HawkError, IndexError), driver.Current(self._context):
            while self._abandoned and not self._is_capturing():
                driver.destroy(*self._abandoned.popleft())
