"""What the backends that generate code share.

- `analyse` says which values of a program differ between samples, and which loop to refill.
- `Function` collects the LLVM text of one function, and `llvm` writes the IR's primitives into it.
- `layout` describes an array to native code.
- `compiler` runs a native compiler so that Ctrl-C, `fork` and exit stay safe.

Nothing here imports llvmlite.
"""

from hawk.codegen import compiler, layout, llvm
from hawk.codegen.analysis import Analysis, cost, is_speculatable
from hawk.codegen.function import Function
from hawk.codegen.lifting import analyse

__all__ = [
    "Analysis",
    "Function",
    "analyse",
    "compiler",
    "cost",
    "is_speculatable",
    "layout",
    "llvm",
]
