"""`eagle cache`: shows and clears the compiled code on disk."""

import argparse
import os

from hawk.system import eviction
from hawk.system.cache import Cache
from hawk.system.files import clear_drafts

SUMMARY = "show or clear the cache of compiled kernels"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Show where compiled kernels are kept and how much room they take. "
        "HAWK_CACHE_DIR chooses the folder, and HAWK_CACHE_SIZE bounds its size."
    )
    parser.add_argument(
        "action",
        nargs="?",
        choices=["clear"],
        help="delete the entries, and nothing else in the folder; kernels then compile again",
    )


def run(options: argparse.Namespace) -> int:
    cache = Cache()
    if options.action == "clear":
        contents = _contents(cache)
        for path in cache.entries():
            path.unlink(missing_ok=True)
        clear_drafts(cache.folder)
        print(f"Removed {contents} from {cache.folder}")
    else:
        print(describe(cache))
    return 0


def describe(cache: Cache) -> str:
    """One line: the folder, what is in it, and whether it can take more."""
    nearest = next(path for path in (cache.folder, *cache.folder.parents) if os.path.exists(path))
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return f"{cache.folder}: {_contents(cache)}, of at most {eviction.size_bound() / 1e6:,g} MB"
    return (
        f"{cache.folder}: {_contents(cache)}; it cannot be written, so each process compiles "
        "anew; set HAWK_CACHE_DIR to a folder that can"
    )


def _contents(cache: Cache) -> str:
    sizes = [entry.size for entry in eviction.entries_in(cache.folder)]
    return (
        f"{len(sizes):,} {'entry' if len(sizes) == 1 else 'entries'} ({sum(sizes) / 1e3:,.0f} kB)"
    )
