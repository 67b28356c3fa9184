"""A kernel, a plan or a list of them, as one step with one signature."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from eagle.plans.deploying import Plan, require_kernel
from hawk import Kernel
from hawk.declarations import Declaration
from hawk.definition import Definition, Lineage, Signature
from hawk.errors import BadType, BadValue
from hawk.ir.nodes import MUTABLE_ROLES, Element, Program, Role, Slot, ops_named
from hawk.passes.derived_draws import DrawRelation, are_distinct_seeds, draw_relation
from hawk.passes.draws import seeded_ops
from hawk.passes.sharing.accumulations import accumulated
from hawk.running.deployment import Deployment


class Model:
    """`signature` has the kernels' parameters, merged by name, and no mask."""

    def __init__(self, model: object) -> None:
        is_list = isinstance(model, list | tuple)
        self._given = [*model] if isinstance(model, list | tuple) else model
        members = list(map(_deployment, model if isinstance(model, list | tuple) else [model]))
        if not members:
            raise BadValue("eagle.simulate: the list of kernels is empty; give at least one")
        # The compiled code of a list stays with the member whose settings it follows.
        self.deployment = _leader(members)
        kernels = _steps(self.deployment, tuple(member.kernel for member in members))
        self.programs = tuple(kernel.program for kernel in kernels)
        self.masks = {program.mask.name for program in self.programs if program.mask}

        signatures = [*map(Signature.of, kernels)]
        positional = () if is_list else signatures[0].positional
        self.signature = Signature(
            "+".join(signature.name for signature in signatures),
            _merged_slots(signatures),
            tuple(name for name in positional if name not in self.masks),
            _merged_defaults(signatures, self.masks),
        )
        self.state = [slot for slot in self.signature.slots if slot.role.is_mutable]

    @classmethod
    def of(cls, model: object) -> "Model":
        """That of one kernel or plan is made once."""
        if not isinstance(model, Kernel | Plan):
            return cls(model)
        derived = Deployment.of(model).derived
        found: Model = derived.get("model") or derived.setdefault("model", cls(model))
        return found

    def __reduce__(self) -> tuple[object, ...]:
        return Model, (self._given,)


def _deployment(member: object) -> Deployment:
    return Deployment.of(member if isinstance(member, Plan) else require_kernel("simulate", member))


def _steps(leader: Deployment, kernels: tuple[Definition, ...]) -> Sequence[Definition]:
    """Gives the kernels as they run in a simulation. They are made and checked once."""
    if kernels not in leader.derived:
        steps: Sequence[Definition] = kernels
        if any(Lineage.of(kernel).steps for kernel in kernels):
            from hawk.autodiff.stepping import is_stepped, stepping

            steps = stepping(kernels) if is_stepped(kernels) else kernels
        for step in steps:
            _require_step(step.program)
        _require_own_noise(kernels, steps)
        leader.derived[kernels] = steps
    found: Sequence[Definition] = leader.derived[kernels]
    return found


def _require_step(program: Program) -> None:
    if program.slots_of(Role.RESULT):
        raise BadType(
            f"eagle.simulate: {program.name!r} returns a value, which a step has no use for; "
            "assign it to a Mutable parameter"
        )
    scattered = {slot.name for slot in program.slots_of(Role.MUTABLE_TABLE)}
    # A read that only serves to add to its item sees nothing of the other samples.
    adding = accumulated(program, scattered, is_exact=False) if scattered else program
    for op in ops_named(adding.body, "peek") if scattered else ():
        if isinstance(op.attribute, Element) and op.attribute.slot in scattered:
            raise _coupled(program.name, op.attribute.slot)


def _require_own_noise(kernels: Sequence[Definition], steps: Sequence[Definition]) -> None:
    """Each place in a list has its own streams, so no derivative can repeat another's draws."""
    values = []
    for kernel, step in zip(kernels, steps, strict=True):
        original = Lineage.of(kernel).original
        if original and step is not kernel:  # it holds its value as well
            kernel = Definition(original, Signature.of(kernel))
        values.append(kernel)
    seeds = [[op.operands[-1] for op in seeded_ops(value.program.body)] for value in values]
    drawing = [place for place, own in enumerate(seeds) if own]
    for i, j in itertools.permutations(drawing, 2):
        if draw_relation(values[i], values[j]) is not DrawRelation.NONE and not are_distinct_seeds(
            seeds[i], seeds[j]
        ):
            raise BadValue(
                f"eagle.simulate: {values[i].program.name!r} holds a derivative of the draws of "
                f"{values[j].program.name!r}, but each kernel of a list draws its own numbers; "
                "call the original kernel and its derivative from one kernel"
            )


def _leader(members: Sequence[Deployment]) -> Deployment:
    """The member whose settings all follow: the first that has any."""
    decided = [m for m in members if m.settings.targets or m.settings.precision]
    for a, b in itertools.pairwise(decided):
        if a.settings.targets != b.settings.targets or a.settings.precision != b.settings.precision:
            raise BadValue(
                f"eagle.simulate: {a.kernel.program.name!r} and {b.kernel.program.name!r} differ "
                "in their targets or scalar_type; deploy the list in one call"
            )
    return (decided or [m for m in members if m.settings.cache.chosen] or members)[0]


def _merged_slots(signatures: Sequence[Signature]) -> tuple[Slot, ...]:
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
    return slot._replace(
        role=Role.MASK if slot.role.is_mask else MUTABLE_ROLES.get(slot.role, slot.role)
    )


def _coupled(who: str, table: str) -> BadType:
    return BadType(
        f"eagle.simulate: {who!r} both writes and reads the table {table!r}, but samples do not "
        "step together, so they cannot see each other's writes; use an eagle.Graph"
    )


def _merged_defaults(signatures: Sequence[Signature], masks: set[str]) -> dict[str, object]:
    """A name whose defaults disagree has none, so it must be passed."""
    found: dict[str, list[Any]] = {}
    for signature in signatures:
        for name, value in signature.defaults.items():
            found.setdefault(name, []).append(value)
    return {
        name: first
        for name, (first, *others) in found.items()
        if name not in masks and all(np.array_equal(first, other) for other in others)
    }
