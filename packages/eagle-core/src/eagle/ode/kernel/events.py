"""Watches an event's gap from step to step, and finds where it crosses zero.

A sample that has just crossed, or that starts at zero, is on the surface: its gap is within a blur
of rounding errors. Its side is then the one that it leaves for, and it must leave to cross again.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from eagle.ode import crossings
from eagle.ode.clock import TIME_EPS, narrow
from eagle.ode.crossings import STRAIGHT, UNCLEAR, Aim, Passage
from eagle.ode.functions import Surface
from eagle.ode.kernel.problems import Problem
from eagle.ode.kernel.saving import Log
from eagle.ode.methods.steps import Attempt, Curve, Point, Step
from eagle.ode.peaks import Peaks
from hawk.generating import rarely, surrogate
from hawk.ir import Array
from hawk.math import copysign, isfinite, stop_gradient, where

# A step may be this many times more accurate for the sake of a gap, and no more. The gap of an
# orbit that hugs its surface would ask for every digit.
_STRICTEST = 1e4
# A sample that is this many blurs across, and has never left the surface, is falling through it.
_THROUGH = 16


class Watch(NamedTuple):
    """What a sample remembers of an event."""

    #: The gap at the step's start. On the surface only its sign counts, which may be none.
    gap: float
    #: On the surface, the gap that rounding could explain. Elsewhere 0.
    blur: float
    fired: int
    #: Whether it has crossed together with an event that acted, and is to fire next.
    is_due: bool


class Sighting(NamedTuple):
    """What a step shows of an event: the watch at its end, and whether it crosses."""

    watch: Watch
    crosses: bool
    verdict: int


class Watcher(NamedTuple):
    """An event of one sample. Those of `until` have no log."""

    surface: Surface
    peaks: Peaks | None
    problem: Problem
    log: Log | None
    #: Whether an earlier event has an action, which comes first in a tie.
    may_wait: bool

    def moving_gap(self, t: float, y: Array) -> float:
        gap: float = self.surface.gap(t, *y, *self.problem.args)[0]
        return gap

    def gap(self, t: float, y: Array) -> float:
        return stop_gradient(self.moving_gap(t, y))

    def first(self) -> Watch:
        """Gives the watch before the start, which may be on the surface.

        A sample that lies there at rest is on the side from which an action would bounce it.
        """
        side = -self.surface.direction if self.surface.action else 0.0
        return Watch(narrow(side), narrow(self.problem.clock.tiny), 0, False)

    def restarted(self, watch: Watch, start: Point, size: float) -> Watch:
        """Gives the watch where a solve starts afresh. A jump across the surface is no crossing."""
        gap, clock = self.gap(start.t, start.y), self.problem.clock

        def ahead(time: float) -> float:
            way = clock.way * time
            return self.gap(start.t + way, start.y + narrow(way) * start.slope)

        blur = narrow(0.0)
        if watch.blur > 0 or gap == 0:
            instant = clock.ulps(8, start.t) + 64 * clock.eps * size
            soon = ahead(instant)
            drift = np.fmin(
                abs(soon - gap), abs(ahead(2 * instant) - soon)
            )  # not a jump of the gap
            blur = self._noise(start, gap) + (drift if isfinite(drift) else 0.0)
            blur = stop_gradient(max(watch.blur, 4 * blur + clock.tiny))
        if not abs(gap) <= blur:
            return Watch(gap, narrow(0.0), watch.fired, watch.is_due)

        side = watch.gap
        for power in range(-20, 6, 5):  # as little ahead as shows where it goes
            change = ahead(size * 2.0**power) - gap
            if abs(change) > blur:
                side = change
                break
        return Watch(side, blur, watch.fired, watch.is_due)

    def _noise(self, point: Point, gap: float) -> float:
        """Gives how much the state's rounding changes the gap. One side may lie across a jump."""
        wobble = crossings.wobble(point.y, self.problem.clock.eps)
        up, down = self.gap(point.t, point.y + wobble), self.gap(point.t, point.y - wobble)
        noise = np.fmin(abs(up - gap), abs(down - gap))
        return noise if isfinite(noise) else 0.0

    def error(self, watch: Watch, end: Point, after: float, error: Array, size: float) -> float:
        """Measures what an `error` of the state, of this `size`, does to the gap `after` a step."""
        rtol, atol = self.problem.tolerance.loosest()
        scale = atol + rtol * max(abs(after), 0.0 if watch.blur > 0 else abs(watch.gap))
        share = (self.gap(end.t, end.y - error) - after) / scale
        return min(share * share * (1 / len(error)), _STRICTEST**2 * size)

    def look(
        self, watch: Watch, attempt: Attempt, step: Step, after: float, is_fine: bool
    ) -> Sighting:
        """Looks at a step whose last gap is `after`, and if its error `is_fine`, along it."""
        direction, before, is_on = self.surface.direction, watch.gap, watch.blur > 0
        stays = is_on & (abs(after) <= watch.blur)
        rises, falls = (before < 0) & (after >= 0), (before > 0) & (after <= 0)
        crosses = rises if direction > 0 else falls if direction < 0 else rises | falls
        crosses &= not stays
        later = Watch(
            where(stays, before, after), where(stays, watch.blur, 0.0), watch.fired, False
        )

        verdict = self._verdict(watch, attempt, step, after, crosses) if is_fine else STRAIGHT
        return Sighting(later, crosses | self._is_due(watch), verdict)

    def _verdict(
        self, watch: Watch, attempt: Attempt, step: Step, after: float, crosses: bool
    ) -> int:
        """Tells whether the ends of a step show all that the gap does along it."""
        problem, curve, is_on = self.problem, step.sketch(), watch.blur > 0
        rtol, atol = problem.tolerance.loosest()
        nodes = [(attempt.time_at(s), curve.at(s)) for s in crossings.NODES]
        inside = [self.gap(t, y) for t, y in nodes]
        shape = crossings.shape_of((watch.gap, *inside, after))
        verdict = shape.rough_verdict()
        if rarely((verdict == UNCLEAR) | is_on | shape.is_ragged(atol)):
            noise = atol + 16 * self._noise(step.end, after)
            shape = crossings.shape_of((0.0 if is_on else watch.gap, *inside, after))
            verdict = shape.verdict(noise, problem.clock.eps)
            # If it is back before it was seen to leave, only a shorter step can tell.
            is_hasty = is_on and crosses and abs(after) > _THROUGH * watch.blur
            if is_hasty or shape.is_ragged(noise + rtol * shape.level):
                verdict = UNCLEAR
        if self.peaks:
            points = (attempt.start.t, attempt.start.y), *nodes, (step.end.t, step.end.y)
            along = [self.peaks.operands(t, *y, *problem.args) for t, y in points]
            verdict = UNCLEAR if self.peaks.may_hide(along) else verdict
        return verdict

    def _is_due(self, watch: Watch) -> bool:
        return self.may_wait and watch.is_due

    def piles_up(self, watch: Watch, sighting: Sighting) -> bool:
        """Whether it crosses again, though its action has not got the sample off the surface."""
        if not self.surface.action:
            return False
        return sighting.crosses & (watch.blur > 0) & (watch.fired > 0) and not self._is_due(watch)

    def stops(self, watch: Watch) -> bool:
        """Whether its next crossing is the last."""
        return self.surface.terminal == 1 or watch.fired + 1 == self.surface.terminal > 0

    def cuts(self, watch: Watch) -> bool:
        """Whether its next crossing ends the step."""
        return bool(self.surface.action) or self.stops(watch)

    def fraction(
        self, watch: Watch, attempt: Attempt, curve: Curve, after: float, *, cuts: bool
    ) -> float:
        """Finds the fraction of a step at which it crosses. If it `cuts`, that has just crossed."""
        side, whole = copysign(1.0, watch.gap), crossings.whole_step(self.problem.clock)
        eps = TIME_EPS if self.surface.is_timed else self.problem.clock.eps
        if self._is_due(watch):
            return whole.low
        bracket = crossings.root(
            lambda s: side * self.gap(attempt.time_at(s), curve.at(narrow(s))),
            (watch.blur if watch.blur > 0 else abs(watch.gap), side * after),
            whole,
            lambda s: eps * s + crossings.FINEST,
            Aim.ZERO if cuts else Aim.NEAR,
        )
        return stop_gradient(bracket.high)

    def has_crossed(self, watch: Watch, attempt: Attempt, curve: Curve, s: float) -> bool:
        return copysign(1.0, watch.gap) * self.gap(attempt.time_at(s), curve.at(narrow(s))) <= 0

    def crossed(self, watch: Watch, passage: Passage, *, stops: bool) -> tuple[float, Array]:
        """Gives the time and the state of its crossing, which move with it, and logs them."""
        shift = 0.0
        if self.problem.order:
            # A gap that only jumps has no slope to follow. The zero makes its derivative NaN.
            def gap(t: float, y: Array) -> float:
                return self.moving_gap(t, y) + 0.0 * float(sum(y))

            rate = passage.rate_of(gap)
            shift = passage.shift(gap, rate, self.problem.order)
            # An action may have taken it off the surface while it waited for its turn.
            is_off = abs(self.gap(*passage.at(0.0))) > abs(rate) * 2.0**-20
            shift = where(self._is_due(watch) & is_off, 0.0, shift)
        t, y = passage.at(shift)
        if stops:
            y = self._polished(watch, passage, t, y)
        if self.log:
            self.log.note(watch.fired, t, y)
        return t, y

    def _polished(self, watch: Watch, passage: Passage, t: float, y: Array) -> Array:
        """Takes the curve's rounding out of a last state, so that a new solve sees the surface."""
        eps, gap = self.problem.clock.eps, self.gap(t, y)
        back = passage.curve.at(narrow(passage.s) - sqrt(eps)) - y
        share = gap / (gap - self.gap(t, y + back)) * (1 - 16 * eps)
        better = stop_gradient(y + (share if 0 < share < 1 else 0.0) * back)
        is_across = copysign(1.0, watch.gap) * self.gap(t, better) <= 0
        polished: Array = surrogate(where(is_across, better, y), y)
        return polished

    def on_surface(self, watch: Watch, t: float, y: Array, after: float) -> Watch:
        """Gives the watch of an event that has fired where a step was cut, until its restart."""
        residue = min(abs(self.gap(t, y)), abs(after - watch.gap) / 1024)  # not a jump of the gap
        side = watch.gap if self.surface.action else -watch.gap
        return Watch(side, 4 * residue + self.problem.clock.tiny, watch.fired + 1, False)
