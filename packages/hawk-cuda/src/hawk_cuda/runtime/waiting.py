"""Holds a stream for the length of a run, waits for it in slices, and cancels it."""

import time
from collections.abc import Collection, Iterator

from hawk.backend import ControlBlock
from hawk.errors import HawkError
from hawk_cuda.runtime import driver
from hawk_cuda.runtime.arena import Arena
from hawk_cuda.runtime.driver import DriverError
from hawk_cuda.runtime.gpu import Gpu
from hawk_cuda.runtime.resources import Stream

#: A generator that yields whenever it has to wait for the device.
Coroutine = Iterator[None]
# A wait spins at first. It then sleeps for this share of the time that it has lasted.
_SPIN, _SLEEP, _LONGEST_SLEEP = 0.002, 0.05, 0.005


class StreamRun:
    """What a task and a replay share.

    `sources` are the other libraries' arrays that the work touches, and `others` their streams. A
    run begins behind whatever those are busy with. It ends before the caller goes on, so their
    later work needs no ordering.
    """

    def __init__(
        self,
        gpu: Gpu,
        arena: Arena,
        control: ControlBlock,
        sources: Collection[object],
        others: Collection[int] = (),
        *,
        pulls: bool,
    ) -> None:
        self.gpu, self.arena, self.control = gpu, arena, control
        self._sources, self._others = sources, others
        #: Whether the device may change anything in the arena that the host needs.
        self.pulls = pulls
        self._stream: Stream | None = None
        self._coroutine: Coroutine = iter(())
        self._is_ahead = False  # whether the device's counters may be newer than the host's
        self._since = 0.0

    @property
    def stream(self) -> Stream:
        assert self._stream
        return self._stream

    def begin(self, coroutine: Coroutine) -> None:
        """Borrows a stream and sends the arena. `wait` then drives the coroutine."""
        with self.gpu.current():
            stream = self.gpu.resources.borrow()
            try:
                self.gpu.follow_owners(stream, self._sources, self._others)
            except HawkError:  # even to wait for the stream could spoil the capture now
                self.gpu.resources.give_back(stream)
                raise
            self._coroutine, self._stream, self._is_ahead = coroutine, stream, False
            self.arena.push(stream, whole=True)
            self._is_ahead = True

    def resume(self) -> None:
        """Lets the device go on from what the host, and others, have done meanwhile."""
        self.gpu.follow_owners(self.stream, self._sources, self._others)
        self.arena.push(self.stream, whole=False)
        self._is_ahead = True

    def idle(self) -> Coroutine:
        """Waits until the stream is idle."""
        self._since = time.monotonic()
        while not driver.is_idle(self.stream.handle):
            yield

    def settle(self) -> Coroutine:
        """Waits for all that has been sent, and brings the host up to date."""
        yield from self.idle()
        if self.pulls and self._is_ahead:
            self.arena.pull(self.stream, self.control)
        self._is_ahead = False

    def wait(self, seconds: float) -> bool:
        if self._stream is None:
            return True
        deadline = time.monotonic() + seconds
        try:
            with self.gpu.current():
                for _ in self._cancelling() if self.control.cancel else self._coroutine:
                    if (now := time.monotonic()) > deadline:
                        self.watch()
                        return False
                    if now - self._since > _SPIN:
                        time.sleep(min(_SLEEP * (now - self._since), _LONGEST_SLEEP))
        except DriverError:
            if self.control.cancel:  # the context has failed, so nothing is running
                self._end()
                return True
            raise
        self._end()
        return True

    def _cancelling(self) -> Coroutine:
        # Again and again, since the push that clears the flag may itself be waiting.
        for _ in self.settle():
            self.arena.cancel(self.stream)
            yield

    def watch(self) -> None:
        """Brings the progress in the control block up to date, if this run counts any."""

    def _end(self) -> None:
        stream, self._stream, self._coroutine = self.stream, None, iter(())
        self.gpu.resources.give_back(stream)
