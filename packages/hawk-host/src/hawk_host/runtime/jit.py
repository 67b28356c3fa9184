"""Compiles LLVM text through the cache, and loads the machine code into this process."""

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

    from hawk_host.codegen import machine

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
    return compiler.run_on_thread(_detect)


def _detect() -> Processor:
    """Asks LLVM about the CPU at hand."""
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:
        return Processor(llvm.get_process_triple(), "generic")
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def translate(text: str, processor: Processor, *, assembly: bool = False) -> bytes:
    """Compiles text to an object file, or its assembly. No optimisation pipeline runs."""
    target = *processor, processor.has_small_code_model
    return compiler.translate(machine.emit, text, target, assembly)


class Library:
    """Machine code in memory, for as long as this object lives, and where its `functions` are."""

    def __init__(
        self, text: str, processor: Processor, cache: Cache, functions: Sequence[str] = ("kernel",)
    ) -> None:
        key = "\n".join([VERSION, *machine.NEAR.values(), machine.THROUGH_GOT, *processor, text])
        code = cache.fetch(key, lambda: translate(text, processor))
        self.addresses = compiler.run_on_thread(lambda: self._load(code, processor, functions))

    def _load(self, code: bytes, processor: Processor, functions: Sequence[str]) -> dict[str, int]:
        while _retired:
            _retired.pop().close()
        target = machine.target_machine(*processor, processor.has_small_code_model)
        use_lmm = processor.has_small_code_model or None
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target, use_lmm=use_lmm)
        weakref.finalize(self, _retired.append, engine).atexit = False
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        return {function: int(engine.get_function_address(function)) for function in functions}
