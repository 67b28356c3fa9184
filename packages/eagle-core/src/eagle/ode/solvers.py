"""A solver for one method, one model and one set of arguments, with its kernels and spare jobs."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from eagle.ode import slots
from eagle.ode.checks import values_of
from eagle.ode.clock import time_type
from eagle.ode.equations import equations_of
from eagle.ode.functions import STATE, TIME, Functions
from eagle.ode.kernel.entry import entry
from eagle.ode.mass import Mass
from eagle.ode.methods import methods_for
from eagle.plans import variants
from hawk.generating import find_watches, kernel_of
from hawk.ir import Array, Role, Slot, Type
from hawk.running import Checked, Deployment, Settings, Signature, Spares


class Recipe(NamedTuple):
    """All that a solver is made of."""

    method: str
    mass: Mass | None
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


class Variant(NamedTuple):
    """What the samples of a call decide about its kernel."""

    precision: Type
    #: Whether some samples have compensated sums.
    compensates: bool
    #: Whether it has the method that a stiff sample changes to.
    has_both: bool

    @staticmethod
    def of(checked: Checked, has_both: bool) -> "Variant":
        return Variant(checked.precision, slots.COMPENSATED in checked.arrays, has_both)


class Solver:
    """Makes a recipe's kernel for each variant and each order of derivative, at first need."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.functions = recipe, recipe.functions
        self.methods = methods_for(recipe.method, recipe.mass)
        self.settings = Settings(recipe.targets)
        #: Whether a sample has needed the second method, which is not compiled until then.
        self.needs_both = False
        self.places, self.spares = self.functions.places, Spares()
        watches = find_watches(self.functions.slope.program, TIME, [STATE])
        #: The names of the points and the values whose shapes decide `slots.UNEVEN`.
        self.watched = watches.tables if watches else frozenset()
        self.signature = Signature(slots.WHO, self._arguments(Type.F64), (), {})
        self.slots = {slot.name: slot for slot in self.signature.slots}
        #: The most events at each place that the last call recorded, as a guess for the next.
        self.recorded: tuple[int, ...] = (0,) * len(self.places)
        self._deployments: dict[tuple[Variant, int, bool], Deployment] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return solver_for, (self.recipe,)

    def _arguments(self, time: Type) -> tuple[Slot, ...]:
        """Lists what a user gives, with this type for the times."""
        recipe, state = self.recipe, (self.functions.state.components,)
        functions = recipe.in_float32 if time is Type.F64 and recipe.in_float32 else self.functions
        series = *recipe.times, *(slots.times(one.place) for one in self.functions.timetables)
        return (
            *(Slot(name, Role.INPUT, Type.FLOAT, state) for name in functions.state.names("y0")),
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
        self,
        variant: Variant,
        order: int,
        layers: Sequence[Tangents] = (),
        *,
        replays: bool = False,
    ) -> Deployment:
        """Gives the kernel that has derivatives up to an `order`, and carries some of them.

        One that `replays` takes its errors from the tape that another has written.
        """
        if (key := (variant, order, replays)) not in self._deployments:
            self._deployments[key] = self._deploy(*key)
        deployment = self._deployments[key]
        for names, suffix in layers:
            from hawk.autodiff import tangents

            edit = deployment.kernel.program, tangents.linearized, names | {slots.UNIT}, suffix
            deployment = deployment.once(variants.variant, deployment, *edit)
        return deployment

    def _deploy(self, variant: Variant, order: int, replays: bool) -> Deployment:
        precision, compensates, has_both = variant
        functions = self.recipe.in_float32 if precision is Type.F32 else self.functions
        assert functions is not None
        time = time_type(precision)
        every = [*self._arguments(time), *self.written(time)]
        if compensates:
            every.append(Slot(slots.COMPENSATED, Role.INPUT, Type.BOOL))
        if self.watched:
            every.append(Slot(slots.UNEVEN, Role.INPUT, Type.BOOL))
        if order:
            types = {slots.UNIT: Type.FLOAT, slots.ENDED: time, slots.STATUS: Type.I64}
            every += [Slot(name, Role.INPUT, type) for name, type in types.items()]
            role = Role.SERIES if replays else Role.MUTABLE_SERIES
            every.append(Slot(slots.TAPE, role, Type.I32, axes=1))
        own = [slot for slot in every if slot.name in ("y0", "rtol", "atol")]
        rest, methods = [s for s in every if s not in own], self.methods[: 2 if has_both else 1]
        # A stiff step that passed a kink could keep a stiffness that has ended there.
        is_careful = order > 0 or bool(self.methods[-1].couplings)
        with_kinks = is_careful and methods[0].controller.is_adaptive
        couplings, mass = methods[-1].couplings, self.recipe.mass
        equations = equations_of(functions, mass, couplings, with_kinks=with_kinks)
        names, may_change = [slot.name for slot in rest], len(self.methods) > 1
        function = entry(
            methods,
            functions,
            equations,
            names,
            precision,
            order,
            replays=replays,
            may_change=may_change,
        )
        return Deployment(kernel_of(function, slots.WHO, own, rest, checked=False), self.settings)


def became_stiff(arrays: Mapping[str, Array]) -> bool:
    """Tells from a finished solve's arrays whether some sample has changed its method."""
    return slots.BECAME_STIFF in arrays and bool(values_of(arrays[slots.BECAME_STIFF]).any())


@functools.lru_cache(maxsize=64)
def solver_for(recipe: Recipe) -> Solver:
    return Solver(recipe)
