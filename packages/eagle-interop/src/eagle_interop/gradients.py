"""Checks which arguments of a call a library's own autodiff may vary."""

from collections.abc import Iterable

from eagle.wrapping import Call
from hawk.errors import NotDifferentiable


def require_gradients(call: Call, names: Iterable[str], remedy: str) -> None:
    """Refuses the arguments among `names` that have no gradient."""
    for name in names:
        if name in call.constants or not call.slots[name].type.is_float:
            raise NotDifferentiable(f"{call.name}: {name!r} has no gradient; pass {remedy}")
