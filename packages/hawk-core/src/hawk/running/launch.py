"""A compiled program bound to checked arguments: running it, stopping it, and its faults."""

import contextlib
import linecache
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hawk.backend.control import ControlBlock
from hawk.backend.protocol import Arguments, Executable, Task
from hawk.errors import FAULTS, Fault
from hawk.ir.nodes import Program, Role
from hawk.passes.faults import FaultSite
from hawk.running.checker import Checked, too_large

# Python sees no signal during a native call, so it waits in slices.
_SLICE = 0.05


class Compiled(NamedTuple):
    program: Program
    sites: Sequence[FaultSite]
    executable: Executable


class Launch:
    """Keeps the arrays alive, and adds one for each of the program's results."""

    def __init__(self, compiled: Compiled, checked: Checked) -> None:
        self.compiled, self.precision = compiled, checked.precision
        self.arrays = dict(checked.arrays)
        try:
            for slot in compiled.program.slots_of(Role.RESULT):
                self.arrays[slot.name] = np.empty((*slot.shape, checked.samples), slot.type.dtype)
        except MemoryError as error:
            raise too_large(compiled.program.name, error) from None
        self.arguments = Arguments(
            self.arrays, checked.samples, checked.first_sample, ControlBlock()
        )
        self._task: Task | None = compiled.executable.bind(self.arguments)

    def abandon(self) -> None:
        """Forget a run that will never end, as after a `fork`. The next gets a task of its own."""
        self._task = None

    def run(self, step: int = 0, watch: Callable[[int], None] | None = None) -> None:
        """Run to the end. Now and then `watch` is told how many samples are done."""
        if self._task is None:
            self._task = self.compiled.executable.bind(self.arguments)
        control, task = self.arguments.control, self._task
        control.reset()
        try:
            task.start(step)
            while not task.wait(_SLICE):
                if watch:
                    watch(control.progress)
        except BaseException:
            # The arrays may be freed once this returns, so nothing may cut the wait short.
            while True:
                with contextlib.suppress(KeyboardInterrupt):
                    control.cancel = 1
                    if task.wait(_SLICE):
                        break
            raise
        if fault := control.first_fault():
            raise self._error(*fault)

    def _error(self, sample: int, number: int) -> Fault:
        kind, message, location = self.compiled.sites[number - 1]
        sample += self.arguments.first_sample
        text = f"in sample {sample} of {self.compiled.program.name!r}, {message}"
        if location:
            text = f"{location}: {text}\n    {linecache.getline(*location).strip()}".rstrip()
        error = FAULTS[kind](text)
        error.sample = sample
        return error
