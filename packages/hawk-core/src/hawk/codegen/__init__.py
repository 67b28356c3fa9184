"""What the backends that generate code share, and the parts of the IR that only they need.

- `analyse` says which values of a program differ between samples, and which loop to refill.
- `Storage` lays out a sample's scratch, and `carried_arrays` says which of it a refill must move.
- `with_deadlines` and `fuse` rewrite programs, and a `Builder` writes a new one.
- `Function` collects the LLVM text of one function, and `llvm` writes the IR's primitives into it.
- `layout` describes an array to native code.
- `compiler` runs a native compiler so that Ctrl-C, `fork` and exit stay safe.
- `linear` lays a graph's commands out as steps with jumps.

Nothing here imports llvmlite.
"""

from hawk.backend.commands import Enter, Jump, Pass, Step, linear
from hawk.codegen import compiler, layout, llvm
from hawk.codegen.analysis import Analysis, cost, is_self_contained, is_speculatable
from hawk.codegen.deadlines import with_deadlines
from hawk.codegen.function import Function
from hawk.codegen.lifting import analyse
from hawk.codegen.refilling import CarriedArray, carried_arrays
from hawk.codegen.storage import Storage
from hawk.ir.builder import Builder
from hawk.ir.nodes import free_variables, operands_of, regions_of
from hawk.ir.values import is_undefined
from hawk.passes.inline import fuse

__all__ = [
    "Analysis",
    "Builder",
    "CarriedArray",
    "Enter",
    "Function",
    "Jump",
    "Pass",
    "Step",
    "Storage",
    "analyse",
    "carried_arrays",
    "compiler",
    "cost",
    "free_variables",
    "fuse",
    "is_self_contained",
    "is_speculatable",
    "is_undefined",
    "layout",
    "linear",
    "llvm",
    "operands_of",
    "regions_of",
    "with_deadlines",
]
