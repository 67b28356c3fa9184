"""The target `"cuda"`: PTX for NVIDIA GPUs, which their driver compiles and runs.

`codegen` writes a program as PTX, `runtime` loads and launches that, and `graphs` replays
commands. hawk imports this module whenever it chooses a backend, so those are imported on use.
"""

from collections.abc import Mapping, Sequence

import pluggy

from hawk.backend import (
    ArrayLibrary,
    Backend,
    Cache,
    ControlBlock,
    Device,
    DeviceArray,
    Executable,
    Replay,
)
from hawk.backend.commands import Command, Foreign
from hawk.ir import Program
from hawk_cuda import libraries

#: DLPack's numbers for a GPU's own memory, and for managed memory.
DLPACK_DEVICES = 2, 13


class CudaBackend(Backend):
    """Runs programs on the GPU that holds their arrays."""

    protocol = 1
    target = "cuda"
    device = "cuda"
    schedules = ("capture", "eager_stream", "eager_host")
    native = frozenset({"load_at", "scratch_new"})
    priority = 5  # below the host's, which runs a call that has no array to choose by

    def cannot_compile(self) -> str | None:
        try:
            import hawk_cuda.codegen.ptx  # noqa: F401
        except (ImportError, OSError) as error:
            return f"llvmlite does not load ({error}); pip install 'llvmlite>=0.50,<0.51'"
        return None

    def unavailable(self) -> str | None:
        from hawk_cuda.runtime import driver, gpu

        # This is asked for every array of every call, and an open GPU has answered it.
        return (None if gpu.any_is_open() else driver.problem()) or self.cannot_compile()

    def details(self) -> Mapping[str, str]:
        from hawk_cuda.codegen import ptx
        from hawk_cuda.runtime import driver

        gpus = {f"cuda:{number}": driver.describe(number) for number in range(driver.count())}
        return {**gpus, **driver.versions(), "compiler": f"{ptx.VERSION}, for {ptx.ARCHITECTURE}"}

    def owns(self, array: object) -> bool:
        if device := getattr(type(array), "__dlpack_device__", None):
            try:
                return device(array)[0] in DLPACK_DEVICES
            except RuntimeError as error:
                # CuPy gives CUDA's status, as after a fork. Our own error then has the remedy.
                return hasattr(error, "status")
        return libraries.has_interface(array)

    def view(self, array: object) -> DeviceArray:
        from hawk_cuda.runtime import arrays, gpu

        return arrays.view(array, lambda number: gpu.open_gpu(self, number))

    def default_device(self) -> Device:
        from hawk_cuda.runtime import driver, gpu

        return gpu.open_gpu(self, driver.current_device())

    def schedule(self, command: Command) -> str:
        if not isinstance(command, Foreign) or not (command.eager or command.stream is not None):
            return "capture"
        return "eager_host" if command.eager else "eager_stream"

    def compile(self, program: Program, cache: Cache) -> Executable:
        from hawk_cuda.runtime.executable import CudaExecutable

        return CudaExecutable(program, cache)

    def replay(
        self,
        commands: Sequence[Command],
        control: ControlBlock,
        cache: Cache,
        device: Device | None,
    ) -> Replay:
        from hawk_cuda.graphs.replay import CudaReplay
        from hawk_cuda.runtime.gpu import Gpu

        assert isinstance(device, Gpu)
        return CudaReplay(commands, control, cache, device)


@pluggy.HookimplMarker("hawk")
def hawk_backends() -> list[Backend]:
    """The hook by which hawk finds the backend."""
    return [CudaBackend()]


@pluggy.HookimplMarker("hawk")
def hawk_array_libraries() -> list[ArrayLibrary]:
    """The hook by which hawk learns of CuPy and Numba."""
    return [libraries.CUPY, libraries.NUMBA]
