"""Views other libraries' arrays as ours and ours as theirs, and finds their streams."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from hawk.arrays import address, device_of, layout_of
from hawk.backend import Device, DeviceArray
from hawk.errors import BadData, BadValue
from hawk.ir import Array
from hawk.running import discovery
from hawk_cuda.libraries import INTERFACE, has_interface
from hawk_cuda.runtime import dlpack, driver

_NO_ORDER = -1  # as DLPack's stream: each launch does its own ordering


class CudaArray(DeviceArray):
    """An array on a GPU, which any library can take with no copy. All work on it has ended."""

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        start = address(self) if self.size else 0
        strides = None if self.flags.c_contiguous else self.strides
        facts = {"shape": self.shape, "typestr": self.dtype.str, "strides": strides}
        return {**facts, "data": (start, not self.flags.writeable), "stream": None, "version": 3}

    def __dlpack_device__(self) -> Any:
        gpu: Any = device_of(self)
        return dlpack.CUDA, gpu.number

    def __dlpack__(self, *, copy: bool | None = None, dl_device: Any = None, **_: object) -> Any:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError(f"{self!r} can only be shared where it lies; call its get()")
        return dlpack.write(layout_of(self), self.__dlpack_device__()[1])


def view(array: Any, open_gpu: Callable[[int], Device]) -> DeviceArray:
    """Views any array on a GPU. The message of an error goes on from the argument's name."""
    if isinstance(array, CudaArray):
        return array
    keeper = array
    try:
        if has_interface(array):
            described = _described(getattr(array, INTERFACE))
        else:
            keeper = dlpack.capsule_of(array, _NO_ORDER)
            described = dlpack.read(keeper)
        number = _number(array, described)
    except Exception as error:  # another library's export may raise anything
        raise BadData(f"cannot be read on its GPU ({error}); pass a plain array") from None
    gpu = open_gpu(number)
    start, shape, dtype, strides, read_only = described
    ours = CudaArray.at(
        start, shape, dtype, strides, device=gpu, keeper=keeper, source=array, read_only=read_only
    )
    if not ours.flags.aligned:
        raise BadValue("is not aligned to the size of its elements, as a GPU needs; pass a copy")
    return ours


def _described(interface: dict[str, Any]) -> dlpack.Description:
    """Reads a CUDA array interface."""
    if interface.get("mask") is not None:
        raise ValueError("it has a mask, which would be lost")
    (start, read_only), dtype = interface["data"], np.dtype(interface["typestr"])
    if dtype.hasobject:
        raise ValueError("it holds objects")
    return dlpack.Description(start, interface["shape"], dtype, interface.get("strides"), read_only)


def _number(array: Any, described: dlpack.Description) -> int:
    """The number of the GPU that holds an array."""
    if hasattr(type(array), "__dlpack_device__"):
        return int(array.__dlpack_device__()[1])
    return driver.current_device() if 0 in described.shape else driver.device_of(described.address)


def sources_of(arrays: Iterable[Array]) -> list[object]:
    """The other libraries' arrays that some of ours view."""
    sources = (array.source for array in arrays if isinstance(array, DeviceArray))
    return [*{id(source): source for source in sources if source is not None}.values()]


def current_streams(device: int) -> set[int]:
    """The streams to which this thread may have sent work on anyone's array.

    The default stream always counts: Numba exports no stream for an array that is busy there.
    """
    streams = (library.stream(device) for library in discovery.libraries("cuda"))
    return {driver.LEGACY_STREAM, *filter(None, streams)}


def owners_streams(sources: Iterable[Any], device: int, ours: int) -> set[int]:
    """The streams on which some arrays may be busy, besides the current ones.

    They include `ours` if an owner has made that wait for its own.
    """
    streams = set()
    is_covered: dict[type, bool] = {}
    for source in sources:
        if type(source) not in is_covered:
            library = discovery.library_of(source)
            is_covered[type(source)] = library is not None and library.stream(device) is not None
        if is_covered[type(source)]:
            continue
        interface = getattr(source, INTERFACE, {})
        if "stream" in interface:
            streams.add(int(interface["stream"] or driver.LEGACY_STREAM))
        elif hasattr(source, "__dlpack__"):
            dlpack.capsule_of(source, ours)
            streams.add(ours)
    return streams


def stream_handle(stream: Any) -> int | None:
    """The handle of anyone's stream, or None for what is no stream. A wrong one would crash."""
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1] or driver.LEGACY_STREAM)
    if hasattr(stream, "shape") or isinstance(stream, bool | float):  # arrays have a `ptr` too
        return None
    for name in ("cuda_stream", "ptr"):
        if hasattr(stream, name):
            return int(getattr(stream, name) or driver.LEGACY_STREAM)
    is_handle = hasattr(stream, "__int__") and int(stream) >= 0
    return int(stream) or driver.LEGACY_STREAM if is_handle else None
