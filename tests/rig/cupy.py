"""The little of CuPy that hawk and the tests use. CuPy itself cannot run on the stand-in driver.

As in CuPy, work goes to this thread's current stream, and a pool uses freed memory again at once.
"""

import contextlib
import math
import threading
import weakref
from types import SimpleNamespace

import numpy as np
from cuda.bindings import driver as cu

from rig import arrays, dlpack, specimens
from rig.calls import DriverError, checked, current, retain


class _Thread(threading.local):
    device, stream, allocator = 0, None, None


_thread = _Thread()


@contextlib.contextmanager
def _using(name: str, value: object):
    previous = getattr(_thread, name)
    setattr(_thread, name, value)
    try:
        yield
    finally:
        setattr(_thread, name, previous)


class _Context:
    """Makes one of this thread's settings a context manager."""

    def __enter__(self):
        self._exit = contextlib.ExitStack()
        self._exit.enter_context(self._setting())
        return self

    def __exit__(self, *exception) -> None:
        self._exit.close()


class Device(_Context):
    def __init__(self, device: int | None = None) -> None:
        self.id = _thread.device if device is None else device

    def _setting(self):
        return _using("device", self.id)

    def synchronize(self) -> None:
        with current(retain(self.id)):
            checked(cu.cuCtxSynchronize())


class Graph:
    def __init__(self, graph: int) -> None:
        self.graph = graph
        weakref.finalize(self, cu.cuGraphDestroy, graph)


class Stream(arrays.Stream, _Context):
    def __init__(self, non_blocking: bool = False) -> None:
        super().__init__(_thread.device, blocking=not non_blocking)

    @classmethod
    def from_external(cls, other) -> "Stream":
        stream = cls.__new__(cls)
        stream.ptr, stream._context = other.__cuda_stream__()[1], retain(_thread.device)
        return stream

    def _setting(self):
        return _using("stream", self)

    def begin_capture(self, mode: str = "RELAXED") -> None:
        mode = getattr(cu.CUstreamCaptureMode, f"CU_STREAM_CAPTURE_MODE_{mode}")
        with current(self._context):
            checked(cu.cuStreamBeginCapture(self.ptr, mode))

    def end_capture(self) -> Graph:
        with current(self._context):
            return Graph(int(checked(cu.cuStreamEndCapture(self.ptr))))


def get_current_stream(device_id: int = -1):
    return _thread.stream or SimpleNamespace(ptr=0)


class _Block:
    def __init__(self, memory: arrays.Memory) -> None:
        self.address = memory.address


class MemoryPool:
    def __init__(self) -> None:
        self._free: dict[tuple[int, int, int], list[arrays.Memory]] = {}

    def malloc(self, size: int) -> _Block:
        free = self._free.setdefault((_thread.device, get_current_stream().ptr, size), [])
        try:
            memory = free.pop() if free else arrays.Memory(retain(_thread.device), size)
        except DriverError as error:
            raise MemoryError(f"Out of memory allocating {size} bytes") from error
        block = _Block(memory)
        weakref.finalize(block, free.append, memory)
        return block

    def free_all_blocks(self) -> None:
        self._free.clear()


_pool = MemoryPool()


def get_default_memory_pool() -> MemoryPool:
    return _pool


class ndarray(arrays.DeviceArray, arrays.DLPackArray):
    __module__ = "cupy"

    real = property(lambda self: self._derived(lambda layout: layout.real))
    imag = property(lambda self: self._derived(lambda layout: layout.imag))

    def __setitem__(self, index, values: "ndarray") -> None:
        self[index].set(values.get())

    def _handle(self) -> int:
        return get_current_stream().ptr or arrays.LEGACY


def empty(shape, dtype=np.float64) -> ndarray:
    shape, dtype = (shape,) if isinstance(shape, int) else tuple(shape), np.dtype(dtype)
    size = math.prod(shape) * dtype.itemsize
    block = (_thread.allocator or _pool.malloc)(size) if size else None
    view = dlpack.View(block.address if block else 0, shape, None, dtype, _thread.device)
    return ndarray(view, block)


def asarray(values, dtype=None) -> ndarray:
    values = np.asarray(values, dtype)
    array = empty(values.shape, values.dtype)
    array.set(values)
    return array


def zeros(shape, dtype=np.float64) -> ndarray:
    return asarray(np.zeros(shape, dtype))


def asnumpy(array: ndarray) -> np.ndarray:
    return array.get()


def _elementwise(expression: str):
    """A function of one or two float64 arrays of one axis, which LLVM text calls %a and %b."""
    body = "%n = zext i32 %i to i64\n" + "".join(
        f"%{x}.offset = mul i64 %n, %{x}.stride\n"
        f"%{x}.at = getelementptr i8, ptr %{x}.start, i64 %{x}.offset\n"
        for x in ("a", "b", "out")
    )
    body += "%a = load double, ptr %a.at\n%b = load double, ptr %b.at\n"
    body += f"%out = {expression}\nstore double %out, ptr %out.at"
    parameters = ", ".join(f"ptr %{x}.start, i64 %{x}.stride" for x in ("a", "b", "out"))

    def function(a, b=None, *, out=None):
        out = empty(a.shape) if out is None else out
        planes = a, a if b is None else b, out
        words = [word % 2**64 for x in planes for word in (x.ptr, x.strides[0])]
        with current(retain(out.device)):
            key = out.device, expression
            if key not in _kernels:
                _kernels[key] = specimens.load(specimens.ptx(parameters, body))
            if out.size:
                specimens.launch(_kernels[key], *words, block=out.size, stream=out._handle())
        return out

    return function


_kernels: dict[tuple[int, str], object] = {}

add = _elementwise("fadd double %a, %b")
square = _elementwise("fmul double %a, %a")
sqrt = _elementwise("call double @llvm.sqrt.f64(double %a)")

cuda = SimpleNamespace(
    Device=Device,
    Graph=Graph,
    MemoryPool=MemoryPool,
    Stream=Stream,
    get_current_stream=get_current_stream,
    using_allocator=lambda allocator: _using("allocator", allocator),
)


def reset() -> None:
    """Forget all that an earlier model of the driver gave out."""
    _kernels.clear()
    _pool.free_all_blocks()
