"""Writes files safely beside other processes: each as a draft, which is then renamed.

A killed process leaves its draft, and a later write to that folder removes it. To tell that from a
draft in progress, its writer holds a lock on it. A shared disk may keep each machine's locks to
itself, so a draft's name begins with a mark of its machine, and other machines go by its age.
"""

import contextlib
import errno
import functools
import os
import platform
import re
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

DRAFT = re.compile(r"[0-9a-f]{32}\.hawk-part")
_DAY, _MINUTE = 86_400, 60


def write_whole(
    path: Path, fill: Callable[[BinaryIO], object], *, durable: bool, mode: int | None = None
) -> None:
    """Puts what `fill` writes at `path`. If `durable`, it is whole even after the power fails."""
    _clear_once(path.parent, os.getpid(), int(time.monotonic() // _MINUTE))
    while True:
        draft = path.with_name(f"{_machine()}{os.urandom(12).hex()}.hawk-part")
        try:
            with open(draft, "xb") as stream:
                if _lock(stream.fileno()) is False or not is_at(stream.fileno(), draft):
                    continue  # before it was locked, another process took it for abandoned
                if mode is not None:
                    draft.chmod(mode)
                fill(stream)
                stream.flush()
                if durable:
                    os.fsync(stream.fileno())
                if sys.platform == "win32":  # it renames no open file, and has no lock to keep
                    stream.close()
                return _rename(draft, path)
        except BaseException:
            with contextlib.suppress(OSError):
                draft.unlink()
            raise


def clear_drafts(folder: Path) -> None:
    """Removes a folder's drafts whose writers are gone."""
    with contextlib.suppress(OSError):
        for name in filter(DRAFT.fullmatch, os.listdir(folder)):
            with contextlib.suppress(OSError):
                _clear(folder / name)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Waits for a lock file and holds it. The system frees the lock of a process that dies."""
    while True:
        file = os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o666)
        with open(file, "rb"), _exclusive(file):
            if not is_at(file, path):
                continue  # its holder has removed the file that we were waiting on
            try:
                yield
            finally:
                with contextlib.suppress(OSError):
                    path.unlink()
            return


def is_at(file: int, path: Path) -> bool:
    """Whether an open file is still the one at `path`."""
    try:
        return os.path.samestat(os.fstat(file), path.stat())
    except FileNotFoundError:
        return False


@functools.lru_cache(maxsize=64)
def _clear_once(folder: Path, process: int, minute: int) -> None:
    """Clears a folder's drafts once a minute, since to list it may take longer than a write."""
    clear_drafts(folder)


def _clear(draft: Path) -> None:
    if time.time() - draft.lstat().st_mtime > _DAY:
        draft.unlink()
    elif draft.name.startswith(_machine()) and sys.platform != "win32":
        with open(os.open(draft, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:
            if _lock(stream.fileno()):
                draft.unlink()


def _machine() -> str:
    return f"{zlib.crc32(os.fsencode(platform.node())):08x}"


def _lock(file: int) -> bool | None:
    """Tries to lock a file until it is closed, and tells if it did. None if there are no locks."""
    if sys.platform == "win32":
        return None
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return False if error.errno == errno.EWOULDBLOCK else None
    return True


def _rename(draft: Path, path: Path) -> None:
    # Windows cannot replace a file while a reader has it open.
    if sys.platform == "win32":
        for _ in range(100):
            with contextlib.suppress(PermissionError):
                return os.replace(draft, path)
            time.sleep(0.02)
    os.replace(draft, path)


@contextlib.contextmanager
def _exclusive(file: int) -> Iterator[None]:
    """Holds the system's lock on an open file, after waiting for it."""
    if sys.platform == "win32":
        import msvcrt

        while True:
            with contextlib.suppress(PermissionError):
                msvcrt.locking(file, msvcrt.LK_NBLCK, 1)
                break
            time.sleep(0.02)
        unlock = functools.partial(msvcrt.locking, file, msvcrt.LK_UNLCK, 1)
    else:
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError as error:
            # Some clusters' file systems have no locks, and one writer at a time must work there.
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
        # To close the file would not unlock it, if a fork has a copy.
        unlock = functools.partial(fcntl.flock, file, fcntl.LOCK_UN)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            unlock()
