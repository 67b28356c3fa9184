"""Writes kernels into an artifact, so that it is whole at every moment."""

import contextlib
import os
import re
import reprlib
from collections.abc import Callable, Collection, Mapping, Sequence

from hawk.artifact import defaults, lineages, manifest
from hawk.artifact.admission import admitted
from hawk.artifact.folder import LOCK, MANIFEST, Folder
from hawk.artifact.loading import signature_of
from hawk.artifact.manifest import Record
from hawk.backend import discovery
from hawk.backend.discovery import Offer
from hawk.definition import Lineage, Signature
from hawk.errors import BackendError, BadType, BadValue, HawkError, MissingFile
from hawk.ir import Program, Role, Type, to_text
from hawk.kernels import Kernel
from hawk.passes.schedule import advance, single_launch
from hawk.running import Settings, compile_program
from hawk.system.cache import Cache, digest_of, sealed
from hawk.system.files import locked
from hawk.system.version import __version__

_WHO = "hawk.artifact.build"


def build(
    kernel_or_list: Kernel | Sequence[Kernel],
    dir: str | os.PathLike[str],
    targets: Collection[str] | None = None,
) -> None:
    """Writes kernels into the folder `dir`, from which `hawk.load(dir, name)` gives them back.

    The folder is made if need be. It keeps its other files, and its kernels of other names.
    A build that fails, or is killed, leaves the artifact as it was.

    Args:
        kernel_or_list: A kernel, or a list of kernels with different names.
        dir: The artifact's folder.
        targets: The backends to compile for now, such as `("host",)`. By default they are those
            that would run here unnamed. Any other compiles where the artifact is used.

    Examples:
        >>> import hawk, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     build(hawk.kernel("def double(x: Scalar): return 2 * x"), folder)
        ...     hawk.run(hawk.load(folder, "double"), x=[1, 2])
        array([2., 4.])
    """
    kernels, folder, offers = _by_name(kernel_or_list), Folder(_WHO, dir), offers_for(targets)
    files: dict[str, bytes] = {}
    records = {name: _record(folder, name, kernels[name], offers, files) for name in kernels}
    with folder.reporting("write", "give a folder that can be written and has room"):
        folder.path.mkdir(parents=True, exist_ok=True)
        with locked(folder.path / LOCK):
            _commit(folder, records, files)


def _by_name(given: object) -> dict[str, Kernel]:
    kernels: dict[str, Kernel] = {}
    for kernel in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(kernel, Kernel):
            is_plan = isinstance(getattr(kernel, "kernel", None), Kernel)
            remedy = "pass its .kernel" if is_plan else "pass one from @hawk.kernel, or a list"
            raise BadType(f"{_WHO}: {reprlib.repr(kernel)} is not a kernel; {remedy}")
        if kernels.setdefault(str(kernel.__name__), kernel) is not kernel:
            raise BadValue(
                f"{_WHO}: two kernels are named {kernel.__name__!r}; set the __name__ of one"
            )
    if not kernels:
        raise BadValue(f"{_WHO}: the list of kernels is empty; give at least one")
    return kernels


def _record(
    folder: Folder, name: str, kernel: Kernel, offers: Sequence[Offer], files: dict[str, bytes]
) -> dict[str, object]:
    """Makes a kernel's sealed record. The files that it names are added to `files`."""
    signature = Signature.of(kernel)
    who, slots = f"{_WHO}: a default of {name}", {slot.name: slot for slot in signature.slots}
    values = {key: defaults.encoded(who, slots[key], v) for key, v in signature.defaults.items()}

    def store(program: Program, name: str | None = None) -> tuple[str, str]:
        text = to_text(program)
        checksum = manifest.ir_checksum(text)
        # The label only helps a reader. The checksum keeps names apart, and old files from new.
        label = re.sub("[^a-z0-9]+", "_", (name or program.name).lower())[:40].strip("_")
        file = f"{label or 'kernel'}-{checksum[:32]}.hawk-ir"
        files[file] = text.encode()
        return file, checksum

    ir, checksum = store(kernel.program, name)
    # The very one that a load will compile.
    program, binaries = admitted(files[ir].decode(), signature.groups), {}
    for offer in offers:
        compiled = compile_ahead(program, offer, is_derivative=bool(Lineage.of(kernel).steps))
        binaries[offer.backend.target] = sorted(compiled)
        files.update(compiled)
    doc = None if kernel.__doc__ is None else str(kernel.__doc__)
    positional, lineage = [*signature.positional], lineages.encoded(Lineage.of(kernel), store)
    groups = {path: group.name for path, group in signature.groups.items()}
    record = Record(__version__, doc, positional, values, ir, checksum, binaries, lineage, groups)
    signature_of(folder, name, record, program)  # what no load would take is refused now
    return record.sealed(name)


def _commit(folder: Folder, records: Mapping[str, object], files: Mapping[str, bytes]) -> None:
    """Writes the files, then the manifest, and removes the files that it no longer names."""
    # Files are named by what they hold, so none spoils the old manifest.
    content = manifest.to_bytes({**_records_in(folder), **records})
    try:
        for file in files:
            folder.write(file, files[file])
        folder.write(MANIFEST, content)
    finally:
        # Read again: after Ctrl-C only the disk knows which manifest stands.
        with contextlib.suppress(OSError):
            folder.sweep(keep=manifest.files_named(_records_in(folder)))


def _records_in(folder: Folder) -> dict[str, object]:
    try:
        return manifest.records_in(folder, folder.read(MANIFEST))
    except MissingFile:
        return {}


class _Recorder(Cache):
    """The usual cache, which also notes each entry that it hands out, as a file's content."""

    def __init__(self) -> None:
        super().__init__()
        self.files: dict[str, bytes] = {}

    def fetch(self, key: str, build: Callable[[], bytes]) -> bytes:
        payload, digest = super().fetch(key, build), digest_of(key)
        self.files[f"{digest}.hawk-bin"] = sealed(digest, payload)
        return payload


def offers_for(targets: Collection[str] | None) -> list[Offer]:
    """Finds the backends named, which need not be able to run here; else those that run unnamed."""
    if (names := Settings(targets).targets) is None:
        unnamed = (offer for offer in discovery.offers() if offer.backend.priority > 0)
        return [offer for offer in unnamed if not discovery.why_not(offer)]
    offers = [discovery.named(name) for name in sorted(set(names))]
    for offer in offers:
        if offer.problem:
            raise BackendError(f"the backend {offer.backend.target!r} is broken: {offer.problem}")
    return offers


def compile_ahead(kernel: Program, offer: Offer, *, is_derivative: bool) -> dict[str, bytes]:
    """Compiles a kernel for one backend, and gives the binaries by their file names."""
    backend, programs = offer.backend, [single_launch(kernel)]
    if kernel.mask and not kernel.slots_of(Role.RESULT) and not is_derivative:
        # It can finish its samples, so it may be given to `eagle.simulate` alone.
        slots = [slot for slot in kernel.slots if not slot.role.is_mask]
        programs.append(advance([kernel], slots, inplace=False))
    try:
        # A backend may compile its own runtime along with a process's first kernel. That goes
        # unrecorded, so that an artifact does not depend on what ran before its build.
        compile_program(programs[0], backend, Type.F64, Cache())
        recorder = _Recorder()
        for program in programs:
            for precision in (Type.F64, Type.F32):
                compile_program(program, backend, precision, recorder)
    except HawkError:
        raise
    except Exception as error:
        reason = discovery.why_not(offer) or f"{type(error).__name__}: {error}"
        raise BackendError(
            f"hawk.artifact.build: the backend {backend.target!r} cannot compile {kernel.name!r} "
            f"here: {reason}. Without it in targets=, the artifact compiles where it runs"
        ) from error
    return recorder.files
