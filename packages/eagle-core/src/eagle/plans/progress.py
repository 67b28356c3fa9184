"""The progress bar of a long run."""

import sys
import time
from typing import Any, Self

from hawk.running import Job

# Unless it is asked for, a bar appears only once a run has taken this many seconds.
_PATIENCE = 2.0


class Progress:
    """Counts a job's finished samples. tqdm is imported only if a bar is really shown."""

    def __init__(self, name: str, job: Job, wanted: bool | None) -> None:
        self.name, self.arguments = name, job.arguments
        self.is_wanted = _is_interactive() if wanted is None else wanted
        self.due = time.monotonic() + (0 if wanted else _PATIENCE)
        self.bar: Any = None

    def __enter__(self) -> Self:
        self.show(0)
        return self

    def __exit__(self, *_: object) -> None:
        self.show(self.arguments.control.progress)
        if self.bar is not None:
            self.bar.close()

    def show(self, done: int) -> None:
        if self.bar is None and self.is_wanted and time.monotonic() >= self.due:
            from tqdm import tqdm

            total = self.arguments.samples
            self.bar = tqdm(total=total, initial=done, desc=self.name, unit=" samples", miniters=0)
        if self.bar is not None:
            self.bar.update(done - self.bar.n)


def _is_interactive() -> bool:
    try:
        return "ipykernel" in sys.modules or sys.stderr.isatty()
    except (AttributeError, ValueError):  # there is no stderr, or it is closed
        return False
