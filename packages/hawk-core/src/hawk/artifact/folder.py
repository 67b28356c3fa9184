"""The files of an artifact: their names, and reading and writing them beside other processes."""

import contextlib
import errno
import os
import re
import stat
import sys
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from hawk.errors import ArtifactError, BadType, FileError, Forbidden, MissingFile
from hawk.system.files import clear_drafts, is_at, write_whole

MANIFEST = "hawk-manifest.json"
#: No name of these forms leads out of the folder, or differs from another only in case.
IR_FILE = re.compile(r"[a-z0-9_]{1,40}-[0-9a-f]{32}\.hawk-ir")
BINARY_FILE = re.compile(r"([0-9a-f]{64})\.hawk-bin")
_LOCK = "hawk-manifest.lock"


class Folder:
    """An artifact's folder. Files of other names than ours are never read, changed or removed."""

    def __init__(self, who: str, dir: object) -> None:
        text = os.fspath(dir) if isinstance(dir, os.PathLike) else dir
        if not isinstance(text, str) or not text or not _is_path(text):
            raise BadType(f"{who}: dir is {dir!r}; give the path of a folder")
        self.path = Path(os.path.expanduser(text)).absolute()

    def damaged(self, problem: str, remedy: str = "build it again") -> ArtifactError:
        return ArtifactError(f"{self.path}: the artifact is damaged: {problem}; {remedy}")

    def incomplete(self, file: str) -> MissingFile:
        return MissingFile(
            f"{self.path}: the artifact is incomplete: {file} is missing; copy the whole folder, "
            "or build it again"
        )

    @contextlib.contextmanager
    def reporting(self, verb: str, remedy: str) -> Iterator[None]:
        """Turns the system's errors into ours."""
        try:
            yield
        except ArtifactError:
            raise
        except OSError as error:
            kind = Forbidden if isinstance(error, PermissionError) else FileError
            ours = kind(f"{self.path}: cannot {verb} the artifact ({error}); {remedy}")
            ours.errno = error.errno
            raise ours from error

    def find(self, file: str) -> Path:
        """The path of one of our files, which is a plain file inside the folder."""
        path = self.path / file
        if Path(os.path.realpath(path)).parent != Path(os.path.realpath(self.path)):
            raise self.damaged(
                f"{file} is a link that leads outside the folder", "put the file in its place"
            )
        try:
            mode = path.stat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            raise self.incomplete(file) from None
        if not stat.S_ISREG(mode):  # to read a pipe would wait for ever
            raise self.damaged(f"{file} is not a plain file", "remove it, and build again")
        return path

    def read(self, file: str) -> bytes:
        try:
            return self.find(file).read_bytes()
        except FileNotFoundError:
            raise self.incomplete(file) from None

    def contents(self) -> list[str]:
        """Our files, apart from the manifest, the lock and drafts."""
        patterns = IR_FILE, BINARY_FILE
        return [name for name in os.listdir(self.path) if any(p.fullmatch(name) for p in patterns)]

    def write(self, file: str, content: bytes) -> None:
        write_whole(self.path / file, lambda stream: stream.write(content), durable=True)

    def sweep(self, keep: Collection[str]) -> None:
        """Remove our other files: those of earlier builds, and of builds that did not end."""
        clear_drafts(self.path)
        for name in self.contents():
            if name not in keep:
                with contextlib.suppress(OSError):
                    (self.path / name).unlink()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for other builds. The system frees the lock of a process that is killed."""
        path = self.path / _LOCK
        while True:
            file = os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o666)
            try:
                with _exclusive(file):
                    # The build before may have removed the file that we were waiting on.
                    if is_at(file, path):
                        try:
                            yield
                        finally:
                            with contextlib.suppress(OSError):
                                path.unlink()
                        return
            finally:
                os.close(file)


def _is_path(text: str) -> bool:
    try:
        return b"\0" not in os.fsencode(text)
    except UnicodeError:
        return False


@contextlib.contextmanager
def _exclusive(file: int) -> Iterator[None]:
    """Hold the system's lock on an open file, after waiting for it."""
    if sys.platform == "win32":
        import msvcrt

        while True:
            with contextlib.suppress(PermissionError):
                msvcrt.locking(file, msvcrt.LK_NBLCK, 1)
                break
            time.sleep(0.02)
        try:
            yield
        finally:
            msvcrt.locking(file, msvcrt.LK_UNLCK, 1)
    else:
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError as error:
            # Some clusters' file systems have no locks, and one build at a time must work there.
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_UN)  # closing would not do, if a fork has a copy
