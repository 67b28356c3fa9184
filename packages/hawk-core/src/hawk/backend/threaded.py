"""A task for a backend whose launch is one blocking call."""

import _thread
from collections.abc import Callable

from hawk.backend.control import ControlBlock


class ThreadedTask:
    """A `Task` that makes one blocking call on a new thread, so that the caller sees signals.

    Args:
        run: Is called as `run(step, count)`. It must end soon after `control.cancel` is set.
        control: The launch's control block.

    >>> task = ThreadedTask(lambda step, count: print(step, count), ControlBlock())
    >>> _ = task.start(7, 100), task.wait(60)
    7 100
    """

    def __init__(self, run: Callable[[int, int], object], control: ControlBlock) -> None:
        self._work, self._control = run, control
        self._latest: _Run | None = None

    def start(self, step: int, count: int) -> None:
        """Begin the call on a new thread.

        Args:
            step: What the operation `step` gives in this run.
            count: How many samples to run, from the first.

        >>> calls = []
        >>> task = ThreadedTask(lambda *arguments: calls.append(arguments), ControlBlock())
        >>> task.start(step=0, count=8)
        >>> task.wait(60), calls
        (True, [(0, 8)])
        """
        self._latest = _Run()
        # `threading` takes locks in Python code, where Ctrl-C could leave one held.
        _thread.start_new_thread(self._latest.make, (self._work, step, count))

    def wait(self, seconds: float) -> bool:
        """Wait for the call, and raise whatever it raised.

        Args:
            seconds: How long to wait at most.

        Returns:
            Whether no run is in progress.

        >>> task = ThreadedTask(lambda step, count: step / count, ControlBlock())
        >>> task.start(step=1, count=0)
        >>> task.wait(60)
        Traceback (most recent call last):
        ZeroDivisionError: division by zero
        """
        run = self._latest
        # Ctrl-C may have cut `start` short, and then no thread would ever end the run.
        if run is None or (self._control.cancel and run.claim("caller")):
            return True
        if not run.has_ended:
            run.running.acquire(timeout=seconds)
        has_ended = run.has_ended
        if has_ended and run.errors and not self._control.cancel:
            raise run.errors.pop()
        return has_ended


class _Run:
    """The state of one run. Each change is one step, so an interrupted `wait` can be made again."""

    def __init__(self) -> None:
        self.has_ended = False
        self.errors: list[BaseException] = []
        #: Held until the run has ended.
        self.running = _thread.allocate_lock()
        self.running.acquire()
        self._claims: dict[str, str] = {}

    def claim(self, who: str) -> bool:
        """Whether `who` was the first to ask: the thread, to make it, or the caller, to drop it."""
        return self._claims.setdefault("first", who) == who

    def make(self, work: Callable[[int, int], object], step: int, count: int) -> None:
        try:
            if self.claim("thread"):
                work(step, count)
        except BaseException as error:
            self.errors.append(error)
        self.has_ended = True
        self.running.release()
