"""A solver for one method, one model and one set of arguments, with its kernels and spare jobs."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from eagle.ode import slots
from eagle.ode.clock import time_type
from eagle.ode.equations import equations_of
from eagle.ode.functions import Functions
from eagle.ode.kernel.entry import entry
from eagle.ode.methods import METHODS
from eagle.plans import variants
from hawk.generating import kernel_of
from hawk.ir import Role, Slot, Type
from hawk.running import Deployment, Settings, Signature, Spares


class Recipe(NamedTuple):
    """All that a solver is made of."""

    method: str
    functions: Functions
    #: The same for a float32 solve, whose time has another type. None if no argument could ask.
    in_float32: Functions | None
    #: Which of `t_eval` and `tstops` are given.
    times: tuple[str, ...]
    is_rtol_by_component: bool
    targets: tuple[str, ...] | None


class Tangents(NamedTuple):
    """The arguments that have tangents, and what the name of one adds to theirs."""

    names: frozenset[str]
    suffix: str


class Solver:
    """Makes a recipe's kernel for each precision and each order of derivative, at first need."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.functions = recipe, recipe.functions
        self.method, self.settings = METHODS[recipe.method], Settings(recipe.targets)
        self.places, self.spares = self.functions.places, Spares()
        self.signature = Signature(slots.WHO, self._arguments(Type.F64), (), {})
        self.slots = {slot.name: slot for slot in self.signature.slots}
        #: The most events at each place that the last call recorded, as a guess for the next.
        self.recorded: tuple[int, ...] = (0,) * len(self.places)
        self._deployments: dict[tuple[Type, int, bool], Deployment] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return solver_for, (self.recipe,)

    def _arguments(self, time: Type) -> tuple[Slot, ...]:
        """Lists what a user gives, with this type for the times."""
        recipe, state = self.recipe, (self.functions.width,)
        functions = recipe.in_float32 if time is Type.F64 and recipe.in_float32 else self.functions
        series = *recipe.times, *(slots.times(one.place) for one in self.functions.timetables)
        return (
            Slot("y0", Role.INPUT, Type.FLOAT, state),
            Slot("rtol", Role.INPUT, Type.FLOAT, state if recipe.is_rtol_by_component else ()),
            Slot("atol", Role.INPUT, Type.FLOAT, state),
            *functions.args,
            *(Slot(name, Role.INPUT, time) for name in ("t0", "t1", "dt", "max_step")),
            Slot("max_steps", Role.PARAM, Type.I64),
            *(Slot(name, Role.SERIES, time, axes=1) for name in series),
        )

    def written(self, time: Type = Type.F64) -> list[Slot]:
        """Lists the series that the kernel writes."""
        states = Slot("y", Role.MUTABLE_SERIES, Type.FLOAT, (self.functions.width,), axes=1)
        found = [states] if "t_eval" in self.recipe.times else []
        for times, name in map(slots.logs, self.places):
            found += Slot(times, Role.MUTABLE_SERIES, time, axes=1), states._replace(name=name)
        return found

    def deployment(
        self, precision: Type, order: int, layers: Sequence[Tangents] = (), *, replays: bool = False
    ) -> Deployment:
        """Gives the kernel that has derivatives up to an `order`, and carries some of them.

        One that `replays` takes its errors from the tape that another has written.
        """
        if (key := (precision, order, replays)) not in self._deployments:
            self._deployments[key] = self._deploy(*key)
        deployment = self._deployments[key]
        for names, suffix in layers:
            from hawk.autodiff import tangents

            edit = deployment.kernel.program, tangents.linearized, names | {slots.UNIT}, suffix
            deployment = deployment.once(variants.variant, deployment, *edit)
        return deployment

    def _deploy(self, precision: Type, order: int, replays: bool) -> Deployment:
        functions = self.recipe.in_float32 if precision is Type.F32 else self.functions
        assert functions is not None
        time = time_type(precision)
        every = [*self._arguments(time), *self.written(time)]
        if order:
            types = {slots.UNIT: Type.FLOAT, slots.ENDED: time, slots.STATUS: Type.I64}
            every += [Slot(name, Role.INPUT, type) for name, type in types.items()]
            role = Role.SERIES if replays else Role.MUTABLE_SERIES
            every.append(Slot(slots.TAPE, role, Type.I32, axes=1))
        own, rest, method = every[:3], every[3:], self.method
        with_kinks = order > 0 and method.controller.is_adaptive
        equations = equations_of(functions, is_stiff=method.is_stiff, with_kinks=with_kinks)
        names = [slot.name for slot in rest]
        function = entry(method, functions, equations, names, precision, order, replays=replays)
        return Deployment(kernel_of(function, slots.WHO, own, rest, checked=False), self.settings)


@functools.lru_cache(maxsize=64)
def solver_for(recipe: Recipe) -> Solver:
    return Solver(recipe)
