"""Makes one kernel of a group of cheap ones, where tiling alone would not keep up with memory.

Each is inlined in turn, and a row that one stores goes to the next in a register. No operation
changes, so neither does any bit.
"""

from collections.abc import Sequence

import numpy as np

from hawk.backend import Cache
from hawk.codegen import cost, is_speculatable
from hawk.ir.builder import Builder
from hawk.ir.nodes import Program, Role, Row, Slot, Value, ops_named
from hawk.ir.types import Array
from hawk.passes.inline import inline
from hawk.passes.simplify import drop_dead_code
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

    builder, arrays = Builder(), dict[str, Array]()
    slots: dict[tuple[int, int], Slot] = {}  # by the address and the stride of their one row
    values: dict[Slot, Value] = {}
    stored: dict[Slot, None] = {}
    for kernel, given, places, _ in kernels:
        own: dict[Row, Slot] = {}
        for row, place in zip(kernel.rows, places, strict=True):
            _, role, type, shape, _ = kernel.slots[row.slot]
            new = Slot(f"row{len(slots)}", role if role is Role.PARAM else Role.MUTABLE, type)
            own[row] = slot = slots.setdefault((place.address, place.stride), new)
            if slot.type is not type:
                return None  # the same bytes, seen as another type
            if slot is new:
                array = given.arrays[row.slot]
                for index in np.unravel_index(row.component, shape):
                    array = array[int(index), ...]
                arrays[slot.name] = array
                values[slot] = builder.op("load", type=type, attribute=slot.rows[0])
        results = inline(builder, kernel.program, {row: values[own[row]] for row in own})
        values |= {own[row]: value for row, value in results.items()}
        stored |= dict.fromkeys(own[row] for row in results)

    body = builder.block.region([values[slot] for slot in stored])
    program = Program("fused", tuple(slots.values()), body, tuple(slot.rows[0] for slot in stored))
    return CompiledKernel(drop_dead_code(program), cache).bind(arguments._replace(arrays=arrays))
