"""The backend under test. It is spoken to only through the protocol of `hawk.backend`."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from hawk.backend import Arguments, Backend, Cache, ControlBlock, Executable
from hawk.backend.device import on_host
from hawk.backend.driving import drive
from hawk.ir import Program, Role, Slot, Type
from hawk.ir.types import Array
from hawk.kernels import Kernel, kernel
from hawk.library import routines
from hawk.passes import schedule
from hawk.passes.draws import POSITION
from hawk.passes.pipeline import lower
from hawk.passes.side_tables import CLAIMS, ORDERS, side_table_shapes, side_tables
from hawk.passes.workspaces import workspaces
from hawk.running.prepasses import prepasses_for, run_prepass
from hawk.testing.fences import Fenced

#: Neither is 0, and the first sample needs more than 32 bits.
FIRST_SAMPLE, STEP = 2**33 + 1000, 7

#: A kernel, or what `hawk.kernel` makes one of.
Source = Kernel | Callable[..., object] | str


@functools.cache
def kernel_of(source: Source) -> Kernel:
    return kernel(source)


class Subject:
    """Runs a case's work on one backend, and notes the outcomes that are to be compared."""

    def __init__(self, backend: Backend) -> None:
        self.backend, self.device = backend, backend.default_device()
        self._notes: list[tuple[str, Array]] = []
        self._fences: list[tuple[str, Fenced]] = []
        self._executables: dict[Program, Executable] = {}

    def put(self, array: Array, name: str = "an array") -> Array:
        """A copy where the backend runs, with the same strides. A write beside it is caught."""
        self._fences.append((name, Fenced(self.device, array)))
        return self._fences[-1][1].array

    def note(self, name: str, value: Any) -> Array:
        """Have a value compared as it is now. Gives its copy in main memory."""
        self._notes.append((name, np.array(on_host(value))))
        return self._notes[-1][1]

    def finish(self) -> list[tuple[str, Array]]:
        fences = [(f"the fence around {name}", np.array(f.is_intact())) for name, f in self._fences]
        return self._notes + fences

    def lowered(self, program: Program, precision: Type = Type.F64) -> Program:
        return lower(program, precision, self.backend.native, routines)[0]

    def compiled(self, program: Program) -> Executable:
        if program not in self._executables:
            self._executables[program] = self.backend.compile(program, Cache())
        return self._executables[program]

    def call(
        self,
        kernel: Source,
        samples: int,
        given: Mapping[str, Any],
        precision: Type = Type.F64,
        **options: Any,
    ) -> dict[str, Array]:
        """One launch of a kernel. The options and the answer are those of `launch`."""
        program = self.lowered(schedule.single_launch(kernel_of(kernel).program), precision)
        return self.launch(program, samples, given, **options)

    def stepping(self, kernels: Sequence[Source], precision: Type = Type.F64) -> Program:
        """The program that steps each sample until it is done, or has made `.max_steps`."""
        programs = [kernel_of(kernel).program for kernel in kernels]
        slots = {s.name: s for program in programs for s in program.slots if not s.role.is_mask}
        return self.lowered(schedule.advance(programs, [*slots.values()], inplace=True), precision)

    def launch(
        self,
        program: Program,
        samples: int,
        given: Mapping[str, Any],
        *,
        counts: Sequence[int] | None = None,
        layout: Callable[[Slot, Array], Array] = lambda slot, array: array,
        unordered: Collection[str] = (),
    ) -> dict[str, Array]:
        """Bind a lowered program, and run it: once, or over each of `counts` of its samples.

        It notes and gives every array, inputs too, and under "fault" a sample and a number or -1s.
        `layout` rearranges each array in memory. The `unordered` ones are sorted first.
        """
        who, arrays = f"{program.name} of {samples} samples:", {}
        spaces = {
            slot.name: np.zeros((size * len(given[series]), samples))
            for slot, size, series in workspaces(program)
        }
        tables = {name: np.asarray(given[name]) for _, name in side_tables(program, CLAIMS, ORDERS)}
        spaces |= {
            name: np.zeros(size) for name, size in side_table_shapes(program, tables).items()
        }
        spaces[POSITION.name] = np.zeros(())  # if it draws, it does so as a kernel on its own
        given = {**given, **spaces}
        for slot in program.slots:
            array = layout(slot, _array(slot, samples, given))
            is_param = slot.role is Role.PARAM
            arrays[slot.name] = array if is_param else self.put(array, f"{who} {slot.name!r}")
        for prepass in prepasses_for(program, self.backend, Cache()):
            command = prepass.command(arrays, self.device)
            run_prepass(command, command.executable.bind(command.arguments))
        control = ControlBlock()
        arguments = Arguments(arrays, samples, FIRST_SAMPLE, control, self.device)
        task = self.compiled(program).bind(arguments)
        for step, count in enumerate([samples] if counts is None else counts, STEP):
            drive(task, (step, count), control)
            fault = self.note(f"{who} the fault", control.first_fault() or (-1, -1))
            self.note(f"{who} the progress", count if control.first_fault() else control.progress)

        for name in unordered:
            arrays[name] = np.sort(on_host(arrays[name]))
        # What is left in a workspace depends on the backend's schedule.
        noted = (name for name in arrays if name not in spaces)
        return {name: self.note(f"{who} {name!r}", arrays[name]) for name in noted} | {
            "fault": fault
        }


def _array(slot: Slot, samples: int, given: Mapping[str, Any]) -> Array:
    """A slot's array, of its own type. A result starts at ones, since fresh memory has zeros."""
    with np.errstate(all="ignore"):
        array = np.asarray(1 if slot.role is Role.RESULT else given[slot.name], slot.type.dtype)
    if slot.axes or slot.role.is_shared:
        return array
    return np.broadcast_to(array, (*slot.shape, samples)).copy()
