"""Checks the options of a call and of `eagle.deploy`, and tells them from a kernel's arguments."""

import operator
import os
import reprlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from hawk.definition import Signature
from hawk.errors import BadData, BadType, BadValue
from hawk.ir import Type
from hawk.system.cache import Cache

#: The options that every way to run takes.
OPTIONS = ("samples", "first_sample")
_DEPLOY_OPTIONS = ("targets", "cache_dir", "scalar_type")


def split_options(
    signature: Signature, named: Mapping[str, object], options: Collection[str]
) -> tuple[dict[str, object], dict[str, object]]:
    """Splits keywords into arguments and options.

    A parameter wins its name, so a new option breaks nobody.
    """
    arguments, found = dict(named), {}
    for name in named:
        if (name not in options and name not in _DEPLOY_OPTIONS) or name in signature.names:
            continue
        if name in signature.groups:
            continue
        if name not in options:
            raise BadType(
                f"{signature.name}: {name} is an option of eagle.deploy; "
                f"use the plan from eagle.deploy(kernel, {name}=...)"
            )
        found[name] = arguments.pop(name)
    return arguments, found


def whole_number(who: str, name: str, value: object) -> int:
    """Checks an option that counts something."""
    is_integer = isinstance(value, int | np.integer)
    if not is_integer or isinstance(value, bool | np.timedelta64):
        hint = f", such as {int(value)}" if isinstance(value, float) and 1 <= value < 1e18 else ""
        raise BadData(f"{who}: {name} is {value!r}; give an integer{hint}")
    if (number := operator.index(value)) < 0:  # type: ignore[arg-type]
        raise BadValue(f"{who}: {name} is {value}; give 0 or more")
    return number


def switch(who: str, name: str, value: object) -> bool | None:
    """Checks an option that is on, off or not given."""
    if value is not None and not isinstance(value, bool | np.bool_):
        raise BadType(f"{who}: {name} is {value!r}; give True or False")
    return None if value is None else bool(value)


def wrt_names(who: str, wrt: object, option: str = "wrt") -> list[str]:
    """Checks `wrt` or another option of its kind, and gives it as a list."""
    listed = [wrt] if isinstance(wrt, str) or not isinstance(wrt, Iterable) else [*wrt]
    if not listed or not all(isinstance(name, str) for name in listed):
        raise BadType(f"{who}: {option} is {reprlib.repr(wrt)}; give one or more names")
    return [*map(str, listed)]


class Settings:
    """Where `targets` or `precision` is None, the arrays of each launch decide it."""

    def __init__(
        self,
        targets: Collection[str] | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        scalar_type: object = None,
    ) -> None:
        self.targets = None if targets is None else _targets(targets)
        self.cache = Cache(cache_dir)
        self.precision = None if scalar_type is None else _precision(scalar_type)


def _targets(targets: Collection[str]) -> tuple[str, ...]:
    names = [*targets] if isinstance(targets, list | tuple | set | frozenset) else [targets]
    if not names or not all(isinstance(name, str) for name in names):
        raise BadType(f"targets is {targets!r}; give names of backends, such as ('host',), or None")
    return tuple(map(str, names))


def _precision(scalar_type: Any) -> Type:
    if isinstance(scalar_type, str | type | np.dtype):
        for precision in (Type.F64, Type.F32):
            if scalar_type in (precision.dtype.name, precision.dtype.type):
                return precision
    raise BadValue(f"scalar_type is {scalar_type!r}; give 'float64' or 'float32'")
