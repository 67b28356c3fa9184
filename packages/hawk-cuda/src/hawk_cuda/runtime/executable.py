"""Compiles a program to PTX, loads it on each GPU that needs it, and launches it."""

import weakref
from typing import NamedTuple

from hawk.backend import Arguments, Cache, Task, dump
from hawk.codegen import Storage, analyse
from hawk.errors import BackendError
from hawk.ir import Program
from hawk_cuda.codegen import ptx
from hawk_cuda.codegen.block import BlockLayout, Header
from hawk_cuda.codegen.kernel import write_kernel
from hawk_cuda.runtime import driver
from hawk_cuda.runtime.arena import Arena
from hawk_cuda.runtime.arrays import sources_of
from hawk_cuda.runtime.driver import api, call
from hawk_cuda.runtime.gpu import Gpu
from hawk_cuda.runtime.resources import Owned
from hawk_cuda.runtime.waiting import Coroutine, StreamRun

_THREADS = 128
_MOST_BLOCKS = 2**31 - 1
# The last samples of a refilling kernel run in warps that are partly idle, which costs more the
# more warps there are. Four to a scheduler are enough to keep its arithmetic busy.
_SAMPLES_PER_THREAD, _FEWEST_RESIDENT = 16, 512 // _THREADS
# A thread has 512 KiB, of which the driver takes a little.
_MOST_LOCAL = 511 * 1024


class Loaded(NamedTuple):
    """A module on one GPU. A multiprocessor holds `resident` blocks of it at once.

    Each of its threads keeps `local_bytes` outside its registers.
    """

    module: Owned
    function: int
    resident: int
    local_bytes: int


class Module:
    """PTX with one entry. The driver compiles it for a GPU at its first use there."""

    def __init__(self, text: str, entry: str, cache: Cache) -> None:
        self.ptx, self.entry = ptx.compiled(text, cache), entry
        self._loaded: weakref.WeakKeyDictionary[Gpu, Loaded] = weakref.WeakKeyDictionary()

    def on(self, gpu: Gpu) -> Loaded:
        if loaded := self._loaded.get(gpu):
            return loaded
        module = gpu.resources.own("cuModuleUnload", driver.load(self.ptx))
        function = int(call("cuModuleGetFunction", module.handle, self.entry.encode()))
        resident = call("cuOccupancyMaxActiveBlocksPerMultiprocessor", function, _THREADS, 0)
        key = api().CUfunction_attribute.CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES
        local_bytes = call("cuFuncGetAttribute", key, function)
        return self._loaded.setdefault(gpu, Loaded(module, function, max(resident, 1), local_bytes))


class CudaExecutable:
    """The backend's `Executable`."""

    def __init__(self, program: Program, cache: Cache) -> None:
        analysis = analyse(program, keeps_lane=True)
        dump(program, "cuda.ll", text := write_kernel(analysis))
        self.program, self.module = program, Module(text, "kernel", cache)
        dump(program, "cuda.ptx", self.module.ptx)
        self.block_layout, self.refills = BlockLayout(program), analysis.refilled is not None
        self.may_fault = analysis.may_fault
        self._scratch_bytes = Storage(analysis.lives).size
        self.counts_steps = "step" in analysis.operations

    def bind(self, arguments: Arguments) -> Task:
        return CudaTask(self, arguments)

    def _require_room(self, local_bytes: int) -> None:
        if local_bytes > _MOST_LOCAL:
            raise BackendError(
                f"{self.program.name}: a sample needs {local_bytes:,} bytes of scratch, for its "
                f"arrays or a gradient's checkpoints, and a GPU's thread has {_MOST_LOCAL:,}; give "
                "a sample less state, or run on the host"
            )

    def kernel(self, gpu: Gpu, block: int, samples: int, is_limited: bool) -> driver.Kernel:
        """The launch for a block, with a thread for each sample.

        The grid is smaller if threads take several samples, or if a limit may leave most with none.
        """
        self._require_room(self._scratch_bytes)  # before the driver spends time on the module
        _, function, resident, local_bytes = self.module.on(gpu)
        self._require_room(local_bytes)
        blocks = -(-samples // _THREADS)
        if self.refills:
            worth = blocks // (_SAMPLES_PER_THREAD * gpu.multiprocessors)
            resident = min(resident, max(worth, _FEWEST_RESIDENT))
        if self.refills or is_limited:
            blocks = min(blocks, resident * gpu.multiprocessors)
        return driver.Kernel(function, min(max(blocks, 1), _MOST_BLOCKS), _THREADS, [block])


class CudaTask(StreamRun):
    """The backend's `Task`: its block goes up, its kernel runs, and the host waits."""

    def __init__(self, executable: CudaExecutable, arguments: Arguments) -> None:
        gpu, sources = arguments.device, sources_of(arguments.arrays.values())
        assert isinstance(gpu, Gpu)
        arena = Arena(gpu, (), executable.block_layout.size)
        super().__init__(gpu, arena, arguments.control, sources, pulls=executable.may_fault)
        self.block = arena.add_block(executable.block_layout, arguments)
        self.executable, self.arguments = executable, arguments  # which keep the arrays alive

    def start(self, step: int, count: int) -> None:
        self.block[Header.STEP], self.block[Header.COUNT] = step, count
        self.begin(self._run(count))

    def _run(self, count: int) -> Coroutine:
        block = self.arena.address(self.block)
        self.executable.kernel(self.gpu, block, count, is_limited=False).launch(self.stream.handle)
        yield from self.settle()
        self.control.progress = count

    def watch(self) -> None:
        self.control.progress = min(self.arena.progress(self.stream), int(self.block[Header.COUNT]))
