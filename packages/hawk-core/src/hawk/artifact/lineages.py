"""What a derivative was made of, as JSON and back. `simulate` needs that to advance its state."""

import re
from collections.abc import Callable
from typing import Any

from hawk.definition import Differentiation, Lineage
from hawk.ir import Program

#: Stores a program, and gives the name of its file and its checksum.
Store = Callable[[Program], tuple[str, str]]


def encoded(lineage: Lineage, store: Store) -> dict[str, object]:
    """Gives a lineage as JSON. A derivative's original is stored as a file of its own."""
    steps = [[mode, prefix, [*inputs]] for mode, prefix, inputs in lineage.steps]
    original = [*store(lineage.original)] if lineage.original and steps else None
    return {"original": original, "steps": steps}


def decoded(value: Any, program: Program, fetch: Callable[[str, str], Program]) -> Lineage:
    """Reads a lineage from its JSON. Raises ValueError for what `encoded` cannot have written."""
    match value:
        case None:
            return _guessed(program)
        case {"original": None, "steps": []}:
            return Lineage(program)
        case {"original": None, "steps": list(steps)}:
            return Lineage(None, (*map(_step, steps),))
        case {"original": [str(file), str(checksum)], "steps": [_, *_] as steps}:
            return Lineage(fetch(file, checksum), (*map(_step, steps),))
    raise ValueError(value)


def _step(value: object) -> Differentiation:
    match value:
        case ["jvp" | "vjp" as mode, str(prefix), list(inputs)] if prefix.isidentifier():
            return Differentiation(mode, prefix, (*map(str, inputs),))
    raise ValueError(value)


def _guessed(program: Program) -> Lineage:
    """Guesses a lineage that was not stored: a derivative shows by its name and its planes."""
    modes = re.search("(_jvp|_vjp)*$", program.name)
    floats = [slot.name for slot in program.slots if slot.type.is_float]
    if modes and modes[0] and any(a != b and a.endswith(b) for a in floats for b in floats):
        return Lineage(None, tuple(Differentiation(m, "_", ()) for m in modes[0].split("_")[1:]))
    return Lineage(program)
