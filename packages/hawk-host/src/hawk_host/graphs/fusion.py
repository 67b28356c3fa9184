"""Makes one kernel of a group of cheap ones, where tiling alone would not keep up with memory.

Each is inlined in turn, and a row that one stores goes to the next in a register. No operation
changes, so neither does any bit.
"""

from collections.abc import Sequence

import numpy as np

from hawk.backend import Cache
from hawk.codegen.analysis import cost, is_speculative
from hawk.ir.builder import Builder
from hawk.ir.nodes import Program, Role, Row, Slot, Value, ops_named
from hawk.ir.types import Array
from hawk.passes.inline import inline
from hawk.passes.simplify import drop_dead_code
from hawk_host.runtime.executable import HostExecutable
from hawk_host.runtime.sweep import Member

# Fewer samples stay in the cache, and costlier kernels wait on arithmetic: tiling serves both,
# with nothing to compile.
_FEWEST_SAMPLES, _MOST_COST = 200_000, 200


def fused(members: Sequence[Member], cache: Cache) -> Member | None:
    """One member that does the work of a `tiling.Group`, if that is worth compiling."""
    programs, arguments = [member.executable.program for member in members], members[0].arguments
    if len(members) < 2 or arguments.samples < _FEWEST_SAMPLES:
        return None
    if sum(cost(program.body) for program in programs) > _MOST_COST:
        return None
    # Each launch has a step and a first sample of its own.
    if not all(
        is_speculative(p.body) and not any(ops_named(p.body, "step", "sample")) for p in programs
    ) or any(member.layouts for member in members):
        return None

    builder, arrays = Builder(), dict[str, Array]()
    slots: dict[tuple[int, int], Slot] = {}  # by the address and the stride of their one row
    values: dict[Slot, Value] = {}
    stored: dict[Slot, None] = {}
    for (executable, given, places, _), program in zip(members, programs, strict=True):
        own: dict[Row, Slot] = {}
        for row, place in zip(executable.rows, places, strict=True):
            _, role, type, shape, _ = executable.slots[row.slot]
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
        results = inline(builder, program, {row: values[slot] for row, slot in own.items()})
        values |= {own[row]: value for row, value in results.items()}
        stored |= dict.fromkeys(own[row] for row in results)

    body = builder.block.region([values[slot] for slot in stored])
    program = Program("fused", tuple(slots.values()), body, tuple(slot.rows[0] for slot in stored))
    return HostExecutable(drop_dead_code(program), cache).member(arguments._replace(arrays=arrays))
