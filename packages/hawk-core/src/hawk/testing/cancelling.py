"""A case that cancels a run in the middle of one long sample, as Ctrl-C does."""

import time
from collections.abc import Iterator

import numpy as np

from hawk.arrays import on_host
from hawk.backend import Arguments, ControlBlock, Task
from hawk.backend.driving import drive
from hawk.interpreter.task import Interpreted
from hawk.ir import parse
from hawk.testing.fences import Fenced
from hawk.testing.judging import Case, Mismatch
from hawk.testing.subject import Subject

# No compiler can skip these iterations.
LONG = """program long {
  input limit: i64
  result iterations: i64
  result mixed: i64
  %limit: i64 = load() <limit[0]>
  %iterations: i64, %mixed: i64 = loop(%limit, i64(1)) as (%iteration: i64, %old: i64) {
    %scaled: i64 = mul(%old, i64(31))
    %new: i64 = xor(%scaled, %iteration)
    yield(bool(True), %new)
  }
  store iterations[0] = %iterations
  store mixed[0] = %mixed
}"""

# In seconds: when a run is cancelled, and how long one may last that ends by itself all the same.
_DELAY, _PATIENCE = 0.1, 3.0
_UNTOUCHED = -1


def _cancelled(on: Subject) -> None:
    """Cancels ever longer runs. An endless one would hang a backend that ignores `cancel`."""
    program = parse(LONG)
    executable, control, limit = on.compiled(program), ControlBlock(), 1
    # The interpreter is Python on the caller's thread, so a signal stops it.
    while not isinstance(executable, Interpreted):
        given = {"limit": limit, "iterations": _UNTOUCHED, "mixed": _UNTOUCHED}
        arrays = {name: np.full(1, value, np.int64) for name, value in given.items()}
        placed = {name: Fenced(on.device, array).array for name, array in arrays.items()}
        seconds = _cut_short(executable.bind(Arguments(placed, 1, 0, control, on.device)), control)
        iterations, mixed = (int(on_host(placed[name])[0]) for name in ("iterations", "mixed"))
        if control.cancel and iterations == mixed == _UNTOUCHED:
            break
        if iterations != limit:
            raise Mismatch(
                f"a sample of {limit} iterations ended with the count {iterations}; "
                "one that `cancel` cuts short must store nothing, and any other its results"
            )
        if seconds > _PATIENCE:
            raise Mismatch(
                f"a run that was to be cancelled after {_DELAY} s went on to its end; poll "
                "`cancel` in every loop, and let `wait` return while the run goes on"
            )
        limit *= 3
    on.launch(program, 3, {"limit": [0, 5, 40]})  # the backend must still work


def _cut_short(task: Task, control: ControlBlock) -> float:
    """Runs a task, and cancels it if it lasts. Gives the seconds until it has ended."""
    start = time.monotonic()

    def watch(_: int) -> None:
        control.cancel = time.monotonic() - start > _DELAY

    drive(task, (0, 1), control, watch)
    return time.monotonic() - start


def cases() -> Iterator[Case]:
    yield Case("control/cancel", _cancelled)
