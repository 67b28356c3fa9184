"""Waits for a task or a replay, so that Ctrl-C stops it and no thread outlives its memory."""

import contextlib
from collections.abc import Callable

from hawk.backend.commands import Replay
from hawk.backend.control import ControlBlock
from hawk.backend.tasks import Task

# Python sees no signal during a native call, so it waits in slices.
SLICE = 0.05
# A second signal can cut any wait short. Threads may then still be at work, so their memory stays.
_unfinished: dict[int, Task | Replay] = {}


def drive(
    work: Task | Replay,
    start: tuple[int, ...],
    control: ControlBlock,
    watch: Callable[[int], None] | None = None,
) -> None:
    """Starts a task or a replay, and waits for its end. Ctrl-C or any error stops it first."""
    if (key := id(work)) in _unfinished:
        _stop(work, control)
    control.reset()
    _unfinished[key] = work
    try:
        work.start(*start)
        while not work.wait(SLICE):
            if watch:
                watch(control.progress)
    except BaseException:
        control.cancel = 1  # before any call, at which Python could raise again
        _stop(work, control)
        raise
    del _unfinished[key]


def _stop(work: Task | Replay, control: ControlBlock) -> None:
    control.cancel = 1
    while id(work) in _unfinished:
        with contextlib.suppress(KeyboardInterrupt):
            if work.wait(SLICE):
                del _unfinished[id(work)]
