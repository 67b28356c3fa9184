"""What a backend makes of a program: an executable, which binds to arguments and gives a task."""

import _thread
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from hawk.backend.control import ControlBlock
from hawk.backend.device import Device
from hawk.ir import Array


class Arguments(NamedTuple):
    """All that a launch works on. It has been checked, and it outlives the task.

    Each slot has an array of exactly its type, with any strides and any alignment. Its axes are
    those of a table or series, then the slot's shape, and last the samples, unless they share it.
    A mutable table is aligned. An array that is written overlaps no other, unless that has the
    very same layout and is no read-only table or series. Between launches a param's array may
    be written, but no array is replaced.

    Attributes:
        arrays: The array of each slot, by the slot's name.
        samples: How many samples the arrays hold.
        first_sample: What the operation `sample` gives for the first of them.
        control: The block through which the launch is cancelled, and reports.
        device: Off the host, the device where all the arrays but the params lie.

    Examples:
        >>> import numpy as np
        >>> arguments = Arguments({"position": np.zeros((3, 100))}, 100, 0, ControlBlock())
        >>> arguments.arrays["position"].shape[-1] == arguments.samples
        True
    """

    arrays: Mapping[str, Array]
    samples: int
    first_sample: int
    control: ControlBlock
    device: Device | None = None


class Task(Protocol):
    """A program bound to its arguments. It runs any number of times, one run at a time.

    Examples:
        >>> import numpy as np
        >>> class Doubling:
        ...     def __init__(self, arguments):
        ...         self.x = arguments.arrays["x"]
        ...     def start(self, step, count):
        ...         self.x[:count] *= 2
        ...     def wait(self, seconds):
        ...         return True
        >>> task = Doubling(Arguments({"x": np.ones(3)}, 3, 0, ControlBlock()))
        >>> task.start(step=0, count=2)
        >>> task.wait(0.05), task.x
        (True, array([2., 2., 1.]))
    """

    def start(self, step: int, count: int) -> None:
        """Begins a run.

        Args:
            step: What the operation `step` gives in this run.
            count: How many samples to run, from the first.
        """

    def wait(self, seconds: float) -> bool:
        """Waits for the run, or works on it, for a while.

        The caller sees signals only in between. To stop a run it sets `cancel`, and waits on.

        Args:
            seconds: About how long the call may take at most.

        Returns:
            Whether no run is in progress.
        """


class Executable(Protocol):
    """A compiled program. Many threads may bind it at once.

    Examples:
        >>> import numpy as np
        >>> from hawk.backend import Arguments, Cache, ControlBlock
        >>> from hawk.interpreter import NumPyBackend
        >>> from hawk.ir import parse
        >>> program = parse('''program double {
        ...   mutable x: f64
        ...   %0: f64 = load() <x[0]>
        ...   %1: f64 = add(%0, %0)
        ...   store x[0] = %1
        ... }''')
        >>> executable, x = NumPyBackend().compile(program, Cache()), np.array([1.0, 2.0])
        >>> task = executable.bind(Arguments({"x": x}, 2, 0, ControlBlock()))
        >>> task.start(step=0, count=2)
        >>> task.wait(60), x
        (True, array([2., 4.]))
    """

    def bind(self, arguments: Arguments) -> Task:
        """Binds the program to the arrays of a launch.

        Args:
            arguments: The checked arrays, and the control block.

        Returns:
            A task that has not started.
        """


class ThreadedTask:
    """A `Task` that makes one blocking call on a new thread, so that the caller sees signals.

    Args:
        run: Is called as `run(step, count)`. It must end soon after `control.cancel` is set.
        control: The launch's control block.

    Examples:
        >>> task = ThreadedTask(lambda step, count: print(step, count), ControlBlock())
        >>> _ = task.start(7, 100), task.wait(60)
        7 100
    """

    def __init__(self, run: Callable[[int, int], object], control: ControlBlock) -> None:
        self._work, self._control = run, control
        self._latest: _Run | None = None

    def start(self, step: int, count: int) -> None:
        """Begins the call on a new thread.

        Args:
            step: What the operation `step` gives in this run.
            count: How many samples to run, from the first.

        Examples:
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
        """Waits for the call, and raises whatever it raised.

        Args:
            seconds: How long to wait at most.

        Returns:
            Whether no run is in progress.

        Examples:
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
