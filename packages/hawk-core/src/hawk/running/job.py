"""The one way to run: every call, simulation, solve and reverse makes a `Job`, for `run_job`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hawk.arrays import Loans, transfers
from hawk.backend import Arguments, ControlBlock, Device, DeviceArray, Task
from hawk.backend.commands import Launch, covered
from hawk.backend.device import device_of, on_host
from hawk.backend.driving import drive
from hawk.errors import BadValue, note_fault, out_of_memory
from hawk.groups import IMAG, REAL
from hawk.ir import Array, Program, Role, Type
from hawk.passes import draws
from hawk.passes.side_tables import CLAIMS, side_table_shapes, side_tables, workspaces
from hawk.running.checker import Checked
from hawk.running.compiling import Compiled, run_prepass


class Staging:
    """Copies the arrays in main memory to the device, and after each run, the written ones back.

    `like` is an array that the caller gave on the device, if they gave any.
    """

    def __init__(
        self, program: Program, arrays: dict[str, Array], device: Device, like: object
    ) -> None:
        self._arrays, self._device, self.like = arrays, device, like
        #: What the caller gets for each array, and which of those each run must copy back.
        self._outputs: dict[str, Any] = {}
        self._mirrored: list[str] = []
        stored = {row.slot for row in program.stores}
        for name, role, _, _, axes in program.slots:
            if role is not Role.PARAM and name in arrays and not device_of(arrays[name]):
                self._outputs[name] = arrays[name]
                arrays[name] = transfers.placed(device, arrays[name])
                if name in stored or (axes and role.is_written):
                    self._mirrored.append(name)

    def exported(self, array: Array) -> Any:
        """Gives an array as the caller's kind, which is NumPy's if they gave none on the device."""
        if self.like is None or not isinstance(array, DeviceArray):
            return on_host(array)
        return self._device.export(array, self.like)

    def output(self, name: str) -> Any:
        """Gives the same object for a slot after every run: the caller's own, if they gave one."""
        if name not in self._outputs:
            self._outputs[name] = self.exported(self._arrays[name])
            if self.like is None:
                self._mirrored.append(name)  # a bound kernel runs again
        return self._outputs[name]

    def copy_back(self) -> None:
        for name in self._mirrored:
            transfers.assign(self._outputs[name], self._arrays[name])


@dataclass(frozen=True, eq=False, repr=False)
class Job:
    """A compiled program, bound to checked arguments on a backend. It runs any number of times."""

    compiled: Compiled
    #: The checked arrays, and those that the program needs beside them, where the backend runs.
    arguments: Arguments
    precision: Type
    task: Task
    #: What runs before each launch, and the tasks for that.
    prepasses: Sequence[tuple[Launch, Task]]
    #: Whether it draws random numbers.
    draws: bool
    #: The other libraries' memory that it writes.
    written: Loans
    #: None on the host.
    staging: Staging | None

    @staticmethod
    def of(compiled: Compiled, checked: Checked) -> "Job":
        """Allocates what the program needs beside its arguments, and binds it."""
        program, arrays, device = compiled.program, dict(checked.arrays), checked.device
        if is_drawing := draws.POSITION in program.slots:
            _require_distinct_samples(program, checked)
            arrays.setdefault(draws.POSITION.name, np.zeros((), np.int64))
        with out_of_memory(program.name):
            staging = Staging(program, arrays, device, checked.like) if device else None
            arrays |= _own_arrays(compiled, checked)
        arguments = Arguments(arrays, checked.samples, checked.first_sample, ControlBlock(), device)
        return Job(
            compiled,
            arguments,
            checked.precision,
            compiled.executable.bind(arguments),
            _with_tasks([prepass.command(arrays, device) for prepass in compiled.prepasses]),
            is_drawing,
            Loans([checked.arrays[name] for name in checked.in_place]),
            staging,
        )

    def with_new_tasks(self) -> Self:
        """Gives the job anew, for when a run of it will never end, as after a `fork`."""
        prepasses = _with_tasks([command for command, _ in self.prepasses])
        task = self.compiled.executable.bind(self.arguments)
        return replace(self, task=task, prepasses=prepasses)

    def forget_steps(self) -> None:
        """Lets a step be run again. A claim names its step, and would seem to be of that run."""
        for slot, _ in side_tables(self.compiled.program, CLAIMS):
            transfers.assign(self.arguments.arrays[slot.name], np.array(0))

    def output(self, name: str) -> Any:
        """Gives a slot's array as the caller's kind: the very one that they gave, if they did."""
        return self.staging.output(name) if self.staging else self.arguments.arrays[name]

    def exported(self, view: Array, *, must_copy: bool = False) -> Any:
        """Gives a view of an output as the caller's kind of array, which no later run changes."""
        if must_copy:
            view = transfers.copied(view, like=self.staging and self.staging.like)
        return self.staging.exported(view) if self.staging else view


def run_job(
    job: Job, step: int = 0, limit: Array | None = None, watch: Callable[[int], None] | None = None
) -> None:
    """Runs a job to its end, and raises the fault of its lowest faulty sample.

    `step` is what `step_index()` gives, and `limit` a cell with the most samples to cover. Now and
    then `watch` is told how many samples are done.
    """
    arguments, control = job.arguments, job.arguments.control
    if job.draws:
        draws.require_distinct_steps(job.compiled.program.name, step + 1)
    for command, task in job.prepasses:
        run_prepass(command, task)
    try:
        drive(job.task, (step, covered(arguments.samples, limit)), control, watch)
    except KeyboardInterrupt as interrupt:
        if fault := control.first_fault():
            note_fault(interrupt, job.compiled.fault(*fault, arguments.first_sample))
        raise
    finally:
        if job.staging:
            job.staging.copy_back()
        job.written.note_write()
    if fault := control.first_fault():
        raise job.compiled.fault(*fault, arguments.first_sample)


def _own_arrays(compiled: Compiled, checked: Checked) -> dict[str, Array]:
    """Allocates a program's results, workspaces and side tables."""
    program, device, arrays = compiled.program, checked.device, {}
    for slot in compiled.results:
        shape = (*slot.shape, checked.samples)
        if not device and REAL in slot.name:  # both parts in one array, which is then the answer
            whole = np.empty(shape, np.result_type(slot.type.dtype, np.complex64))
            arrays[slot.name], arrays[slot.name.replace(REAL, IMAG)] = whole.real, whole.imag
        elif slot.name not in arrays:
            arrays[slot.name] = transfers.empty(device, shape, slot.type.dtype, checked.like)
    for slot, size, series in workspaces(program):
        shape = size * len(checked.arrays[series]), checked.samples
        arrays[slot.name] = transfers.empty(device, shape, slot.type.dtype)
    for name, shape in side_table_shapes(program, checked.arrays).items():
        arrays[name] = transfers.zeros(device, shape, Type.I64.dtype)
    return arrays


def _with_tasks(commands: Sequence[Launch]) -> list[tuple[Launch, Task]]:
    return [(command, command.executable.bind(command.arguments)) for command in commands]


def _require_distinct_samples(program: Program, checked: Checked) -> None:
    if checked.first_sample + checked.samples > draws.MAX_SAMPLES:
        raise BadValue(
            f"{program.name}: first_sample is {checked.first_sample}, but random numbers are "
            "distinct only for samples below 2**48; use another seed instead"
        )
