"""The replay that every backend gets for free: Python walks the commands, one task at a time."""

import time
from collections.abc import Sequence

from hawk.backend.commands import Command, Enter, Foreign, Jump, Launch, Pass, covered, linear
from hawk.backend.control import ControlBlock
from hawk.backend.device import on_host
from hawk.backend.tasks import Task


class Walker:
    """The default `Replay`."""

    def __init__(self, commands: Sequence[Command], control: ControlBlock) -> None:
        self._steps, self._control = linear(commands), control
        self._tasks = {
            i: step.executable.bind(step.arguments)
            for i, step in enumerate(self._steps)
            if isinstance(step, Launch)
        }
        self._running: Task | None = None
        self._times = self._next = 0
        self._latest: Launch | None = None

    def start(self, times: int) -> None:
        self._times, self._next = times, 0

    def culprit(self) -> Launch | None:
        return self._latest

    def wait(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while True:
            if self._running and not self._running.wait(seconds):
                return False
            self._running = None
            if not self._times or self._control.cancel or self._control.first_fault():
                return True
            if time.monotonic() > deadline:
                return False
            if self._next == len(self._steps):
                self.start(self._times - 1)
            else:
                self._step()

    def _step(self) -> None:
        index, self._next = self._next, self._next + 1
        match self._steps[index]:
            case Launch(launches=launches) as launch:
                self._latest = launch
                launches[0] += 1
                self._running = self._tasks[index]
                count = covered(launch.arguments.samples, launch.limit)
                self._running.start(int(launches[0]) - 1, count)
            case Foreign(call):
                call()
            case Jump(target, guard) if guard is None or not on_host(guard)[0]:
                self._next = target
            case Enter(loop):
                loop.tally[:] = 0
            case Pass() as step:
                self._next = step.take(self._next)
