"""Compiles LLVM text to PTX, through the cache. This needs no GPU and no driver."""

import re

from hawk.backend import Cache
from hawk.codegen import compiler
from hawk.errors import BackendError
from hawk_cuda.codegen.negations import shielded

with compiler.lock:  # importing calls LLVM
    import llvmlite
    import llvmlite.binding as llvm

    from hawk_cuda.codegen import machine

VERSION = f"llvmlite {llvmlite.__version__}, LLVM {'.'.join(map(str, llvm.llvm_version_info))}"
#: The driver compiles this for any later GPU.
ARCHITECTURE, _FEATURES = "sm_75", "+ptx70"

# Where LLVM cannot select an intrinsic it ends the process, so only these may reach it.
_INTRINSICS = re.compile(
    r"fma|sqrt|fabs|copysign|floor|ceil|trunc|rint|minimum|maximum|smin|smax|ctpop|cttz"
    r"|nvvm\.(read\.ptx\.sreg\.[a-z.]+|vote\.ballot\.sync|shfl\.sync\.idx\.i32)"
)


def compiled(text: str, cache: Cache) -> bytes:
    """The PTX of a text, from the cache if it is there."""
    key = "\n".join([VERSION, ARCHITECTURE, _FEATURES, "shielded", text])
    return cache.fetch(key, lambda: shielded(translate(text).decode()).encode())


def translate(text: str) -> bytes:
    """Compiles a text. The code generator's own passes turn its stack slots into registers."""
    for name in set(re.findall(r"@llvm\.([\w.]+)", text)):
        if not _INTRINSICS.fullmatch(name):
            raise BackendError(f"the CUDA backend has no llvm.{name}; please report this kernel")
    return compiler.translate(machine.emit, text, ARCHITECTURE, _FEATURES)
