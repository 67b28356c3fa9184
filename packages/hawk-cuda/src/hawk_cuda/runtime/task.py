"""One launch on a GPU: its block goes up, its kernel runs, and the host waits."""

from hawk.backend import Arguments
from hawk_cuda.codegen.block import Header
from hawk_cuda.runtime import driver
from hawk_cuda.runtime.arena import Arena
from hawk_cuda.runtime.arrays import sources_of
from hawk_cuda.runtime.executable import CudaExecutable
from hawk_cuda.runtime.gpu import Gpu
from hawk_cuda.runtime.waiting import Running, Script


class CudaTask(Running):
    def __init__(self, executable: CudaExecutable, arguments: Arguments) -> None:
        gpu, sources = arguments.device, sources_of(arguments.arrays.values())
        assert isinstance(gpu, Gpu)
        arena = Arena(gpu, (), executable.block_size)
        super().__init__(gpu, arena, arguments.control, sources, pulls=executable.may_fault)
        self.executable, self.block = executable, arena.add_block(executable, arguments)
        self.arguments = arguments  # it keeps the arrays alive

    def start(self, step: int, count: int) -> None:
        self.block[Header.STEP], self.block[Header.COUNT] = step, count
        self.begin(self._run(count))

    def _run(self, count: int) -> Script:
        kernel = self.executable.kernel(self.gpu, self.arena.address(self.block), count)
        driver.launch(kernel, self.stream.handle)
        yield from self.settle()
        self.control.progress = count

    def watch(self) -> None:
        self.control.progress = min(self.arena.progress(self.stream), int(self.block[Header.COUNT]))
