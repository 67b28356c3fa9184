"""For packages that generate kernels, as eagle's solvers do."""

from collections.abc import Callable, Sequence
from typing import Any

from hawk.declarations import Generic
from hawk.definition import Signature
from hawk.ir import Program, Role, Slot
from hawk.ir.builder import Builder
from hawk.ir.copier import rewrite
from hawk.ir.terms import Term
from hawk.kernels import Kernel
from hawk.library.fingerprints import fingerprint
from hawk.library.translation import translate_variadic
from hawk.math.intrinsics import bitcast, convert, rarely, require, surrogate, tangent_error
from hawk.math.linear import factored
from hawk.math.lookup import insertion_point
from hawk.passes.inline import inline
from hawk.passes.jumps import Jump, JumpKind, find_jumps, peak_operand
from hawk.passes.lockstep import Lockstep
from hawk.passes.simplify import simplify, sources_of

__all__ = [
    "Builder",
    "Generic",
    "Jump",
    "JumpKind",
    "Lockstep",
    "Term",
    "bitcast",
    "convert",
    "factored",
    "find_jumps",
    "fingerprint",
    "inline",
    "insertion_point",
    "kernel_from",
    "kernel_of",
    "peak_operand",
    "rarely",
    "require",
    "rewrite",
    "sources_of",
    "surrogate",
    "tangent_error",
]


def kernel_of(
    function: Callable[..., Any],
    name: str,
    named: Sequence[Slot],
    rest: Sequence[Slot],
    *,
    checked: bool,
) -> Kernel:
    """Makes a kernel of a function with no annotations. Its `*args` get the `rest` of the slots.

    It is `checked` if it calls a user's code, which may then fault, and has its jumps marked.
    """
    made = translate_variadic(function, name, named, rest, checked=checked)
    return Kernel(made.program, Signature.of(made))


def kernel_from(program: Program) -> Kernel:
    """Makes a kernel of a program, which takes its slots by position."""
    slots = tuple(slot for slot in program.slots if slot.role is not Role.RESULT)
    signature = Signature(program.name, slots, tuple(slot.name for slot in slots), {})
    return Kernel(simplify(program), signature)
