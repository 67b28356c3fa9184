"""Takes a caller's complex arrays and objects apart, and puts results together likewise."""

import operator
from collections.abc import Collection, Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from hawk.arrays.memory import same_view
from hawk.arrays.reading import read
from hawk.backend.device import address
from hawk.backend.discovery import library_of
from hawk.errors import BadData, BadType, suggestion
from hawk.groups import COMPLEX, REAL, Group, Groups, assembled, field_names, of_fields, whole_of

__all__ = ["Fields", "complex_parts", "is_complex", "joined", "made", "parts", "with_complex"]


def parts(
    who: str,
    groups: Groups,
    held: Collection[str],
    path: str,
    value: Any,
    keys: Collection[str],
) -> Mapping[str, object]:
    """Takes the argument at a path apart. The slots that are `held` use its very memory."""
    what, group = f"{who}: {path!r}", groups.get(path)
    if group and group.is_complex:
        real, imag = complex_parts(what, value, is_held=path + REAL in held)
        return {"real": real, "imag": imag}
    if isinstance(value, tuple | list) and not group:
        return {key: value[int(key)] for key in keys if key.isdigit() and int(key) < len(value)}
    cls = group.found(keys) if group else dict
    if isinstance(value, Mapping):
        known = field_names(cls) or keys
        for key in (key for key in value if key not in known):
            hint = suggestion(str(key), known) or f"; it has {', '.join(known)}"
            raise BadType(f"{what} has no field {key!r}{hint}")
        found = {key: value.get(key) for key in keys}
    elif isinstance(value, np.ndarray | np.void) and value.dtype.names:
        found = _columns(what, value, value.dtype.names, keys)
    elif field_names(type(value)) or isinstance(value, SimpleNamespace):
        if group and not isinstance(value, SimpleNamespace):
            _require_like_its_class(what, group, value)
        found = {key: getattr(value, key, None) for key in keys}
    elif hasattr(value, "columns"):  # a data frame, whose own attributes may have such names
        found = _columns(what, value, value.columns, keys)
    else:
        name = group.short_name if group else "tuple"
        raise BadType(
            f"{what} is a {type(value).__name__}, but is declared {name}; pass one {name} whose "
            "fields are numbers or arrays over the samples, or a dict of those"
        )
    return {key: part for key, part in found.items() if part is not None}


def _columns(
    what: str, table: Any, names: Collection[Any], keys: Collection[str]
) -> dict[str, Any]:
    """Takes the columns that are fields. There may be others, but none that looks misspelt."""
    others = [str(name) for name in names if name not in keys]
    for key in (key for key in keys if key not in names):
        if hint := suggestion(key, others):
            raise BadType(f"{what} has no column {key!r}{hint} If so, rename it; if not, add one")
    return {key: table[key] for key in keys if key in names}


def _require_like_its_class(what: str, group: Group, value: object) -> None:
    """Refuses an object with a member of its own, as the kernel has those of the declared class."""
    cls, declared = type(value), group.short_name
    # By name, since a notebook defines a class again, and a stored kernel knows no more of it.
    if Group.of(cls).name != group.name and (group.cls or cls.__name__ != declared):
        raise BadType(
            f"{what} is a {cls.__qualname__} of {cls.__module__}, but is declared {declared}, "
            "whose methods the kernel has; declare the class that you pass, or pass a dict"
        )
    for name in {*getattr(value, "__dict__", ())}.difference(field_names(cls)):
        own = vars(value)[name]
        if not isinstance(shared := getattr(cls, name, own), cached_property) and shared is not own:
            raise BadType(
                f"{what} has its own {name!r}, but only its fields are passed, and the kernel "
                f"would read {declared}.{name}; make it a field, by dataclasses.field(init=False)"
            )


def is_complex(value: Any) -> bool:
    """Whether a number, an array of any library, or nested sequences hold a complex number."""
    if isinstance(value, list | tuple):
        return any(type(item) is not float and is_complex(item) for item in value)
    dtype = getattr(value, "dtype", None)  # torch's has no kind
    return (
        isinstance(value, complex)
        or getattr(dtype, "kind", "") == "c"
        or getattr(dtype, "is_complex", False) is True
    )


def complex_parts(what: str, value: Any, *, is_held: bool = False) -> tuple[Any, Any]:
    """Gives the real and the imaginary part, as views in the value's own library."""
    if isinstance(value, list | tuple):
        pairs = [complex_parts(what, item) for item in value]
        return [real for real, _ in pairs], [imag for _, imag in pairs]
    if isinstance(value, np.ndarray) and value.dtype.hasobject and any(map(is_complex, value.flat)):
        return complex_parts(what, value.tolist())
    if not is_complex(value):
        if not hasattr(value, "shape") and hasattr(value, "__len__"):
            value = read(what, value)
        shape = tuple(getattr(value, "shape", ()))
        if is_held and shape:
            raise BadData(f"{what} is used in place, but holds real numbers; pass a complex array")
        # Narrow integers have no say in the precision.
        return value, np.broadcast_to(np.int8(0), shape) if shape else 0.0
    if hasattr(value, "resolve_conj") and not is_held:
        value = value.resolve_conj()
    if hasattr(value, "real"):
        return value.real, value.imag
    if hasattr(value, "map") and not is_held:  # that of pandas, which keeps the labels
        return value.map(operator.attrgetter("real")), value.map(operator.attrgetter("imag"))
    if not isinstance(array := read(what, value), np.ndarray):
        raise BadData(f"{what} has no .real and .imag; pass an array of CuPy, torch or JAX")
    return array.real, array.imag


def joined(real: Any, imag: Any) -> Any:
    """Gives the complex array of two parts: the one that they are views of, or else a new one."""
    whole = getattr(real, "base", None)
    if isinstance(real, np.ndarray | np.generic):
        return _joined_in_numpy(np.asarray(real), np.asarray(imag), whole)
    library = library_of(real)
    if library is None or library.complex is None:
        raise BadData(f"a {type(real).__name__} cannot hold a complex result; use other arrays")
    return library.complex(real, imag)


def _joined_in_numpy(real: Any, imag: Any, base: Any) -> Any:
    dtype = np.result_type(real, imag, np.complex64)
    is_part = isinstance(base, np.ndarray) and base.dtype == dtype and imag.base is base
    if is_part and real.strides == imag.strides and address(imag) - address(real) == real.itemsize:
        if same_view(base.real, real):
            return base
        both = as_strided(real, (*real.shape, 2), (*real.strides, real.itemsize))
        return both.view(dtype)[..., 0]
    whole = np.empty(real.shape, dtype)
    whole.real, whole.imag = real, imag
    return whole if whole.ndim else whole[()]


def made(group: Group, items: dict[str, Any]) -> Any:
    """Puts a group together from its arrays."""
    return joined(**items) if group.is_complex else of_fields(group.found(items), items)


def with_complex(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Gives some slots' arrays, with one complex array for the two parts of each."""
    names = dict.fromkeys(map(whole_of, flat))
    return {name: assembled(name, flat, {name: COMPLEX}, made) for name in names}


class Fields(dict[str, Any]):
    """Arrays by their paths, which also gives the object that is above some of those."""

    def __init__(self, arrays: Mapping[str, Any], groups: Groups) -> None:
        super().__init__(arrays)
        self.groups = groups

    def __missing__(self, path: str) -> Any:
        if path not in self.groups:
            raise KeyError(path)
        return assembled(path, self, self.groups, made)
