"""Compiles the native runtime, the `.ll` files of this package, once for each process."""

import ctypes
import re
from collections.abc import Sequence
from pathlib import Path

from hawk.backend import Cache, ControlBlock
from hawk.codegen import llvm
from hawk_host.codegen import abi
from hawk_host.codegen.module import ATTRIBUTES
from hawk_host.codegen.processor import Processor
from hawk_host.runtime import jit

_EACH_SIZE = re.compile(r"; For each size:\n(.*?); End of each size.\n", re.DOTALL)
# The records, by the names that the files give to their pointers.
_RECORDS: dict[str, type[ctypes.Structure]] = {
    "control": ControlBlock,
    "dispatch": abi.Dispatch,
    "instruction": abi.Instruction,
    "mailbox": abi.Mailbox,
    "replay": abi.ReplayState,
    "sweep": abi.SweepRecord,
}

_X86_MODE = """
define internal i64 @enter_ieee_mode() #0 {
  %word = alloca i32
  call void @llvm.x86.sse.stmxcsr(ptr %word)
  %old = load i32, ptr %word
  call void @restore_mode(i64 8064)  ; 0x1F80
  %mode = zext i32 %old to i64
  ret i64 %mode
}
define internal void @restore_mode(i64 %mode) #0 {
  %word = alloca i32
  %narrow = trunc i64 %mode to i32
  store i32 %narrow, ptr %word
  call void @llvm.x86.sse.ldmxcsr(ptr %word)
  ret void
}"""

_ARM_MODE = """
define internal i64 @enter_ieee_mode() #0 {
  %mode = call i64 @llvm.aarch64.get.fpcr()
  call void @llvm.aarch64.set.fpcr(i64 0)
  ret i64 %mode
}
define internal void @restore_mode(i64 %mode) #0 {
  call void @llvm.aarch64.set.fpcr(i64 %mode)
  ret void
}"""

# Elsewhere C reaches the rounding mode alone. FE_TONEAREST is 0.
_OTHER_MODE = """
declare signext i32 @fegetround()
declare signext i32 @fesetround(i32 signext)
define internal i64 @enter_ieee_mode() #0 {
  %old = call i32 @fegetround()
  call void @restore_mode(i64 0)
  %mode = sext i32 %old to i64
  ret i64 %mode
}
define internal void @restore_mode(i64 %mode) #0 {
  %narrow = trunc i64 %mode to i32
  %failed = call i32 @fesetround(i32 signext %narrow)
  ret void
}"""


def _for_each_size(blocks: re.Match[str]) -> str:
    """Repeats some blocks for elements of 8, 4 and 1 bytes, which beats a choice within."""
    sizes = 8, 4, 1
    return "".join(blocks[1].replace("SIZE", str(n)).replace("TYPE", f"i{8 * n}") for n in sizes)


def native_text(processor: Processor, *files: str) -> str:
    """Some `.ll` files as one module. They are named from the package's folder, with no suffix."""
    mode = _X86_MODE if processor.is_x86 else _ARM_MODE if processor.is_arm else _OTHER_MODE
    constants = {
        "fault_bits": ControlBlock.FAULT_BITS,
        "no_fault": ControlBlock.NO_FAULT,
        "chunks_per_thread": abi.CHUNKS_PER_THREAD,
        "floating_point_mode": mode,
        **{code.name: code.value for code in (*abi.Opcode, *abi.Status)},
    }
    for name, record in _RECORDS.items():
        constants[f"{name}_size"] = ctypes.sizeof(record)
        constants |= {f"{name}_{f}": getattr(record, f).offset for f, *_ in record._fields_}
    text = "".join((Path(__file__).parents[1] / f"{file}.ll").read_text("utf-8") for file in files)
    return llvm.filled(_EACH_SIZE.sub(_for_each_size, text) + ATTRIBUTES, constants)


class Runtime:
    """The native runtime's functions, and their `addresses`. Calls release the GIL."""

    def __init__(self, cache: Cache) -> None:
        self.addresses: dict[str, int] = {}
        # Workers sleep inside this code, so it is never freed.
        self._libraries: list[jit.Library] = []
        files = "runtime/sweep", "runtime/tile", "runtime/worker"
        self.load(files, ("work", "serve", "assign", "await"), cache)
        pointer, word, flag = ctypes.c_void_p, ctypes.c_int64, ctypes.c_int32
        self.work = ctypes.CFUNCTYPE(flag, pointer, word, word)(self.addresses["work"])
        self.await_ = ctypes.CFUNCTYPE(flag, pointer, word)(self.addresses["await"])
        # This one returns at once, so it keeps the GIL rather than queue for it again.
        prototype = ctypes.PYFUNCTYPE(None, pointer, pointer, pointer, word)
        self.assign = prototype(self.addresses["assign"])

    def load(self, files: Sequence[str], functions: Sequence[str], cache: Cache) -> None:
        """Compiles some `.ll` files, unless their `functions` are among the addresses already."""
        if not self.addresses.keys() >= set(functions):
            processor = jit.processor()
            library = jit.Library(native_text(processor, *files), processor, cache, functions)
            self._libraries.append(library)
            self.addresses |= library.addresses


_instances: list[Runtime] = []


def runtime(cache: Cache) -> Runtime:
    """The process's runtime. If threads race to make it, all get the first."""
    if not _instances:
        _instances.append(Runtime(cache))
    return _instances[0]
