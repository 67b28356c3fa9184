"""Compiles the runtime in `native/` for this platform, once for each process."""

import ctypes
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from string import Template

from hawk.backend import Cache, ControlBlock
from hawk_host.codegen.abi import Code, Instruction, Job, Player, Seat, Status, Sweep
from hawk_host.codegen.module import ATTRIBUTES
from hawk_host.codegen.processor import Processor
from hawk_host.runtime import jit
from hawk_host.runtime.sweep import CHUNKS_PER_THREAD

_EACH_SIZE = re.compile(r"; For each size:\n(.*?); End of each size.\n", re.DOTALL)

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
    """An element has 8, 4 or 1 bytes, and a loop for each is faster than a choice within one."""
    return "".join(
        blocks[1].replace("SIZE", str(n)).replace("TYPE", f"i{8 * n}") for n in (8, 4, 1)
    )


def native_text(processor: Processor, *files: str) -> str:
    """Files of `native/` as one module."""
    records = Job, Sweep, Seat, Instruction, Player
    names = {record.__name__.lower(): record for record in records} | {"control": ControlBlock}
    facts: dict[str, object] = {code.name: code.value for code in (*Code, *Status)}
    for name, record in names.items():
        facts[f"{name}_size"] = ctypes.sizeof(record)
        facts |= {f"{name}_{field}": getattr(record, field).offset for field, *_ in record._fields_}
    folder = Path(__file__).parents[1]
    text = "\n".join((folder / f"{file}.ll").read_text(encoding="utf-8") for file in files)
    text = _EACH_SIZE.sub(_for_each_size, text)
    mode = _X86_MODE if processor.is_x86 else _ARM_MODE if processor.is_arm else _OTHER_MODE
    return Template(f"{text}\n{ATTRIBUTES}\n").substitute(
        facts,
        fault_bits=ControlBlock.FAULT_BITS,
        chunks_per_thread=CHUNKS_PER_THREAD,
        no_fault=ControlBlock.NO_FAULT,
        floating_point_mode=mode,
    )


# Workers sleep inside this code, so it is never freed.
_libraries: list[jit.Library] = []
_pointer, _word, _flag = ctypes.c_void_p, ctypes.c_int64, ctypes.c_int32


def _load(cache: Cache, files: Sequence[str], functions: Sequence[str]) -> dict[str, int]:
    processor = jit.processor()
    library = jit.Library(native_text(processor, *files), processor, cache, functions)
    _libraries.append(library)
    return library.addresses


class Runtime:
    """The runtime's functions. Calls release the GIL."""

    def __init__(self, cache: Cache) -> None:
        files, functions = (
            ("runtime/sweep", "runtime/tile", "runtime/worker"),
            ("work", "serve", "assign", "await"),
        )
        self.addresses = _load(cache, files, functions)
        self.work = ctypes.CFUNCTYPE(_flag, _pointer, _word, _word)(self.addresses["work"])
        self.await_ = ctypes.CFUNCTYPE(_flag, _pointer, _word)(self.addresses["await"])
        # This one returns at once, so it keeps the GIL rather than queue for it again.
        prototype = ctypes.PYFUNCTYPE(None, _pointer, _pointer, _pointer, _word)
        self.assign = prototype(self.addresses["assign"])

    def player(self, cache: Cache) -> Callable[[int, int, int], int]:
        """The function `play`. Only graphs need it, so it is compiled apart."""
        if "play" not in self.addresses:
            self.addresses |= _load(cache, ["graphs/replay"], ["play_once", "play"])
        return ctypes.CFUNCTYPE(_flag, _pointer, _word, _word)(self.addresses["play"])

    def at_once(self, player: Player) -> Callable[[], object]:
        """One whole run, for work so short that it keeps the GIL."""
        return partial(ctypes.PYFUNCTYPE(None)(self.addresses["play_once"]), ctypes.byref(player))


_instances: list[Runtime] = []


def runtime(cache: Cache) -> Runtime:
    """The process's runtime."""
    if not _instances:
        _instances.append(Runtime(cache))
    return _instances[0]
