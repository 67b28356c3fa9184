"""What a backend makes of a program: an executable, which binds to arguments and gives a task."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from hawk.backend.control import ControlBlock
from hawk.backend.device import Device
from hawk.ir.types import Array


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


class Executable(Protocol):
    """A compiled program. Many threads may bind it at once."""

    def bind(self, arguments: Arguments) -> Task: ...
