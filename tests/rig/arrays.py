"""Device arrays that stand in for CuPy's, and for those of libraries that export less."""

import math
import weakref

import numpy as np
from cuda.bindings import driver as cu
from numpy.lib.array_utils import byte_bounds

from rig import dlpack
from rig.calls import checked, current, retain
from rig.dlpack import View

LEGACY = 1


class Stream:
    """Non-blocking unless asked, so that nothing is ordered against it by accident."""

    def __init__(self, device: int = 0, blocking: bool = False) -> None:
        self._context = retain(device)
        with current(self._context):
            self.ptr = int(checked(cu.cuStreamCreate(0 if blocking else 1)))
        weakref.finalize(self, _release, self._context, cu.cuStreamDestroy, self.ptr)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.ptr

    def synchronize(self) -> None:
        with current(self._context):
            checked(cu.cuStreamSynchronize(self.ptr))


class Memory:
    def __init__(self, context: int, size: int) -> None:
        with current(context):
            self.address = int(checked(cu.cuMemAlloc(size)))
        weakref.finalize(self, _release, context, cu.cuMemFree, self.address)


def _release(context: int, function, handle: int) -> None:
    # The collector may run this during a capture, which a pooled allocator would not disturb.
    if cu.cuCtxPushCurrent(context)[0] == cu.CUresult.CUDA_SUCCESS:
        mode = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        _, previous = cu.cuThreadExchangeStreamCaptureMode(mode)
        function(handle)
        if previous is not None:
            cu.cuThreadExchangeStreamCaptureMode(previous)
        cu.cuCtxPopCurrent()


class _Layout:
    """Lets NumPy work out views. The array that it makes of this must never be read."""

    def __init__(self, view: View) -> None:
        self.__array_interface__ = {
            "version": 3,
            "data": (view.address or 8, False),
            "shape": view.shape,
            "strides": view.strides,
            "typestr": view.dtype.str,
        }


class Array:
    """Exports nothing. `get` and `set` are ordered on the array's stream."""

    def __init__(self, view: View, owner: object, stream: Stream | int | None = None) -> None:
        self.shape, self.dtype, self.device = view.shape, view.dtype, view.device
        self.ndim, self.size = len(view.shape), math.prod(view.shape)
        self.ptr = view.address if self.size else 0
        self.strides = np.asarray(_Layout(view)).strides
        self.stream, self._owner, self._context = stream, owner, retain(view.device)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, *arguments, **options):
        raise TypeError("a device array is not copied to the host implicitly; use .get()")

    def __getitem__(self, index):
        parts = index if isinstance(index, tuple) else (index,)
        if not all(type(part) in (int, slice) or part in (None, ...) for part in parts):
            raise TypeError("only the indices that give a view are supported")
        # With an ellipsis, NumPy gives a view even of a single element, and reads nothing.
        return self._derived(lambda layout: layout[parts if ... in parts else (*parts, ...)])

    def transpose(self, *axes):
        return self._derived(lambda layout: layout.transpose(*axes))

    T = property(transpose)

    def exporting(self, kind: type["Array"]) -> "Array":
        """The same memory, as another kind of array."""
        return kind(self._view(), self._owner, self.stream)

    def get(self) -> np.ndarray:
        if not self.size:
            return np.empty(self.shape, self.dtype)
        low, high = byte_bounds(np.asarray(_Layout(self._view())))
        span = np.empty(high - low, np.uint8)
        with current(self._context):
            checked(cu.cuMemcpyDtoHAsync(span.ctypes.data, low, len(span), self._handle()))
            checked(cu.cuStreamSynchronize(self._handle()))
        return np.ndarray(self.shape, self.dtype, span, self.ptr - low, self.strides).copy()

    def set(self, values: np.ndarray) -> None:
        """Queue the copy, and return before it has happened."""
        if not self.size:
            return
        size, indices = self.dtype.itemsize, np.indices(self.shape, sparse=True)
        offsets = np.ravel(sum(map(np.multiply, indices, self.strides)))
        order = np.argsort(offsets)
        offsets = offsets[order]
        ordered = np.broadcast_to(np.asarray(values, self.dtype), self.shape).ravel()[order]
        # One copy for each unbroken run, since what lies between may be someone else's.
        starts = [0, *(np.flatnonzero(np.diff(offsets) != size) + 1).tolist()]
        with current(self._context):
            for start, end in zip(starts, [*starts[1:], self.size], strict=True):
                target, run = self.ptr + int(offsets[start]), ordered[start:end]
                checked(cu.cuMemcpyHtoDAsync(target, run.ctypes.data, run.nbytes, self._handle()))

    def _view(self) -> View:
        return View(self.ptr, self.shape, self.strides, self.dtype, self.device)

    def _handle(self) -> int:
        return _handle(self.stream)

    def _derived(self, change):
        layout = change(np.asarray(_Layout(self._view())))
        view = View(layout.ctypes.data, layout.shape, layout.strides, layout.dtype, self.device)
        return type(self)(view, self._owner, self.stream)


class Version2Array(Array):
    """Exports the array interface as torch and Warp do, with no word of its stream."""

    @property
    def __cuda_array_interface__(self) -> dict:
        is_plain = np.asarray(_Layout(self._view())).flags.c_contiguous
        return {
            "version": 2,
            "data": (self.ptr, False),
            "shape": self.shape,
            "strides": None if is_plain else self.strides,
            "typestr": self.dtype.str,
        }


class DLPackArray(Array):
    """Exports only DLPack, and like Warp knows no `max_version`."""

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self.device

    def __dlpack__(self, *, stream: int | None = None):
        if stream == 0:
            raise ValueError("stream 0 is ambiguous, so DLPack forbids it")
        if stream != -1 and (stream or LEGACY) != self._handle():
            with current(self._context):
                event = checked(cu.cuEventCreate(0))
                checked(cu.cuEventRecord(event, self._handle()))
                checked(cu.cuStreamWaitEvent(stream or LEGACY, event, 0))
                checked(cu.cuEventDestroy(event))
        return dlpack.export(self._view(), self._owner)


class DeviceArray(Version2Array):
    """Exports version 3 of the array interface, which names the stream."""

    @property
    def __cuda_array_interface__(self) -> dict:
        return super().__cuda_array_interface__ | {"version": 3, "stream": self._handle()}


def _handle(stream: Stream | int | None) -> int:
    return stream.ptr if isinstance(stream, Stream) else int(stream or LEGACY)


def to_device(
    values: np.ndarray,
    device: int = 0,
    stream: Stream | int | None = None,
    kind: type[Array] = DeviceArray,
) -> Array:
    """A copy in C order. It is still on its way, on `stream`, when this returns."""
    values = np.asarray(values)
    memory = Memory(retain(device), values.nbytes) if values.size else None
    view = View(memory.address if memory else 0, values.shape, None, values.dtype, device)
    array = kind(view, memory, stream)
    array.set(values)
    return array


def from_dlpack(source: object, stream: Stream | int | None = None) -> DeviceArray:
    lease = dlpack.Lease(source.__dlpack__(stream=_handle(stream)))
    return DeviceArray(lease.view, lease, stream)


def asarray(source: object) -> DeviceArray:
    """Someone else's device array, with no copy, on the stream that it names."""
    interface = getattr(source, "__cuda_array_interface__", None)
    if interface is None:
        return from_dlpack(source)
    if interface.get("stream") == 0:
        raise ValueError("stream 0 is ambiguous, so the array interface forbids it")
    address, shape = interface["data"][0], tuple(interface["shape"])
    ordinal = cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    device = checked(cu.cuPointerGetAttribute(ordinal, address)) if address else 0
    view = View(address, shape, interface.get("strides"), np.dtype(interface["typestr"]), device)
    return DeviceArray(view, source, interface.get("stream"))
