"""How many threads a launch on the CPU may use."""

import functools
import math
import os
from contextvars import ContextVar
from numbers import Integral

from hawk.errors import BadValue
from hawk.system import cgroups

_VARIABLE = "HAWK_NUM_THREADS"
_MOST = 4096
_chosen: int | None = None
#: Overrides the count within one task of another library's pool, which has its own parallelism.
within_task: ContextVar[int | None] = ContextVar("within_task", default=None)


def set_num_threads(count: int | None) -> None:
    """Sets how many threads a launch on the CPU uses, from the next launch on.

    Args:
        count: From 1 to 4,096, or None for the default again.

    Examples:
        >>> set_num_threads(None)
    """
    global _chosen
    _chosen = None if count is None else _checked(count, "the count given to set_num_threads")


def get_num_threads() -> int:
    """Tells how many threads a launch on the CPU uses.

    Returns:
        What `set_num_threads` set, else `HAWK_NUM_THREADS`, else the CPUs that we may use.

    Examples:
        >>> get_num_threads() >= 1
        True
    """
    if count := within_task.get() or _chosen:
        return count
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
    """Counts the CPUs that the tightest cgroup around this process allows, rounded up."""
    quotas = [_MOST]
    for words in cgroups.limits("cpu", ("cpu.cfs_quota_us", "cpu.cfs_period_us"), root):
        match words:
            case [quota, period] if quota.isdecimal() and period.isdecimal() and int(period):
                quotas.append(max(1, math.ceil(int(quota) / int(period))))
    return min(quotas)
