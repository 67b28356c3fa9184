"""What `plan.run`, `simulate` and `ode.solve` share: each makes one job, and shows its progress."""

import math
import sys
import time
from abc import abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, Self

from eagle.plans import variants
from eagle.wrapping import Call
from hawk.arrays import transfers
from hawk.errors import OutOfMemory
from hawk.ir import Program
from hawk.running import Checked, Deployment, Job, Like, Signature, Use, check
from hawk.system import most_memory

# Unless it is asked for, a bar appears only once a run has taken this many seconds.
_PATIENCE = 2.0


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

    def side_by_side(self, names: Collection[str]) -> Self | None:
        is_free = not names and variants.can_spread(self.deployment.kernel.program, ())
        return self if is_free else None


class KernelCall(JobCall):
    """A call of a user's own kernels, of which other kernels can be made."""

    @property
    @abstractmethod
    def kernel(self) -> Program:
        """All that a sample does in a launch or in a step, as one kernel."""

    @abstractmethod
    def _of(self, deployment: Deployment, suffix: str) -> Self:
        """Gives this call for a variant of its kernel, whose tangents have a `suffix`, if any."""

    def _edited(self, suffix: str, edit: Callable[..., Program], *args: Hashable) -> Self:
        own = self.deployment
        return self._of(own.once(variants.variant, own, self.kernel, edit, *args), suffix)

    def linearized(self, tangents: Mapping[str, Any], suffix: str) -> Self:
        from hawk.autodiff import tangents as programs

        call = self._edited(suffix, programs.linearized, frozenset(tangents), suffix)
        tables = (name for name, slot in self.slots.items() if slot.axes)
        zeros = {name + suffix: Like(name) for name in tables if name + suffix in call.slots}
        given = {name + suffix: tangent for name, tangent in tangents.items()}
        return call.replace(arguments={**self.arguments, **zeros, **given})

    def side_by_side(self, names: Collection[str]) -> Self | None:
        if not self.deployment.once(variants.can_spread, self.kernel, frozenset(names)):
            return None
        return self._edited("", variants.spread, frozenset(names)) if names else self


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


class Progress:
    """Counts a job's finished samples. tqdm is imported only if a bar is really shown."""

    def __init__(self, name: str, job: Job, wanted: bool | None) -> None:
        self.name, self.arguments = name, job.arguments
        self.is_wanted = _is_interactive() if wanted is None else wanted
        self.shown_from = time.monotonic() + (0 if wanted else _PATIENCE)
        self.bar: Any = None

    def __enter__(self) -> Self:
        self.show(0)
        return self

    def __exit__(self, *_: object) -> None:
        self.show(self.arguments.control.progress)
        if self.bar is not None:
            self.bar.close()

    def show(self, done: int) -> None:
        if self.bar is None and self.is_wanted and time.monotonic() >= self.shown_from:
            from tqdm import tqdm

            total = self.arguments.samples
            self.bar = tqdm(total=total, initial=done, desc=self.name, unit=" samples", miniters=0)
        if self.bar is not None:
            self.bar.update(done - self.bar.n)


def _is_interactive() -> bool:
    try:
        return "ipykernel" in sys.modules or sys.stderr.isatty()
    except (AttributeError, ValueError):  # there is no stderr, or it is closed
        return False
