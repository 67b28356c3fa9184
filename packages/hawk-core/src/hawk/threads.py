"""How many threads a launch on the CPU may use."""

import functools
import math
import os
from numbers import Integral
from pathlib import Path

from hawk.errors import BadValue

_VARIABLE = "HAWK_NUM_THREADS"
_MOST = 4096
_chosen: int | None = None


def set_num_threads(count: int | None) -> None:
    """Use `count` threads from the next launch on, or the default again if it is None."""
    global _chosen
    _chosen = None if count is None else _checked(count, "the count given to set_num_threads")


def get_num_threads() -> int:
    """What `set_num_threads` set, else `HAWK_NUM_THREADS`, else the CPUs that we may use."""
    if _chosen is not None:
        return _chosen
    if text := os.environ.get(_VARIABLE, "").strip():
        return _checked(int(text) if text.isdecimal() and len(text) < 9 else text, _VARIABLE)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, cgroup_quota())


def _checked(count: object, what: str) -> int:
    if isinstance(count, bool) or not isinstance(count, Integral) or not 1 <= int(count) <= _MOST:
        raise BadValue(f"{what} is {count!r}; make it a whole number from 1 to {_MOST}")
    return int(count)


@functools.cache
def cgroup_quota(root: str = "/") -> int:
    """The CPUs that the tightest cgroup around this process allows, rounded up."""
    quotas = [_MOST]
    for line in _read(Path(root, "proc/self/cgroup")).splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        # In a container the mount may start at any of the group's ancestors.
        for path in (Path(group.lstrip("/")), *Path(group.lstrip("/")).parents):
            folder = Path(root, "sys/fs/cgroup", "cpu" if controllers else "", path)
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            match [word for file in files for word in _read(folder / file).split()]:
                case [quota, period] if quota.isdecimal() and period.isdecimal() and int(period):
                    quotas.append(max(1, math.ceil(int(quota) / int(period))))
    return min(quotas)


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except (OSError, UnicodeError):
        return ""
