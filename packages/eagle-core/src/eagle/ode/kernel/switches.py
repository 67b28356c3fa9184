"""Holds the choices of `f` during a step, lands where one changes, and lets go of those that crowd.

A mode has no list of choices. `f` makes them again at the start of the step (`eagle.ode.holding`).
"""

from collections.abc import Sequence
from typing import NamedTuple

from eagle.ode import crossings
from eagle.ode.clock import TIME_EPS, narrow
from eagle.ode.crossings import Aim, Bracket, Passage
from eagle.ode.holding import ALL, Crossing, Holding, Scan
from eagle.ode.kernel.problems import Problem
from eagle.ode.methods.steps import Attempt, Curve, Point, Step
from hawk.generating import surrogate
from hawk.ir import Array
from hawk.math import isfinite, nan, stop_gradient, where

# So many switches in a row that chatter or hardly matter make the last one loose.
_PATIENCE = 8
# It is worth landing on so many switches, however small they are.
_FEW = 10_000
# So many kinks in a row, each far nearer than a step is long, are as good as a curve.
_DENSE_KINKS = 256
# A jump is small if it moves the state by no more than so many tolerances until the next one.
_SMALL = 100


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
    crowding: float
    #: The bits of those that have chattered meanwhile. They go together, as those of `sign` must.
    chattering: int


class Switcher(NamedTuple):
    """The switches of one sample."""

    holding: Holding
    problem: Problem

    def first(self, t0: float) -> Mode:
        return Mode(stop_gradient(t0), 0, 0, narrow(0.0), False, stop_gradient(t0), narrow(0.0), 0)

    def held(self, mode: Mode, y: Array) -> Sequence[object]:
        """Gives what `Equations.slope` takes, for a step from the state `y`."""
        return mode.t, *stop_gradient(y), ALL if mode.is_bypassed else mode.loose

    def spoilt(self, mode: Mode, attempt: Attempt) -> Mode:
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
        wobbled = t + clock.ulps(4, t), end.y + crossings.wobble(end.y, clock.eps)
        points = (mode.t, attempt.start.y), *inside, wobbled, (t, end.y)
        numbers = [x for time, y in points for x in (self._time(mode, time), *y)]
        atol = problem.tolerance.loosest()[1]
        found = self.holding.scan(*numbers, mode.loose, atol, clock.eps, *problem.args)
        return Scan(*stop_gradient(found))

    def look(self, mode: Mode, attempt: Attempt, step: Step) -> Scan:
        """Looks along a step. The ends alone tell all of a switch that is linear in time."""
        inside = [(step.end.t, step.end.y)] * len(crossings.NODES)
        if not self.holding.is_linear:
            curve = step.sketch()
            inside = [(attempt.time_at(s), curve.at(s)) for s in crossings.NODES]
        return self._scan(mode, attempt, step.end, inside)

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

    def crossed(
        self, mode: Mode, attempt: Attempt, curve: Curve, bracket: Bracket, scan: Scan
    ) -> tuple[Point, float, int]:
        """Gives a switch's point with the slope before it, the new mode's time, and its bits."""
        problem, start, s = self.problem, attempt.start, bracket.high
        past = stop_gradient(self._time(mode, attempt.time_at(s)))
        # A choice that changes just after the start, as `t > 0` does, changes at the start.
        t = stop_gradient(start.t if attempt.time_at(bracket.low) == start.t else past)
        if self.holding.is_timed:
            s = stop_gradient((t - start.t) / (attempt.t - start.t))
        passage = Passage(attempt, curve, s, t)

        def crossing(t: float, y: Array, made: int) -> Crossing:
            points = mode.t, *stop_gradient(start.y), surrogate(past, t), *y
            return Crossing(*self.holding.crossing(*points, mode.loose, made, *problem.args))

        first = crossing(*passage.at(0.0), 0)
        before = where(isfinite(first.slope), first.slope, start.slope)
        if problem.order <= self.holding.has_only_kinks:  # no first derivative sees a kink move
            return Point(t, t, passage.at(0.0)[1], before), past, first.bits

        if problem.corrects_rates():
            passage = passage.with_slope(before)

        def shift(passage: Passage, made: int, order: int) -> float:
            def margin(t: float, y: Array) -> float:
                return crossing(t, y, made).margin

            # A switch that is only grazed has no finite derivative, and as a rule no jump.
            rate = passage.rate_of(margin)
            is_met = abs(rate) > (scan.first - scan.last) * 1e-8 if made == 0 else rate != 0
            found: float = where(is_met, passage.shift(margin, rate, order), 0.0)
            return found

        moved = shift(passage, 0, problem.order)
        t, y = passage.at(moved)
        # Other choices that change at the same time have times of their own for a derivative.
        made, lag, found = 0, narrow(0.0), first.changes
        while self.holding.may_tie and found > 1 and made < found:
            made += 1
            between = crossing(*passage.at(0.0), made)
            found = between.changes
            delay = where(made < found, shift(passage, made, 1) - moved, 0.0)
            push = stop_gradient(attempt.h * where(isfinite(between.slope), between.slope, 0.0))
            y, lag = y + (delay - lag) * push, delay
        return Point(t, t, y, before), past, first.bits

    def judged(
        self, mode: Mode, bits: int, before: Array, start: Point, size: float, steps: int
    ) -> tuple[Mode, Array]:
        """Lets a switch loose if there are too many like it. Gives the mode and the state."""
        problem, clock, t = self.problem, self.problem.clock, stop_gradient(start.t)
        y, jump = stop_gradient((start.y, abs(start.slope - before)))
        wait, scale = abs(t - mode.last), problem.tolerance.scale(y, y)
        effect, remaining = max(jump * narrow(wait) / scale), abs(problem.t1 - t) / wait

        is_lost_in_rounding = any((jump > 0) & (jump * narrow(wait) <= 64 * clock.eps * abs(y)))
        chatters = wait <= clock.ulps(1024, t) + 1024 * crossings.FINEST * size or (
            is_lost_in_rounding and wait <= size / 1024 and not bits & self.holding.timed
        )
        # The next item of an array may be any size, and so may a jump that is 0 for now.
        is_slight = all(jump <= abs(before) / 1024) or effect <= 1 / 4
        is_stair = is_slight and 0 < effect <= _SMALL and not bits & self.holding.lookups
        weight = 0.0
        if bits & self.holding.kinks and wait <= size / 16:
            weight = 1 / _DENSE_KINKS
        if chatters or (is_stair and remaining > min(_FEW, problem.max_steps / 2)):
            weight = 1 / _PATIENCE
        elif remaining > problem.max_steps - steps:
            weight += 2 / problem.max_steps
        crowding = mode.crowding + weight if chatters or effect <= _SMALL else 0.0
        if crowding < 1:
            chattering = mode.chattering | bits if chatters else mode.chattering if crowding else 0
            return mode._replace(last=t, crowding=crowding, chattering=chattering), start.y

        # It is held again later, and each time after twice as long.
        calm = 1024 / max(jump / scale) if chatters else 0.0
        loose = mode.loose | mode.chattering | bits
        mode = Mode(mode.t, loose, 2 * steps + 32, calm, False, t, narrow(0.0), 0)
        # Steps that chatter across a jump have no derivative like that of sliding along it.
        slides = chatters & (jump * narrow(size) > scale)
        return mode, surrogate(start.y, start.y * where(slides, nan, 1.0))
