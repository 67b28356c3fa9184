"""The kernel's function: from its slots to the parts of the loop, and from the loop to results."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from eagle.ode import slots
from eagle.ode.clock import clock_of, narrow
from eagle.ode.equations import Equations
from eagle.ode.functions import Functions
from eagle.ode.kernel.detector import Detector
from eagle.ode.kernel.events import EventTracker
from eagle.ode.kernel.loop import Loop, Run
from eagle.ode.kernel.problems import Problem, Tolerance
from eagle.ode.kernel.saving import Log, Saver, Tape
from eagle.ode.kernel.switches import SwitchTracker
from eagle.ode.kernel.systems import system_of
from eagle.ode.kernel.times import ScheduleTracker
from eagle.ode.methods.control import Limits
from eagle.ode.methods.protocol import Method
from eagle.ode.statuses import OUT_OF_STEPS, REACHED, STIFF
from hawk.generating import surrogate
from hawk.groups import IMAG, REAL
from hawk.ir import Array, Type
from hawk.math import exp, inf, isfinite, nan, vec, where

# A derivative may take this many times the steps that are allowed, which count as at least so many.
_MORE_STEPS, _FEWEST_ALLOWED = 10, 100_000


def entry(
    methods: Sequence[Method],
    functions: Functions,
    equations: Equations,
    names: Sequence[str],
    precision: Type,
    order: int,
    *,
    replays: bool,
    may_change: bool,
) -> Callable[..., Mapping[str, Any]]:
    """Makes the function, which takes the slots of these `names` after its own three.

    If a sample `may_change` its method, it goes on with the second, or else ends as `STIFF`.
    """
    logs = {place: slots.logs(place) for place in functions.places}
    scheduled = {table.place: slots.times(table.place) for table in functions.timetables}
    holding = equations.holding
    first_action = min((one.number for one in functions.surfaces if one.action), default=inf)

    def integrate(y0: Array, rtol: Array, atol: Array, *rest: Any) -> Mapping[str, Any]:
        given = {name: value for name, value in zip(names, rest, strict=True)}  # noqa: C416
        t0, t1, max_steps = given["t0"], given["t1"], given["max_steps"]
        clock = clock_of(t0, t1, precision)
        budget, unit, tape = max_steps, 1.0, None
        if order:
            budget = _MORE_STEPS * min(max(max_steps, _FEWEST_ALLOWED), 2**59)
            unit, tape = exp(given[slots.UNIT]), Tape(given[slots.TAPE], replays)
            t1 = given[slots.ENDED] if given[slots.STATUS] == OUT_OF_STEPS else t1

        # An infinite step could never shrink.
        limits = Limits(clock, given["dt"], min(given["max_step"], 1 / clock.tiny))
        start, tolerance = y0, Tolerance(rtol * np.ones(len(atol)), atol)
        if functions.state.is_complex:
            start = vec(given["y0" + REAL], given["y0" + IMAG])
            tolerance = Tolerance(*[vec(own, own) for own in tolerance])
        args = tuple([given[slot.name] for slot in functions.args])
        kept = {place: Log(given[times], given[states]) for place, (times, states) in logs.items()}
        schedules = [
            ScheduleTracker(table, given[scheduled[table.place]], kept[table.place], args)
            for table in functions.timetables
        ]
        stops, saver = given.get("tstops"), Saver(given.get("t_eval"), given.get("y"), clock)
        asked = limits, tolerance, t1, max_steps, order, given.get(slots.COMPENSATED, False)

        def loop_of(method: Method, has_successor: bool) -> Loop:
            problem = Problem(method, equations, args, clock, *asked)
            trackers = [
                EventTracker(one, problem, kept.get(one.place), one.number > first_action)
                for one in functions.surfaces
            ]
            switches = holding and SwitchTracker(holding, problem, given.get(slots.UNEVEN, True))
            parts = Detector(problem, trackers, switches), schedules, stops, saver
            workspace = method.workspace(system_of(problem, ()))
            return Loop(problem, *parts, budget, unit, tape, has_successor, workspace)

        loop = loop_of(methods[0], may_change)
        run = loop.solved(t0, start)
        was_stiff = run.status == STIFF
        if methods[1:] and was_stiff:
            run = loop_of(methods[1], False).resumed(run)
        results = _results(loop, run, order > 0 and run.status < 0 <= given[slots.STATUS])
        return {**results, "was_stiff": was_stiff} if may_change and not order else results

    return integrate


def _results(loop: Loop, run: Run, is_lost: bool) -> Mapping[str, Any]:
    """Ends a solve. If a derivative `is_lost` where the solve itself was not, it becomes NaN."""
    here, problem = run.here, loop.problem

    # The end and the last saved times are `here.t`, but have derivatives of their own.
    def y_at(t: float) -> Array:
        moved: Array = here.y + narrow(t - here.t) * where(isfinite(here.slope), here.slope, 0.0)
        return surrogate(here.y, moved) if problem.order else here.y

    t = problem.t1 if run.status == REACHED else here.t
    y, blank = y_at(t), nan
    if is_lost:
        blank = nan * narrow(t + sum(y))
        t, y = surrogate(t, blank), surrogate(y, blank)
    loop.saver.pad(loop.saver.save(run.upcoming, y_at, here.t), blank)

    results = {"t_final": t, "y_final": y, "steps": run.steps, "event": run.event}
    counts = {"attempts": run.attempts} if problem.order else {}
    for tracker, state in zip(loop.detector.trackers, run.memory.states, strict=True):
        if tracker.log:
            tracker.log.pad(state.fired, blank)
            counts = {**counts, f"count{tracker.surface.place}": state.fired}
    for schedule, cursor in zip(loop.schedules, run.cursors, strict=True):
        schedule.log.pad(cursor.made, blank)
        counts = {**counts, f"count{schedule.timetable.place}": cursor.made}
    return {**results, "status": run.status, **counts}
