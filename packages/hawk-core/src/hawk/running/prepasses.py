"""The launches that find the order of the shared tables that a kernel searches, before it runs."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hawk.backend import Arguments, Backend, Cache, ControlBlock, Device, Executable, Task
from hawk.backend.commands import Launch
from hawk.backend.driving import drive
from hawk.ir.nodes import Program
from hawk.ir.types import Array, Type
from hawk.library import routines
from hawk.passes import sortedness
from hawk.passes.pipeline import lower
from hawk.passes.side_tables import ORDERS, side_tables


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
