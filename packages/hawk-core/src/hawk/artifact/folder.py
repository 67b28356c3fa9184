"""The files of an artifact: their names, and reading and writing them beside other processes."""

import contextlib
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from hawk.errors import ArtifactError, BadType, MissingFile, file_error
from hawk.system.files import clear_drafts, write_whole

MANIFEST = "hawk-manifest.json"
#: No name of these forms leads out of the folder, or differs from another only in case.
IR_FILE = re.compile(r"[a-z0-9_]{1,40}-[0-9a-f]{32}\.hawk-ir")
BINARY_FILE = re.compile(r"[0-9a-f]{64}\.hawk-bin")
OUR_FILE = re.compile(f"{IR_FILE.pattern}|{BINARY_FILE.pattern}")
LOCK = "hawk-manifest.lock"


class Folder:
    """An artifact's folder. Files of other names than ours are never read, changed or removed."""

    def __init__(self, who: str, dir: object) -> None:
        text = os.fspath(dir) if isinstance(dir, os.PathLike) else dir
        if not isinstance(text, str) or not text or "\0" in text:
            raise BadType(f"{who}: dir is {dir!r}; give the path of a folder")
        self.path = Path(os.path.expanduser(text)).absolute()

    def damaged(self, problem: str, remedy: str = "build it again") -> ArtifactError:
        return ArtifactError(f"{self.path}: the artifact is damaged: {problem}; {remedy}")

    @contextlib.contextmanager
    def reporting(self, verb: str, remedy: str) -> Iterator[None]:
        """Turns the system's errors into ours."""
        try:
            yield
        except ArtifactError:
            raise
        except OSError as error:
            message = f"{self.path}: cannot {verb} the artifact ({error}); {remedy}"
            raise file_error(error, message) from error

    def open(self, file: str) -> BinaryIO:
        """Opens one of our files, which must be a plain file inside the folder."""
        path = self.path / file
        if os.path.dirname(os.path.realpath(path)) != os.path.realpath(self.path):
            problem = f"{file} is a link that leads outside the folder"
            raise self.damaged(problem, "put the file in its place")
        try:
            if stat.S_ISREG(path.stat().st_mode):  # to open a pipe would wait for ever
                return path.open("rb")
        except (FileNotFoundError, NotADirectoryError):
            raise MissingFile(
                f"{self.path}: the artifact is incomplete: {file} is missing; copy the whole "
                "folder, or build it again"
            ) from None
        raise self.damaged(f"{file} is not a plain file", "remove it, and build again")

    def read(self, file: str) -> bytes:
        with self.open(file) as stream:
            return stream.read()

    def contents(self) -> set[str]:
        """Lists our files, apart from the manifest, the lock and drafts."""
        return set(filter(OUR_FILE.fullmatch, os.listdir(self.path)))

    def write(self, file: str, content: bytes) -> None:
        write_whole(self.path / file, lambda stream: stream.write(content), durable=True)

    def sweep(self, keep: set[str]) -> None:
        """Removes our other files: those of earlier builds, and of builds that did not end."""
        clear_drafts(self.path)
        for name in self.contents() - keep:
            with contextlib.suppress(OSError):
                (self.path / name).unlink()
