"""A kernel with the choices of how to compile it, and the code compiled so far."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

from hawk.backend.protocol import Backend
from hawk.definition import Definition, Signature, answer
from hawk.errors import BadType
from hawk.ir.nodes import Program
from hawk.ir.types import Type
from hawk.passes.schedule import single_launch
from hawk.running.checker import OPTIONS, Checked, Use
from hawk.running.launch import Compiled, Launch
from hawk.running.repeats import Repeats, form_of
from hawk.running.settings import Settings

_DEPLOY_OPTIONS = ("targets", "cache_dir", "scalar_type")


class Deployed(Protocol):
    """A kernel or a plan. Its deployment is no part of its public face."""

    _deployment: "Deployment"


def split_options(
    signature: Signature, named: Mapping[str, object], options: Collection[str]
) -> tuple[dict[str, object], dict[str, object]]:
    """Named arguments, and options. A parameter wins its name, so a new option breaks nobody."""
    arguments, found = dict(named), {}
    for name in named:
        if (name not in options and name not in _DEPLOY_OPTIONS) or name in signature.names:
            continue
        if name not in options:
            raise BadType(
                f"{signature.name}: {name} is an option of eagle.deploy; "
                f"use the plan from eagle.deploy(kernel, {name}=...)"
            )
        found[name] = arguments.pop(name)
    return arguments, found


class Deployment:
    """Compiles a kernel on first use, once for each backend, precision and way to run it."""

    def __init__(self, kernel: Definition, settings: Settings | None = None) -> None:
        self.kernel, self.settings = kernel, settings or Settings()
        self.signature = Signature.of(kernel)
        stored = {row.slot for row in kernel.program.stores}
        self.written = {
            slot.name
            for slot in self.signature.slots
            if slot.role.is_mutable or slot.name in stored
        }
        self._compiled: dict[Hashable, Compiled] = {}
        self.repeats = Repeats()
        #: Whatever else is made of it once, by those who run it in other ways.
        self.derived: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return Deployment, (self.kernel, self.settings)

    @staticmethod
    def of(owner: Deployed) -> "Deployment":
        return owner._deployment

    def compiled(
        self,
        backend: Backend,
        precision: Type,
        way: Hashable = None,
        program: Callable[[], Program] | None = None,
    ) -> Compiled:
        """The code for one launch, or for the `program` of another `way` to run the kernel."""
        key = backend.target, precision, way
        if key not in self._compiled:
            scheduled = program() if program else single_launch(self.kernel.program)
            self._compiled[key] = self.settings.compile(scheduled, backend, precision)
        return self._compiled[key]

    def match(
        self, args: Sequence[object], named: Mapping[str, object]
    ) -> tuple[dict[str, object], dict[str, object]]:
        """The arguments by name, and the options."""
        named, options = split_options(self.signature, named, OPTIONS)
        return self.signature.match(args, named, OPTIONS), options

    def launch(
        self, given: Mapping[str, object], options: Mapping[str, object], use: Use
    ) -> Launch:
        return Launch(*self._prepared(given, options, use))

    def _prepared(
        self, given: Mapping[str, object], options: Mapping[str, object], use: Use
    ) -> tuple[Compiled, Checked]:
        backend, checked = self.settings.prepare(self.signature, given, use, self.written, options)
        return self.compiled(backend, checked.precision), checked

    def answer(self, launch: Launch) -> Any:
        return answer(self.kernel.program, lambda slot: launch.output(slot.name))

    def call(self, args: Sequence[object], named: Mapping[str, object]) -> Any:
        return self.run(*self.match(args, named))

    def run(self, given: Mapping[str, object], options: Mapping[str, object]) -> Any:
        key = form_of(given, options) if self.written.isdisjoint(given) else None
        prepare = partial(self._prepared, given, options, Use.CALL)
        launch = self.repeats.launch(key, self.signature.slots, given, prepare)
        launch.run()
        answered = self.answer(launch)
        self.repeats.keep(key, launch)
        return answered
