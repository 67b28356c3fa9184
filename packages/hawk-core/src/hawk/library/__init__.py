"""The kernel language's library: what stands for `math`, NumPy and the builtins in a kernel.

Importing this package does not load the front end. A program that needs no routine never does.
"""

import functools

from hawk.ir.nodes import Program
from hawk.ir.operations import OPERATIONS
from hawk.ir.types import Type


@functools.cache
def routines(name: str, type: Type) -> Program:
    """The IR of the routine that computes the operation `name` on operands of `type`."""
    from hawk.frontend.translate import translate_routine
    from hawk.math.routines import routine

    return translate_routine(routine(name), [type] * len(OPERATIONS[name].rule.operands or ()))
