"""Checks a list of kernels, and makes of them the step that a simulation repeats."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hawk.declarations import Declaration
from hawk.definition import Definition, Lineage, Signature
from hawk.errors import BadType, BadValue
from hawk.ir import Element, Program, Role, Slot, ops_named
from hawk.ir.memory import MUTABLE_ROLES
from hawk.passes.draws import seeded_ops
from hawk.passes.schedule import one_step


class Step(NamedTuple):
    """The programs of one step, in the order in which they run."""

    programs: tuple[Program, ...]
    #: Their parameters, merged by name, with no mask. It takes the first kernel's by position.
    signature: Signature
    #: The names of their masks, which in a simulation are all one flag.
    masks: set[str]


def simulation_step(kernels: Sequence[Definition]) -> Step:
    """Gives the step that these kernels make. A `jvp` advances the state and its tangents."""
    steps = kernels
    if any(Lineage.of(kernel).steps for kernel in kernels):
        from hawk.autodiff.stepping import with_state_tangents

        steps = with_state_tangents(kernels)
    programs, signatures = tuple(step.program for step in steps), [*map(Signature.of, steps)]
    for program in programs:
        _require_step(program)
    _require_own_draws(kernels, steps)

    masks = {program.mask.name for program in programs if program.mask}
    signature = Signature(
        "+".join(signature.name for signature in signatures),
        _merged_slots(signatures),
        tuple(name for name in signatures[0].positional if name not in masks),
        _merged_defaults(signatures, masks),
        {path: group for kernel in kernels for path, group in Signature.of(kernel).groups.items()},
    )
    for path in signature.groups.keys() & signature.names:
        raise BadType(f"eagle.simulate: the kernels differ in what {path!r} is; declare it alike")
    return Step(programs, signature, masks)


def refined_step(kernels: Sequence[Definition]) -> Step:
    """Gives the step of these kernels for `refine_stop`: one program, with more state."""
    from hawk.autodiff.stepping import with_state_tangents
    from hawk.autodiff.stops.refining import refined

    _, signature, masks = simulation_step(kernels)
    (step,) = with_state_tangents(kernels, lambda programs: refined(one_step(programs)))
    known = {*signature.names, *masks}
    slots = *signature.slots, *(slot for slot in step.program.slots if slot.name not in known)
    return Step(
        (replace(step.program, name=signature.name),), signature._replace(slots=slots), masks
    )


def _require_step(program: Program) -> None:
    """Refuses a kernel that returns a value, or that reads a table which it writes."""
    if program.slots_of(Role.RESULT):
        raise BadType(
            f"eagle.simulate: {program.name!r} returns a value, which a step has no use for; "
            "assign it to a Mutable parameter"
        )
    if tables := {slot.name for slot in program.slots_of(Role.MUTABLE_TABLE)}:
        from hawk.passes.sharing.accumulations import accumulated

        # A read that only serves to add to its item sees nothing of the other samples.
        for op in ops_named(accumulated(program, tables, is_exact=False).body, "peek"):
            if isinstance(op.attribute, Element) and op.attribute.slot in tables:
                raise _coupled(program.name, op.attribute.slot)


def _require_own_draws(kernels: Sequence[Definition], steps: Sequence[Definition]) -> None:
    """Refuses a derivative of another kernel's draws, since each has random streams of its own."""
    drawing = []
    for kernel, step in zip(kernels, steps, strict=True):
        original = Lineage.of(kernel).original
        if original and step is not kernel:  # the step computes the original's values as well
            kernel = Definition(original, Signature.of(kernel))
        if seeds := [op.operands[-1] for op in seeded_ops(kernel.program.body)]:
            drawing.append((kernel, seeds))
    if len(drawing) < 2:
        return
    from hawk.passes.derived_draws import DrawRelation, are_distinct_seeds, draw_relation

    for (a, a_seeds), (b, b_seeds) in itertools.permutations(drawing, 2):
        if draw_relation(a, b) is DrawRelation.NONE or are_distinct_seeds(a_seeds, b_seeds):
            continue
        raise BadValue(
            f"eagle.simulate: {a.program.name!r} holds a derivative of the draws of "
            f"{b.program.name!r}, but each kernel of a list draws its own numbers; "
            "call the original kernel and its derivative from one kernel"
        )


def _merged_slots(signatures: Sequence[Signature]) -> tuple[Slot, ...]:
    """Gives one slot for each name. It is mutable if it is so in any kernel."""
    merged: dict[str, tuple[Slot, str]] = {}
    for signature in signatures:
        for slot in signature.slots:
            first, owner = merged.setdefault(slot.name, (slot, signature.name))
            if {first.role, slot.role} == {Role.TABLE, Role.MUTABLE_TABLE}:
                raise _coupled("+".join(one.name for one in signatures), slot.name)
            if _widest(first) != _widest(slot):
                raise BadType(
                    f"eagle.simulate: {slot.name!r} is {Declaration.of(first)} in {owner!r} and "
                    f"{Declaration.of(slot)} in {signature.name!r}; declare it alike, or rename one"
                )
            if slot.role.is_mutable:
                merged[slot.name] = slot, signature.name
    return tuple(slot for slot, _ in merged.values() if not slot.role.is_mask)


def _widest(slot: Slot) -> Slot:
    """Gives the slot without the differences that two kernels of a list may have."""
    return slot._replace(
        role=Role.MASK if slot.role.is_mask else MUTABLE_ROLES.get(slot.role, slot.role)
    )


def _coupled(who: str, table: str) -> BadType:
    return BadType(
        f"eagle.simulate: {who!r} both writes and reads the table {table!r}, but samples do not "
        "step together, so they cannot see each other's writes; use an eagle.Graph"
    )


def _merged_defaults(signatures: Sequence[Signature], masks: set[str]) -> dict[str, object]:
    """Gives the defaults on which all kernels agree. Any other name must be passed."""
    found: dict[str, list[Any]] = {}
    for signature in signatures:
        for name, value in signature.defaults.items():
            found.setdefault(name, []).append(value)
    return {
        name: first
        for name, (first, *others) in found.items()
        if name not in masks and all(np.array_equal(first, other) for other in others)
    }
