"""Makes one kernel of a group of cheap ones, where tiling alone would not keep up with memory.

A row that one stores goes to the next in a register. No operation changes, so neither does any bit.
"""

from collections.abc import Sequence
from typing import Any

from hawk.backend import Cache
from hawk.codegen import cost, fuse, is_speculatable
from hawk.ir import Array, Role, Row, Slot, ops_named
from hawk_host.runtime.kernels import BoundKernel, CompiledKernel

# Fewer samples stay in the cache, and costlier kernels wait on arithmetic: tiling serves both,
# with nothing to compile.
_FEWEST_SAMPLES, _MOST_COST = 200_000, 200


def fused(kernels: Sequence[BoundKernel], cache: Cache) -> BoundKernel | None:
    """One kernel that does the work of a `tiling.Group`, if that is worth compiling."""
    programs, arguments = [kernel.compiled.program for kernel in kernels], kernels[0].arguments
    if len(kernels) < 2 or arguments.samples < _FEWEST_SAMPLES:
        return None
    if sum(cost(program.body.statements) for program in programs) > _MOST_COST:
        return None
    # Each launch has a step and a first sample of its own.
    if any(any(ops_named(program.body, "step", "sample")) for program in programs):
        return None
    if any(one.layouts or not is_speculatable(one.compiled.program.body) for one in kernels):
        return None

    arrays: dict[str, Array] = {}
    slots: dict[tuple[int, int], Slot] = {}  # by the address and the stride of their one row
    parts = []
    for kernel, given, places, _ in kernels:
        own: dict[Row, Slot] = {}
        for row, position, place in zip(kernel.rows, kernel.positions, places, strict=True):
            _, role, type, *_ = kernel.slots[row.slot]
            new = Slot(f"row{len(slots)}", role if role is Role.PARAM else Role.MUTABLE, type)
            own[row] = slot = slots.setdefault((place.address, place.stride), new)
            if slot.type is not type:
                return None  # the same bytes, seen as another type
            if slot is new:
                index: tuple[Any, ...] = *position, ...
                arrays[slot.name] = given.arrays[row.slot][index]
        parts.append((kernel.program, own))
    return CompiledKernel(fuse(parts), cache).bind(arguments._replace(arrays=arrays))
