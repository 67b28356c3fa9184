"""What the wrappers share: they refuse what their library cannot do, and write results back."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from eagle.wrapping import Call
from hawk.arrays import as_array, transfers
from hawk.errors import BadValue, NotDifferentiable
from hawk.running import Like


def targets_of(call: Call) -> list[str]:
    """Names the arguments that a call writes in place. A number is only a value to start from."""
    return [
        name
        for name, value in call.arguments.items()
        if call.inplace and name in call.written and not isinstance(value, Like)
        if call.shape(name)
    ]


def write_back(call: Call, names: Collection[str], outputs: Mapping[str, Any]) -> None:
    """Copies the outputs of those names into the call's own arguments."""
    for name in names:
        target, source = (
            as_array(call.name, call.slots[name], side[name]) for side in (call.arguments, outputs)
        )
        transfers.assign(target, source)


def require_pure(call: Call, library: str, unwritten: Collection[str]) -> None:
    """Refuses a call whose point would be lost if the arguments `unwritten` stay as they are."""
    if call.options.get("inplace"):
        raise BadValue(f"{call.name}: an array of {library} is never written; leave inplace out")
    for name in targets_of(call):
        if name in unwritten and call.slots[name].role.is_mask:
            raise BadValue(
                f"{call.name}: would write the mask {name!r} in place, which with arrays of "
                f"{library} it cannot; leave it out, or use eagle.simulate"
            )


def require_gradients(call: Call, names: Iterable[str], remedy: str) -> None:
    """Refuses the arguments among `names` that have no gradient."""
    for name in names:
        if name in call.constants or not call.slots[name].type.is_float:
            raise NotDifferentiable(f"{call.name}: {name!r} has no gradient; pass {remedy}")
