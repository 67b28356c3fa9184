"""Kernels that are made of a call's own, for the transforms of other libraries."""

import math
from collections.abc import Callable, Collection, Hashable
from dataclasses import replace

from hawk.ir import Program, Role, ops_named
from hawk.running import Definition, Deployment, Signature, Sizer

# A larger param would be too costly to give to each sample.
_LARGEST_SPREAD = 64


def variant(
    deployment: Deployment, kernel: Program, edit: Callable[..., Program], *args: Hashable
) -> Deployment:
    """Deploys `edit(kernel, *args)` with the same settings."""
    program = edit(kernel, *args)
    slots = tuple(slot for slot in program.slots if slot.role is not Role.RESULT)
    signature = Signature(deployment.signature.name, slots, (), {})
    return Deployment(Definition(program, signature), deployment.settings)


def can_spread(kernel: Program, names: Collection[str]) -> bool:
    """Tells whether a sample's work is the same in any ensemble, with `names` as its own."""
    if kernel.slots_of(Role.MUTABLE_TABLE) or any(
        ops_named(kernel.body, "sample", "draw", "print")
    ):
        return False
    sizes = {
        node.place.slot for size in Sizer(kernel).extents for node in size.nodes() if node.place
    }
    small = (s for s in kernel.slots_of(Role.PARAM) if math.prod(s.shape) <= _LARGEST_SPREAD)
    return {*names} <= {slot.name for slot in small} - sizes


def spread(kernel: Program, names: Collection[str]) -> Program:
    """Gives the kernel that takes some of its params for each sample."""
    slots = (
        slot._replace(role=Role.INPUT) if slot.name in names else slot for slot in kernel.slots
    )
    return replace(kernel, slots=(*slots,))
