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
from hawk.ir.types import Array

__all__ = ["Command", "Foreign", "If", "Launch", "While"]


class Launch(NamedTuple):
    """One run of a program. Its step is `launches[0]`, an int64, which then grows by one.

    If it reports a fault, no command that waits for it may run. With a `limit`, which is one
    int64, int32 or uint32, it covers only as many samples as that says when it begins.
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
    is unless it is `eager`, or sends its work to a `stream` of its own. With a `graph`, which some
    library has captured, there is nothing to call. `arrays` are those that it is known to touch.
    """

    call: Callable[[], object]
    name: str = ""
    arrays: Sequence[Array] = ()
    eager: bool = False
    stream: object = None
    graph: object = None
    after: tuple[int, ...] = ()


class If(NamedTuple):
    """Runs `body`, which is never empty, unless `guard[0]` is zero by then."""

    guard: Array
    body: Sequence[Command]
    after: tuple[int, ...] = ()


class While(NamedTuple):
    """Runs `body` while `guard[0]` is not zero, `limit` times at most.

    `tally` is two int64s: the passes begun, and whether the limit ended the loop.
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
    """

    def start(self, times: int) -> None:
        """Begin a run that goes through the commands `times` times, which is at least once."""

    def wait(self, seconds: float) -> bool:
        """As `Task.wait`. It makes the foreign calls, and lets through whatever they raise."""

    def culprit(self) -> Launch | None:
        """The launch that reported the fault which ended the latest run."""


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
