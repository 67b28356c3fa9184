"""A `SimResult` as an `.npz` file. docs/running.md describes the format."""

import json
import os
from typing import Any, NamedTuple

import numpy as np

from eagle.plans.inspection import to_numpy
from eagle.simulation import archives
from eagle.simulation.archives import Archive, Refusal
from hawk.arrays import TYPES, structured
from hawk.groups import Group, members
from hawk.ir import Array, Type

FORMAT, VERSION = "eagle.SimResult", 2
_COMPLEX = np.dtype(np.complex64), np.dtype(np.complex128)
# In bytes. The header holds little but names.
_LARGEST_HEADER = 1 << 24


class Contents(NamedTuple):
    """What a file holds: the fields of a result, but for its record."""

    state: dict[str, Any]
    finished: Any
    sample_steps: Any
    saved: dict[str, Any]
    save_every: int | None
    first_sample: int
    indexed: frozenset[str]
    first_step: int
    classes: tuple[tuple[str, Group], ...]


def save(result: Contents, path: str | os.PathLike[str]) -> None:
    classes = {path: group.name for path, group in result.classes if members(path, result.state)}
    # What the first version can hold is written in that, which every release opens.
    is_plain = not classes and not any(map(structured.is_complex, result.state.values()))
    header = {
        "format": FORMAT,
        "version": 1 if is_plain else VERSION,
        "state": [*result.state],
        "indexed": sorted(result.indexed),
        "saved": [*result.saved],
        "save_every": result.save_every,
        "first_sample": result.first_sample,
        "first_step": result.first_step,
        **({} if is_plain else {"classes": classes}),
    }
    arrays = {
        "header": np.array(json.dumps(header)),
        "finished": to_numpy(result.finished),
        "sample_steps": to_numpy(result.sample_steps).astype(np.int64, copy=False),
        **{f"state.{name}": to_numpy(array) for name, array in result.state.items()},
        **{f"saved.{name}": to_numpy(array) for name, array in result.saved.items()},
    }
    archives.write("SimResult.save", path, arrays)


def load(path: str | os.PathLike[str]) -> Contents:
    with archives.opened("SimResult.load", path) as archive:
        header = _header(archive)
        finished = _array(archive, "finished", np.bool_)
        steps = _array(archive, "sample_steps", np.int64)
        types = (*TYPES, *_COMPLEX) if header["version"] > 1 else TYPES
        state = {name: _array(archive, f"state.{name}", *types) for name in header["state"]}
        saved = {name: _array(archive, f"saved.{name}", *types) for name in header["saved"]}
        indexed = frozenset(header["indexed"])

        planes = [array for name, array in state.items() if name not in indexed]
        _require(
            finished.ndim == 1
            and steps.shape == finished.shape
            and all(plane.shape[-1:] == finished.shape for plane in planes),
            "its arrays differ in their numbers of samples",
        )
        _require(
            all(frames.shape[1:] == state[name].shape for name, frames in saved.items())
            and len({len(frames) for frames in saved.values()}) <= 1,
            "its frames do not match its state",
        )
        _require(steps.min(initial=0) == 0, "a sample has a negative number of steps")
    every, first_sample = header["save_every"], header["first_sample"]
    classes = tuple((path, Group(name)) for path, name in header["classes"].items())
    return Contents(
        state, finished, steps, saved, every, first_sample, indexed, header["first_step"], classes
    )


def _header(archive: Archive) -> dict[str, Any]:
    foreign = Refusal("is an .npz, but no saved result", "open it with numpy.load")
    if "header" not in archive:
        raise foreign
    _require(archive.size("header") <= _LARGEST_HEADER, "its header is far too large")
    text = str(archive.read("header"))
    try:
        header = json.loads(text)
    except ValueError:
        raise foreign from None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise foreign

    def require_field(key: str, is_right: bool) -> None:
        _require(key in header and is_right, f"its header has a wrong {key!r}, or none")

    version = header.get("version")
    require_field("version", type(version) is int and version >= 1)
    if header["version"] > VERSION:
        raise Refusal(
            f"is newer than this release: it has version {version} of the format, not {VERSION}",
            "upgrade eagle",
        )
    for key in ("state", "indexed", "saved"):
        names = header.get(key)
        require_field(
            key,
            type(names) is list and all(type(n) is str and n in header["state"] for n in names),
        )
    for key in ("first_sample", "first_step"):
        require_field(key, type(header.get(key)) is int and 0 <= header[key] <= Type.I64.highest)
    every = header.get("save_every")
    is_count = type(every) is int and every >= 1
    require_field("save_every", is_count if header["saved"] else every is None)
    if header["version"] == 1:
        header["classes"] = {}
    classes = header.get("classes")
    require_field("classes", type(classes) is dict and {*map(type, classes.values())} <= {str})
    return header


def _array(archive: Archive, name: str, *types: object) -> Array:
    _require(name in archive, f"it lacks {name!r}")
    array = archive.read(name)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    _require(array.dtype in types, f"{name!r} holds {array.dtype}")
    return array


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise archives.damage(problem)
