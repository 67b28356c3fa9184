"""What the backend knows of other libraries' arrays: the CUDA array interface, CuPy and Numba.

A library is used only once the user has imported it.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np

from hawk.backend import ArrayLibrary

INTERFACE = "__cuda_array_interface__"
_OUT_OF_MEMORY = 2  # the driver's status, which Numba's errors carry as their code


def has_interface(array: object) -> bool:
    """Whether an array has the CUDA array interface. To fetch that might raise anything."""
    return hasattr(type(array), INTERFACE) or INTERFACE in dir(array)  # the type answers sooner


def _cupy() -> Any:
    return sys.modules["cupy"]


def _cupy_empty(shape: Sequence[int], dtype: np.dtype[Any], device: int) -> object:
    with _cupy().cuda.Device(device):
        return _cupy().empty(shape, dtype)


def _cupy_stream(device: int) -> int | None:
    try:
        return int(_cupy().cuda.get_current_stream(device).ptr)
    except RuntimeError:  # it was built for a newer driver, which is no reason for us to fail
        return None


@contextmanager
def _cupy_recording(stream: int, device: int) -> Iterator[object]:
    """Sends CuPy's work to a stream that is being captured. Gives what the graph must keep."""
    cuda = _cupy().cuda
    if _cupy_stream(device) is None:
        yield None
        return
    # A temporary goes back to its pool while the graph keeps its address, so the pool is our own.
    pool = cuda.MemoryPool()
    with cuda.Device(device):
        if hasattr(cuda.Stream, "from_external"):
            theirs = cuda.Stream.from_external(SimpleNamespace(__cuda_stream__=lambda: (0, stream)))
        else:
            theirs = cuda.ExternalStream(stream)
        with theirs, cuda.using_allocator(pool.malloc):
            yield pool


def _cupy_complex(real: Any, imag: Any) -> object:
    with _cupy().cuda.Device(int(real.device)):
        whole = _cupy().empty(real.shape, np.result_type(real.dtype, np.complex64))
        whole.real[...], whole.imag[...] = real, imag
    return whole


CUPY = ArrayLibrary(
    "cupy",
    "cuda",
    empty=_cupy_empty,
    stream=_cupy_stream,
    recording=_cupy_recording,
    graph=lambda graph: int(graph.graph) if isinstance(graph, _cupy().cuda.Graph) else None,
    place=lambda array: None,
    complex=_cupy_complex,
)


def _numba_empty(shape: Sequence[int], dtype: np.dtype[Any], device: int) -> object:
    cuda = sys.modules["numba.cuda"]
    try:
        with cuda.gpus[device]:
            return cuda.device_array(tuple(shape), dtype)
    except Exception as error:
        if getattr(error, "code", None) == _OUT_OF_MEMORY:
            raise MemoryError(str(error)) from error
        raise


# Numba has no current stream: each array tells its own, unless that is the default stream.
NUMBA = ArrayLibrary("numba.cuda", "cuda", empty=_numba_empty, place=lambda array: None)
