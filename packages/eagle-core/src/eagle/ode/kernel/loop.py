"""The one loop that drives every method.

It is one kernel rather than steps of `simulate`. A backend refills the lanes of its loop all the
same. Whatever happens on the way is a rare branch of an iteration, so no lane waits for another's
event. The start, and an event that is sure to be the last, lie outside and run on whole vectors.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eagle.ode import crossings
from eagle.ode.clock import narrow
from eagle.ode.crossings import STRAIGHT, UNCLEAR
from eagle.ode.kernel.constraints import consistent_start
from eagle.ode.kernel.detector import SWITCH, UNCUT, Cut, Detector, Memory, View
from eagle.ode.kernel.problems import Problem
from eagle.ode.kernel.saving import NextSave, Saver, Tape
from eagle.ode.kernel.systems import HeldSystem
from eagle.ode.kernel.times import Cursor, Interval, ScheduleTracker, apply_next, interval_from
from eagle.ode.methods.control import LEAST_ULPS, SLIVER_ULPS, Control, first_size
from eagle.ode.methods.rounding import Residue, noise_between
from eagle.ode.methods.steps import Attempt, Point, Step, mean_square, nan_unless_finite
from eagle.ode.statuses import (
    AT_EVENT,
    NOT_FINITE,
    OUT_OF_STEPS,
    PILED_UP,
    REACHED,
    RUNNING,
    SINGULAR,
    STEP_TOO_SMALL,
    STIFF,
    STOPPING,
)
from hawk.generating import SMALL, housed, rarely, tangent_error
from hawk.ir import Array
from hawk.math import inf, isfinite, maximum, stop_gradient, where

# No step of fewer ulps of the time is shortened for anything but the error of its end.
_SHORTEST_ULPS = 1024
_LONGEST_UNUSED = 64
# So few explicit steps take less time than a stiff method takes to compile.
_WORTH_A_CHANGE = 200
# It is tried anyway once so many times more steps have been made than are left.
_LAST_RESORT = 7.0


class Run(NamedTuple):
    """All that a sample carries from one attempt to the next."""

    status: int
    here: Point
    residue: Residue
    interval: Interval
    control: Control
    #: The longest step along which the events and switches can be followed.
    reach: float
    memory: Memory
    cursors: Sequence[Cursor]
    upcoming: NextSave
    steps: int
    #: The number of the event that has stopped it, or -1.
    event: int
    attempts: int


class Loop(NamedTuple):
    """One sample's problem, with the parts that serve it."""

    problem: Problem
    detector: Detector
    schedules: Sequence[ScheduleTracker]
    stops: Array | None
    saver: Saver
    #: The most steps. A derivative may need more than the solve did.
    budget: int
    #: 1, with the size of each tangent as its own. It scales `atol` for that.
    unit: float
    tape: Tape | None
    #: Whether a stiff method takes the sample over if this one gives up.
    has_successor: bool
    workspace: object

    def solved(self, t0: float, y0: Array) -> Run:
        """Steps from the start."""
        return self._ended(self._first(t0, y0))

    def resumed(self, run: Run) -> Run:
        """Steps from where another method has given up."""
        return self._ended(
            self._started(run._replace(status=RUNNING), run.here.slope, keeps_size=False)
        )

    def _ended(self, run: Run) -> Run:
        """Steps until the end, the last event or a failure."""
        run = homes = housed(run) if len(run.here.y) > SMALL else run
        t = run.here.t
        while run.status == RUNNING:
            t = self._target(run)
            run = self._tried(run, t)
            run = housed(run, homes) if len(run.here.y) > SMALL else run
        if self.detector.may_stop() and run.status == STOPPING:
            run = self._stopped(run, t)
        return run._replace(here=run.here._replace(memory=None))

    def _stopped(self, run: Run, t: float) -> Run:
        """Finds the last event. To make its step again spares the loop from carrying the stages."""
        detector, memory = self.detector, run.memory
        attempt, step = self._step(run, t)
        view = detector.look(memory, attempt, step, detector.gaps(step.end), is_fine=False)
        cut = detector.cut(memory, attempt, step, view, detector.uncut(memory, step, view, 0))
        event = detector.stopper(cut.memory, cut.cause)
        return self._moved(run, attempt, step, cut)._replace(status=AT_EVENT, event=event)

    def _first(self, t0: float, y0: Array) -> Run:
        clock, t1 = self.problem.clock, self.problem.t1
        run = Run(
            RUNNING if self.budget > 0 else OUT_OF_STEPS,
            Point(t0, t0, y0, y0),
            Residue(clock.wide(0.0), narrow(0.0) * np.ones(len(y0))),
            Interval(t0, t0, t1, t1),
            Control(clock.wide(0.0), narrow(0.0)),
            clock.wide(inf),
            self.detector.first(t0),
            tuple([schedule.first(t0, clock) for schedule in self.schedules]),
            self.saver.upcoming(0),
            0,
            -1,
            0,
        )
        run = self._started(run, None, keeps_size=False)
        if not isfinite(t0 + nan_unless_finite(y0)) or t1 != t1:
            return run._replace(status=NOT_FINITE)
        return run._replace(status=REACHED) if t0 == t1 and run.status != SINGULAR else run

    def _started(self, run: Run, earlier: Array | None, *, keeps_size: bool) -> Run:
        """Starts afresh from where a run is, and has come at the slope `earlier`."""
        problem, t, y = self.problem, run.here.t, run.here.y
        scheduled = [cursor.t for cursor in run.cursors]
        interval = interval_from(t, problem.t1, self.stops, scheduled, problem.clock)

        if self.detector.may_switch():
            # A test for equality is not held, and at a switch may give a third value: Heaviside's.
            inside = t + problem.clock.way * problem.clock.ulps(3, t)
            interval = interval._replace(first=inside)

        def system_at(y: Array) -> HeldSystem:
            return self.detector.system(run.memory, y)

        is_lost = False
        if mass := problem.mass():
            y, slope, is_lost = consistent_start(mass, system_at, interval.first, y)
        else:
            slope = system_at(y).slope(interval.first, y)
        system, here = system_at(y), problem.method.start(Point(t, interval.first, y, slope))

        def guess(order: int) -> float:
            return first_size(order, system, here, interval.goal - t, problem.tolerance.scale(y, y))

        control = run.control
        if not keeps_size:
            control = problem.method.controller.first(problem.limits, guess, t)
        memory = self.detector.restarted(run.memory, here, control.size, earlier)
        is_invalid = any(state.gap != state.gap for state in memory.states)
        is_invalid |= not isfinite(nan_unless_finite(here.slope))
        # An action that is due at once may mend that.
        status = SINGULAR if is_lost else NOT_FINITE if is_invalid else run.status
        status = run.status if t == interval.goal != problem.t1 else status
        return run._replace(
            status=status, here=here, interval=interval, control=control, memory=memory
        )

    def _target(self, run: Run) -> float:
        """Gives the time at which the next attempt ends."""
        clock, t, interval = self.problem.clock, run.here.t, run.interval
        controller = self.problem.method.controller
        end = controller.target(clock, run.control, t, interval.origin, interval.goal)
        if self.detector.is_needed() and run.reach < abs(end - t):
            end = stop_gradient(t + clock.way * run.reach)
        return end

    def _step(self, run: Run, t: float) -> tuple[Attempt, Step]:
        here, interval, problem = run.here, run.interval, self.problem
        inside = t if self.stops is None else interval.last if t == interval.goal else t
        is_shortest = abs(t - here.t) <= problem.clock.ulps(_SHORTEST_ULPS, t)
        # The residue of a time could turn a sliver of a step round.
        lag = run.residue.t if problem.is_compensated and not is_shortest else 0.0
        h, residue = narrow(t - here.t - lag), Residue(lag, run.residue.y)
        is_retry = run.control.follows_rejection()
        attempt = Attempt(
            here, t, inside, h, is_shortest, residue, problem.is_compensated, is_retry
        )
        system = self.detector.system(run.memory, here.y)
        step = problem.method.step(system, attempt, self.workspace)
        if self.schedules:  # a step of no length needs no slope, but for the derivative of its end
            y = where(isfinite(step.end.y) | (t != here.t), step.end.y, here.y)
            step = step._replace(end=step.end._replace(y=y))
        return attempt, step

    def _error(self, run: Run, attempt: Attempt, step: Step, gaps: Sequence[float]) -> float:
        """Measures a step by its state, its events and any tangents: at most 1 to accept it."""
        problem, first, last = self.problem, run.here.y, step.end.y
        tolerance = problem.tolerance
        scale = stop_gradient(tolerance.scale(first, last))
        if problem.is_compensated:
            scale = maximum(scale, noise_between(first, last, problem.clock.eps))
        events = [*zip(self.detector.trackers, run.memory.states, gaps, strict=True)]

        def norm(error: Array) -> float:
            own = size = mean_square(error / scale)
            for tracker, state, gap in events:
                size = max(size, tracker.error(state, step.end, gap, error, own))
            if problem.order:
                # A tangent that should be 0 holds the rounding errors of the others.
                floor = tolerance.atol * self.unit + sum(crossings.wobble(last, problem.clock.eps))
                sizes = tangent_error(error, first, last, floor, tolerance.rtol)
                size += sum(sizes) * (1 / len(error))
            return own if attempt.is_shortest else size

        error = stop_gradient(step.error(norm))
        for gap in gaps:  # NaN could hide an event
            error = error if gap == gap else gap
        return 0.0 if self.schedules and attempt.t == run.here.t else error

    def _tried(self, run: Run, t: float) -> Run:
        """Makes one attempt, and whatever follows from it."""
        problem, detector = self.problem, self.detector
        if self.tape:
            y = self.tape.stirred(run.attempts, run.here.y, problem.clock.eps)
            run = run._replace(here=run.here._replace(y=y))
        attempt, step = self._step(run, t)
        gaps = detector.gaps(step.end)
        error, control = self._error(run, attempt, step, gaps), run.control
        if self.tape:
            error = self.tape.passed(run.attempts, error)
            run = run._replace(attempts=run.attempts + 1)
        adapted = problem.method.controller.adapted(problem.limits, control, attempt, error)
        view = detector.look(run.memory, attempt, step, gaps, error <= 1)
        run, goes_on = self._judged(run._replace(control=adapted), attempt, view, error <= 1)

        run, cut = self._advanced(run, attempt, step, view, goes_on)
        if rarely(self._may_jump(run, cut) and goes_on):
            # A step that is always cut short says little of how long it could be.
            size = min(adapted.size, _LONGEST_UNUSED * abs(cut.end.t - attempt.start.t))
            control = control._replace(size=stop_gradient(max(control.size, size)))
            run = self._jumped(run._replace(control=control), cut)
        if problem.is_compensated and goes_on:
            run = run._replace(residue=self._residue(run, attempt, cut))
        return self._unless_stiff(self._unless_stuck(run, attempt, step, error))

    def _unless_stiff(self, run: Run) -> Run:
        """Hands a run to the stiff method, if that could spare it many steps or a failure."""
        if not self.has_successor:
            return run
        rest, size = abs(self.problem.t1 - run.here.t), run.control.size
        spare = self.budget - run.steps
        is_slow = (rest > _WORTH_A_CHANGE * size) & self.problem.method.has_given_up(run.here)
        # The method may miss a stiffness, as that of a tangent alone. Failure is then near.
        is_slow |= (run.steps > _LAST_RESORT * spare) & (rest > spare * size)
        is_over = (is_slow & (run.status == RUNNING)) | (run.status == STEP_TOO_SMALL)
        return run._replace(status=STIFF) if is_over else run

    def _residue(self, run: Run, attempt: Attempt, cut: Cut) -> Residue:
        """Gives the residue of a run that has moved to a cut, and has made any action there."""
        # A step of no length may have had no finite slope.
        residue = run.residue if attempt.t == attempt.start.t else cut.residue
        return residue._replace(y=where(run.here.y == cut.end.y, residue.y, 0.0))

    def _unless_stuck(self, run: Run, attempt: Attempt, step: Step, error: float) -> Run:
        """Ends a run that has no other attempt to make after one with this error."""
        problem, switches, mode = self.problem, self.detector.switches, run.memory.mode
        may_retry = problem.method.controller.is_adaptive
        if (
            self.detector.may_switch()
            and switches
            and mode
            and not (error < inf or mode.is_bypassed)
        ):
            memory = run.memory._replace(mode=switches.after_nan(mode, attempt))
            run, may_retry = run._replace(memory=memory), True
        is_stuck = run.control.size <= problem.clock.ulps(LEAST_ULPS, run.here.t)
        if run.status == RUNNING and (is_stuck or not (may_retry or error <= 1)):
            status = STEP_TOO_SMALL if error < inf else NOT_FINITE
            return run._replace(status=SINGULAR if step.is_singular else status)
        return run

    def _judged(self, run: Run, attempt: Attempt, view: View, is_fine: bool) -> tuple[Run, bool]:
        """Tells whether to go on from a step, by what it shows and by whether its error is fine."""
        detector, verdict = self.detector, view.verdict()
        if not detector.is_needed():
            return run, is_fine
        is_unclear = (verdict == UNCLEAR) & (not attempt.is_shortest)
        # A gap that swings much faster than the state must not slip between the nodes.
        length = stop_gradient(abs(attempt.t - attempt.start.t))
        reach = where(verdict == STRAIGHT, inf, 1.5 * length)
        is_whole = (attempt.t != run.interval.goal) & (not attempt.is_shortest)
        reach = where(is_whole, reach, max(1.5 * length, run.reach))
        reach = where(is_fine, where(is_unclear, length / 2, reach), run.reach)

        is_clear = is_fine & (not is_unclear)
        status = where(is_clear & detector.piles_up(run.memory, view), PILED_UP, RUNNING)
        status = where(is_clear & detector.is_stopping(run.memory, view), STOPPING, status)
        return run._replace(reach=reach, status=status), is_clear & (status == RUNNING)

    def _may_jump(self, run: Run, cut: Cut) -> bool:
        has_goals = self.stops is not None or bool(self.schedules)
        is_at_goal = has_goals and cut.end.t == run.interval.goal != self.problem.t1
        return cut.cause != UNCUT or is_at_goal

    def _advanced(
        self, run: Run, attempt: Attempt, step: Step, view: View, goes_on: bool
    ) -> tuple[Run, Cut]:
        """Moves a run that `goes_on` to the end of a step, or to where that is cut."""
        detector = self.detector
        cut = detector.uncut(run.memory, step, view, run.steps)
        if rarely(view.crosses() and goes_on):
            passes = detector.passed if detector.is_passive() else detector.cut
            cut = passes(run.memory, attempt, step, view, cut)
        return self._moved(run, attempt, step, cut) if goes_on else run, cut

    def _moved(self, run: Run, attempt: Attempt, step: Step, cut: Cut) -> Run:
        """Moves a run to a cut, and saves what it passes."""
        start, upcoming, t, may_jump = (
            attempt.start,
            run.upcoming,
            cut.end.t,
            self._may_jump(run, cut),
        )
        if self.saver.is_due(upcoming, t, may_jump):
            curve, span = step.curve(), attempt.t - start.t
            upcoming = self.saver.save(
                upcoming, lambda time: curve.at(narrow((time - start.t) / span)), t, may_jump
            )
        steps, clock = run.steps + 1, self.problem.clock
        if self.detector.may_switch() or self.schedules:
            # The way between two jumps at one time is no step.
            is_sliver = abs(t - start.t) <= clock.ulps(SLIVER_ULPS, t) and cut.cause < 0
            steps = run.steps if is_sliver else steps
        status = OUT_OF_STEPS if steps >= self.budget else RUNNING
        status = (
            REACHED if t == self.problem.t1 and not self.detector.has_due(cut.memory) else status
        )
        return run._replace(
            status=status, here=cut.end, memory=cut.memory, upcoming=upcoming, steps=steps
        )

    def _jumped(self, run: Run, cut: Cut) -> Run:
        """Makes the action of a cut or of a goal, if it has any, and starts afresh."""
        detector, end, cursors = self.detector, cut.end, run.cursors
        y = detector.acted(cut.cause, end.t, end.y)
        if cut.cause == UNCUT:
            cursors, y = apply_next(self.schedules, cursors, end.t, y)
        event = detector.stopper(run.memory, cut.cause)
        if not isfinite(nan_unless_finite(y)):
            return run._replace(status=NOT_FINITE, cursors=cursors)
        run = run._replace(here=end._replace(y=y), cursors=cursors)
        if event >= 0:
            run = run._replace(status=AT_EVENT, event=event)
        # Even the last action may have broken a constraint.
        if run.status != RUNNING and not (self.problem.mass() and np.any(y != end.y)):
            return run

        run = self._started(run, end.slope, keeps_size=cut.cause == SWITCH)
        here, mode = run.here, run.memory.mode
        if detector.switches and mode and cut.cause == SWITCH:
            size = run.control.size
            mode, y = detector.switches.judged(mode, cut.bits, end.slope, here, size, run.steps)
            run = run._replace(here=here._replace(y=y), memory=run.memory._replace(mode=mode))
        return run
