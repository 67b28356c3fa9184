"""For packages that generate kernels, as eagle's solvers do."""

from collections.abc import Callable, Sequence
from typing import Any

from hawk.declarations import Generic
from hawk.definition import Signature
from hawk.ir import Slot
from hawk.kernels import Kernel
from hawk.library.translation import translate_variadic
from hawk.math.intrinsics import bitcast, convert
from hawk.math.lookup import insertion_point

__all__ = ["Generic", "bitcast", "convert", "insertion_point", "kernel_of"]


def kernel_of(
    function: Callable[..., Any],
    name: str,
    named: Sequence[Slot],
    rest: Sequence[Slot],
    *,
    checked: bool,
) -> Kernel:
    """Makes a kernel of a function with no annotations. Its `*args` get the `rest` of the slots."""
    made = translate_variadic(function, name, named, rest, checked=checked)
    return Kernel(made.program, Signature.of(made))
