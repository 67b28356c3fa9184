"""cuda-python's bindings 12 or 13, with the driver's statuses as errors that give a remedy."""

import functools
import importlib
from typing import Any

from hawk.errors import BackendError, HawkError, OutOfMemory

EXTRAS = 'pip install ".[cuda13]" from this project\'s source, or ".[cuda12]" for an older driver'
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
REMEDIES = {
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
    return importlib.import_module("cuda.bindings.driver")


def release() -> str:
    return str(importlib.import_module("cuda.bindings").__version__)


def major() -> int:
    return int(release().partition(".")[0])


def call(name: str, *args: object) -> Any:
    try:
        status, *values = getattr(api(), name)(*args)
    except (RuntimeError, OSError) as error:  # the bindings find no libcuda, or no such function
        if name == "cuInit":
            raise DriverError(_NO_DRIVER) from error
        raise DriverError(
            f"the driver lacks the {name} of the bindings {release()}; update it, or for a "
            'driver of CUDA 12, pip install ".[cuda12]" from this project\'s source'
        ) from error
    if int(status):
        raise error_for(name, status.name.removeprefix("CUDA_ERROR_"))
    return values[0] if values else None


def error_for(name: str, status: str) -> HawkError:
    if status == "OUT_OF_MEMORY":
        return OutOfMemory(
            f"the GPU's memory is exhausted in {name}; free arrays, and what your library's pool "
            f"keeps of them{_SCRATCH * (name in _RESERVING)}"
        )
    remedy = REMEDIES.get(status, "run 'eagle doctor --check'")
    return DriverError(f"{name} failed with {status}: {remedy}", status)
