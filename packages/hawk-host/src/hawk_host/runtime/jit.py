"""LLVM text to an object file, and an object file to addresses."""

import functools
import os
import weakref
from collections.abc import Sequence

from hawk.backend import Cache
from hawk.codegen import compiler
from hawk.errors import BadValue
from hawk_host.codegen.processor import Processor

with compiler.lock:  # importing calls LLVM
    import llvmlite
    import llvmlite.binding as llvm

    from hawk_host.codegen import machine as codegen

VERSION = f"llvmlite {llvmlite.__version__}, LLVM {'.'.join(map(str, llvm.llvm_version_info))}"

# An engine is freed only under that lock: at the next load, for a finaliser must not wait.
_retired: list[llvm.ExecutionEngine] = []


def processor() -> Processor:
    """The CPU at hand, or with `HAWK_HOST_CPU=generic` the plainest of its architecture."""
    choice = os.environ.get("HAWK_HOST_CPU") or "native"
    if choice not in ("native", "generic"):
        raise BadValue(f"HAWK_HOST_CPU is {choice!r}; make it 'native' or 'generic'")
    if choice == "native":
        return _native()
    return Processor(_native().triple, "x86-64" if _native().is_x86 else "generic")


@functools.cache
def _native() -> Processor:
    return compiler.sheltered(_detect)


def _detect() -> Processor:
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:
        return Processor(llvm.get_process_triple(), "generic")
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def _target(processor: Processor) -> tuple[str, str, str, bool]:
    return *processor, _is_compact(processor)


def _is_compact(processor: Processor) -> bool:
    """Whether an object is loaded by llvmlite's own memory manager, which keeps it in one piece."""
    return processor.is_x86 and "linux" in processor.triple


def translate(text: str, processor: Processor, *, assembly: bool = False) -> bytes:
    """An object file, or its assembly. No optimisation pipeline runs: the text is final."""
    return compiler.translated(codegen.emit, text, _target(processor), assembly)


class Library:
    """Machine code in memory, for as long as this object lives, and where its `functions` are."""

    def __init__(
        self, text: str, processor: Processor, cache: Cache, functions: Sequence[str] = ("kernel",)
    ) -> None:
        key = "\n".join([VERSION, *codegen.NEAR.values(), codegen.THROUGH_GOT, *processor, text])
        code = cache.fetch(key, lambda: translate(text, processor))
        self.addresses = compiler.sheltered(lambda: self._load(code, processor, functions))

    def _load(self, code: bytes, processor: Processor, functions: Sequence[str]) -> dict[str, int]:
        while _retired:
            _retired.pop().close()
        machine = codegen.machine(*_target(processor))
        engine = llvm.create_mcjit_compiler(
            llvm.parse_assembly(""), machine, use_lmm=_is_compact(processor) or None
        )
        weakref.finalize(self, _retired.append, engine).atexit = False
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        return {function: int(engine.get_function_address(function)) for function in functions}
