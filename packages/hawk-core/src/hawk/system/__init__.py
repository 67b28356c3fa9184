"""What any program needs of its machine: files, a cache, threads, forks and plugins."""

from hawk.system import eviction, forks
from hawk.system.cgroups import most_memory
from hawk.system.files import write_whole
from hawk.system.plugins import Plugin, conflict, load_plugins
from hawk.system.threads import within_task
from hawk.system.tracers import untraced

__all__ = [
    "Plugin",
    "conflict",
    "eviction",
    "forks",
    "load_plugins",
    "most_memory",
    "untraced",
    "within_task",
    "write_whole",
]
