"""`.npz` files that are written whole or not at all, and read without trust."""

import contextlib
import math
import os
import stat
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from eagle.plans.calls import require_memory
from hawk.errors import BadType, DamagedFile, HawkError, file_error, out_of_memory
from hawk.ir import Array
from hawk.system import write_whole

_ZIP, _PICKLE = b"PK\x03\x04", b"\x80"
_NO_PICKLES = "give a file that result.save wrote: a pickle could run any code, so none is read"


class Refusal(Exception):
    """What a file is, and the remedy. `opened` puts its name to them."""


def damage(problem: str) -> Refusal:
    return Refusal(f"is damaged: {problem}", "restore it from a copy, or save the result again")


def write(who: str, path: object, arrays: Mapping[str, Any]) -> None:
    name = _name(who, path)
    # Beside the file that a link leads to, so that the link stays and the rename is atomic.
    target = Path(os.path.realpath(name))
    try:
        mode = _mode_to_keep(target)
        write_whole(target, lambda file: np.savez(file, **arrays), durable=True, mode=mode)
    except OSError as error:
        raise file_error(
            error,
            f"{who}: cannot write {name!r} ({error.strerror or error}), so any earlier file is as "
            "it was; name a file that you may write, in a folder that exists and has room",
        ) from error


def _mode_to_keep(target: Path) -> int | None:
    """Gives the permissions of the file to replace, and refuses a pipe or a read-only file."""
    try:
        mode = target.stat().st_mode
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(mode):
        raise OSError("it is no regular file")
    if not os.access(target, os.W_OK):
        raise PermissionError("it is read-only")
    return stat.S_IMODE(mode)


class Archive:
    """The arrays of an open file, by name."""

    def __init__(self, who: str, members: zipfile.ZipFile) -> None:
        self._who, self._members = who, members

    def __contains__(self, name: str) -> bool:
        return f"{name}.npy" in self._members.namelist()

    def size(self, name: str) -> int:
        return self._members.getinfo(f"{name}.npy").file_size

    def read(self, name: str) -> Array:
        with self._members.open(f"{name}.npy") as member:
            is_short = npy.read_magic(member) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_short else npy.read_array_header_2_0
            shape, _, dtype = read_header(member)
            if dtype.hasobject:
                raise Refusal(f"holds pickled objects in {name!r}", _NO_PICKLES)
            # NumPy would allocate whatever is claimed. Too small a claim would skip the checksum.
            claimed, held = math.prod(shape) * dtype.itemsize, self.size(name) - member.tell()
            if claimed != held:
                raise damage(f"{name!r} claims {claimed:,} bytes, and holds {held:,}")
            require_memory(self._who, repr(name), [(held,)], "load it where there is more")
            member.seek(0)
            return npy.read_array(member, allow_pickle=False)


@contextlib.contextmanager
def opened(who: str, path: object) -> Iterator[Archive]:
    """Opens an archive. Whatever goes wrong while it is open becomes an error that names it."""
    name = _name(who, path)
    try:
        file = open(name, "rb")  # noqa: SIM115
    except OSError as error:
        problem = f"{who}: cannot read {name!r} ({error.strerror})"
        raise file_error(error, f"{problem}; give the path that result.save was given") from None
    try:
        with out_of_memory(f"{who}: {name!r}"), file, _members(file) as members:
            yield Archive(f"{who}: in {name!r}", members)
    except HawkError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each have errors of their own
        problem = str(error).partition("\n")[0][:200] or type(error).__name__
        what, remedy = (error if isinstance(error, Refusal) else damage(problem)).args
        raise DamagedFile(f"{who}: {name!r} {what}; {remedy}") from None


def _members(file: BinaryIO) -> zipfile.ZipFile:
    start = file.read(len(_ZIP))
    if zipfile.is_zipfile(file):
        return zipfile.ZipFile(file)
    if _ZIP.startswith(start):
        raise Refusal("is cut short" if start else "is empty", "copy it again, or save it again")
    if start.startswith(_PICKLE):
        raise Refusal("is pickled", _NO_PICKLES)
    raise Refusal("is no .npz file", "give a file that result.save wrote")


def _name(who: str, path: object) -> str:
    name = os.fsdecode(path) if isinstance(path, str | bytes | os.PathLike) else ""
    if not name or "\0" in name:
        raise BadType(f"{who}: the path is {path!r}; give the name of a file")
    return name
