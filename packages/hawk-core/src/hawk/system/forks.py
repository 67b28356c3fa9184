"""Makes `fork` safe while other threads use hawk. The child has none of those threads."""

import os
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType

__all__ = ["in_child"]

#: `fork` waits for this. Hold it around work whose own locks a child must not inherit held.
lock = threading.RLock()

#: The packages whose imports `fork` waits for: the cores, and their plugins as they are found.
packages = {"hawk", "eagle"}
# In seconds. An import may itself be waiting for the thread that forks.
_PATIENCE = 10


def in_child(mend: Callable[[], object]) -> None:
    """Has each child call `mend` first."""
    if hasattr(os, "register_at_fork"):  # Windows has no `fork`
        os.register_at_fork(after_in_child=mend)


def _wait_for_our_imports() -> None:
    """Takes the lock at a moment when no other thread is loading something for us.

    Most of our modules load at their first use. A child would find one of those half made, under a
    lock of Python's that nobody releases.
    """
    lock.acquire()
    deadline, caller = time.monotonic() + _PATIENCE, threading.get_ident()
    while time.monotonic() < deadline:
        others = (frame for thread, frame in sys._current_frames().items() if thread != caller)
        if not any(map(_is_loading, others)):
            return
        threading.Condition(lock).wait(0.001)


def _is_loading(frame: FrameType | None) -> bool:
    """Whether a stack is in an import of one of our modules, or in one that our code began."""
    is_importing = False
    while frame:
        is_ours = str(frame.f_globals.get("__name__")).partition(".")[0] in packages
        if is_ours and (is_importing or frame.f_code.co_name == "<module>"):
            return True
        is_importing = is_importing or frame.f_code.co_filename.startswith("<frozen importlib")
        frame = frame.f_back
    return False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_wait_for_our_imports, after_in_parent=lock.release, after_in_child=lock.release
    )
