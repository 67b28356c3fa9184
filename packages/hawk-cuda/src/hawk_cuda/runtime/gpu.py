"""Moves arrays on one GPU, and orders our work with other libraries' streams and captures."""

import contextlib
import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from hawk.arrays import address
from hawk.backend import Backend, Device, DeviceArray
from hawk.errors import BackendError, BadValue
from hawk.ir import Array
from hawk.running import discovery
from hawk.system import forks
from hawk_cuda.runtime import arrays, driver
from hawk_cuda.runtime.driver import DriverError, call
from hawk_cuda.runtime.resources import Owned, Resources, Stream

_OLDEST = 7, 5


class Gpu(Device):
    """The backend's `Device`."""

    def __init__(self, backend: Backend, number: int) -> None:
        if driver.capability(number) < _OLDEST:
            raise BackendError(
                f"cuda:{number} is {driver.describe(number)}, and 7.5 is needed; "
                "use a newer GPU, or arrays in main memory"
            )
        self.backend, self.number = backend, number
        # The context that CuPy, Warp and torch use too. It is never released.
        self.context = int(call("cuDevicePrimaryCtxRetain", call("cuDeviceGet", number)))
        self.multiprocessors = driver.attribute(number, "MULTIPROCESSOR_COUNT")
        self.resources = Resources(self.context, self._is_capturing)
        # While we capture, any use of the default stream would spoil that, so other threads wait.
        self._default_stream = threading.RLock()
        self._is_recording = False

    def __str__(self) -> str:
        return f"cuda:{self.number}"

    def current(self) -> driver.Current:
        """Makes its context current for a while."""
        return driver.Current(self.context)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Makes its context current, and refuses inside a capture, which would lose our work."""
        with self.current():
            if self._is_capturing():
                raise self._refusal()
            yield

    @contextlib.contextmanager
    def recording(self) -> Iterator[Owned]:
        """A stream on which to capture an opaque node.

        It is a blocking one. Work that strays to the default stream then fails the capture, where
        it would otherwise run once, now, and be missing from every launch.
        """
        with self._default_stream, self.resources.blocking_stream() as stream:
            try:
                self._is_recording = True
                yield stream
            finally:
                self._is_recording = False

    def _is_capturing(self, streams: Iterable[int] = ()) -> bool:
        """Whether this thread is inside a capture, on one of `streams` or on a current one."""
        libraries = discovery.libraries(self.backend.device)
        with self._default_stream:
            return (
                self._is_recording
                or any(library.is_capturing(self.number) for library in libraries)
                or any(map(driver.is_capturing, streams or arrays.current_streams(self.number)))
            )

    def _refusal(self) -> BackendError:
        """The error for work inside a capture."""
        if self._is_recording:
            return BackendError(
                "eagle cannot launch inside an opaque node that is being captured; add the bound "
                "kernel to the graph itself, or pass eager=True to eagle.graph.opaque"
            )
        return BackendError(
            f"eagle was called inside a stream capture on {self}, and it runs on streams of its "
            "own, so the capture would miss its work. Capture only your own work, add that to an "
            "eagle.Graph with eagle.graph.child(graph, reads=..., writes=...), and launch outside "
            "the capture"
        )

    def follow_owners(
        self, stream: Stream, sources: Iterable[object], others: Iterable[int] = ()
    ) -> None:
        """Puts a stream behind all that may be under way on some arrays, and behind `others`.

        It refuses inside a capture, as `entered` does.
        """
        with self._default_stream:
            current = arrays.current_streams(self.number)
            if self._is_capturing(current):
                raise self._refusal()
            # By DLPack an owner that is capturing draws our own stream in.
            more = {*arrays.owners_streams(sources, self.number, stream.handle), *others} - current
            if any(map(driver.is_capturing, more)):
                raise self._refusal()
            for other in (current | more) - {stream.handle}:
                self._follow(stream, other)

    def _follow(self, stream: Stream, other: int) -> None:
        """Puts a stream behind another, which must be of this GPU."""
        try:
            stream.order(other, stream.handle)
        except DriverError as error:
            if error.status != "INVALID_HANDLE":
                raise
            raise BadValue(
                f"the arrays are on {self}, but the stream {other:#x} of one of them, or of an "
                f"opaque node, is not; make that stream while {self} is the current device"
            ) from None

    def memory(self, size: int, *, is_private: bool) -> Owned:
        """Allocates memory. If it is private, which no caller will see, it may be used memory."""
        if is_private and (kept := self.resources.kept(size)):
            return kept
        with self.entered():
            return self.resources.memory(size, is_private=is_private)

    def empty(self, shape: Sequence[int], dtype: np.dtype[Any], like: object = None) -> DeviceArray:
        library = None if like is None else discovery.library_of(like)
        if library and library.empty:
            with self.entered():
                return arrays.view(library.empty(shape, dtype, self.number), lambda _: self)
        memory = self.memory(math.prod(shape) * dtype.itemsize, is_private=like is None)
        return arrays.CudaArray.at(memory.handle, shape, dtype, None, device=self, keeper=memory)

    @contextlib.contextmanager
    def _behind(self, array: DeviceArray) -> Iterator[int]:
        """Lends a stream that waits for all the work on an array."""
        with self.current():
            stream = self.resources.borrow()
            try:
                self.follow_owners(stream, arrays.sources_of([array]))
                yield stream.handle
            finally:
                self.resources.give_back(stream)

    def upload(self, target: DeviceArray, source: Array) -> None:
        with self._behind(target) as stream:
            if source.size:
                driver.upload(address(target), source, stream)
            driver.synchronize(stream)

    def download(self, target: Array, source: DeviceArray) -> None:
        with self._behind(source) as stream:
            driver.download(target, address(source), stream)

    def export(self, array: DeviceArray, like: object) -> object:
        if array.source is not None:
            return array.source
        namespace = getattr(like, "__array_namespace__", None)
        if not namespace:
            return array
        theirs = namespace().from_dlpack(array)
        # Outside its 64-bit mode, JAX narrows what it takes, with no check.
        is_whole = theirs.dtype == getattr(namespace(), array.dtype.name, array.dtype)
        return theirs if is_whole else array


_opened: dict[int, Gpu] = {}
forks.in_child(_opened.clear)  # CUDA does not survive it


def any_is_open() -> bool:
    return bool(_opened)


def open_gpu(backend: Backend, number: int) -> Gpu:
    """The one `Gpu` of a device."""
    return _opened.get(number) or _opened.setdefault(number, Gpu(backend, number))
