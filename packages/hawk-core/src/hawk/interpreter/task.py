"""Runs a program in the interpreter, one batch of samples after another."""

import sys
import time

import numpy as np

from hawk.backend import Arguments, Task
from hawk.interpreter.machine import Machine
from hawk.ir import Program, ops_named
from hawk.ir.nodes import scratch_in

_BATCH, _CONTENDING = 16_384, 128
_SCRATCH_ITEMS = 1 << 24


class Interpreted:
    """The interpreter's executable: a program, and how many samples it runs at a time."""

    def __init__(self, program: Program) -> None:
        self.program = program
        arrays = scratch_in(program.body, "scratch_load", "scratch_store")
        items = sum(array.size for array in arrays)
        self.batch = max(1, min(_BATCH, _SCRATCH_ITEMS // max(items, 1)))
        # Samples that retry a swap of one item take as many rounds as they are.
        if any(ops_named(program.body, "atomic_cas", "atomic_exchange")):
            self.batch = min(self.batch, _CONTENDING)

    def bind(self, arguments: Arguments) -> Task:
        return _Task(self, arguments)


class _Task:
    """Runs the batches in the thread that waits, so a signal interrupts it as any Python code."""

    def __init__(self, executable: Interpreted, arguments: Arguments) -> None:
        self.executable, self.arguments = executable, arguments
        self.step = self.next = self.count = 0

    def start(self, step: int, count: int) -> None:
        self.step, self.next, self.count = step, 0, count

    def wait(self, seconds: float) -> bool:
        arguments, deadline = self.arguments, time.monotonic() + seconds
        while self.next < self.count and not arguments.control.cancel:
            if time.monotonic() > deadline:
                return False
            batch = range(self.next, min(self.next + self.executable.batch, self.count))
            machine = Machine(self.executable.program, arguments, batch, self.step)
            try:
                with np.errstate(all="ignore"):
                    machine.run()
            finally:
                # Each sample's lines stay together, as if the samples had run one by one.
                for _, line in sorted(machine.printed, key=lambda entry: entry[0]):
                    sys.stdout.write(line)
            self.next = arguments.control.progress = batch.stop
        return True
