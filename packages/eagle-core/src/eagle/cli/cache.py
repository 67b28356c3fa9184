"""`eagle cache`: shows and clears the compiled code on disk."""

import os
from pathlib import Path

from hawk.backend import Cache
from hawk.system import eviction


def run(action: str | None) -> int:
    """Describes the cache, or empties it if the action is "clear"."""
    folder = Cache().folder
    if action == "clear":
        contents = _contents(folder)
        eviction.clear(folder)
        print(f"Removed {contents} from {folder}")
    else:
        print(describe(folder))
    return 0


def describe(folder: Path) -> str:
    """Says in one line where the cache is, what is in it, and whether it can take more."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    holding = f"{folder}: {_contents(folder)}"
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return f"{holding}, of at most {eviction.size_bound() / 1e6:,g} MB"
    remedy = "set HAWK_CACHE_DIR to a folder that can"
    return f"{holding}; it cannot be written, so each process compiles anew; {remedy}"


def _contents(folder: Path) -> str:
    sizes = [entry.size for entry in eviction.entries_in(folder)]
    noun = "entry" if len(sizes) == 1 else "entries"
    return f"{len(sizes):,} {noun} ({sum(sizes) / 1e3:,.0f} kB)"
