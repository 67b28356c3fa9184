"""The backend protocol: compile a program, bind it to arrays, and run it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from hawk.backend.commands import Command, Foreign, Replay
from hawk.backend.control import ControlBlock
from hawk.backend.device import Device, DeviceArray, is_in_main_memory
from hawk.backend.tasks import Executable
from hawk.backend.walker import Walker
from hawk.errors import BadValue
from hawk.ir import Program
from hawk.system.cache import Cache

#: The version of this protocol. A backend states the one that it was written for.
PROTOCOL = 1


class Backend(ABC):
    """A way to run programs. It must give the interpreter's bits, which `hawk.testing` checks.

    Attributes:
        protocol: The `PROTOCOL` that it implements.
        target: Its name in `targets=`.
        device: What it runs on, such as "cpu".
        schedules: The labels of the ways in which it can run a stage of a graph, the usual one
            first.
        priority: Of the backends that own the arrays, the highest runs. At 0 or less it runs only
            when it is named, or when none above 0 owns them.
        native: The optional operations that it implements: "print", "most", and any routine. The
            core expands the others.

    Examples:
        >>> from hawk.interpreter import NumPyBackend
        >>> class Logging(Backend):
        ...     protocol, target, device = 1, "logging", "cpu"
        ...     def compile(self, program, cache):
        ...         print("compiling", program.name)
        ...         return NumPyBackend().compile(program, cache)
        >>> from hawk.ir import parse
        >>> executable = Logging().compile(parse("program empty { }"), Cache())
        compiling empty
    """

    protocol: int
    target: str
    device: str
    schedules: tuple[str, ...] = ("work_share",)
    priority: int = 0
    native: frozenset[str] = frozenset()

    def unavailable(self) -> str | None:
        """Checks that the backend can run on this machine.

        Returns:
            Why it cannot and what to install, or None if it can.

        Examples:
            >>> from hawk.interpreter import NumPyBackend
            >>> print(NumPyBackend().unavailable())
            None
        """
        return None

    def cannot_compile(self) -> str | None:
        """Checks that the backend can compile here, which may need no device.

        Returns:
            Why it cannot and what to install, or None if it can. The default is `unavailable()`.

        Examples:
            >>> from hawk.interpreter import NumPyBackend
            >>> print(NumPyBackend().cannot_compile())
            None
        """
        return self.unavailable()

    def details(self) -> Mapping[str, str]:
        """Describes this machine for `eagle doctor`.

        Returns:
            Facts by their labels. By default there are none.

        Examples:
            >>> from hawk.interpreter import NumPyBackend
            >>> class Described(NumPyBackend):
            ...     def details(self):
            ...         return {"compiler": "none"}
            >>> Described().details()
            {'compiler': 'none'}
        """
        return {}

    def owns(self, array: object) -> bool:
        """Tells whether the backend can use an array where it lies.

        Args:
            array: An array of any library.

        Returns:
            Whether it can. By default it owns every array in main memory.

        Examples:
            >>> import numpy as np
            >>> from hawk.interpreter import NumPyBackend
            >>> NumPyBackend().owns(np.zeros(3))
            True
        """
        return is_in_main_memory(array)

    def view(self, array: object) -> DeviceArray:
        """Views an array on a device. Only a backend that runs off the host implements this.

        Args:
            array: An array that it owns.

        Returns:
            The same memory, with no copy.

        >>> import numpy as np
        >>> from hawk.interpreter import NumPyBackend
        >>> class Remote(NumPyBackend):
        ...     def view(self, array):
        ...         layout = array.address, array.shape, array.dtype, None
        ...         return DeviceArray.at(*layout, device=self.default_device(), keeper=array)
        >>> from types import SimpleNamespace
        >>> Remote().view(SimpleNamespace(address=4096, shape=(3,), dtype=np.dtype("f4"))).nbytes
        12
        """
        raise NotImplementedError

    def default_device(self) -> Device | None:
        """Chooses where to run when the backend is named and no array is on a device.

        Returns:
            That device, or None for a backend that runs on the host.

        Examples:
            >>> from hawk.interpreter import NumPyBackend
            >>> print(NumPyBackend().default_device())
            None
        """
        return None

    def schedule(self, command: Command) -> str:
        """Tells how the backend would run a command.

        Args:
            command: A command of a graph.

        Returns:
            One of `schedules`. Of those in a stage, the last in that order counts.

        Raises:
            ValueError: By default, for a captured graph.

        Examples:
            >>> from hawk.interpreter import NumPyBackend
            >>> NumPyBackend().schedule(Foreign(print))
            'work_share'
        """
        if isinstance(command, Foreign) and command.graph is not None:
            raise BadValue(
                f"eagle.Graph.build: {command.name!r} is a captured graph, which is work for a "
                f"GPU, and this graph runs on {self.device!r}; call its code in eagle.graph.opaque"
            )
        return self.schedules[0]

    @abstractmethod
    def compile(self, program: Program, cache: Cache) -> Executable:
        """Compiles a program.

        Args:
            program: A verified program with no `FLOAT`, `check` or `draw`, and no routine that is
                not in `native`.
            cache: Where to keep the compiled code.

        Returns:
            The compiled program.
        """

    def replay(
        self,
        commands: Sequence[Command],
        control: ControlBlock,
        cache: Cache,
        device: Device | None,
    ) -> Replay:
        """Prepares the commands of a graph.

        Args:
            commands: The commands.
            control: The control block that all their launches share.
            cache: Where to keep any code that it compiles.
            device: Off the host, the device where their arrays lie.

        Returns:
            A replay that has not started. By default Python walks the commands.

        Examples:
            >>> from hawk.interpreter import NumPyBackend
            >>> commands = [Foreign(lambda: print("run"))]
            >>> replay = NumPyBackend().replay(commands, ControlBlock(), Cache(), None)
            >>> _ = replay.start(1), replay.wait(60)
            run
        """
        return Walker(commands, control)
