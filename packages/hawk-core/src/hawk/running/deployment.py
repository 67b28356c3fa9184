"""A kernel with the choices of how to compile it, and the code compiled so far."""

import os
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hawk.backend.protocol import Backend
from hawk.cache import Cache
from hawk.definition import Definition, Signature
from hawk.errors import BadType, BadValue, CompileError
from hawk.ir.nodes import Program, Role, ops_named
from hawk.ir.types import Type
from hawk.passes.pipeline import lower
from hawk.passes.schedule import guard
from hawk.running.checker import OPTIONS, Checked, Use, check
from hawk.running.elements import is_literal
from hawk.running.launch import Compiled, Launch


class Settings:
    """Where, and in what precision, programs are compiled."""

    def __init__(
        self,
        targets: str | Iterable[str] | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        scalar_type: object = None,
    ) -> None:
        self.targets = _targets(targets)
        self.cache = Cache(cache_dir)
        self.precision = _precision(scalar_type)
        self.choices = self.targets, self.precision, cache_dir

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

        arrays = {name: value for name, value in given.items() if not is_literal(value)}
        backend = choose(signature.name, self.targets, arrays)
        return backend, check(signature, given, use, written, self.precision, options)

    def compile(self, program: Program, backend: Backend, precision: Type) -> Compiled:
        for op in ops_named(program.body, "print") if "print" not in backend.native else ():
            raise CompileError(
                f"{op.location}: the backend {backend.target!r} cannot print; remove the print, "
                "or debug on the interpreter: eagle.deploy(kernel, targets=('numpy',))"
            )
        lowered, sites = lower(program, precision, backend.native)
        return Compiled(lowered, sites, backend.compile(lowered, self.cache))


def _targets(targets: str | Iterable[str] | None) -> tuple[str, ...] | None:
    if targets is None:
        return None
    names = (
        tuple(targets)
        if isinstance(targets, Iterable) and not isinstance(targets, str)
        else (targets,)
    )
    if not names or not all(isinstance(name, str) for name in names):
        raise BadType(f"targets is {targets!r}; give names of backends, such as ('host',), or None")
    return names


def _precision(scalar_type: Any) -> Type | None:
    if scalar_type is None:
        return None
    try:
        return {type.dtype: type for type in (Type.F32, Type.F64)}[np.dtype(scalar_type)]
    except (KeyError, TypeError):
        raise BadValue(f"scalar_type is {scalar_type!r}; give 'float64' or 'float32'") from None


def split_options(
    signature: Signature, named: Mapping[str, object], options: Collection[str]
) -> tuple[dict[str, object], dict[str, object]]:
    """Named arguments, and options. A parameter wins its name, so a new option breaks nobody."""
    taken = {slot.name for slot in signature.slots}
    for name in ("targets", "cache_dir", "scalar_type"):
        if name in named and name not in taken:
            raise BadType(
                f"{signature.name}: {name} is an option of eagle.deploy; "
                f"use the plan from eagle.deploy(kernel, {name}=...)"
            )
    found = {name: named[name] for name in options if name in named and name not in taken}
    return {name: value for name, value in named.items() if name not in found}, found


class Deployment:
    """Compiles a kernel on first use, once for each backend, precision and way to run it."""

    def __init__(self, kernel: Definition, settings: Settings | None = None) -> None:
        self.kernel, self.settings = kernel, settings or Settings()
        stored = {row.slot for row in kernel.program.stores}
        self.written = {
            slot.name
            for slot in kernel.signature.slots
            if slot.role is Role.MUTABLE or slot.name in stored
        }
        self._compiled: dict[Hashable, Compiled] = {}

    def compiled(
        self,
        backend: Backend,
        precision: Type,
        way: Hashable = None,
        program: Callable[[], Program] | None = None,
    ) -> Compiled:
        """The code for one launch, or for the `program` of another `way` to run the kernel."""
        key = backend, precision, way
        if key not in self._compiled:
            scheduled = program() if program else guard(self.kernel.program)
            self._compiled[key] = self.settings.compile(scheduled, backend, precision)
        return self._compiled[key]

    def match(
        self, args: Sequence[object], named: Mapping[str, object]
    ) -> tuple[dict[str, object], dict[str, object]]:
        """The arguments by name, and the options."""
        named, options = split_options(self.kernel.signature, named, OPTIONS)
        return self.kernel.signature.match(args, named, OPTIONS), options

    def launch(
        self, given: Mapping[str, object], options: Mapping[str, object], use: Use
    ) -> Launch:
        signature = self.kernel.signature
        backend, checked = self.settings.prepare(signature, given, use, self.written, options)
        return Launch(self.compiled(backend, checked.precision), checked)

    def answer(self, launch: Launch) -> Any:
        return self.kernel.answer(lambda slot: launch.arrays[slot.name])

    def call(self, args: Sequence[object], named: Mapping[str, object]) -> Any:
        launch = self.launch(*self.match(args, named), Use.CALL)
        launch.run()
        return self.answer(launch)
