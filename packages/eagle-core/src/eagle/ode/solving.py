"""`solve`: its arguments, in SciPy's forms and in ours."""

import inspect
import math
import reprlib
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, Literal, Never, SupportsIndex

from eagle.ode import slots
from eagle.ode.arguments import (
    count_samples,
    initial,
    may_be_float32,
    relative_tolerance,
    without_say,
)
from eagle.ode.calls import Solving
from eagle.ode.events import Event, Schedule, listed
from eagle.ode.functions import translated
from eagle.ode.mass import Mass
from eagle.ode.methods import METHODS
from eagle.ode.slots import WHO
from eagle.ode.solutions import Solution
from eagle.ode.solvers import Recipe, solver_for
from eagle.plugins import wrapper_for
from hawk.errors import BadType, BadValue, suggestion
from hawk.ir import Array, Type
from hawk.running import Settings, switch, whole_number
from hawk.system import untraced

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_AnyEvent = Event | Schedule | Callable[..., Any]
_FOR_SCIPYS = {
    "dense_output": "; give the times that you need as t_eval=",
    **dict.fromkeys(("jac", "jac_sparsity"), "; leave it out, for f is differentiated"),
    "vectorized": "; leave it out, and write f for one sample",
}


@untraced
def solve(
    f: Callable[..., Any],
    t_span: "Sequence[Any] | Array",
    y0: "ArrayLike | Sequence[Any]",
    args: Sequence[Any] | None = (),
    method: Literal["dopri5", "tsit5", "dop853", "vern9", "rosenbrock", "radau", "auto", "rk4"]
    | str = "dopri5",
    rtol: "ArrayLike" = 1e-6,
    atol: "ArrayLike" = 1e-9,
    dt: "ArrayLike | None" = None,
    max_step: "ArrayLike | None" = None,
    t_eval: "ArrayLike | None" = None,
    tstops: "ArrayLike | None" = None,
    until: Callable[..., Any] | Sequence[Callable[..., Any]] = (),
    max_steps: SupportsIndex = 100_000,
    record: bool = False,
    *,
    events: _AnyEvent | Sequence[_AnyEvent] | None = (),
    mass: "ArrayLike | None" = None,
    first_step: "ArrayLike | None" = None,
    samples: int | None = None,
    first_sample: int = 0,
    progress: bool | None = None,
    targets: Collection[str] | None = None,
    **unknown: Never,
) -> Solution:
    """Solves `y' = f(t, y, *args)` for each sample, with steps of its own.

    Args:
        f: The slope, as plain Python for one sample.
        t_span: The pair `(t0, t1)`. Each is a number or `(n,)`.
        y0: The first state: `(W, n)`, or `(W,)` for all the samples. It may be complex.
        args: The further arguments of `f`. Each is a number or `(n,)`, unless `f` annotates it.
        method: "dopri5", "tsit5", "dop853", "vern9" or "rk4"; for stiff problems "rosenbrock" or
            "radau"; or "auto", which changes to a stiff method in each sample that needs one.
        rtol: The relative tolerance: a number, `(W,)` by component, `(n,)` by sample, or
            `(W, n)`. Where `W` is `n`, write `(W, 1)` or `(1, n)`.
        atol: The absolute tolerance: a number, `(W,)` or `(W, n)`.
        dt: The step of "rk4", and the first step of the others, which otherwise choose it.
        max_step: The longest step.
        t_eval: The times at which to save the state: `(T,)`, or `(T, n)` padded with NaN.
        tstops: Times to land on, and to start afresh from: `(K,)`, or `(K, n)` padded with NaN.
        until: Events `g(t, y, *args)`. The first to cross zero, in its `direction` if it has that
            attribute, stops the sample.
        max_steps: The most steps that a sample may make.
        record: Whether to keep the arguments, so that `eagle.diff` takes its `record`.
        events: What happens on the way: `Event`s, `Schedule`s, and functions `g(t, y, *args)` with
            SciPy's attributes `terminal` and `direction`.
        mass: A constant `(W, W)` matrix, to solve `mass @ y' = f` by a stiff method. Where it is
            singular, the equations are constraints of index 1, and `y0` is moved to meet them.
        first_step: SciPy's name for `dt`.
        samples: The number of samples, where no array gives it.
        first_sample: The number of the first sample, for a shard of a larger ensemble.
        progress: Whether to show a bar. By default a terminal or notebook gets one after 2 seconds.
        targets: The backends that may run it. By default the arrays choose.
        **unknown: Any other name is refused. For one of SciPy's, the error says what to write.

    Returns:
        Where each sample stopped and why, its states at `t_eval`, and its events.

    Examples:
        >>> def fall(t, y, g):
        ...     return y[1], -g
        >>> solution = solve(fall, (0, 10), [20, 0], ([10, 2.5],), until=lambda t, y, g: y[0])
        >>> solution.t_final.round(9)
        array([2., 4.])
    """
    if unknown:
        name = next(iter(unknown))
        hint = _FOR_SCIPYS.get(name) or suggestion(name, inspect.signature(solve).parameters)
        raise BadType(f"{WHO}: there is no option {name!r}{hint or '; leave it out'}")
    if dt is not None and first_step is not None:
        raise BadType(f"{WHO}: dt and first_step are two names of one option; drop one")
    dt, args = first_step if dt is None else dt, () if args is None else args
    _require_method(method, dt, has_mass=mass is not None)
    if not isinstance(args, list | tuple):
        remedy = (
            f"write method={args!r}" if isinstance(args, str) else "give a tuple, as in args=(k,)"
        )
        raise BadType(f"{WHO}: args is {reprlib.repr(args)}; {remedy}")
    try:
        t0, t1 = t_span
    except (TypeError, ValueError):
        raise BadValue(
            f"{WHO}: t_span is {reprlib.repr(t_span)}; give the pair (t0, t1), before y0. "
            "Times to save go in t_eval="
        ) from None
    items = listed(until, events)
    state, start = initial(y0, METHODS[method][-1])
    functions = translated(f, items, state, args, Type.F64)
    times = {name: x for name, x in (("t_eval", t_eval), ("tstops", tstops)) if x is not None}
    scheduled = {slots.times(item.place): item.times for item in items if item.g is None}
    given: dict[str, Any] = {
        **start,
        **functions.parameters.given(args),
        "t0": t0,
        "t1": t1,
        "atol": without_say(atol),
        "dt": 0.0 if dt is None else dt,
        "max_step": math.inf if max_step is None else max_step,
        "max_steps": min(whole_number(WHO, "max_steps", max_steps), Type.I64.highest),
        **{name: without_say(value) for name, value in (times | scheduled).items()},
    }
    in_float32 = None
    if any(map(may_be_float32, (*given.values(), rtol))):
        in_float32 = translated(f, items, state, args, Type.F32)
    recipe = Recipe(
        method,
        Mass.of(mass, state),
        functions,
        in_float32,
        (*times,),
        False,
        Settings(targets).targets,
    )
    options = {"samples": samples, "first_sample": first_sample}
    keeps = [item.keep for item in items if item.place >= 0]
    call = _with_rtol(Solving(solver_for(recipe), given, options, keeps), rtol)
    call.record, call.progress = (
        bool(switch(WHO, "record", record)),
        switch(WHO, "progress", progress),
    )
    call.dt_name = "first_step" if first_step is not None else None if dt is None else "dt"
    if samples is None and count_samples(call) is None:
        options["samples"] = 1
    wrapper = wrapper_for(call)
    solution: Solution = wrapper.wrap(call) if wrapper else call.answer(call.run())
    return solution


def _with_rtol(call: Solving, rtol: object) -> Solving:
    """Adds `rtol` to a call, whose other arguments may tell what its axis means."""
    rtol, is_by_component = relative_tolerance(rtol, call.solver.functions.state.components, call)
    arguments = {**call.arguments, "rtol": rtol}
    if not is_by_component:
        call.arguments = arguments
        return call
    solver = solver_for(call.solver.recipe._replace(is_rtol_by_component=True))
    return Solving(solver, arguments, call.options, call.keeps)


def _require_method(name: object, dt: object, *, has_mass: bool) -> None:
    if not isinstance(name, str) or name not in METHODS:
        # SciPy also takes classes. "rk45" must not be led to the fixed step of "rk4".
        spelt = str(getattr(name, "__name__", name)).upper()
        hint = suggestion(next((m for m in METHODS if m.upper() == spelt), str(name)), METHODS)
        if spelt == "BDF":
            hint = "; use 'rosenbrock' or 'radau' for a stiff problem, or 'auto' if it may be one"
        raise BadValue(f"{WHO}: method is {name!r}{hint or '; give one of ' + ', '.join(METHODS)}")
    if has_mass and not METHODS[name][-1].couplings:
        raise BadValue(f"{WHO}: {name!r} takes no mass; give method='rosenbrock' or 'radau'")
    if dt is None and not METHODS[name][0].controller.is_adaptive:
        raise BadValue(f"{WHO}: {name!r} has a fixed step; give it as dt=")
