"""A translated kernel, and the rules by which a call meets its parameters and its results."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from hawk.declarations import Declaration
from hawk.errors import BadType, suggestion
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

    @staticmethod
    def of(kernel: "Definition") -> "Signature":
        """Gives a kernel's signature, which is no part of its public face."""
        return kernel._signature

    @property
    def names(self) -> list[str]:
        return [slot.name for slot in self.slots]

    def match(
        self, args: Sequence[object], named: Mapping[str, object], options: Collection[str] = ()
    ) -> dict[str, object]:
        """Gives the arguments by name, with the defaults. `options` are more names to suggest."""
        if args and not self.positional:
            raise BadType(f"{self.name}: takes nothing by position; pass each argument by name")
        if len(args) > len(self.positional):
            raise BadType(
                f"{self.name}: takes {len(self.positional)} arguments by position "
                f"({', '.join(self.positional)}), but got {len(args)}; pass any others by name"
            )
        given = dict(zip(self.positional, args, strict=False))
        known = self.names
        for name in named:
            if name in given:
                raise BadType(f"{self.name}: got {name!r} both by position and by name; drop one")
            if name not in known:
                others = f", and the options {', '.join(options)}" if options else ""
                hint = suggestion(name, [*known, *options])
                hint = hint or f"; it takes {', '.join(known)}{others}"
                raise BadType(f"{self.name}: has no parameter {name!r}{hint}")
        return {**self.defaults, **given, **named}

    def missing(self, slot: Slot) -> BadType:
        return BadType(
            f"{self.name}: is missing the argument {slot.name!r} ({Declaration.of(slot)}); "
            f"pass it as {slot.name}=..."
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


def answer(kernel: Program, value_of: Callable[[Slot], object]) -> Any:
    """Gives what a call returns: the body's value, else its one `Mutable`, else a dict of them."""
    if results := kernel.slots_of(Role.RESULT):
        return _nested([(slot.name.split(".")[1:], value_of(slot)) for slot in results])
    mutables = {slot.name: value_of(slot) for slot in kernel.slots if slot.role.is_mutable}
    return mutables.popitem()[1] if len(mutables) == 1 else mutables


def _nested(leaves: list[tuple[list[str], object]]) -> object:
    if not leaves[0][0]:
        return leaves[0][1]
    groups: dict[str, list[tuple[list[str], object]]] = {}
    for (key, *rest), value in leaves:
        groups.setdefault(key, []).append((rest, value))
    items = {key: _nested(group) for key, group in groups.items()}
    return tuple(items.values()) if "0" in items else items
