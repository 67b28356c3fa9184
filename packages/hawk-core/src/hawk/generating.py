"""For packages that generate kernels, as eagle's solvers do."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hawk.autodiff.sparsity import column_colours, sparsity
from hawk.autodiff.tangents import directional
from hawk.declarations import Generic, Structure, declared_by
from hawk.definition import Signature
from hawk.frontend.evaluate.frame import Frame, Staged
from hawk.frontend.values import grouping
from hawk.groups import Groups
from hawk.ir import Program, Role, Slot
from hawk.ir.builder import Builder
from hawk.ir.copier import rewrite
from hawk.ir.limits import size_of
from hawk.ir.memory import SMALL
from hawk.ir.terms import Term
from hawk.kernels import Kernel
from hawk.library.fingerprints import fingerprint
from hawk.library.translation import translate_variadic
from hawk.math.intrinsics import (
    as_vector,
    bitcast,
    convert,
    flattened,
    housed,
    indexable,
    looped,
    rarely,
    require,
    surrogate,
    tangent_error,
    unset,
    written_out,
)
from hawk.math.lookup import insertion_point
from hawk.passes.inline import inline
from hawk.passes.jumps import Jump, JumpKind, find_jumps, peak_operand
from hawk.passes.lockstep import Lockstep
from hawk.passes.schedule import load_all
from hawk.passes.simplify import simplify, sources_of
from hawk.passes.unrolling import unrolled
from hawk.passes.watches import Part, Watches, find_watches, is_even, without_watches

__all__ = [
    "SMALL",
    "Builder",
    "Generic",
    "Jump",
    "JumpKind",
    "Lockstep",
    "Part",
    "Regrouping",
    "Structure",
    "Term",
    "Watches",
    "as_vector",
    "bitcast",
    "column_colours",
    "convert",
    "declared_by",
    "directional",
    "find_jumps",
    "find_watches",
    "fingerprint",
    "flattened",
    "housed",
    "indexable",
    "inline",
    "insertion_point",
    "is_even",
    "kernel_from",
    "kernel_of",
    "load_all",
    "looped",
    "peak_operand",
    "rarely",
    "require",
    "rewrite",
    "size_of",
    "sources_of",
    "sparsity",
    "surrogate",
    "tangent_error",
    "unrolled",
    "unset",
    "without_watches",
    "written_out",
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


class Regrouping(Staged):
    """In a kernel, it takes a value for each of some slots, and gives one for each parameter."""

    def __init__(self, slots: Sequence[Slot], groups: Groups) -> None:
        self.slots, self.groups = slots, groups

    def evaluate(self, frame: Frame, args: Sequence[object], named: Mapping[str, object]) -> object:
        flat = {slot.name: value for slot, value in zip(self.slots, args, strict=True)}
        return (*grouping.parameters(frame.scalars, self.slots, self.groups, flat).values(),)


def kernel_from(program: Program) -> Kernel:
    """Makes a kernel of a program, which takes its slots by position."""
    slots = tuple(slot for slot in program.slots if slot.role is not Role.RESULT)
    signature = Signature(program.name, slots, tuple(slot.name for slot in slots), {})
    return Kernel(simplify(program), signature)
