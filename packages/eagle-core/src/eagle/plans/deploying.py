"""Kernels made ready to run: `deploy`, and its plans."""

import os
import reprlib
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, NoReturn, Self, overload

from eagle.plans.binding import Binding, Bound
from eagle.plans.calls import KernelCall, Progress, copy_arguments
from eagle.plugins import are_plain, wrapper_for
from eagle.wrapping import Outcome
from hawk import Kernel
from hawk.errors import BadType, Uncallable, missing_attribute, out_of_memory
from hawk.ir import Program, Role, Type
from hawk.running import Deployment, Job, Settings, Use, discovery, run_job
from hawk.system import untraced

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_Folder = str | os.PathLike[str] | None


class Plan(Uncallable):
    """A kernel with the choices of `deploy`. Many threads may use one at once.

    Attributes:
        kernel: The kernel that was deployed.

    Examples:
        >>> import hawk
        >>> deploy(hawk.kernel("def double(x: Scalar): return 2 * x"), scalar_type="float32")
        <eagle.Plan double>
    """

    _instead = "plan.run(...) for one launch, or plan.bind(...).launch() for many"

    def __init__(self, kernel: Kernel, settings: Settings) -> None:
        self.kernel = kernel
        self._deployment = Deployment(kernel, settings)

    @untraced
    def run(self, /, *args: object, **named: object) -> Any:
        """Launches the kernel once, as calling it does, and answers in its arrays' library.

        Args:
            *args: The kernel's arguments, by position.
            **named: Its arguments by name, and the options `samples` and `first_sample`.

        Returns:
            What the body returns, else its one `Mutable`, else a dict of them.

        Examples:
            >>> import hawk
            >>> deploy(hawk.kernel("def double(x: Scalar): return 2 * x")).run([1, 2])
            array([2., 4.])
        """
        given, options = self._deployment.match(args, named)
        if not are_plain(given.values()):
            call = _Run(self._deployment, given, options)
            if wrapper := wrapper_for(call):
                return wrapper.wrap(call)
        return self._deployment.call(given, options)

    def bind(self, /, *args: object, **named: object) -> Bound:
        """Checks and packs the arguments once, for many launches.

        The result holds your arrays and keeps them alive, so it refuses any that it would have to
        convert or copy, and it needs an array for every `Mutable`. Numbers and `Param`s are read
        now, and change only by `rebind`.

        Args:
            *args: The kernel's arguments, by position.
            **named: Its arguments by name, and the options `samples` and `first_sample`.

        Returns:
            The bound kernel, to launch or to add to a graph.

        Examples:
            >>> import hawk, numpy as np
            >>> deploy(hawk.kernel("def grow(x: Mutable[Scalar]): x *= 2")).bind(np.ones(3))
            <eagle.Bound grow on 3 samples>
        """
        return Bound(Binding(self._deployment, *self._deployment.match(args, named, Use.HOLD)))

    if not TYPE_CHECKING:  # a checker would then take any name

        def __getattr__(self, name: str) -> NoReturn:
            remedy = "use its run(...) or bind(...).launch(), or pass it to eagle.simulate"
            raise missing_attribute("a plan", name, (), remedy)

    def __repr__(self) -> str:
        targets = self._deployment.settings.targets
        where = f" for {', '.join(targets)}" if targets else ""
        return f"<eagle.Plan {self.kernel.__name__}{where}>"

    def __reduce__(self) -> tuple[type["Plan"], tuple[Kernel, Settings]]:
        return Plan, (self.kernel, self._deployment.settings)


class _Run(KernelCall):
    """A call of `plan.run`, as a wrapper gets it."""

    inplace = True

    def __init__(
        self, deployment: Deployment, arguments: Mapping[str, Any], options: Mapping[str, Any]
    ) -> None:
        super().__init__(deployment, deployment.signature, deployment.written, arguments, options)
        self.results = {s.name: s for s in deployment.kernel.program.slots_of(Role.RESULT)}

    @property
    def kernel(self) -> Program:
        return self.deployment.kernel.program

    def _of(self, deployment: Deployment, suffix: str) -> Self:
        call = type(self)(deployment, self.arguments, self.options)
        return call.replace(inplace=self.inplace, progress=self.progress)

    def run(self) -> Outcome:
        deployment, checked, record = self.deployment, self.checked(self.arguments), None
        kernel = deployment.kernel.program
        names = [s.name for s in kernel.slots if s.name in self.results or s.name in self.written]
        if not self.inplace:
            with out_of_memory(self.name):
                copy_arguments(checked, self.written)
        if self.record:
            from eagle.plans.recording import JobRecord, Rerun

            rerun = Rerun(deployment, deployment.program, [kernel], {n: n for n in names})
            record = JobRecord(self, checked, rerun)
        job = Job.of(deployment.compiled(deployment.program, checked), checked)
        with Progress(self.name, job, self.progress) as bar:
            run_job(job, watch=bar.show)
        return Outcome({name: job.output(name) for name in names}, record)

    def answer(self, outcome: Outcome) -> Any:
        return self.deployment.answer(outcome.outputs.__getitem__)


@overload
def deploy(
    kernel_or_list: Kernel,
    targets: Collection[str] | None = None,
    cache_dir: _Folder = None,
    scalar_type: "DTypeLike | None" = None,
) -> Plan: ...
@overload
def deploy(
    kernel_or_list: list[Kernel] | tuple[Kernel, ...],
    targets: Collection[str] | None = None,
    cache_dir: _Folder = None,
    scalar_type: "DTypeLike | None" = None,
) -> tuple[Plan, ...]: ...


def deploy(
    kernel_or_list: Kernel | list[Kernel] | tuple[Kernel, ...],
    targets: Collection[str] | None = None,
    cache_dir: _Folder = None,
    scalar_type: "DTypeLike | None" = None,
) -> Plan | tuple[Plan, ...]:
    """Makes a plan of a kernel: where it runs, and in what precision.

    Args:
        kernel_or_list: A kernel, or a list of them.
        targets: The backends that may run it, such as `("host",)` or `("numpy",)`. They compile
            now. By default the arrays choose, at the first run.
        cache_dir: The folder for its compiled code, in place of the usual cache.
        scalar_type: `"float64"` or `"float32"`. By default it is float32 when all the float
            arrays are.

    Returns:
        A `Plan`, or for a list a tuple of them.

    Examples:
        >>> import hawk, numpy as np
        >>> grow = hawk.kernel("def grow(x: Mutable[Scalar], rate: Param): x *= rate")
        >>> bound = deploy(grow).bind(x=np.ones(2), rate=2.0)
        >>> bound.launch()
        array([2., 2.])
        >>> bound.rebind(rate=10.0).launch()
        array([20., 20.])
    """
    settings = Settings(targets, cache_dir, scalar_type)
    kernels = kernel_or_list if isinstance(kernel_or_list, list | tuple) else [kernel_or_list]
    plans = tuple(Plan(require_kernel("deploy", kernel), settings) for kernel in kernels)
    for target in settings.targets or ():
        backend = discovery.usable(discovery.named(target), to_compile=True)
        for deployment in map(Deployment.of, plans):
            deployment.compile(deployment.program, backend, settings.precision or Type.F64)
    return plans if kernels is kernel_or_list else plans[0]


def require_kernel(who: str, kernel: object) -> Kernel:
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, Plan):
        raise BadType(f"eagle.{who}: {kernel!r} is deployed already; pass its .kernel")
    if isinstance(kernel, Bound):
        raise BadType(f"eagle.{who}: {kernel!r} has its arguments already; pass the kernel itself")
    name = getattr(kernel, "__name__", None)
    remedy = (
        f"decorate {name} with @hawk.kernel" if name else "pass a function made by @hawk.kernel"
    )
    raise BadType(f"eagle.{who}: {reprlib.repr(name or kernel)} is not a kernel; {remedy}")
