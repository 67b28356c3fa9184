"""The backend protocol: compile a program, bind it to arrays, and run it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hawk.backend.commands import Command, Foreign, Launch
from hawk.backend.control import ControlBlock
from hawk.backend.device import Device, DeviceArray
from hawk.backend.walker import Walker
from hawk.errors import BadValue
from hawk.ir.nodes import Program
from hawk.ir.types import Array
from hawk.system.cache import Cache

#: The version of this protocol. A backend states the one that it was written for.
PROTOCOL = 1


class Arguments(NamedTuple):
    """All that a launch works on. It has been checked, and it outlives the task.

    Each slot has an array of exactly its type, with any strides and any alignment. Its axes are
    those of a table or series, then the slot's shape, and last the samples, unless they share it.
    A mutable table is aligned. An array that is written overlaps no other, unless that has the
    very same layout and is no read-only table or series. Between launches a param's array may
    be written, but no array is replaced.
    """

    arrays: Mapping[str, Array]
    samples: int
    first_sample: int
    control: ControlBlock
    #: Off the host: the device, where all the arrays but the params lie.
    device: Device | None = None


class Task(Protocol):
    """A program bound to its arguments. It runs any number of times, one run at a time."""

    def start(self, step: int, count: int) -> None:
        """Begin a run over the first `count` samples, where the operation `step` gives `step`."""

    def wait(self, seconds: float) -> bool:
        """Whether no run is in progress, after waiting or working for about `seconds` at most.

        The caller sees signals only in between. To stop a run it sets `cancel`, and waits on.
        """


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


class Executable(Protocol):
    """A compiled program. Many threads may bind it at once."""

    def bind(self, arguments: Arguments) -> Task: ...


class Backend(ABC):
    """A way to run programs. It must give the interpreter's bits: `hawk.testing` checks."""

    #: The `PROTOCOL` that it implements.
    protocol: int
    #: Its name in `targets=`.
    target: str
    #: What it runs on, such as "cpu".
    device: str
    #: The labels of the ways in which it can run a stage of a graph, the usual one first.
    schedules: tuple[str, ...] = ("work_share",)
    #: Of the backends that own the arrays, the highest runs. At 0 or less it runs only when
    #: it is named, or when none above 0 owns them.
    priority: int = 0
    #: The optional operations that it implements: "print", "most", and any routine. The core
    #: expands the others.
    native: frozenset[str] = frozenset()

    def unavailable(self) -> str | None:
        """Why it cannot run on this machine and what to install, or None if it can."""
        return None

    def cannot_compile(self) -> str | None:
        """As `unavailable`, for compiling alone, which may need no device."""
        return self.unavailable()

    def details(self) -> Mapping[str, str]:
        """Facts about this machine, for `eagle doctor`."""
        return {}

    def owns(self, array: object) -> bool:
        """Whether it can use an array where it lies. The default is any array in main memory."""
        return is_in_main_memory(array)

    def view(self, array: object) -> DeviceArray:
        """Off the host: an array that it owns, with no copy."""
        raise NotImplementedError

    def default_device(self) -> Device | None:
        """Off the host: where it runs when it is named and no array is on a device."""
        return None

    def schedule(self, command: Command) -> str:
        """Which of `schedules` a command has. In a stage, the last in that order counts."""
        if isinstance(command, Foreign) and command.graph is not None:
            raise BadValue(
                f"eagle.Graph.build: {command.name!r} is a captured graph, which is work for a "
                f"GPU, and this graph runs on {self.device!r}; call its code in eagle.graph.opaque"
            )
        return self.schedules[0]

    @abstractmethod
    def compile(self, program: Program, cache: Cache) -> Executable:
        """Compile a verified program with no `FLOAT`, `check`, `draw`, or routine that it lacks."""

    def replay(
        self,
        commands: Sequence[Command],
        control: ControlBlock,
        cache: Cache,
        device: Device | None,
    ) -> Replay:
        """Prepare commands whose launches all share `control`. By default Python walks them."""
        return Walker(commands, control)


def is_in_main_memory(array: object) -> bool:
    """By DLPack's word, where the array speaks it. Device 1 is the CPU, and 3 is pinned there."""
    if isinstance(array, np.ndarray | DeviceArray):
        return not isinstance(array, DeviceArray)
    if device := getattr(type(array), "__dlpack_device__", None):
        return bool(device(array)[0] in (1, 3))
    # An object's own `__dir__` may compute, and fail, as that of a pandas column does.
    interfaces = [name for name in object.__dir__(array) if name.endswith("_array_interface__")]
    return all(name == "__array_interface__" for name in interfaces)
