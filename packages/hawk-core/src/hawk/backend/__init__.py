"""What a backend implements, and what it is given.

A plugin names a module in the entry-point group `hawk`. That module has a pluggy hook,
`hawk_backends()`, which returns its `Backend`s. It is imported whenever a backend is chosen, so it
leaves heavy imports to `compile`. Its hook `hawk_array_libraries()` may return `ArrayLibrary`s.

`REQUIRED` names the operations that every backend implements. The manual's page on plugins says
what each means.
"""

from hawk.backend import commands
from hawk.backend.commands import Replay
from hawk.backend.control import ControlBlock
from hawk.backend.device import Device, DeviceArray
from hawk.backend.libraries import ArrayLibrary
from hawk.backend.protocol import PROTOCOL, Backend
from hawk.backend.tasks import Arguments, Executable, Task, ThreadedTask
from hawk.ir.dumping import dump
from hawk.ir.operations import REQUIRED
from hawk.system.cache import Cache

__all__ = [
    "PROTOCOL",
    "REQUIRED",
    "Arguments",
    "ArrayLibrary",
    "Backend",
    "Cache",
    "ControlBlock",
    "Device",
    "DeviceArray",
    "Executable",
    "Replay",
    "Task",
    "ThreadedTask",
    "commands",
    "dump",
]
