"""Reads a kernel from an artifact. Nothing here writes, so a folder may be read-only or shared."""

import contextlib
import itertools
import json
import os
import reprlib
import unicodedata
from functools import partial

from hawk.artifact import defaults, lineages, manifest
from hawk.artifact.admission import admitted
from hawk.artifact.folder import IR_FILE, MANIFEST, Folder
from hawk.artifact.manifest import Record
from hawk.definition import Lineage, Signature
from hawk.errors import ArtifactError, BadType, IRError, MissingFile, MissingKernel, suggestion
from hawk.groups import Group
from hawk.ir import Program, Role
from hawk.kernels import Kernel
from hawk.system.cache import Binaries, unsealed
from hawk.system.files import is_at
from hawk.system.version import __version__


def load(dir: str | os.PathLike[str], name: str) -> Kernel:
    """Reads a kernel from a folder that `hawk.artifact.build` wrote.

    It needs no source, and once loaded it does not need the folder, which is only read. It runs
    the artifact's binaries where they fit this machine, and otherwise compiles the IR.

    Args:
        dir: The artifact's folder.
        name: The name of one of its kernels.

    Returns:
        The kernel, which does all that the original did.

    Examples:
        >>> import hawk, tempfile
        >>> half = hawk.kernel("def half(x: Scalar): return x / 2")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     hawk.artifact.build(half, folder, ["numpy"])
        ...     load(folder, "half")
        <Kernel half slots=1>
    """
    folder = Folder("hawk.load", dir)
    if not isinstance(name, str):
        raise BadType(f"hawk.load: name is {reprlib.repr(name)}; give a kernel's name, as a string")
    with folder.reporting("read", "check its path and its permissions"):
        _require_manifest(folder)
        while True:
            with folder.open(MANIFEST) as stream:
                try:
                    return _kernel(folder, manifest.records_in(folder, stream.read()), name)
                except MissingFile:
                    # A build may have put a new manifest in place, and swept this one's files.
                    if is_at(stream.fileno(), folder.path / MANIFEST):
                        raise


def _require_manifest(folder: Folder) -> None:
    if not folder.path.is_dir():
        problem = "is not a folder" if folder.path.exists() else "does not exist"
    elif not folder.contents() and not (folder.path / MANIFEST).exists():
        problem = f"has no {MANIFEST}"
    else:
        return
    raise MissingFile(
        f"{folder.path} {problem}, so there is no artifact; give the folder that "
        "hawk.artifact.build wrote"
    )


def _kernel(folder: Folder, records: dict[str, object], name: str) -> Kernel:
    # A name is only ever a key of the manifest, never part of a path.
    if name not in records:
        name = unicodedata.normalize("NFKC", name)  # as Python read the kernel's def
    if name not in records:
        hint = suggestion(name, records) or f"; it has {', '.join(map(repr, records)) or 'none'}"
        raise MissingKernel(f"{folder.path}: the artifact has no kernel {name!r}{hint}")
    record = manifest.opened(folder, name, records[name])
    program = _program(folder, record, record.ir, record.ir_sha256)
    signature = signature_of(folder, name, record, program)
    lineage = _lineage(folder, record, program)
    kernel = Kernel(program, signature, _binaries(folder, record), lineage)
    kernel.__doc__ = record.doc
    return kernel


def _program(folder: Folder, record: Record, file: str, checksum: str) -> Program:
    """Reads an IR file, and checks it against its checksum."""
    if not IR_FILE.fullmatch(file):
        raise folder.damaged(f"{MANIFEST} names a file that is none of an artifact's")
    content = folder.read(file)  # an editor may have saved it as UTF-16, or with a byte-order mark
    text = content.decode(json.detect_encoding(content), "replace")
    if manifest.ir_checksum(text) != checksum:
        raise folder.damaged(f"{file} does not match its checksum")
    try:
        return admitted(text, record.groups)
    except IRError as error:
        raise _unreadable(folder, record, f"{file} cannot be read ({error})") from None


def _lineage(folder: Folder, record: Record, program: Program) -> Lineage:
    try:
        return lineages.decoded(record.lineage, program, partial(_program, folder, record))
    except ArtifactError:
        raise
    except ValueError:
        problem = f'the "lineage" of {program.name!r} in {MANIFEST} is not valid'
        raise _unreadable(folder, record, problem) from None


def _unreadable(folder: Folder, record: Record, problem: str) -> ArtifactError:
    """Makes the error for what matches its checksum but is not understood, so may be newer."""
    if record.release == __version__:
        return folder.damaged(problem)
    return ArtifactError(
        f"{folder.path}: the artifact is from hawk {record.release}, and holds something newer "
        f"than this release, {__version__}, knows: {problem}; upgrade hawk, or build it again"
    )


def signature_of(folder: Folder, name: str, record: Record, program: Program) -> Signature:
    """Makes the kernel's signature, from its record and its IR, which must agree."""
    slots = tuple(slot for slot in program.slots if slot.role is not Role.RESULT)
    names = [slot.name for slot in slots]
    fits = record.positional == names[: len(record.positional)] and {*record.defaults} <= {*names}
    if fits:
        with contextlib.suppress(ValueError):
            values = {key: defaults.decoded(value) for key, value in record.defaults.items()}
            if defaults.likes_fit(values, slots):
                groups = {path: Group(own) for path, own in record.groups.items()}
                return Signature(name, slots, tuple(record.positional), values, groups)
    problem = f"the parameters of {name!r} in {MANIFEST} do not fit {record.ir}"
    raise _unreadable(folder, record, problem)


def _binaries(folder: Folder, record: Record) -> Binaries:
    """Reads the record's binaries that are whole. Any other is compiled again from the IR."""
    payloads = {}
    for file in itertools.chain(*record.binaries.values()):
        digest = file.partition(".")[0]
        with contextlib.suppress(ArtifactError, OSError):
            if (payload := unsealed(digest, folder.read(file))) is not None:
                payloads[digest] = payload
    return Binaries(payloads)
