"""The limits that Linux's control groups, and so containers, put on this process."""

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path


def limits(controller: str, old_files: Sequence[str], root: str = "/") -> Iterator[list[str]]:
    """Yields the words of each enclosing group's limit. Version 1 has them in `old_files`."""
    for line in _read(Path(root, "proc/self/cgroup")).splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers and controller not in controllers.split(","):
            continue
        # In a container the mount may start at any of the group's ancestors.
        for path in (Path(group.lstrip("/")), *Path(group.lstrip("/")).parents):
            folder = Path(root, "sys/fs/cgroup", controller if controllers else "", path)
            files = old_files if controllers else [f"{controller}.max"]
            yield [word for file in files for word in _read(folder / file).split()]


@functools.cache
def most_memory(root: str = "/") -> int:
    """Gives the bytes of main memory that this process could have at best."""
    found = limits("memory", ["memory.limit_in_bytes"], root)
    sizes = [int(word) for words in found for word in words if word.isdecimal()]
    with contextlib.suppress(AttributeError, OSError, ValueError):  # Windows cannot say
        sizes.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return min(sizes, default=2**63 - 1)


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except (OSError, UnicodeError):
        return ""
