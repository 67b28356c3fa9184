"""A call that is one launch of one program, as all of ours are."""

import math
from abc import abstractmethod
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from eagle.plans.progress import Progress
from eagle.wrapping import Call, Outcome
from hawk.arrays.transfers import copied, placed
from hawk.backend import Backend
from hawk.definition import Signature
from hawk.errors import OutOfMemory
from hawk.ir.nodes import Program
from hawk.ir.types import Array
from hawk.passes.schedule import single_launch
from hawk.running.checker import Checked, Use, too_large
from hawk.running.deployment import Deployment
from hawk.running.launch import Compiled, Launch
from hawk.system import cgroups


class Launching(Call):
    """Its program is made of `kernels`. By default it is one launch of the deployment's kernel."""

    #: The slot of the results that tells how long each sample took, if there is one.
    lengths: str | None = None
    #: The arguments whose gradients are made only when they are named.
    minor: Collection[str] = ()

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

    @property
    def kernels(self) -> Sequence[Program]:
        return [self.deployment.kernel.program]

    def way(self) -> Hashable:
        """What tells its program from others of the same deployment."""
        return None

    def program(self, *, again: bool = False) -> Program:
        """For the run, or to make that `again` in its reverse, where state is always in place."""
        return single_launch(self.deployment.kernel.program)

    @abstractmethod
    def outputs(self, *, again: bool = False) -> dict[str, str]:
        """The slot of that program for each output."""

    def shown(self, output: str, array: Array) -> Array:
        """A view of a slot's array as the output has it."""
        return array

    def complete(self, checked: Checked) -> None:
        """Add the arrays that the program needs beside these, and copy what must not change."""
        for name in () if self.inplace else self.written:
            copy_argument(checked, name)

    def starting(self, launch: Launch) -> None:
        """Is told when all has been checked and compiled, and nothing is written yet."""

    def ended(self, launch: Launch) -> None:
        """Is told when the launch has run, and may refuse what that gave."""

    def _prepared(self) -> tuple[Backend, Checked]:
        use = Use.CALL if self.inplace else Use.READ
        return self.deployment.settings.prepare(
            self.signature, self.arguments, use, self.written, self.options
        )

    def check(self) -> None:
        self._prepared()

    def form(self) -> Hashable | None:
        """What later calls must share with it to take over its launch, if they may."""
        return None

    def _completed(self) -> tuple[Compiled, Checked]:
        backend, checked = self._prepared()
        compiled = self.deployment.compiled(backend, checked.precision, self.way(), self.program)
        with _needing_memory(self.name):
            self.complete(checked)
        return compiled, checked

    def run(self) -> Outcome:
        repeats, key, record = self.deployment.repeats, None, None
        if self.record:
            from eagle.plans.recording import LaunchRecord

            compiled, checked = self._completed()
            with _needing_memory(self.name):
                record = LaunchRecord(self, compiled, checked)
            launch = Launch(compiled, checked)
        else:
            key = self.form()
            launch = repeats.launch(key, self.signature.slots, self.arguments, self._completed)

        bar = Progress(self.name, launch.arguments.samples, self.progress)
        try:
            bar.show(0)
            self.starting(launch)
            launch.run(watch=bar.show)
        finally:
            bar.close(launch.arguments.control.progress)
        self.ended(launch)
        if record and self.lengths:
            record.note_lengths(launch.arrays[self.lengths])
        outputs = {}
        for name, slot in self.outputs().items():
            launch.arrays[slot] = self.shown(name, launch.arrays[slot])
            outputs[name] = launch.output(slot)
        repeats.keep(key, launch)
        return Outcome(outputs, record)


@contextmanager
def _needing_memory(who: str) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise error if isinstance(error, OutOfMemory) else too_large(who, error) from None


def copy_argument(checked: Checked, name: str) -> None:
    array = checked.arrays[name]
    near = array if checked.like is None else placed(checked.device, array)
    checked.arrays[name] = copied(near, like=checked.like)


def require_memory(who: str, what: str, shapes: Sequence[tuple[int, ...]], remedy: str) -> None:
    """Memory is promised long before it is touched, so a run would be killed halfway instead.

    Each shape ends with the bytes of an element.
    """
    size = sum(map(math.prod, shapes))
    if size > cgroups.most_memory():
        raise OutOfMemory(
            f"{who}: {what} would take {size / 1e9:,.1f} GB, and this machine has "
            f"{cgroups.most_memory() / 1e9:,.1f} GB; {remedy}"
        )
