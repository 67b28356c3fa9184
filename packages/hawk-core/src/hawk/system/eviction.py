"""Keeps a cache's folder within its bound, by deleting the entries that were used longest ago.

An entry's time of modification is that of its last use. No lock is needed: whoever finds an entry
gone builds it again, and a reader that has it open keeps it.
"""

import contextlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from hawk.errors import BadValue
from hawk.system.files import clear_drafts

__all__ = ["clear", "entries_in", "size_bound"]

#: The most entries, however small they are. Each process that compiles looks at them all.
MOST_ENTRIES = 10_000

_VARIABLE, _DEFAULT = "HAWK_CACHE_SIZE", "1GB"
_ENTRY = re.compile(r"[0-9a-f]{64}\.hawk")
_SIZE = re.compile(r"(\d{1,20}(?:\.\d+)?(?:e\d\d?)?) ?(?:([kmgt])(i?))?b?", re.ASCII)
# A full folder is trimmed to this share of its bound, so that the next writes fit.
_TRIMMED = 0.9
# Each write pays for a look at this many entries, so a larger folder is surveyed less often.
_ENTRIES_PER_WRITE = 100


class Entry(NamedTuple):
    last_use: int
    size: int
    path: str


#: By folder and bound: the bytes and the entries that we may write before the next survey.
_allowances: dict[tuple[Path, int], tuple[int, int]] = {}


def size_bound() -> int:
    """Gives the most bytes that a cache's entries may take."""
    text = os.environ.get(_VARIABLE, "").strip() or _DEFAULT
    if not (match := _SIZE.fullmatch(text.lower())):
        raise BadValue(f"{_VARIABLE} is {text!r}; give a size such as 500MB or 2GB, or 0 for none")
    number, prefix, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix or " "))


def entries_in(folder: Path) -> list[Entry]:
    """Lists a folder's entries, the least recently used first. Its other files are not ours."""
    entries = []
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as files:
        for file in files:
            if _ENTRY.fullmatch(file.name) and file.is_file():
                with contextlib.suppress(FileNotFoundError):  # another process has just evicted it
                    facts = file.stat()
                    entries.append(Entry(facts.st_mtime_ns, facts.st_size, file.path))
    return sorted(entries)


def clear(folder: Path) -> None:
    """Deletes a folder's entries, and the drafts whose writers are gone."""
    for entry in entries_in(folder):
        Path(entry.path).unlink(missing_ok=True)
    clear_drafts(folder)


def note_use(path: Path) -> None:
    """Marks an entry as the most recently used."""
    with contextlib.suppress(OSError):  # a read-only cache still serves
        os.utime(path)


def note_write(path: Path, size: int, bound: int) -> None:
    """Evicts other entries if this new one has taken its folder past the bound."""
    key = path.parent, bound
    room, writes = _allowances.pop(key, (0, 0))
    room, writes = (room - size, writes - 1) if writes and size <= room else _trim(path, bound)
    if writes:
        _allowances[key] = room, writes


def _trim(newest: Path, bound: int) -> tuple[int, int]:
    """Surveys the newest entry's folder, evicts others if it is full, and gives the allowance."""
    entries = entries_in(newest.parent)
    total, count = sum(entry.size for entry in entries), len(entries)
    if total > bound or count > MOST_ENTRIES:
        for entry in entries:
            if total <= _TRIMMED * bound and count <= _TRIMMED * MOST_ENTRIES:
                break
            if entry.path != str(newest):
                with contextlib.suppress(OSError):  # gone already, or open on Windows
                    os.unlink(entry.path)
                total, count = total - entry.size, count - 1
    return bound - total, min(count // _ENTRIES_PER_WRITE, MOST_ENTRIES - count)
