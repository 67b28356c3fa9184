"""Parameters and results that take several slots: complex numbers, and the objects of a class.

A slot's name is its path. The field `k` of the parameter `p` is "p.k", and the parts of a complex
`z` are "z:real" and "z:imag". A signature lists the paths that are groups, with their classes.
"""

import re
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import reduce
from types import SimpleNamespace
from typing import Any, NamedTuple

__all__ = [
    "COMPLEX",
    "IMAG",
    "NO_GROUPS",
    "PARTS",
    "REAL",
    "Group",
    "Groups",
    "assembled",
    "field_names",
    "is_within",
    "members",
    "split",
    "whole_of",
]

REAL, IMAG = PARTS = ":real", ":imag"
#: No object can have this name, since a simulation's frames of `x` are "saved.x".
SAVED = "saved"
_STEP = re.compile(r"[.:]?[^.:]+")


class Group(NamedTuple):
    """The class of a group. It pickles by `name`, so that no module need be there to load it."""

    name: str
    cls: type | None = None

    @classmethod
    def of(cls, own: type) -> "Group":
        return cls(f"{own.__module__}:{own.__qualname__}", own)

    def __reduce__(self) -> tuple[object, ...]:
        return Group, (self.name,)

    @property
    def is_complex(self) -> bool:
        return self.name == COMPLEX.name

    @property
    def short_name(self) -> str:
        return self.name.rpartition(":")[2].rpartition(".")[2]

    def found(self, fields: Collection[str]) -> type:
        """Gives the class, if it is at hand and has these fields. Nothing is imported for it."""
        module, _, path = self.name.partition(":")
        home: object = sys.modules.get(module)
        own: Any = self.cls or reduce(_defined_in, path.split("."), home)
        known = field_names(own)
        return own if self.cls or (known and {*fields} <= {*known}) else SimpleNamespace


def _defined_in(owner: object, name: str) -> object:
    return getattr(owner, "__dict__", {}).get(name)


COMPLEX = Group.of(complex)
Groups = Mapping[str, Group]
NO_GROUPS: Groups = {}


def field_names(cls: object) -> tuple[str, ...]:
    """Lists the fields of a dataclass or of a named tuple's class. Anything else has none."""
    if isinstance(cls, type) and hasattr(cls, "__dataclass_fields__"):
        import dataclasses

        return tuple(field.name for field in dataclasses.fields(cls))
    is_named = isinstance(cls, type) and issubclass(cls, tuple)
    return getattr(cls, "_fields", ()) if is_named else ()


def field_defaults(cls: Any) -> dict[str, object]:
    """Gives the defaults of a dataclass's or a named tuple's fields, where it has any."""
    if issubclass(cls, tuple):
        return {**cls._field_defaults}
    from dataclasses import MISSING, fields

    every = {
        field.name: field.default if field.default_factory is MISSING else field.default_factory()
        for field in fields(cls)
    }
    return {name: value for name, value in every.items() if value is not MISSING}


def of_fields(cls: type, fields: Mapping[str, object]) -> Any:
    """Makes an object without running its constructor. A field that is not given is None."""
    every = dict.fromkeys(field_names(cls)) | {**fields}
    if issubclass(cls, tuple):
        return tuple.__new__(cls, every.values())
    new = cls.__new__(cls)
    for name, value in every.items():
        object.__setattr__(new, name, value)
    return new


def is_within(name: str, path: str) -> bool:
    return name.startswith(path) and name[len(path) : len(path) + 1] in ("", ".", ":")


def root_of(name: str, groups: Collection[str]) -> str:
    """Gives the outermost group that holds a slot, or else the slot's own name."""
    return min((path for path in groups if is_within(name, path)), key=len, default=name)


def whole_of(name: str) -> str:
    """Gives the name of the complex value that a slot is a part of, or else its own."""
    return name.removesuffix(REAL).removesuffix(IMAG)


def members(path: str, names: Iterable[str]) -> dict[str, str]:
    """Gives the paths one step below a path, by the last step's key."""
    steps = (_STEP.match(name, len(path)) for name in names if is_within(name, path))
    return {step[0][1:]: path + step[0] for step in steps if step}


#: `parts(path, value, keys)` takes a group's value apart. It may leave some keys out.
Splitter = Callable[[str, Any, Collection[str]], Mapping[str, object]]


def split(given: Mapping[str, Any], names: Collection[str], parts: Splitter) -> dict[str, Any]:
    """Gives some values by the slots that have these `names`. That of a slot itself wins."""
    found: dict[str, Any] = {}
    for path, value in given.items():
        if path not in names and (below := members(path, names)):
            own = parts(path, value, below)
            found |= split({below[key]: part for key, part in own.items()}, names, parts)
    return found | {path: value for path, value in given.items() if path in names}


def assembled(
    path: str, flat: Mapping[str, Any], groups: Groups, make: Callable[[Group, dict[str, Any]], Any]
) -> Any:
    """Gives the value at a path, from those of the slots. What is no group is a tuple or a dict."""
    if path in flat:
        return flat[path]
    items = {key: assembled(own, flat, groups, make) for key, own in members(path, flat).items()}
    if group := COMPLEX if path + REAL in flat else groups.get(path):
        return make(group, items)
    return tuple(items.values()) if "0" in items else items
