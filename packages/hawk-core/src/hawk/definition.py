"""A translated kernel, and the rules by which a call meets its parameters and its results."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from hawk.declarations import Declaration
from hawk.errors import BadType, suggestion
from hawk.groups import (
    NO_GROUPS,
    Group,
    Groups,
    Splitter,
    assembled,
    members,
    root_of,
    split,
    whole_of,
)
from hawk.ir import Program, Role, Slot

#: The name of the slot that holds what a body returns. Items of a tuple or dict add `.key`.
RETURN = "return"


class Like(NamedTuple):
    """The default of a table or a series: zeros, with the lengths of another argument."""

    name: str


#: As a default, this makes a call pass a `Mutable` that would otherwise start at zero.
NEEDED = Like("")


class Signature(NamedTuple):
    """How arguments find their slots."""

    name: str
    slots: tuple[Slot, ...]
    positional: tuple[str, ...]
    defaults: Mapping[str, object]
    #: The arguments and results that take several slots.
    groups: Groups = NO_GROUPS

    @staticmethod
    def of(kernel: "Definition") -> "Signature":
        """Gives a kernel's signature, which is no part of its public face."""
        return kernel._signature

    @property
    def names(self) -> list[str]:
        return [slot.name for slot in self.slots]

    def parameters(self, slots: Sequence[str]) -> Sequence[str]:
        """Names the parameters that some slots belong to."""
        return [*dict.fromkeys(root_of(n, self.groups) for n in slots)] if self.groups else slots

    def match(
        self,
        args: Sequence[object],
        named: Mapping[str, object],
        parts: Splitter,
        options: Collection[str] = (),
    ) -> dict[str, object]:
        """Gives what is passed, by the slots' names. `options` are more names to suggest."""
        positional = self.parameters(self.positional)
        if args and not self.positional:
            raise BadType(f"{self.name}: takes nothing by position; pass each argument by name")
        if len(args) > len(positional):
            raise BadType(
                f"{self.name}: takes {len(positional)} arguments by position "
                f"({', '.join(positional)}), but got {len(args)}; pass any others by name"
            )
        given = dict(zip(positional, args, strict=False))
        known = self.names
        for name in named:
            if name in given:
                raise BadType(f"{self.name}: got {name!r} both by position and by name; drop one")
            if name not in known and not (name in self.groups and members(name, known)):
                known = [*self.parameters(known)]
                others = f", and the options {', '.join(options)}" if options else ""
                hint = suggestion(name, [*known, *options])
                hint = hint or f"; it takes {', '.join(known)}{others}"
                raise BadType(f"{self.name}: has no parameter {name!r}{hint}")
        given |= named
        return split(given, known, parts) if self.groups else given

    def missing(self, slot: Slot) -> BadType:
        name = whole_of(slot.name)
        root, _, field = name.partition(".")
        remedy = f"pass {root}, with a value for its {field}" if field else f"pass it as {name}=..."
        return BadType(
            f"{self.name}: is missing the argument {name!r} ({Declaration.of(slot)}); {remedy}"
        )


class Differentiation(NamedTuple):
    """One use of `jvp` or `vjp`. `inputs` are the slots that it differentiates by."""

    mode: str
    prefix: str
    inputs: tuple[str, ...]


class Lineage(NamedTuple):
    """The kernel that another is a derivative of, and how. With no `steps` it is that one itself.

    `original` is None for a derivative from an artifact that does not hold it.
    """

    original: Program | None
    steps: tuple[Differentiation, ...] = ()

    @staticmethod
    def of(kernel: "Definition") -> "Lineage":
        return kernel._lineage


class Definition:
    """A kernel as the front end leaves it: its IR and its signature."""

    def __init__(
        self, program: Program, signature: Signature, lineage: Lineage | None = None
    ) -> None:
        self.program = program
        self._signature, self._lineage = signature, lineage or Lineage(program)


def answer(
    kernel: Definition,
    value_of: Callable[[Slot], object],
    make: Callable[[Group, dict[str, Any]], Any],
) -> Any:
    """Gives what a call returns: the body's value, else its one `Mutable`, else a dict of them."""
    program, signature = kernel.program, Signature.of(kernel)
    if results := program.slots_of(Role.RESULT):
        return assembled(RETURN, {s.name: value_of(s) for s in results}, signature.groups, make)
    found = {slot.name: value_of(slot) for slot in program.slots if slot.role.is_mutable}
    if groups := signature.groups:
        found = {n: assembled(n, found, groups, make) for n in signature.parameters([*found])}
    return found.popitem()[1] if len(found) == 1 else found
