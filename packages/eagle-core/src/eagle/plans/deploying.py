"""Kernels made ready to run: `deploy`, and its plans."""

import os
import reprlib
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, NoReturn, overload

from eagle.plans.binding import Binding, Bound
from eagle.plans.launching import Launching
from eagle.plugins import are_plain, wrapper_for
from eagle.wrapping import Outcome
from hawk import Kernel
from hawk.definition import answer
from hawk.errors import BadType, missing_attribute
from hawk.ir.nodes import Role
from hawk.ir.types import Type
from hawk.running.deployment import Deployment
from hawk.running.settings import Settings

_Folder = str | os.PathLike[str] | None


class Plan:
    """A kernel with the choices of `deploy`. Many threads may use one at once."""

    def __init__(self, kernel: Kernel, settings: Settings) -> None:
        self.kernel = kernel
        self._deployment = Deployment(kernel, settings)

    def run(self, /, *args: object, **named: object) -> Any:
        """One launch, as calling the kernel is. It answers in the library of its arrays."""
        given, options = self._deployment.match(args, named)
        if are_plain(given.values()):
            return self._deployment.run(given, options)
        call = _Run(self._deployment, given, options)
        wrapper = wrapper_for(call)
        return wrapper.wrap(call) if wrapper else call.answer(call.run())

    def bind(self, /, *args: object, **named: object) -> Bound:
        """Check and pack the arguments once, for many launches.

        The result holds your arrays and keeps them alive, so it refuses any that it would have to
        convert or copy, and it needs an array for every `Mutable`. Numbers and `Param`s are read
        now, and change only by `rebind`.
        """
        return Bound(Binding(self._deployment, *self._deployment.match(args, named)))

    if not TYPE_CHECKING:  # a checker would then take any name

        def __getattr__(self, name: str) -> NoReturn:
            remedy = "use its run(...) or bind(...).launch(), or pass it to eagle.simulate"
            raise missing_attribute("a plan", name, (), remedy)

    def __repr__(self) -> str:
        targets = self._deployment.settings.targets
        return (
            f"<eagle.Plan {self.kernel.__name__}{' for ' + ', '.join(targets) if targets else ''}>"
        )

    def __reduce__(self) -> tuple[type["Plan"], tuple[Kernel, Settings]]:
        return Plan, (self.kernel, self._deployment.settings)


class _Run(Launching):
    """What `plan.run` does."""

    inplace = True

    def __init__(
        self, deployment: Deployment, arguments: Mapping[str, Any], options: Mapping[str, Any]
    ) -> None:
        super().__init__(deployment, deployment.signature, deployment.written, arguments, options)

    def outputs(self, *, again: bool = False) -> dict[str, str]:
        slots = self.deployment.kernel.program.slots
        return {s.name: s.name for s in slots if s.role is Role.RESULT or s.name in self.written}

    def answer(self, outcome: Outcome) -> Any:
        return answer(self.deployment.kernel.program, lambda slot: outcome.outputs[slot.name])


@overload
def deploy(
    kernel_or_list: Kernel,
    targets: Collection[str] | None = None,
    cache_dir: _Folder = None,
    scalar_type: str | None = None,
) -> Plan: ...
@overload
def deploy(
    kernel_or_list: list[Kernel] | tuple[Kernel, ...],
    targets: Collection[str] | None = None,
    cache_dir: _Folder = None,
    scalar_type: str | None = None,
) -> tuple[Plan, ...]: ...


def deploy(
    kernel_or_list: Kernel | list[Kernel] | tuple[Kernel, ...],
    targets: Collection[str] | None = None,
    cache_dir: _Folder = None,
    scalar_type: str | None = None,
) -> Plan | tuple[Plan, ...]:
    """A `Plan` for a kernel, or a tuple of them for a list.

    `targets` names the backends that may run it, such as `("host",)` or `("numpy",)`, and they
    compile now. By default the arrays choose, at the first run. `scalar_type` is `"float64"` or
    `"float32"`; by default that is float32 when all the float arrays are.

    >>> import hawk, numpy as np
    >>> grow = hawk.kernel("def grow(x: Mutable[Scalar], rate: Param): x *= rate")
    >>> bound = deploy(grow).bind(x=np.ones(2), rate=2.0)
    >>> bound.launch()
    array([2., 2.])
    >>> bound.rebind(rate=10.0).launch()
    array([20., 20.])
    """
    from hawk.backend import discovery

    settings = Settings(targets, cache_dir, scalar_type)
    kernels = kernel_or_list if isinstance(kernel_or_list, list | tuple) else [kernel_or_list]
    plans = tuple(Plan(require_kernel("deploy", kernel), settings) for kernel in kernels)
    for target in settings.targets or ():
        backend = discovery.usable(discovery.named(target), to_compile=True)
        for plan in plans:
            Deployment.of(plan).compiled(backend, settings.precision or Type.F64)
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
