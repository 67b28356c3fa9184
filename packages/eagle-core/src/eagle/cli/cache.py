"""`eagle cache`: shows and clears the compiled code on disk."""

import os

from hawk.system import eviction
from hawk.system.cache import Cache
from hawk.system.files import clear_drafts


def run(action: str | None) -> int:
    """Describes the cache, or empties it if the action is "clear"."""
    cache = Cache()
    if action == "clear":
        contents = _contents(cache)
        for path in cache.entries():
            path.unlink(missing_ok=True)
        clear_drafts(cache.folder)
        print(f"Removed {contents} from {cache.folder}")
    else:
        print(describe(cache))
    return 0


def describe(cache: Cache) -> str:
    """Says in one line where the cache is, what is in it, and whether it can take more."""
    nearest = next(path for path in (cache.folder, *cache.folder.parents) if os.path.exists(path))
    holding = f"{cache.folder}: {_contents(cache)}"
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return f"{holding}, of at most {eviction.size_bound() / 1e6:,g} MB"
    remedy = "set HAWK_CACHE_DIR to a folder that can"
    return f"{holding}; it cannot be written, so each process compiles anew; {remedy}"


def _contents(cache: Cache) -> str:
    sizes = [entry.size for entry in eviction.entries_in(cache.folder)]
    noun = "entry" if len(sizes) == 1 else "entries"
    return f"{len(sizes):,} {noun} ({sum(sizes) / 1e3:,.0f} kB)"
