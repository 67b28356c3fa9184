"""PTX, and its modules on the GPUs that have needed it."""

import functools
import weakref
from pathlib import Path
from string import Template
from typing import NamedTuple

from hawk.backend import Arguments, Cache, ControlBlock, Task
from hawk.codegen.lifting import analysed
from hawk.errors import BackendError
from hawk.ir import Program
from hawk.ir.nodes import ops_named
from hawk_cuda.codegen import ptx
from hawk_cuda.codegen.block import Control, Header, slot_words
from hawk_cuda.codegen.kernel import write_kernel
from hawk_cuda.runtime import driver
from hawk_cuda.runtime.gpu import Gpu
from hawk_cuda.runtime.resources import Owned

_THREADS = 128
_MOST_BLOCKS = 2**31 - 1
# The last samples of a refilling kernel run in warps that are partly idle, which costs more the
# more warps there are. Four to a scheduler are enough to keep its arithmetic busy.
_SAMPLES_PER_THREAD, _FEWEST_RESIDENT = 16, 512 // _THREADS
# A thread has 512 KiB, of which the driver takes a little.
_MOST_LOCAL = 511 * 1024


class Loaded(NamedTuple):
    """A module on one GPU. A multiprocessor holds `resident` blocks of it at once."""

    module: Owned
    function: int
    resident: int
    local_bytes: int


class Module:
    """The driver compiles it for a GPU at its first use there."""

    def __init__(self, text: str, entry: str, cache: Cache) -> None:
        self.ptx, self.entry = ptx.compiled(text, cache), entry
        self._loaded: weakref.WeakKeyDictionary[Gpu, Loaded] = weakref.WeakKeyDictionary()

    def on(self, gpu: Gpu) -> Loaded:
        if loaded := self._loaded.get(gpu):
            return loaded
        module = gpu.holdings.own("module", driver.load(self.ptx))
        function = driver.function(module.handle, self.entry)
        resident = max(driver.resident_blocks(function, _THREADS), 1)
        loaded = Loaded(module, function, resident, driver.local_bytes(function))
        return self._loaded.setdefault(gpu, loaded)


@functools.lru_cache(maxsize=16)
def native(name: str, folder: Path) -> Module:
    """A kernel of `native/`. A graph that uses it must keep it alive."""
    facts = {word.name: word.value for word in (*Control, *Header)}
    text = (Path(__file__).parents[1] / "graphs" / f"{name}.ll").read_text(encoding="utf-8")
    return Module(
        Template(text).substitute(facts, NO_FAULT=ControlBlock.NO_FAULT), name, Cache(folder)
    )


class CudaExecutable:
    def __init__(self, program: Program, cache: Cache) -> None:
        analysis = analysed(program, keeps_lane=True)
        self.program, self.module = program, Module(write_kernel(analysis), "kernel", cache)
        self.places, self.block_size = slot_words(program)
        self.refills = analysis.refilled is not None
        self.may_fault = any(ops_named(program.body, "report"))
        self.counts_steps = any(ops_named(program.body, "step"))

    def bind(self, arguments: Arguments) -> Task:
        from hawk_cuda.runtime.task import CudaTask

        return CudaTask(self, arguments)

    def kernel(
        self, gpu: Gpu, block: int, samples: int, *, is_limited: bool = False
    ) -> driver.Kernel:
        """A thread for each sample, unless threads take several, or most may find none."""
        _, function, resident, local_bytes = self.module.on(gpu)
        if local_bytes > _MOST_LOCAL:
            raise BackendError(
                f"{self.program.name}: a sample needs {local_bytes:,} bytes of scratch, such as a "
                f"gradient's checkpoints, and a GPU's thread has {_MOST_LOCAL:,}; give a sample "
                "less state, or run on the host"
            )
        blocks = -(-samples // _THREADS)
        if self.refills or is_limited:
            if self.refills:
                worth = blocks // (_SAMPLES_PER_THREAD * gpu.multiprocessors)
                resident = min(resident, max(worth, _FEWEST_RESIDENT))
            blocks = min(blocks, resident * gpu.multiprocessors)
        return driver.Kernel(function, min(max(blocks, 1), _MOST_BLOCKS), _THREADS, [block])
