"""Writes the stages of each compile to the folder that `HAWK_DUMP` names, if it is set."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from weakref import WeakKeyDictionary

from hawk.errors import FileError
from hawk.ir.nodes import Program
from hawk.ir.printer import to_text

_LONGEST_NAME = 80


class Dump:
    """A new subfolder of `root`, for the numbered files of one program."""

    def __init__(self, root: str, label: str) -> None:
        self.root, self._numbers = root, itertools.count()
        label = re.sub(r"[^\w-]", "_", label, flags=re.ASCII)  # it holds the user's text
        with self._explaining_errors():
            parent = Path(os.path.expanduser(root)).absolute()
            parent.mkdir(parents=True, exist_ok=True)
            # Of all the threads and processes that try a name, only one can make the folder.
            for number in itertools.count(1):
                self._folder = parent / f"{label}-{number}"
                with contextlib.suppress(FileExistsError):
                    self._folder.mkdir()
                    break

    @classmethod
    def start(cls, program: Program, *details: object) -> "Dump | None":
        """Makes a subfolder that holds the program as it is given, if `HAWK_DUMP` is set."""
        if not (root := os.environ.get("HAWK_DUMP")):
            return None
        started = cls(root, "-".join([program.name[:_LONGEST_NAME], *map(str, details)]))
        started.add_program("given", program)
        return started

    def add_program(self, stage: str, program: Program) -> None:
        """Writes a stage's result. A backend's text for that program will follow it here."""
        self.add(f"{stage}.ir", to_text(program))
        _dumps[program] = self

    def add(self, name: str, text: str | bytes) -> None:
        """Writes the next file."""
        with self._explaining_errors():
            self._folder.mkdir(parents=True, exist_ok=True)  # the user may have cleared up since
            path = self._folder / f"{next(self._numbers):02}-{name}"
            path.write_bytes(text.encode() if isinstance(text, str) else text)

    @contextlib.contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FileError(
                f"HAWK_DUMP is {self.root!r}, which cannot be written ({error.strerror}); name a "
                "folder that you may write to, or unset it"
            ) from error


_dumps: WeakKeyDictionary[Program, Dump] = WeakKeyDictionary()


def dump(program: Program, name: str, text: str | bytes) -> None:
    """Writes a backend's text beside the program's IR, if the variable `HAWK_DUMP` is set.

    Call it before asking the cache, so that it also writes when nothing needs compiling.

    Args:
        program: The program that `Backend.compile` was given.
        name: The file's name, such as `"kernel.c"`. A number is put before it.
        text: The file's content.

    Raises:
        OSError: If the folder cannot be written.

    Examples:
        >>> from hawk.ir import parse
        >>> dump(parse("program empty { }"), "kernel.c", "void run(void) { }")
    """
    found = _dumps.get(program)
    # No pass has seen a program that a backend makes for itself, such as a fusion of kernels.
    if not found or found.root != os.environ.get("HAWK_DUMP"):
        found = Dump.start(program)
    if found:
        found.add(name, text)
