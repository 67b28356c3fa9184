"""The request for a derivative, and the slots and the last steps that both modes share."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from hawk.autodiff.races import without_needless_claims
from hawk.autodiff.refusals import refuse_large, refuse_missing
from hawk.ir import Program, Role, Row, Slot, Value
from hawk.ir.builder import Builder
from hawk.ir.memory import MUTABLE_ROLES
from hawk.passes.flags import settle_flags
from hawk.passes.simplify import drop_dead_code

_READ_ONLY = {mutable: role for role, mutable in MUTABLE_ROLES.items()} | {Role.MASK: Role.FLAG}


class Request(NamedTuple):
    """Which derivative to make.

    `inputs` and `outputs` name a new slot for the derivative of each of some float slots. A slot
    that is in both has one name, and its derivative changes in place.
    """

    name: str
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    #: Whether the original's checks are kept. A run that has passed them need not repeat them.
    checks: bool = True
    #: Whether -0.0 in a derivative's plane stands for an absent derivative, and not for zero.
    is_signed: bool = False
    #: The inputs in memory whose gradients are added to what their planes hold.
    summed: Collection[str] = ()
    #: Whether forward mode may give NaN for 0 times inf on a plateau, or after a work array.
    is_hasty: bool = False

    @property
    def names(self) -> dict[str, str]:
        return {**self.inputs, **self.outputs}


def derivative_slots(
    program: Program, names: Mapping[str, str], written: Collection[str]
) -> dict[str, Slot]:
    """Gives the new slots, by the originals' names. Even a param's has a value for each sample."""
    slots = {}
    for slot in program.slots:
        if slot.name in names:
            role = _READ_ONLY.get(slot.role, slot.role) if slot.axes else Role.INPUT
            role = MUTABLE_ROLES[role] if slot.name in written else role
            slots[slot.name] = slot._replace(name=names[slot.name], role=role)
    return slots


def check_lengths(builder: Builder, slots: Mapping[str, Slot]) -> None:
    """Writes checks that each table or series has the lengths of its derivative."""
    for name, slot in slots.items():
        for axis in range(slot.axes):
            lengths = (builder.length(s, axis) for s in (name, slot.name))
            message = f"{slot.name!r} and {name!r} differ in their shapes; make them alike"
            builder.check(builder.op("eq", *lengths), message)


def assembled(
    name: str,
    original: Program,
    directions: Sequence[Mapping[str, Slot]],
    builder: Builder,
    stores: Mapping[Row, Value],
) -> Program:
    """Gives the finished derivative, which reads the original's arguments and changes none.

    Each direction has its `derivative_slots`.
    """
    own = (
        slot._replace(role=_READ_ONLY.get(slot.role, slot.role))
        for slot in original.slots
        if slot.role is not Role.RESULT
    )
    body = builder.block.region([*stores.values()])
    added = (slot for slots in directions for slot in slots.values())
    program = cleaned_up(Program(name, (*own, *added), body, tuple(stores)))
    program = without_needless_claims(program, original, {n for slots in directions for n in slots})
    refuse_missing(program)
    refuse_large(program)
    return program


def joint(
    name: str,
    original: Program,
    slots: Iterable[Slot],
    builder: Builder,
    stores: Mapping[Row, Value],
) -> Program:
    """Gives the finished program that does the original's work, and that of its derivative."""
    body = builder.block.region([*stores.values()])
    program = cleaned_up(Program(name, (*original.slots, *slots), body, (*stores,)))
    refuse_missing(program)
    refuse_large(program)
    return program


def cleaned_up(derivative: Program) -> Program:
    """Drops the dead code, and the `live` flags that never change."""
    return drop_dead_code(settle_flags(drop_dead_code(derivative)))
