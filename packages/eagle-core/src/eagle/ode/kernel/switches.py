"""Holds the choices of `f` during a step, lands where one changes, and lets go of those that crowd.

A mode has no list of choices. `f` makes them again at the start of the step (`eagle.ode.holding`).
"""

from collections.abc import Sequence
from typing import NamedTuple

from eagle.ode import crossings
from eagle.ode.clock import TIME_EPS, narrow
from eagle.ode.crossings import Aim, Bracket, CurvePoint
from eagle.ode.holding import ALL, Crossing, Holding, Scan
from eagle.ode.kernel import crowding, pulses
from eagle.ode.kernel.constraints import rate_of
from eagle.ode.kernel.problems import Problem
from eagle.ode.kernel.systems import system_of
from eagle.ode.methods.steps import Attempt, Curve, Point, Step
from hawk.generating import rarely, surrogate
from hawk.ir import Array
from hawk.math import isfinite, nan, stop_gradient, where


class Mode(NamedTuple):
    """What a sample remembers of its switches."""

    #: The time at which the choices are made. It is the step's start, or just past a switch there.
    t: float
    #: The switches that are left to the error control, by their bits. That ends once there have
    #: been `until` steps, and one is as long as `calm`, which no step that chatters is.
    loose: int
    until: int
    calm: float
    #: Whether the next attempt holds none, since one that is held guards `f` against NaN.
    is_bypassed: bool
    #: The time of the last switch, and how near those before it are to being let loose.
    last: float
    score: float
    #: The bits of those that have chattered meanwhile. They go together, as those of `sign` must.
    chattering: int


class Landing(NamedTuple):
    """A switch's point, with the slope before it, at the fraction `s` of a step."""

    end: Point
    s: float
    #: The time of the new mode.
    past: float
    #: Which switches changed.
    bits: int


class SwitchTracker(NamedTuple):
    """The switches of one sample."""

    holding: Holding
    problem: Problem
    #: Whether the tables that `f` looks up by the time may hold a pulse.
    is_uneven: bool

    def first(self, t0: float) -> Mode:
        return Mode(stop_gradient(t0), 0, 0, narrow(0.0), False, stop_gradient(t0), narrow(0.0), 0)

    def held(self, mode: Mode, y: Array) -> Sequence[object]:
        """Gives what `Equations.slope` takes, for a step from the state `y`."""
        return mode.t, stop_gradient(y), ALL if mode.is_bypassed else mode.loose

    def after_nan(self, mode: Mode, attempt: Attempt) -> Mode:
        """Gives the mode after an attempt that met NaN. Shorter ones are tried first."""
        start, problem = attempt.start, self.problem
        scale = problem.tolerance.scale(start.y, start.y)
        is_short = all(abs(attempt.h * start.slope) <= scale) or attempt.is_shortest
        return mode._replace(is_bypassed=is_short or not problem.method.controller.is_adaptive)

    def passed(self, mode: Mode, t: float, steps: int) -> Mode:
        """Gives the mode after a step to `t`."""
        t = stop_gradient(self._time(mode, t))
        loose = 0 if steps >= mode.until and abs(t - mode.t) >= mode.calm else mode.loose
        return mode._replace(t=t, loose=loose, is_bypassed=False)

    def _time(self, mode: Mode, t: float) -> float:
        return self.problem.clock.later(t, mode.t)

    def _scan(
        self, mode: Mode, attempt: Attempt, end: Point, inside: Sequence[tuple[float, Array]]
    ) -> Scan:
        problem, clock = self.problem, self.problem.clock
        t = self._time(mode, end.t)
        wobble = problem.tolerance.wobble(end.y, clock.eps)
        # A state that chatters is rough, which must not hold back the steps for another switch.
        if rarely((mode.loose != 0) & (mode.calm > 0)):
            wobble = wobble + crossings.wobble(problem.tolerance.scale(end.y, end.y), 1 / 16)
        wobbled = t + clock.ulps(4, t), end.y + wobble
        points = (mode.t, attempt.start.y), *inside, wobbled, (t, end.y)
        numbers = [x for time, y in points for x in (self._time(mode, time), y)]
        found = self.holding.scan(*numbers, mode.loose, clock.eps, *problem.args)
        return Scan(*stop_gradient(found))

    def look(self, mode: Mode, attempt: Attempt, step: Step, is_fine: bool) -> Scan:
        """Looks along a step. The ends alone tell all of a switch that is linear in time."""
        inside = [(step.end.t, step.end.y)] * len(crossings.NODES)
        if not self.holding.is_linear:
            curve = step.sketch()
            inside = [(attempt.time_at(s), curve.at(s)) for s in crossings.NODES]
        scan, probes = self._scan(mode, attempt, step.end, inside), self.holding.probes
        if probes and self.problem.method.controller.is_adaptive and is_fine:
            verdict = pulses.verdict(
                probes, self.problem, attempt, mode.t, step.end, self.is_uneven
            )
            return scan._replace(verdict=max(scan.verdict, verdict))
        return scan

    def bracket(
        self, mode: Mode, attempt: Attempt, end: Point, curve: Curve, scan: Scan
    ) -> Bracket:
        """Finds the fractions of a step between which the first choice changes."""

        def margin(s: float) -> float:
            point = attempt.time_at(s), curve.at(narrow(s))
            return self._scan(mode, attempt, end, [point] * len(crossings.NODES)).middle

        def resolution(s: float) -> float:
            least = TIME_EPS * s + crossings.FINEST
            if self.holding.is_timed:  # then two times that are neighbours will do
                ulp = 0.45 * TIME_EPS * abs(attempt.time_at(s) / (attempt.t - attempt.start.t))
                return stop_gradient(max(least, ulp))
            return least

        ends, whole = (scan.first, scan.last), crossings.whole_step(self.problem.clock)
        return stop_gradient(crossings.root(margin, ends, whole, resolution, Aim.CHANGE))

    def land(
        self, mode: Mode, attempt: Attempt, curve: Curve, bracket: Bracket, scan: Scan
    ) -> Landing:
        """Finds where a step meets its first switch."""
        problem, start, s = self.problem, attempt.start, bracket.high
        past = stop_gradient(self._time(mode, attempt.time_at(s)))
        # A choice that changes just after the start, as `t > 0` does, changes at the start.
        t = stop_gradient(start.t if attempt.time_at(bracket.low) == start.t else past)
        if self.holding.is_timed:
            s = stop_gradient((t - start.t) / (attempt.t - start.t))
        point = CurvePoint(attempt, curve, s, t)

        def crossing(t: float, y: Array, made: int) -> Crossing:
            points = mode.t, stop_gradient(start.y), surrogate(past, t), y
            return Crossing(*self.holding.crossing(*points, mode.loose, made, *problem.args))

        first = crossing(*point.at(0.0), 0)
        before = attempt.slope_on(curve, narrow(s)) if (mass := problem.mass()) else first.slope
        before = where(isfinite(before), before, start.slope)
        # No first derivative sees a kink move.
        if problem.order < (2 if self.holding.has_only_kinks else 1):
            return Landing(Point(t, t, point.at(0.0)[1], before), s, past, first.bits)

        if problem.corrects_rates():
            point = point.with_slope(before)

        def shift(point: CurvePoint, made: int, order: int) -> float:
            def margin(t: float, y: Array) -> float:
                return crossing(t, y, made).margin

            # A switch that is only grazed has no finite derivative, and as a rule no jump.
            rate = point.rate_of(margin)
            is_met = abs(rate) > (scan.first - scan.last) * 1e-8 if made == 0 else rate != 0
            found: float = where(is_met, point.shift(margin, rate, order), 0.0)
            return found

        moved = shift(point, 0, problem.order)
        t, y = point.at(moved)
        # Other choices that change at the same time have times of their own for a derivative.
        made, lag, found = 0, narrow(0.0), first.changes
        while self.holding.may_tie and found > 1 and made < found:
            made += 1
            between = crossing(*point.at(0.0), made)
            found = between.changes
            delay = where(made < found, shift(point, made, 1) - moved, 0.0)
            slope = between.slope
            if mass:
                slope = rate_of(mass, system_of(problem, self.held(mode, start.y)), t, y, slope)
            push = stop_gradient(attempt.h * where(isfinite(slope), slope, 0.0))
            y, lag = y + (delay - lag) * push, delay
        return Landing(Point(t, t, y, before), s, past, first.bits)

    def judged(
        self, mode: Mode, bits: int, before: Array, start: Point, size: float, steps: int
    ) -> tuple[Mode, Array]:
        """Lets switches loose if there are too many like them. Gives the mode and the state."""
        t, y, jump = stop_gradient((start.t, start.y, abs(start.slope - before)))
        switch = crowding.Switch(
            self.problem, self.holding, bits, t, y, before, jump, abs(t - mode.last), size
        )
        chatters = switch.chatters()
        score = switch.scored(mode.score, steps)
        chattering = mode.chattering | bits if chatters else mode.chattering if score else 0
        if score < 1:
            return mode._replace(last=t, score=score, chattering=chattering), start.y

        # They are held again later, and each time after twice as long.
        calm = switch.calm_step() if chatters else 0.0
        loose, until = mode.loose | chattering | bits, 2 * steps + 4 * crowding.PATIENCE
        mode = Mode(mode.t, loose, until, calm, False, t, narrow(0.0), 0)
        # Steps that chatter across a jump have no derivative like that of sliding along it.
        return mode, surrogate(start.y, start.y * where(chatters & switch.matters(), nan, 1.0))
