"""Follows an event's gap from step to step, and finds where it crosses zero.

A sample that has just crossed, or that starts at zero, is on the surface: its gap is within a band
of rounding errors. Its side is then the one that it leaves for, and it must leave to cross again.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from eagle.ode import crossings
from eagle.ode.clock import TIME_EPS, narrow
from eagle.ode.crossings import STRAIGHT, UNCLEAR, Aim, Bracket, CurvePoint
from eagle.ode.functions import Surface
from eagle.ode.kernel.problems import Problem
from eagle.ode.kernel.saving import Log
from eagle.ode.methods.rounding import noise_between
from eagle.ode.methods.steps import Attempt, Curve, Point, Step
from hawk.generating import rarely, surrogate
from hawk.ir import Array
from hawk.math import copysign, isfinite, stop_gradient, where

# A step may be this many times more accurate for the sake of a gap, and no more. The gap of an
# orbit that hugs its surface would ask for every digit.
_STRICTEST = 1e4
# A sample that is this many bands across, and has never left the surface, is falling through it.
_THROUGH = 16
# An action that leaves less than this share of a crossing's speed has stopped it.
_STOPPED = 1e-3
# Rounding leaves at most so many ulps of a gap's change over a step, and at worst one part in this.
_ROUNDING = 1024


class EventState(NamedTuple):
    """What a sample remembers of an event."""

    #: The gap at the step's start. On the surface only its sign counts, which may be none.
    gap: float
    #: On the surface, the gap that rounding could explain. Elsewhere 0.
    band: float
    fired: int
    #: Whether it has crossed together with an event that acted, and is to fire next.
    is_due: bool


class Ends(NamedTuple):
    """The part of a step before any switch, and the gap just before and just after its end."""

    part: Bracket
    last: float
    after: float


class EventView(NamedTuple):
    """What a step shows of an event: the state where it ends, and whether it crosses."""

    state: EventState
    ends: Ends
    crosses: bool
    verdict: int


class EventTracker(NamedTuple):
    """An event of one sample. Those of `until` have no log."""

    surface: Surface
    problem: Problem
    log: Log | None
    #: Whether an earlier event has an action, which comes first in a tie.
    may_wait: bool

    def moving_gap(self, t: float, y: Array) -> float:
        gap: float = self.surface.gap(t, y, *self.problem.args)[0]
        return gap

    def gap(self, t: float, y: Array) -> float:
        return stop_gradient(self.moving_gap(t, y))

    def first(self) -> EventState:
        """Gives the state before the start, which may be on the surface.

        A sample that lies there at rest is on the side from which an action would bounce it.
        """
        side = -self.surface.direction if self.surface.action else 0.0
        return EventState(narrow(side), narrow(self.problem.clock.tiny), 0, False)

    def restarted(
        self, state: EventState, start: Point, size: float, earlier: Array | None
    ) -> EventState:
        """Gives the state where a solve starts afresh, from a slope that was `earlier`, if any.

        A jump across the surface is no crossing.
        """
        gap, clock = self.gap(start.t, start.y), self.problem.clock
        band = narrow(0.0)
        if state.band > 0 or gap == 0:
            instant = clock.ulps(8, start.t) + 64 * clock.eps * size
            soon, later = self._ahead(start, instant), self._ahead(start, 2 * instant)
            drift = np.fmin(abs(soon - gap), abs(later - soon))  # not a jump of the gap
            band = self._noise(start, gap, crossings.wobble(start.y, clock.eps))
            band += drift if isfinite(drift) else 0.0
            band = stop_gradient(max(state.band, 4 * band + clock.tiny))
        if not abs(gap) <= band:
            return state._replace(gap=gap, band=narrow(0.0))

        side = state.gap
        for power in range(-20, 6, 5):  # as little ahead as shows where it goes
            time = size * 2.0**power
            change = self._ahead(start, time) - gap
            if abs(change) > 16 * band:
                is_across = bool(self.surface.action) and change * state.gap < 0
                if not is_across or self._goes_through(start, gap, time, size, earlier):
                    side = change
                break
        return state._replace(gap=side, band=band)

    def _ahead(self, start: Point, time: float) -> float:
        """Gives the gap some time on, along the slope."""
        way = self.problem.clock.way * time
        return self.gap(start.t + way, start.y + narrow(way) * start.slope)

    def _goes_through(
        self, start: Point, gap: float, time: float, size: float, earlier: Array | None
    ) -> bool:
        """Whether a sample that is across after some `time` has a speed of its own that way.

        One that lies on a curved or moving floor is across too, but only to the second order.
        """
        change = self._ahead(start, time) - gap
        is_linear = abs(self._ahead(start, 2 * time) - gap) < 2.5 * abs(change)
        if earlier is None:
            hidden = self._noise(start, gap, self.problem.tolerance.scale(start.y, start.y))
            return is_linear and abs(change) * (32 * size / time) > hidden
        before = self._ahead(start._replace(slope=earlier), time) - gap
        return is_linear and abs(change) > _STOPPED * abs(before)

    def _noise(self, point: Point, gap: float, wobble: Array) -> float:
        """Gives how much a `wobble` of the state changes the gap. One way may lie across a jump."""
        up, down = self.gap(point.t, point.y + wobble), self.gap(point.t, point.y - wobble)
        noise = np.fmin(abs(up - gap), abs(down - gap))
        return noise if isfinite(noise) else 0.0

    def error(
        self, state: EventState, end: Point, after: float, error: Array, size: float
    ) -> float:
        """Measures what an `error` of the state, of this `size`, does to the gap `after` a step."""
        rtol, atol = self.problem.tolerance.loosest()
        before = 0.0 if state.band > 0 else state.gap
        scale = atol + rtol * max(abs(after), abs(before))
        if self.problem.is_compensated:
            scale = max(scale, noise_between(before, after, self.problem.clock.eps))
        share = (self.gap(end.t, end.y - error) - after) / scale
        return min(share * share * (1 / len(error)), _STRICTEST**2 * size)

    def ends(self, attempt: Attempt, curve: Curve, part: Bracket) -> Ends:
        return Ends(part, *[self.gap(attempt.time_at(s), curve.at(narrow(s))) for s in part])

    def look(
        self, state: EventState, attempt: Attempt, step: Step, ends: Ends, is_fine: bool
    ) -> EventView:
        """Looks at the ends of a step, and if its error `is_fine`, along it."""
        direction, before, after = self.surface.direction, state.gap, ends.after
        stays = (state.band > 0) & (abs(after) <= state.band)
        rises, falls = (before < 0) & (after >= 0), (before > 0) & (after <= 0)
        crosses = rises if direction > 0 else falls if direction < 0 else rises | falls
        crosses &= not stays
        later = EventState(
            where(stays, before, after), where(stays, state.band, 0.0), state.fired, False
        )
        verdict = self._verdict(state, attempt, step, ends, crosses) if is_fine else STRAIGHT
        return EventView(later, ends, crosses | self.is_due(state), verdict)

    def _verdict(
        self, state: EventState, attempt: Attempt, step: Step, ends: Ends, crosses: bool
    ) -> int:
        """Tells whether the ends of a step show all that the gap does along it."""
        tolerance, eps = self.problem.tolerance, self.problem.clock.eps
        curve, rtol, is_on = step.sketch(), tolerance.loosest()[0], state.band > 0
        nodes = [node * ends.part.low for node in crossings.NODES]
        inside = [self.gap(attempt.time_at(s), curve.at(narrow(s))) for s in nodes]
        shape = crossings.shape_of((state.gap, *inside, ends.last))
        verdict = shape.rough_verdict()
        if rarely((verdict == UNCLEAR) | is_on | shape.is_ragged(rtol * shape.level)):
            end = step.end
            noise = 16 * self._noise(end, self.gap(end.t, end.y), tolerance.wobble(end.y, eps))
            shape = crossings.shape_of((0.0 if is_on else state.gap, *inside, ends.last))
            verdict = shape.verdict(noise, eps)
            # If it is back before it was seen to leave, only a shorter step can tell.
            is_hasty = is_on and crosses and abs(ends.after) > _THROUGH * state.band
            if is_hasty or shape.is_ragged(noise + rtol * shape.level):
                verdict = UNCLEAR
        if self.problem.equations.holding:  # it may cross, and jump back at a switch
            is_back = ((state.gap < 0) == (ends.after < 0)) & ((ends.last < 0) != (ends.after < 0))
            verdict = where(is_back & (abs(ends.last) > state.band), UNCLEAR, verdict)
        return verdict

    def is_due(self, state: EventState) -> bool:
        return self.may_wait and state.is_due

    def piles_up(self, state: EventState, seen: EventView) -> bool:
        """Whether it crosses again, though its action has not got the sample off the surface."""
        if not self.surface.action:
            return False
        return seen.crosses & (state.band > 0) & (state.fired > 0) and not self.is_due(state)

    def stops(self, state: EventState) -> bool:
        """Whether its next crossing is the last."""
        count = self.surface.terminal
        return count == 1 if count < 2 else state.fired + 1 == count

    def cuts(self, state: EventState) -> bool:
        """Whether its next crossing ends the step."""
        return bool(self.surface.action) or self.stops(state)

    def fraction(
        self, state: EventState, attempt: Attempt, curve: Curve, ends: Ends, *, cuts: bool
    ) -> float:
        """Finds the fraction of a step at which it crosses. If it `cuts`, that has just crossed."""
        side, whole = copysign(1.0, state.gap), crossings.whole_step(self.problem.clock)
        eps = TIME_EPS if self.surface.is_timed else self.problem.clock.eps
        if self.is_due(state):
            return whole.low
        bracket = crossings.root(
            lambda s: side * self.gap(attempt.time_at(s), curve.at(narrow(s))),
            (state.band if state.band > 0 else abs(state.gap), side * ends.after),
            whole._replace(high=self.problem.clock.wide(ends.part.high)),
            lambda s: eps * s + crossings.FINEST,
            Aim.ZERO if cuts else Aim.NEAR,
        )
        return stop_gradient(bracket.high)

    def has_crossed(self, state: EventState, attempt: Attempt, curve: Curve, s: float) -> bool:
        return copysign(1.0, state.gap) * self.gap(attempt.time_at(s), curve.at(narrow(s))) <= 0

    def fire(self, state: EventState, point: CurvePoint, *, stops: bool) -> tuple[float, Array]:
        """Gives the time and the state of its crossing, which move with it, and logs them."""
        shift = 0.0
        if self.problem.order:
            # A gap that only jumps has no slope to follow. The zero makes its derivative NaN.
            def gap(t: float, y: Array) -> float:
                return self.moving_gap(t, y) + 0.0 * float(sum(y))

            rate = point.rate_of(gap)
            shift = point.shift(gap, rate, self.problem.order)
            # An action may have taken it off the surface while it waited for its turn.
            is_off = abs(self.gap(*point.at(0.0))) > abs(rate) * 2.0**-20
            shift = where(self.is_due(state) & is_off, 0.0, shift)
        t, y = point.at(shift)
        if stops:
            y = self._polished(state, point, t, y)
        if self.log:
            self.log.note(state.fired, t, y)
        return t, y

    def _polished(self, state: EventState, point: CurvePoint, t: float, y: Array) -> Array:
        """Takes the curve's rounding out of a last state, so that a new solve sees the surface."""
        eps, gap = self.problem.clock.eps, self.gap(t, y)
        back = point.curve.at(narrow(point.s) - sqrt(eps)) - y
        share = gap / (gap - self.gap(t, y + back)) * (1 - 16 * eps)
        better = stop_gradient(y + (share if 0 < share < 1 else 0.0) * back)
        is_across = copysign(1.0, state.gap) * self.gap(t, better) <= 0
        polished: Array = surrogate(where(is_across, better, y), y)
        return polished

    def on_surface(self, state: EventState, t: float, y: Array, ends: Ends) -> EventState:
        """Gives the state of an event that has fired where a step was cut, until its restart."""
        gap, change = abs(self.gap(t, y)), abs(ends.after - state.gap)
        # What is left after a jump across the surface is no rounding error.
        is_at_switch = (ends.last < 0) == (state.gap < 0)
        most = change * (_ROUNDING * self.problem.clock.eps if is_at_switch else 1 / _ROUNDING)
        residue = min(gap, most)
        side = state.gap if self.surface.action else -state.gap
        return EventState(side, 4 * residue + self.problem.clock.tiny, state.fired + 1, False)
