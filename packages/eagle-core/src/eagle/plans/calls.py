"""What `plan.run`, `simulate` and `ode.solve` share: each is a call that makes one job."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from eagle.wrapping import Call
from hawk.arrays import transfers
from hawk.errors import OutOfMemory
from hawk.running import Checked, Deployment, Signature, Use, check
from hawk.system import most_memory


class JobCall(Call):
    """A call whose arguments follow a signature. Its `run` makes a job of them, and runs that."""

    def __init__(
        self,
        deployment: Deployment,
        signature: Signature,
        written: Collection[str],
        arguments: Mapping[str, Any],
        options: Mapping[str, Any],
    ) -> None:
        self.deployment, self.signature, self.written = deployment, signature, written
        self.name, self.arguments, self.options = signature.name, arguments, options
        self.slots = {slot.name: slot for slot in signature.slots}

    def checked(self, arguments: Mapping[str, Any]) -> Checked:
        use = Use.CALL if self.inplace else Use.READ
        settings = self.deployment.settings
        return check(self.signature, arguments, self.options, self.written, use, settings)

    def check(self) -> None:
        self.checked(self.arguments)


def copy_arguments(checked: Checked, names: Iterable[str]) -> None:
    """Replaces some arrays by copies, which a run may then write."""
    for name in names:
        array = checked.arrays[name]
        near = array if checked.like is None else transfers.placed(checked.device, array)
        checked.arrays[name] = transfers.copied(near, like=checked.like)


def require_memory(who: str, what: str, shapes: Sequence[tuple[int, ...]], remedy: str) -> None:
    """Refuses arrays that cannot fit. Each shape ends with the bytes of an element.

    The system promises memory long before it is touched, so a run would be killed halfway instead.
    """
    size = sum(map(math.prod, shapes))
    if size > most_memory():
        raise OutOfMemory(
            f"{who}: {what} would take {size / 1e9:,.1f} GB, and this machine has "
            f"{most_memory() / 1e9:,.1f} GB; {remedy}"
        )
