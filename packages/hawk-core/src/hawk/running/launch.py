"""A compiled program bound to checked arguments: running it, stopping it, and its faults."""

import linecache
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hawk.arrays import transfers
from hawk.arrays.loans import notices
from hawk.backend.commands import covered
from hawk.backend.control import ControlBlock
from hawk.backend.device import Device, DeviceArray, device_of, on_host
from hawk.backend.driving import drive
from hawk.backend.protocol import Backend
from hawk.backend.tasks import Arguments, Executable, Task
from hawk.errors import FAULTS, BadValue, Fault
from hawk.ir.nodes import Program, Role
from hawk.ir.types import Array, Type
from hawk.passes import draws
from hawk.passes.faults import FaultSite
from hawk.passes.side_tables import side_table_shapes
from hawk.passes.workspaces import workspaces
from hawk.running.checker import Checked, too_large
from hawk.running.surveys import Survey, Surveying


class Compiled(NamedTuple):
    backend: Backend
    program: Program
    sites: Sequence[FaultSite]
    executable: Executable
    surveys: Sequence[Survey] = ()

    def fault(self, sample: int, number: int, first_sample: int, prefix: str = "") -> Fault:
        """The error for what a launch left in its control block."""
        kind, message, location = self.sites[number - 1]
        sample += first_sample
        text = f"in sample {sample} of {self.program.name!r}, {message}"
        if location:
            text = f"{location}: {text}\n    {linecache.getline(*location).strip()}".rstrip()
        error = FAULTS[kind](prefix + text)
        error.sample = sample
        return error


def note_fault(interrupt: KeyboardInterrupt, fault: Fault) -> None:
    """A fault waits for the other samples, so an endless one would hide it altogether."""
    interrupt.add_note(f"A sample had already failed, while others went on: {fault}")


class Launch:
    """Keeps the arrays alive, and adds one for each of the program's results.

    For a device, arrays in main memory are copied there now, and back after a run.
    """

    def __init__(self, compiled: Compiled, checked: Checked) -> None:
        self.compiled, self.precision = compiled, checked.precision
        self.arrays, self._like = dict(checked.arrays), checked.like
        self.draws = draws.POSITION in compiled.program.slots
        if self.draws:
            if checked.first_sample + checked.samples > draws.MAX_SAMPLES:
                raise BadValue(
                    f"{compiled.program.name}: first_sample is {checked.first_sample}, but random "
                    "numbers are distinct only for samples below 2**48; use another seed instead"
                )
            self.arrays.setdefault(draws.POSITION.name, np.zeros((), np.int64))
        #: What the caller gets for each array, and which of those each run must copy back.
        self._outputs: dict[str, Any] = {}
        self._staged: list[str] = []
        try:
            if checked.device:
                self._move_to(checked.device)
            for slot in compiled.program.slots_of(Role.RESULT):
                shape, dtype = (*slot.shape, checked.samples), slot.type.dtype
                self.arrays[slot.name] = transfers.empty(checked.device, shape, dtype, self._like)
            for slot, size, series in workspaces(compiled.program):
                shape = size * len(self.arrays[series]), checked.samples
                self.arrays[slot.name] = transfers.empty(checked.device, shape, slot.type.dtype)
            for name, shape in side_table_shapes(compiled.program, self.arrays).items():
                self.arrays[name] = transfers.zeros(checked.device, shape, Type.I64.dtype)
        except MemoryError as error:
            raise too_large(compiled.program.name, error) from None
        #: The caller's arrays that a run writes.
        self.written = [checked.arrays[name] for name in checked.in_place]
        self._notices = notices(self.written)
        self.arguments = Arguments(
            self.arrays, checked.samples, checked.first_sample, ControlBlock(), checked.device
        )
        self.surveys = [Surveying(one, self.arrays, checked.device) for one in compiled.surveys]
        self._task: Task | None = compiled.executable.bind(self.arguments)

    def _move_to(self, device: Device) -> None:
        program = self.compiled.program
        stored = {row.slot for row in program.stores}
        for name, role, _, _, axes in program.slots:
            if role is not Role.PARAM and name in self.arrays and not device_of(self.arrays[name]):
                array = self.arrays[name]
                self.arrays[name], self._outputs[name] = transfers.placed(device, array), array
                self._staged += [name] * (name in stored or bool(axes and role.is_written))

    def output(self, name: str) -> Any:
        """An array as the caller's kind: the very one that they gave, if they gave it."""
        array = self.arrays[name]
        if not isinstance(array, DeviceArray):
            return array
        if name not in self._outputs and self.arguments.device:
            if self._like is None:
                self._outputs[name] = on_host(array)
                self._staged.append(name)  # a bound kernel runs again
            else:
                self._outputs[name] = self.arguments.device.export(array, self._like)
        return self._outputs[name]

    def abandon(self) -> None:
        """Forget a run that will never end, as after a `fork`. The next gets a task of its own."""
        self._task = None
        for survey in self.surveys:
            survey.abandon()

    def run(
        self, step: int = 0, limit: Array | None = None, watch: Callable[[int], None] | None = None
    ) -> None:
        """Run to the end. Now and then `watch` is told how many samples are done."""
        if self.draws:
            draws.require_distinct_steps(self.compiled.program.name, step + 1)
        if self._task is None:
            self._task = self.compiled.executable.bind(self.arguments)
        for survey in self.surveys:
            survey.run()
        control = self.arguments.control
        try:
            drive(self._task, (step, covered(self.arguments.samples, limit)), control, watch)
        except KeyboardInterrupt as interrupt:
            if fault := control.first_fault():
                note_fault(interrupt, self.compiled.fault(*fault, self.arguments.first_sample))
            raise
        finally:
            for name in self._staged:
                transfers.assign(self._outputs[name], self.arrays[name])
            for notice in self._notices:
                notice()
        if fault := control.first_fault():
            raise self.compiled.fault(*fault, self.arguments.first_sample)
