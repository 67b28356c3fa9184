"""Commands: all that eagle asks of a backend when it runs a graph.

A list of commands is correct in its own order. It is also correct in any order, or overlap, that
keeps each command behind those in its `after`, which are indices into the same list. A command
is built once; what changes between runs (params, guards, counters) lies in memory that it names.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from hawk.backend.device import on_host
from hawk.backend.tasks import Arguments, Executable
from hawk.ir import Array

__all__ = ["Command", "Foreign", "If", "Launch", "While"]


class Launch(NamedTuple):
    """One run of a program. If it reports a fault, no command that waits for it may run.

    Attributes:
        executable: The compiled program.
        arguments: What it works on.
        launches: One int64, which is the run's step, and then grows by one.
        limit: One int64, int32 or uint32, or None. The launch covers only as many samples as
            that says when it begins.
        after: The indices of the commands in its list that it waits for.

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
        >>> control = ControlBlock()
        >>> launch = Launch(executable, Arguments({"x": x}, 2, 0, control), np.zeros(1, np.int64))
        >>> replay = NumPyBackend().replay([launch], control, Cache(), None)
        >>> replay.start(3)
        >>> replay.wait(60), x, launch.launches
        (True, array([ 8., 16.]), array([3]))
    """

    executable: Executable
    arguments: Arguments
    launches: Array
    limit: Array | None = None
    after: tuple[int, ...] = ()


def covered(samples: int, limit: Array | None) -> int:
    """How many samples a launch covers now."""
    return samples if limit is None else min(max(int(on_host(limit)[0]), 0), samples)


class Foreign(NamedTuple):
    """Python code, for the thread that started the run. If it raises, what waits does not run.

    On a device, a backend may call it once instead, and replay the work that it sends there. That
    is unless it is `eager`, or has a `stream`.

    Attributes:
        call: The code.
        name: Its name in errors.
        arrays: The arrays that it is known to touch.
        eager: Whether it must be called at every run.
        stream: The stream of its own that it sends its work to, if any.
        graph: A graph that some library has captured. With one, there is nothing to call.
        after: The indices of the commands in its list that it waits for.

    Examples:
        >>> Foreign(lambda: print("saved"), name="save", eager=True).call()
        saved
    """

    call: Callable[[], object]
    name: str = ""
    arrays: Sequence[Array] = ()
    eager: bool = False
    stream: object = None
    graph: object = None
    after: tuple[int, ...] = ()


class If(NamedTuple):
    """Runs some commands unless a guard is zero by then.

    Attributes:
        guard: An array of one element.
        body: The commands, of which there is at least one.
        after: The indices of the commands in its list that it waits for.

    Examples:
        >>> import numpy as np
        >>> from hawk.backend import Cache, ControlBlock
        >>> from hawk.interpreter import NumPyBackend
        >>> skipped = If(np.array([0]), [Foreign(lambda: print("first"))])
        >>> taken = If(np.array([1]), [Foreign(lambda: print("second"))])
        >>> replay = NumPyBackend().replay([skipped, taken], ControlBlock(), Cache(), None)
        >>> _ = replay.start(1), replay.wait(60)
        second
    """

    guard: Array
    body: Sequence[Command]
    after: tuple[int, ...] = ()


class While(NamedTuple):
    """Runs some commands again and again, while a guard is not zero.

    Attributes:
        guard: An array of one element.
        body: The commands of one pass.
        limit: The most passes that it makes.
        tally: Two int64s that it sets: the passes begun, and whether the limit ended the loop.
        after: The indices of the commands in its list that it waits for.

    >>> import numpy as np
    >>> from hawk.backend import Cache, ControlBlock
    >>> from hawk.interpreter import NumPyBackend
    >>> loop = While(np.array([1]), [Foreign(lambda: None)], limit=5, tally=np.zeros(2, np.int64))
    >>> replay = NumPyBackend().replay([loop], ControlBlock(), Cache(), None)
    >>> replay.start(1)
    >>> replay.wait(60), loop.tally
    (True, array([5, 1]))
    """

    guard: Array
    body: Sequence[Command]
    limit: int
    tally: Array
    after: tuple[int, ...] = ()


Command = Launch | Foreign | If | While


class Replay(Protocol):
    """Commands made ready to run. It runs any number of times, one run at a time.

    Where a run takes microseconds and cannot fail, an attribute `at_once` may hold a builtin that
    makes one whole run without releasing the GIL.

    Examples:
        >>> from hawk.backend import Cache, ControlBlock
        >>> from hawk.interpreter import NumPyBackend
        >>> commands = [Foreign(lambda: print("run"))]
        >>> replay = NumPyBackend().replay(commands, ControlBlock(), Cache(), None)
        >>> _ = replay.start(2), replay.wait(60)
        run
        run
    """

    def start(self, times: int) -> None:
        """Begins a run.

        Args:
            times: How often the run goes through the commands, which is at least once.
        """

    def wait(self, seconds: float) -> bool:
        """Waits as `Task.wait` does, makes the foreign calls, and lets through whatever they raise.

        Args:
            seconds: About how long the call may take at most, apart from the foreign calls.

        Returns:
            Whether no run is in progress.
        """

    def culprit(self) -> Launch | None:
        """Finds the launch whose fault ended the latest run.

        Returns:
            That launch. The answer means nothing unless the control block holds a fault.
        """


class Jump(NamedTuple):
    """Go on at `target`: always, or if there is a guard, only when it is zero."""

    target: int
    guard: Array | None = None


class Enter(NamedTuple):
    """Clear a loop's tally."""

    loop: While


class Pass(NamedTuple):
    """Count a pass of a loop. At its limit, note that and go on at `target`."""

    target: int
    loop: While

    def take(self, following: int) -> int:
        """Takes the step from Python, and gives the next: `following`, or else `target`."""
        tally = self.loop.tally
        if tally[0] >= self.loop.limit:
            tally[1] = 1
            return self.target
        tally[0] += 1
        return following


Step = Command | Jump | Enter | Pass


def linear(
    commands: Sequence[Command], is_whole: Callable[[Command], bool] = lambda command: False
) -> list[Step]:
    """The commands in order, with jumps in place of the conditionals that are not kept whole."""
    steps: list[Step] = []
    stack: list[tuple[Iterator[Command], If | While | None, int]] = [(iter(commands), None, 0)]
    while stack:
        rest, owner, test = stack[-1]
        command = next(rest, None)
        if isinstance(command, Launch | Foreign) or (command and is_whole(command)):
            steps.append(command)
        elif isinstance(command, If | While):
            if isinstance(command, While):
                steps.append(Enter(command))
            stack.append((iter(command.body), command, len(steps)))
            steps.append(Jump(0))  # its target is set at the body's end
            if isinstance(command, While):
                steps.append(Pass(0, command))
        else:
            stack.pop()
            if isinstance(owner, While):
                steps.append(Jump(test))
                steps[test + 1] = Pass(len(steps), owner)
            if owner is not None:
                steps[test] = Jump(len(steps), owner.guard)
    return steps
