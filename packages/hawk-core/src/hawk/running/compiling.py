"""Compiles a scheduled program: lowers it by the passes, and hands it to a backend."""

import functools
import linecache
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hawk.backend import Arguments, Backend, Cache, ControlBlock, Device, Executable, Task
from hawk.backend.commands import Launch
from hawk.backend.driving import drive
from hawk.errors import CompileError, Fault
from hawk.ir import Array, Program, Role, Slot, Type, ops_named
from hawk.ir.extents import value_of
from hawk.ir.faults import fault_of
from hawk.ir.memory import Extent
from hawk.library import routines
from hawk.passes import sortedness
from hawk.passes.extents import Capacities
from hawk.passes.faults import FaultSite
from hawk.passes.pipeline import lower
from hawk.passes.side_tables import ORDERS, side_tables, workspaces


class Prepass(NamedTuple):
    """The code that writes the order of a `table` to its side table, `words`."""

    table: str
    words: str
    executable: Executable

    def command(self, arrays: Mapping[str, Array], device: Device | None) -> Launch:
        """Gives its launch on a job's arrays."""
        own = {"points": arrays[self.table], "words": arrays[self.words]}
        arguments = Arguments(own, own["points"].size, 0, ControlBlock(), device)
        return Launch(self.executable, arguments, np.zeros(1, np.int64))


def prepasses_for(program: Program, backend: Backend, cache: Cache) -> list[Prepass]:
    """Compiles the prepasses that a lowered program needs."""
    slots = {slot.name: slot for slot in program.slots}
    prepasses = []
    for words, table in side_tables(program, ORDERS):
        lowered = _lowered(slots[table].type, slots[table].axes, backend.native)
        prepasses.append(Prepass(table, words.name, backend.compile(lowered, cache)))
    return prepasses


def run_prepass(command: Launch, task: Task) -> None:
    """Runs a task that was bound to the command's arguments."""
    command.launches[0] = (step := command.launches.item()) + 1
    drive(task, (step, command.arguments.samples), command.arguments.control)


@functools.cache
def _lowered(type: Type, axes: int, native: frozenset[str]) -> Program:
    return lower(sortedness.prepass(type, axes), Type.F64, native, routines)[0]


class Compiled(NamedTuple):
    """A lowered program, and a backend's code for it."""

    program: Program
    backend: Backend
    executable: Executable
    sites: Sequence[FaultSite]
    prepasses: Sequence[Prepass]
    #: The slots that a job allocates and gives back. The passes may have made series of them.
    results: Sequence[Slot]
    capacities: Capacities

    def workspace_items(self, arrays: Mapping[str, Array]) -> int:
        """Counts the items that each sample needs in workspaces, for series such as these."""
        return sum(size * len(arrays[series]) for _, size, series in workspaces(self.program))

    def is_outgrown(self, arrays: Mapping[str, Array], precision: Type) -> bool:
        """Tells whether these arguments would make an array larger than it has room for."""
        return any(value_of(e, arrays, precision) > room for e, room in self.capacities.items())

    def fault(self, sample: int, number: int, first_sample: int, prefix: str = "") -> Fault:
        """Makes the error for the sample and the number that a control block reports."""
        kind, message, location = self.sites[number - 1]
        sample += first_sample
        text = f"in sample {sample} of {self.program.name!r}, {message}"
        if location:
            text = f"{location}: {text}\n    {linecache.getline(*location).strip()}".rstrip()
        error = fault_of(kind, prefix + text)
        error.sample = sample
        return error


def compile_program(
    program: Program,
    backend: Backend,
    precision: Type,
    cache: Cache,
    capacities: Mapping[Extent, int] = {},
) -> Compiled:
    if "print" not in backend.native and (op := next(ops_named(program.body, "print"), None)):
        raise CompileError(
            f"{op.location}: the backend {backend.target!r} cannot print; remove the print, "
            "or debug on the interpreter: eagle.deploy(kernel, targets=('numpy',))"
        )
    lowered, sites = lower(program, precision, backend.native, routines, capacities)
    executable = backend.compile(lowered, cache)
    prepasses, results = prepasses_for(lowered, backend, cache), program.slots_of(Role.RESULT)
    types = {slot.name: slot.type for slot in lowered.slots}
    results = [slot._replace(type=types[slot.name]) for slot in results]
    return Compiled(lowered, backend, executable, sites, prepasses, results, capacities)
