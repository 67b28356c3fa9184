"""The choices of `eagle.deploy`: where, and in what precision, programs are compiled."""

import os
from collections.abc import Collection
from typing import Any

import numpy as np

from hawk.errors import BadType, BadValue
from hawk.ir.types import Type
from hawk.system.cache import Cache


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
