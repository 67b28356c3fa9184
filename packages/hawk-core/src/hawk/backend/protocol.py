"""The backend protocol: compile a program, bind it to arrays, and run it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from hawk.backend.commands import Command, Foreign, Replay
from hawk.backend.control import ControlBlock
from hawk.backend.device import Device, DeviceArray, is_in_main_memory
from hawk.backend.tasks import Executable
from hawk.backend.walker import Walker
from hawk.errors import BadValue
from hawk.ir.nodes import Program
from hawk.system.cache import Cache

#: The version of this protocol. A backend states the one that it was written for.
PROTOCOL = 1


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
