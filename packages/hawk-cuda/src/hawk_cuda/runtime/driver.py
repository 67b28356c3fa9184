"""Calls the CUDA driver through cuda-python's bindings 12 or 13, with errors that give a remedy.

Handles are kept as plain integers: the bindings' own neither compare nor test as one would think.
Whatever touches memory, streams or modules needs a current context.
"""

import functools
import importlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hawk.errors import BackendError, HawkError, OutOfMemory
from hawk.ir import Array

#: The default stream, which waits for all the streams that are not marked otherwise.
LEGACY_STREAM = 1
#: Versions are 1000 major + 10 minor. Conditional nodes came in 12.3, and work from 12.4.
OLDEST, WITH_CONDITIONALS = 12000, 12040
_EXTRAS = 'pip install ".[cuda13]" from this project\'s source, or ".[cuda12]" for an older driver'
_NO_DRIVER = (
    "there is no NVIDIA driver (libcuda) of CUDA 12.0 or later; install one, or run on the host"
)
_RESTART = "CUDA cannot go on in this process; restart it, and run 'eagle doctor --check'"
#: The calls at which the driver sets memory aside for the threads of a kernel.
_RESERVING = "cuLaunchKernel", "cuGraphInstantiate", "cuGraphLaunch"
_SCRATCH = (
    ". A kernel's scratch, such as a gradient's checkpoints, takes room for every thread that the "
    "GPU can hold, however few the samples; give a sample less state, or run on the host"
)
_REMEDIES = {
    "NO_DEVICE": "no GPU is visible; check nvidia-smi and CUDA_VISIBLE_DEVICES",
    "DEVICE_UNAVAILABLE": "another process has the GPU to itself; see nvidia-smi",
    "STUB_LIBRARY": "the toolkit's stub of libcuda hides the driver's; mend LD_LIBRARY_PATH",
    "NOT_INITIALIZED": "CUDA does not survive a fork; start processes with 'spawn'",
    "JIT_COMPILER_NOT_FOUND": "the driver lacks libnvidia-ptxjitcompiler; install all of it, "
    "or give the container the capability 'compute'",
    "UNSUPPORTED_PTX_VERSION": "update the NVIDIA driver",
    "SYSTEM_DRIVER_MISMATCH": "the driver was changed under the running kernel; reboot",
    "LAUNCH_TIMEOUT": "a display's watchdog ended the kernel; use a GPU with no display",
    "ILLEGAL_ADDRESS": f"was an array freed while it was in use? {_RESTART}",
    **dict.fromkeys(("MISALIGNED_ADDRESS", "LAUNCH_FAILED", "ILLEGAL_INSTRUCTION"), _RESTART),
}


class DriverError(BackendError):
    """The driver refused a call. `status` is its name for why, less "CUDA_ERROR_"."""

    def __init__(self, message: str, status: str = "") -> None:
        super().__init__(message)
        self.status = status


@functools.cache
def api() -> Any:
    """The bindings' module, imported at first need."""
    return importlib.import_module("cuda.bindings.driver")


def _release() -> str:
    return str(importlib.import_module("cuda.bindings").__version__)


def bindings_major() -> int:
    return int(_release().partition(".")[0])


def call(name: str, *args: object) -> Any:
    """Calls a function of the driver, and gives its first result. A bad status raises."""
    try:
        status, *values = getattr(api(), name)(*args)
    except (RuntimeError, OSError) as error:  # the bindings find no libcuda, or no such function
        if name == "cuInit":
            raise DriverError(_NO_DRIVER) from error
        raise DriverError(
            f"the driver lacks the {name} of the bindings {_release()}; update it, or for a "
            'driver of CUDA 12, pip install ".[cuda12]" from this project\'s source'
        ) from error
    if int(status):
        raise _error_for(name, status.name)
    return values[0] if values else None


def _error_for(name: str, status: str) -> HawkError:
    status = status.removeprefix("CUDA_ERROR_")
    if status == "OUT_OF_MEMORY":
        return OutOfMemory(
            f"the GPU's memory is exhausted in {name}; free arrays, and what your library's pool "
            f"keeps of them{_SCRATCH if name in _RESERVING else ''}"
        )
    remedy = _REMEDIES.get(status, "run 'eagle doctor --check'")
    return DriverError(f"{name} failed with {status}: {remedy}", status)


def problem() -> str | None:
    """Why no GPU can be used, and the remedy."""
    try:
        api()
    except ImportError as error:
        return f"the CUDA bindings do not load ({error}); {_EXTRAS}"
    try:
        call("cuInit", 0)
    except DriverError as error:
        return str(error)
    if version() < OLDEST:
        return f"the driver has CUDA {_dotted(version())}, and 12.0 is needed; update it"
    return None if count() else _REMEDIES["NO_DEVICE"]


def version() -> int:
    return int(call("cuDriverGetVersion"))


def _dotted(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def versions() -> dict[str, str]:
    """The driver's and the bindings' versions, for `eagle doctor`."""
    loops = "on the GPU" if version() >= WITH_CONDITIONALS else "driven from the host"
    return {"driver": f"CUDA {_dotted(version())}, graph loops {loops}", "bindings": _release()}


def count() -> int:
    return int(call("cuDeviceGetCount"))


def attribute(device: int, name: str) -> int:
    key = getattr(api().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(call("cuDeviceGetAttribute", key, call("cuDeviceGet", device)))


def capability(device: int) -> tuple[int, int]:
    major, minor = (attribute(device, f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
    return major, minor


def describe(device: int) -> str:
    name = call("cuDeviceGetName", 256, call("cuDeviceGet", device)).partition(b"\0")[0]
    return "{}, compute capability {}.{}".format(name.decode(errors="replace"), *capability(device))


def current_device() -> int:
    """The device that this thread's libraries are using, or else the first."""
    return int(call("cuCtxGetDevice")) if int(call("cuCtxGetCurrent")) else 0


def device_of(address: int) -> int:
    key = api().CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(call("cuPointerGetAttribute", key, address))


class Current:
    """Makes a context current for a while, in the relaxed capture mode.

    In any other mode, our mere waiting would spoil a capture that another thread has begun.
    """

    def __init__(self, context: int) -> None:
        self._context = context

    def __enter__(self) -> None:
        call("cuCtxPushCurrent", self._context)
        try:
            self._mode = call("cuThreadExchangeStreamCaptureMode", relaxed_mode())
        except BaseException:
            api().cuCtxPopCurrent()
            raise

    def __exit__(self, *exception: object) -> None:
        try:
            api().cuThreadExchangeStreamCaptureMode(self._mode)
        finally:
            api().cuCtxPopCurrent()


@functools.cache
def relaxed_mode() -> Any:
    """The capture mode in which no call is forbidden."""
    return api().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED


def upload(address: int, source: Array, stream: int) -> None:
    """Queues a copy to the device. The source may change as soon as this returns."""
    call("cuMemcpyHtoDAsync", address, source.ctypes.data, source.nbytes, stream)


def download(target: Array, address: int, stream: int) -> None:
    """Copies from the device, and waits for the stream."""
    call("cuMemcpyDtoHAsync", target.ctypes.data, address, target.nbytes, stream)
    synchronize(stream)


def synchronize(stream: int) -> None:
    call("cuStreamSynchronize", stream)


def is_idle(stream: int) -> bool:
    (status,) = api().cuStreamQuery(stream)
    if int(status) and status != api().CUresult.CUDA_ERROR_NOT_READY:
        raise _error_for("cuStreamQuery", status.name)
    return not int(status)


def is_capturing(stream: int) -> bool:
    """Whether a stream is being captured, or for the legacy stream any that it waits for."""
    try:
        return bool(int(call("cuStreamIsCapturing", stream)))
    except ValueError:  # the bindings 12.8 read a status that the driver has not written
        call("cuMemGetInfo")  # It is a capture, unless the context has failed.
        return True
    except DriverError as error:
        if error.status != "STREAM_CAPTURE_IMPLICIT":
            raise
        return True


def load(ptx: bytes) -> int:
    """Has the driver compile some PTX, and gives the module."""
    option, log = api().CUjit_option, bytearray(4096)
    keys = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    try:
        return int(call("cuModuleLoadDataEx", ptx + b"\0", 2, keys, [log, len(log)]))
    except DriverError as error:
        error.args = (f"{error}\n{log.partition(bytes(1))[0].decode(errors='replace')}".strip(),)
        raise


class Kernel(NamedTuple):
    """A function, its grid, and its arguments, each a 64-bit word."""

    function: int
    blocks: int
    threads: int
    arguments: Sequence[int]

    def argument_table(self) -> Array:
        """A pointer to each argument, and then the arguments. A call copies what it needs."""
        count = len(self.arguments)
        table = np.array([*self.arguments, *self.arguments], np.uint64)
        first = table.ctypes.data + 8 * count
        table[:count] = range(first, first + 8 * count, 8)
        return table

    def launch(self, stream: int) -> None:
        table, grid = self.argument_table(), (self.blocks, 1, 1, self.threads, 1, 1)
        call("cuLaunchKernel", self.function, *grid, 0, stream, table.ctypes.data, 0)
