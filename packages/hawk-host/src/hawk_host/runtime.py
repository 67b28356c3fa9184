"""Compiles `runtime.ll` for this platform, once for each process."""

import ctypes
from pathlib import Path
from string import Template

from hawk.backend import Cache, ControlBlock
from hawk_host import jit
from hawk_host.job import Job, Seat
from hawk_host.module import ATTRIBUTES
from hawk_host.processor import Processor

_COPY_ELEMENT = "\n".join(
    [
        "  switch i64 %size, label %of.8 [i64 4, label %of.4  i64 1, label %of.1]",
        *(
            f"of.{size}:\n"
            f"  %element.{size} = load i{8 * size}, ptr %source, align 1\n"
            f"  store i{8 * size} %element.{size}, ptr %target, align 1\n"
            "  br label %copied"
            for size in (8, 4, 1)
        ),
        "copied:",
    ]
)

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


def runtime_text(processor: Processor) -> str:
    records = {"job": Job, "seat": Seat, "control": ControlBlock}
    offsets = {
        f"{prefix}_{field[0]}": getattr(record, field[0]).offset
        for prefix, record in records.items()
        for field in record._fields_
    }
    mode = _X86_MODE if processor.is_x86 else _ARM_MODE if processor.is_arm else _OTHER_MODE
    text = Template(Path(__file__).with_suffix(".ll").read_text(encoding="utf-8")).substitute(
        offsets,
        fault_bits=ControlBlock.FAULT_BITS,
        copy_element=_COPY_ELEMENT,
        floating_point_mode=mode,
    )
    return f"{text}\n{ATTRIBUTES}\n"


class Runtime:
    """The runtime's functions. Calls release the GIL."""

    def __init__(self, cache: Cache) -> None:
        processor = jit.processor()
        self._library = library = jit.Library(runtime_text(processor), processor, cache)
        pointer, word, flag = ctypes.c_void_p, ctypes.c_int64, ctypes.c_int32
        self.work = ctypes.CFUNCTYPE(flag, pointer, word, word)(library.address("work"))
        self.await_ = ctypes.CFUNCTYPE(flag, pointer, word)(library.address("await"))
        # This one returns at once, so it keeps the GIL rather than queue for it again.
        self.assign = ctypes.PYFUNCTYPE(None, pointer, pointer, word)(library.address("assign"))
        self.serve = library.address("serve")


_instances: list[Runtime] = []


def runtime(cache: Cache) -> Runtime:
    """The process's runtime. It is never freed, since workers sleep inside it."""
    if not _instances:
        _instances.append(Runtime(cache))
    return _instances[0]
