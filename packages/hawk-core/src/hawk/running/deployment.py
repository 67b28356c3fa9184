"""A kernel with the choices of how to compile it, and all that has been made of it so far."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar

from hawk.arrays import structured
from hawk.backend import Backend
from hawk.definition import Definition, Signature, answer
from hawk.ir import Program, Role, Type
from hawk.ir.memory import Extent
from hawk.passes.extents import Sizer
from hawk.passes.schedule import single_launch
from hawk.running.checker import Checked, check
from hawk.running.compiling import Compiled, compile_program
from hawk.running.job import run_job
from hawk.running.options import OPTIONS, Settings, split_options
from hawk.running.planes import Use
from hawk.running.seeds import SeedParams
from hawk.running.spares import Spares

if TYPE_CHECKING:
    from hawk.passes.seeds import Seeding

T = TypeVar("T")
P = ParamSpec("P")


class Deployed(Protocol):
    """A kernel or a plan. Its deployment is no part of its public face."""

    _deployment: "Deployment"


class Deployment:
    """Makes a kernel's jobs. It compiles each program once for each backend and precision."""

    def __init__(self, kernel: Definition, settings: Settings | None = None) -> None:
        self.kernel, self.settings = kernel, settings or Settings()
        self.signature = Signature.of(kernel)
        stored = {row.slot for row in kernel.program.stores}
        #: The arguments that a launch writes.
        self.written = {
            slot.name
            for slot in self.signature.slots
            if slot.role.is_mutable or slot.name in stored
        }
        self._planes = {s.name for s in self.signature.slots if s.role is not Role.PARAM}
        self._seeds = SeedParams(self.signature.slots, [kernel.program])
        self.spares = Spares()
        self._made: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return Deployment, (self.kernel, self.settings)

    @staticmethod
    def of(owner: Deployed) -> "Deployment":
        return owner._deployment

    def once(self, function: Callable[P, T], *args: P.args, **named: P.kwargs) -> T:
        """Gives the result of a call, which is made once, and kept as long as this is."""
        key = function, *args, *named.items()
        made: T = self._made.get(key) or self._made.setdefault(key, function(*args, **named))
        return made

    @property
    def program(self) -> Program:
        """One launch of the kernel."""
        return self.once(single_launch, self.kernel.program)

    @property
    def seeding(self) -> "Seeding":
        """Where the kernel's seeds come from. Only graphs ask."""
        from hawk.passes.seeds import Seeding

        return self.once(Seeding, self.kernel)

    def compiled(self, program: Program, checked: Checked) -> Compiled:
        """Gives the code of the kernel's program, or of one made of it, for some arguments."""
        sizer, is_on_device = self.once(Sizer, program), checked.device is not None
        capacities = sizer.capacities(checked.arrays, checked.precision, is_on_device=is_on_device)
        return self.compile(program, checked.backend, checked.precision, capacities)

    def compile(
        self,
        program: Program,
        backend: Backend,
        precision: Type,
        capacities: Mapping[Extent, int] = {},
    ) -> Compiled:
        """Gives the code of such a program for a backend, before there are any arguments."""
        # A plugin's backend need not be hashable.
        key, cache = (program, backend.target, precision, *capacities.items()), self.settings.cache
        if key not in self._made:
            self._made[key] = compile_program(program, backend, precision, cache, capacities)
        compiled: Compiled = self._made[key]
        return compiled

    def match(
        self, args: Sequence[object], named: Mapping[str, object], use: Use = Use.CALL
    ) -> tuple[dict[str, object], dict[str, object]]:
        """Gives the arguments by name, with the defaults, and the options."""
        return self.passed(args, named, use, self.signature.defaults)

    def passed(
        self,
        args: Sequence[object],
        named: Mapping[str, object],
        use: Use,
        defaults: Mapping[str, object] = {},
    ) -> tuple[dict[str, object], dict[str, object]]:
        """As `match`, with only these defaults."""
        signature, held = self.signature, self._planes if use is Use.HOLD else self.written
        named, options = split_options(signature, named, OPTIONS)
        parts = partial(structured.parts, signature.name, signature.groups, held)
        given = {**defaults, **signature.match(args, named, parts, OPTIONS)}
        return self._seeds.taken(given), options

    def check(
        self, given: Mapping[str, object], options: Mapping[str, object], use: Use
    ) -> Checked:
        """Checks the arguments of one launch."""
        return check(self.signature, given, options, self.written, use, self.settings)

    def answer(self, output: Callable[[str], object]) -> Any:
        """Gives what a call returns. `output` gives the array of a slot, by its name."""
        return answer(self.kernel, lambda slot: output(slot.name), structured.made)

    def call(self, given: Mapping[str, object], options: Mapping[str, object]) -> Any:
        """Launches the kernel once, and gives what a call of it returns."""
        form = Spares.form_of(given, options) if self.written.isdisjoint(given) else None
        job = self.spares.take(form, given)
        if job is None:
            checked = self.check(given, options, Use.CALL)
            compiled = self.compiled(self.program, checked)
            job = self.spares.make(form, compiled, checked, self.signature.slots, given)
        run_job(job)
        answered = self.answer(job.output)
        self.spares.keep(form, job)
        return answered
