"""One sample's whole solve, in the kernel language.

It is one kernel rather than steps of `simulate`. A backend refills the lanes of its loop all the
same, and the first step and the search for an event run on whole vectors, outside that loop.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from eagle.ode import events, times
from eagle.ode.equations import Equations
from eagle.ode.problems import Problem
from eagle.ode.solutions import AT_EVENT, NOT_FINITE, OUT_OF_STEPS, REACHED, STEP_TOO_SMALL
from eagle.ode.steps import Point
from eagle.ode.tableaux import Rosenbrock, Tableau
from eagle.ode.times import Interval, NextSave, Saver
from hawk.math import inf, isfinite, where

_RUNNING = 2


class _LoopExit(NamedTuple):
    """Where the steps ended. At an event, `here` starts the step that crosses it, to `target`."""

    status: Any
    steps: Any
    here: Point
    target: Any
    interval: Interval
    gaps: Any
    upcoming: NextSave


class _End(NamedTuple):
    t: Any
    y: Any
    event: Any
    upcoming: NextSave


def integrator(method: Tableau | Rosenbrock, equations: Equations) -> Callable[..., Any]:
    """Makes the kernel's function. Its `t_eval`, `y` and `tstops` are None if not given."""

    def integrate(
        y0: Any,
        t0: Any,
        t1: Any,
        rtol: Any,
        atol: Any,
        dt: Any,
        max_step: Any,
        max_steps: Any,
        t_eval: Any,
        y: Any,
        tstops: Any,
        *args: Any,
    ) -> dict[str, Any]:
        clock = times.clock(t0, t1, one=float(max_steps >= 0))  # a param takes up no lane
        longest = min(max_step, 1 / clock.tiny)  # an infinite step could never shrink
        problem = Problem(method, equations, args, clock, t1, tstops, rtol, atol, dt, longest)
        saver = Saver(t_eval, y, clock)
        left = _take_steps(problem, saver, t0, y0, max_steps)
        if equations.events and left.status == AT_EVENT:
            end = _at_event(problem, saver, left)
        else:
            end = _at_last_step(problem, saver, left)
        saver.pad(end.upcoming)
        return {
            "t_final": end.t,
            "y_final": end.y,
            "steps": left.steps,
            "event": end.event,
            "status": left.status,
        }

    return integrate


def _take_steps(problem: Problem, saver: Saver, t0: Any, y0: Any, max_steps: Any) -> _LoopExit:
    """Steps until the end, an event or a failure."""
    here, interval, control = problem.restart(t0, y0)
    t, steps, gaps, upcoming = t0, 0, problem.first_gaps(here, control), saver.upcoming(0)
    status = _first_status(here, gaps, problem.t1, max_steps)

    while status == _RUNNING:
        t = problem.next_time(here, interval, control)
        step = problem.attempt(here, t, interval)
        after = problem.gaps(step.end)
        error = problem.error(step, after)
        control = problem.adapted(control, step, error)

        if error <= 1 and any(events.crossings(problem.equations.events, gaps, after)):
            status, steps = AT_EVENT, steps + 1
        elif error <= 1:
            if saver.is_due(upcoming, t):
                upcoming = saver.save(upcoming, t, step.over_time(step.curve()))
            here, gaps, steps = step.end, after, steps + 1
            status = REACHED if t == problem.t1 else _RUNNING if steps < max_steps else OUT_OF_STEPS
            if problem.tstops is not None and t == interval.goal and t != problem.t1:
                here, interval, control = problem.restart(t, here.y)
        if status == _RUNNING and problem.is_stuck(here, control, error):
            status = STEP_TOO_SMALL if error < inf else NOT_FINITE
    return _LoopExit(status, steps, here, t, interval, gaps, upcoming)


def _first_status(start: Point, gaps: Any, t1: Any, max_steps: Any) -> Any:
    """Gives the status before any step: not finite, already at t1, or running."""
    # `x - x` is finite just where `x` is, and a sum of those cannot overflow.
    if not isfinite(start.t + sum(start.y - start.y)) or t1 != t1:
        return NOT_FINITE
    if start.t == t1:
        return REACHED
    if not isfinite(sum(start.slope - start.slope)) or any(gap != gap for gap in gaps):
        return NOT_FINITE
    return _RUNNING if max_steps > 0 else OUT_OF_STEPS


def _at_event(problem: Problem, saver: Saver, left: _LoopExit) -> _End:
    """Finds the event in the last step. Making that again spares the loop from carrying stages."""
    step = problem.attempt(left.here, left.target, left.interval)
    curve, ends = step.curve(), (left.gaps, problem.gaps(step.end))
    s, event = events.earliest(
        problem.equations.events, step, curve, ends, problem.args, problem.clock.eps
    )
    t = step.time_at(s)
    return _End(t, curve.at(s), event, saver.save(left.upcoming, t, step.over_time(curve)))


def _at_last_step(problem: Problem, saver: Saver, left: _LoopExit) -> _End:
    """Ends a solve where its steps ended."""
    here = left.here

    # A solve that made no step still saves its start, and has a derivative by its times.
    def state(t: Any) -> Any:
        return where(isfinite(here.slope), here.y + (t - here.t) * here.slope, here.y)

    t = problem.t1 if left.status == REACHED else here.t
    y = state(t) if left.steps == 0 and isfinite(t) else here.y
    return _End(t, y, -1, saver.save(left.upcoming, t, state))
