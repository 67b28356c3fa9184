"""The choices of `eagle.deploy`: where, and in what precision, programs are compiled."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from hawk.arrays.reading import is_literal
from hawk.backend.protocol import Backend
from hawk.definition import Signature
from hawk.errors import BadType, BadValue, CompileError
from hawk.ir.nodes import Program, Role, Slot, ops_named
from hawk.ir.types import Type
from hawk.library import routines
from hawk.passes.draws import with_position
from hawk.passes.pipeline import lower
from hawk.running.checker import Checked, Use, check, too_large
from hawk.running.launch import Compiled
from hawk.running.surveys import surveys_for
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

    def prepare(
        self,
        signature: Signature,
        given: Mapping[str, object],
        use: Use,
        written: Collection[str],
        options: Mapping[str, object],
    ) -> tuple[Backend, Checked]:
        """The backend that the arguments choose, and the arguments as it will get them."""
        from hawk.backend.discovery import choose

        arrays = {
            slot.name: given[slot.name]
            for slot in signature.slots
            if slot.name in given and _has_a_say(slot, given[slot.name])
        }
        backend = choose(signature.name, self.targets, arrays)
        try:
            return backend, check(signature, given, use, written, self.precision, options, backend)
        except MemoryError as error:
            raise too_large(signature.name, error) from None

    def compile(self, program: Program, backend: Backend, precision: Type) -> Compiled:
        for op in ops_named(program.body, "print") if "print" not in backend.native else ():
            raise CompileError(
                f"{op.location}: the backend {backend.target!r} cannot print; remove the print, "
                "or debug on the interpreter: eagle.deploy(kernel, targets=('numpy',))"
            )
        lowered, sites = lower(with_position(program), precision, backend.native, routines)
        executable = backend.compile(lowered, self.cache)
        surveys = surveys_for(lowered, backend, self.cache)
        return Compiled(backend, lowered, sites, executable, surveys)


def _has_a_say(slot: Slot, value: object) -> bool:
    """Whether an argument's place decides the backend. A value that all samples share has none."""
    if slot.role is Role.PARAM or is_literal(value):
        return False
    return bool(slot.axes) or not isinstance(value, np.ndarray) or value.shape != slot.shape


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
