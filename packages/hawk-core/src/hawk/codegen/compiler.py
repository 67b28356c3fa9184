"""Runs a native compiler so that Ctrl-C, `fork` and exit are safe while it works.

Python sees no signal during a native call. Between two, a KeyboardInterrupt could leave one of the
compiler's locks held, or an object with two owners. So the compiler never runs on its caller's
thread. A long compile has a process of its own, which unlike a thread can be stopped.
"""

import atexit
import contextlib
import marshal
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from hawk.backend import ControlBlock, ThreadedTask
from hawk.backend.driving import SLICE
from hawk.errors import BackendError
from hawk.system import forks

if TYPE_CHECKING:
    from subprocess import Popen

__all__ = ["lock", "run_on_thread", "translate"]

T = TypeVar("T")

#: A text of this length takes about a second, beside which the start of a process is little.
_LONG_TEXT = 500_000

# It needs only the function's file, and ends as soon as its parent closes the pipe or dies.
_CHILD = """
import marshal, os, runpy, sys, threading
sys.path[:], file, name, arguments = marshal.load(sys.stdin.buffer)
threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
sys.stdout.buffer.write(marshal.dumps(runpy.run_path(file)[name](*arguments)))
sys.stdout.flush()
os._exit(0)
"""

#: Held around each use of a compiler. A child of `fork` would inherit the compiler's locks held.
lock = forks.lock


def _locked(work: Callable[[], T]) -> T:
    with lock:
        return work()


# Exit destroys the compiler's globals, so it waits for a compile that Ctrl-C has left running.
atexit.register(_locked, int)


def run_on_thread(work: Callable[[], T]) -> T:
    """Calls `work` on a new thread, under the lock. After Ctrl-C it goes on to its end, unseen."""
    return _wait_for_thread(partial(_locked, work))


def translate(emit: Callable[..., bytes], text: str, *options: object) -> bytes:
    """Calls `emit(text, *options)` on a thread, or for a long text in a child process.

    The file of `emit` must run on its own, and the options must be values that `marshal` takes.
    """
    if len(text) >= _LONG_TEXT and (code := _in_a_process(emit, text, *options)):
        return code
    return run_on_thread(partial(emit, text, *options))


def _wait_for_thread(work: Callable[[], T]) -> T:
    """Calls `work` on a new thread, and waits for it in slices between which signals arrive."""
    # No other thread could do it at exit, nor in a hook of `fork`, where this one has the lock.
    if sys.is_finalizing() or lock._is_owned():  # type: ignore[attr-defined]
        return work()
    results: list[T] = []
    task = ThreadedTask(lambda *_: results.append(work()), ControlBlock())
    try:
        task.start(0, 0)
    except RuntimeError:  # the system refuses another thread
        return work()
    while not task.wait(SLICE):
        pass
    return results.pop()


def _in_a_process(function: Callable[..., bytes], *arguments: Any) -> bytes | None:
    """Calls a function in a child process.

    It gives None if there is no Python to start, or if the function raised. The caller then makes
    the call itself, and meets that error.
    """
    from subprocess import DEVNULL, PIPE, Popen

    # In an application that embeds Python, the executable may be that application.
    program = os.path.basename(sys.executable or "").lower()
    if getattr(sys, "frozen", False) or not program.startswith("python"):
        return None
    path = [str(folder) for folder in sys.path]
    request = marshal.dumps((path, function.__code__.co_filename, function.__name__, arguments))
    command = [sys.executable, "-I", "-S", "-c", _CHILD]
    try:
        # Under the lock, so that no fork keeps its end of the pipes open. In a session of its
        # own, so that a Ctrl-C which the caller handles does not reach it.
        with lock:
            child = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True)
    except (OSError, RuntimeError):
        return None
    try:
        answer = _wait_for_thread(partial(_ask, child, request))
    except BaseException:
        child.kill()
        raise
    if child.returncode < 0:
        raise BackendError(
            f"the compiler's process was ended by signal {-child.returncode}, perhaps for want of "
            "memory; free some, or split the work among several kernels"
        )
    with contextlib.suppress(EOFError, ValueError, TypeError):
        return bytes(marshal.loads(answer))
    return None


def _ask(child: "Popen[bytes]", request: bytes) -> bytes:
    """Sends a request to the child, and reads its answer."""
    assert child.stdin and child.stdout
    with contextlib.suppress(OSError), child:  # which closes the pipes, and waits for its end
        child.stdin.write(request)
        child.stdin.flush()
        return child.stdout.read()
    return b""
