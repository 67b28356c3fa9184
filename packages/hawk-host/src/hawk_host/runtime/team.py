"""The lasting team of worker threads.

They are native threads that never hold the GIL, made and parked with CPython's portable thread
functions. An idle one soon sleeps on a lock. Each launch borrows workers of its own, so that one
that never ends holds up no other.
"""

import ctypes
from functools import partial
from itertools import compress
from typing import Any

from hawk import get_num_threads
from hawk.errors import BackendError
from hawk.system import forks
from hawk_host.codegen.abi import Mailbox
from hawk_host.runtime.native import Runtime


def _python(name: str, result: Any, *parameters: Any) -> Any:
    """A function of CPython's C API."""
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


_pointer, _int = ctypes.c_void_p, ctypes.c_int
_new_lock = _python("PyThread_allocate_lock", _pointer)
_free_lock = _python("PyThread_free_lock", None, _pointer)
_acquire = _python("PyThread_acquire_lock_timed", _int, _pointer, ctypes.c_longlong, _int)
_release = _python("PyThread_release_lock", None, _pointer)
_start_thread = _python("PyThread_start_new_thread", ctypes.c_long, _pointer, _pointer)

# Some tens of microseconds: about what it costs to sleep and be woken.
_SPINS = 10_000
_END = 1 << 30  # past any list's end, where a slice appends without a call
_REFUSED = -1

_idle: list["Worker"] = []
# A thread reads its mailbox until it ends, whatever became of the launch that borrowed it.
_living: set["Worker"] = set()
forks.in_child(_idle.clear)  # a child has none of the threads


class Worker:
    """A native thread, and the mailbox by which it is given work."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        functions = (ctypes.cast(function, _pointer).value for function in (_acquire, _release))
        self.mailbox = Mailbox(_new_lock(), _new_lock(), *functions)
        self.address = ctypes.addressof(self.mailbox)
        for lock in (self.mailbox.wake, self.mailbox.done):
            _acquire(lock, 0, 0)
        #: Tells its thread to end. No Python runs first, so no Ctrl-C can come before it.
        self.dismiss = partial(runtime.assign, self.address, None, None, 0)

    def start(self, borrowed: list["Worker"]) -> None:
        """Starts its thread and joins `borrowed`, in one statement that runs no Python."""
        starts = map(_start_thread, [self.runtime.addresses["serve"]], [self.address])
        joining = compress([self], map(_REFUSED.__ne__, starts))
        _living.add(self)
        borrowed += joining
        if self not in borrowed:
            self._free()
            raise BackendError("the system refuses another thread; lower HAWK_NUM_THREADS")

    def assign(self, function: str, record: ctypes.Structure, rank: int = 0) -> None:
        """Has it call a function of the runtime, with no bound on the work."""
        address = self.runtime.addresses[function]
        self.runtime.assign(self.address, address, ctypes.addressof(record), rank)

    def wait(self, seconds: float) -> bool:
        """Whether it is idle, after that long at most."""
        return bool(self.runtime.await_(self.address, int(seconds * 1e6)))

    def retire(self) -> None:
        """Waits for a dismissed worker's end."""
        while not self.wait(1):
            pass
        self._free()

    def _free(self) -> None:
        for lock in (self.mailbox.wake, self.mailbox.done):
            _release(lock)
            _free_lock(lock)
        _living.remove(self)


# Python switches threads and raises KeyboardInterrupt only at calls and loops. These move a worker
# from list to list with neither, so that it is never in both, and never lost.


def borrow(runtime: Runtime, borrowed: list[Worker], *, spins: bool = False) -> None:
    """Adds a worker to the end of `borrowed`. With `spins`, either side spins before it sleeps."""
    if _idle:
        borrowed += _idle[-1:]
        del _idle[-1]
    else:
        Worker(runtime).start(borrowed)
    borrowed[-1].mailbox.spins = _SPINS if spins else 0


def give_back(borrowed: list[Worker]) -> None:
    """Lets the last of `borrowed`, which is idle, sleep. Those beyond the team's size end."""
    _idle[_END:] = borrowed[-1:]  # where the next launch looks first, since it may still be awake
    del borrowed[-1]
    # Only after the last of them: to learn the team's size takes a system call.
    while not borrowed and len(_idle) > 1 and _idle[get_num_threads() :]:
        surplus = _idle[0]
        del _idle[0]
        surplus.dismiss()
        surplus.retire()
