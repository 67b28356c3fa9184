"""The launches that find the order of the shared tables that a kernel searches, before it runs."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hawk.backend import commands
from hawk.backend.control import ControlBlock
from hawk.backend.device import Device
from hawk.backend.driving import drive
from hawk.backend.protocol import Backend
from hawk.backend.tasks import Arguments, Executable, Task
from hawk.ir.nodes import Program
from hawk.ir.types import Array, Type
from hawk.library import routines
from hawk.passes import sortedness
from hawk.passes.pipeline import lower
from hawk.passes.side_tables import ORDERS, side_tables
from hawk.system.cache import Cache


class Survey(NamedTuple):
    """The compiled survey of one of a program's tables."""

    table: str
    words: str
    executable: Executable


def surveys_for(program: Program, backend: Backend, cache: Cache) -> list[Survey]:
    """Compiles the surveys that a lowered program needs."""
    slots = {slot.name: slot for slot in program.slots}
    surveys = []
    for words, table in side_tables(program, ORDERS):
        lowered = _lowered(slots[table].type, slots[table].axes, backend.native)
        surveys.append(Survey(table, words.name, backend.compile(lowered, cache)))
    return surveys


@functools.cache
def _lowered(type: Type, axes: int, native: frozenset[str]) -> Program:
    return lower(sortedness.prepass(type, axes), Type.F64, native, routines)[0]


class Surveying:
    """A survey that is bound to its arrays. Its `command` is for a graph."""

    def __init__(self, survey: Survey, arrays: Mapping[str, Array], device: Device | None) -> None:
        own = {"points": arrays[survey.table], "words": arrays[survey.words]}
        arguments = Arguments(own, own["points"].size, 0, ControlBlock(), device)
        self.command = commands.Launch(survey.executable, arguments, np.zeros(1, np.int64))
        self._task: Task | None = None

    def abandon(self) -> None:
        self._task = None

    def run(self) -> None:
        executable, arguments, launches, *_ = self.command
        self._task = self._task or executable.bind(arguments)
        launches[0] = (step := launches.item()) + 1
        drive(self._task, (step, arguments.samples), arguments.control)
