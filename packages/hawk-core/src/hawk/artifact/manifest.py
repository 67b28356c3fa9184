"""The manifest: the one file that says what an artifact holds. docs/artifacts.md has its format."""

import hashlib
import itertools
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from hawk.artifact.folder import BINARY_FILE, IR_FILE, MANIFEST, OUR_FILE, Folder
from hawk.errors import ArtifactError

FORMAT, VERSION = "hawk-artifact", 1
_REMEDY = f"restore {MANIFEST}, or delete it and build its kernels again"


class Record(NamedTuple):
    """What the manifest says of one kernel."""

    release: str
    doc: str | None
    positional: list[str]
    defaults: dict[str, object]
    ir: str
    ir_sha256: str
    binaries: dict[str, list[str]]
    #: What `hawk.artifact.lineages` writes. The first release wrote none.
    lineage: object = None
    #: The name of the class of each group, by its path. The first release had none.
    groups: dict[str, str] = {}  # noqa: RUF012

    def sealed(self, name: str) -> dict[str, object]:
        """Gives the record as the manifest holds it: with a checksum of its name and fields."""
        fields = {key: x for key, x in self._asdict().items() if x or key != "groups"}
        return {**fields, "sha256": _checksum(name, fields)}


def to_bytes(records: Mapping[str, object]) -> bytes:
    """Writes a manifest of sealed records. It is ASCII, so no editor's encoding can change it."""
    manifest = {"format": FORMAT, "version": VERSION, "kernels": dict(sorted(records.items()))}
    return f"{json.dumps(manifest, indent=2)}\n".encode()


def records_in(folder: Folder, content: bytes) -> dict[str, Any]:
    """Reads the sealed records by name. None is opened, so damage to one spares the others."""
    try:
        manifest = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise folder.damaged(f"{MANIFEST} is not JSON ({error})", _REMEDY) from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise folder.damaged(f'{MANIFEST} lacks "format": "{FORMAT}"', _REMEDY)
    version, records = manifest.get("version"), manifest.get("kernels")
    if type(version) is not int or version < 1:
        raise folder.damaged(f'the "version" in {MANIFEST} is no whole number from 1', _REMEDY)
    if version > VERSION:
        raise ArtifactError(
            f"{folder.path}: the artifact is newer than this hawk: its format is version "
            f"{version}, and this release reads {VERSION}; upgrade hawk, or build it into "
            "another folder with this release"
        )
    if not isinstance(records, dict):
        raise folder.damaged(f'{MANIFEST} has no table of "kernels"', _REMEDY)
    return records


def opened(folder: Folder, name: str, sealed: object) -> Record:
    """Checks a record from the manifest against its checksum and its types, and gives it."""
    what = f"the record of {name!r} in {MANIFEST}"
    if not isinstance(sealed, dict):
        raise folder.damaged(f"{what} is not a table")
    fields = {key: value for key, value in sealed.items() if key != "sha256"}
    for field in Record._fields:
        is_optional = field == "lineage" or (field == "groups" and field not in fields)
        if not is_optional and not (field in fields and _is_sound(field, fields[field])):
            raise folder.damaged(f'{what} has no valid "{field}"')
    if sealed.get("sha256") != _checksum(name, fields):
        raise folder.damaged(f"{what} does not match its checksum")
    return Record(**{field: fields[field] for field in Record._fields if field in fields})


def _is_sound(field: str, value: object) -> bool:
    """Whether a record's field has its type, and names only files of our forms."""
    match field, value:
        case ("doc", None) | ("defaults", dict()) | ("doc" | "release" | "ir_sha256", str()):
            return True
        case "positional", list(names):
            return all(isinstance(name, str) for name in names)
        case "groups", dict(classes):
            return all(isinstance(name, str) for name in classes.values())
        case "ir", str(file):
            return bool(IR_FILE.fullmatch(file))
        case "binaries", dict(targets) if all(isinstance(v, list) for v in targets.values()):
            files = itertools.chain(*targets.values())
            return all(isinstance(file, str) and BINARY_FILE.fullmatch(file) for file in files)
    return False


def files_named(records: Mapping[str, object]) -> set[str]:
    """Finds whatever the records mention that could be a file of ours, in a damaged record too."""
    return set(OUR_FILE.findall(json.dumps(records)))


def _checksum(name: str, fields: Mapping[str, object]) -> str:
    # A changed digit of a default would be a silently wrong number. Layout and order may change.
    text = json.dumps([name, fields], sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def ir_checksum(text: str) -> str:
    """Hashes IR text by SHA-256, without what editors change: line ends, blank lines, indents."""
    lines = filter(None, (line.strip() for line in text.splitlines()))
    return hashlib.sha256("".join(f"{line}\n" for line in lines).encode()).hexdigest()
