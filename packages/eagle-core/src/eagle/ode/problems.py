"""One sample's problem, and how its steps are chosen. This is kernel language."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from eagle.ode import events
from eagle.ode.equations import Equations
from eagle.ode.steps import Point, Step, first_size, rosenbrock, runge_kutta, squared_error
from eagle.ode.tableaux import Rosenbrock, Tableau
from eagle.ode.times import Clock, Interval, interval_from
from hawk.generating import bitcast, convert
from hawk.ir import Type
from hawk.math import maximum, stop_gradient, where

# The step size's safety factor, and how far it may shrink and grow at once.
_SAFETY, _LEAST, _MOST = 0.9, 0.2, 10.0
# A step of this many ulps of the time is too small. One that would leave fewer goes all the way.
_LEAST_ULPS, _SLIVER_ULPS = 10, 8
# The share of a first step over which a sample's departure from a surface is judged.
_PROBE = 2.0**-10


def _roughly_to_the(power: float, x: Any) -> Any:
    """Gives `x ** power` within 1% from 1/8 to 16, in a fifth of the operations of a true power.

    NaN counts as huge. A float's bits are its logarithm but for 0.043 either way.
    """
    bits = bitcast(convert(max(x, 1e-30) if x < 1e30 else 1e30, Type.F32), Type.I32)
    quarter = min(max(float(bits) * (power * 2.0**-25) - power * (126.957 / 4), -0.75), 1.0)
    root = 1 + quarter * (0.69283 + quarter * (0.24541 + quarter * 0.0587))
    return (root * root) * (root * root)


class StepControl(NamedTuple):
    """The `size` of the next attempt, and the `most` by which that may grow after it.

    A fixed step goes by the steps `taken` in its interval, so that no rounding adds up.
    """

    size: Any
    most: Any
    taken: Any


class Problem(NamedTuple):
    """What stays the same through a solve. A `dt` of 0 asks for the first step to be chosen."""

    method: Tableau | Rosenbrock
    equations: Equations
    args: Sequence[Any]
    clock: Clock
    t1: Any
    tstops: Any
    rtol: Any
    atol: Any
    dt: Any
    max_step: Any

    def slope(self, t: Any, y: Any) -> Any:
        return self.equations.slope(t, *y, *self.args)

    def linearised(self, t: Any, y: Any) -> Any:
        return self.equations.linearised(t, y, self.args)

    def gaps(self, point: Point) -> Any:
        return events.gaps(self.equations.events, point, self.args)

    def first_gaps(self, start: Point, control: StepControl) -> Any:
        """Gives the events' gaps at the start.

        A start on a surface counts as on the side that it leaves to, if the first step is given.
        That step may be long enough to come back in, which one of our own choosing is not.
        """
        gaps = self.gaps(start)
        if self.dt > 0 and any(gap == 0 for gap in gaps):
            h = self.clock.way * control.size * _PROBE
            ahead, behind = [
                self.gaps(Point(start.t + d, start.inside, start.y + d * start.slope, start.slope))
                for d in (h, -h)
            ]
            sides = zip(gaps, ahead, behind, strict=True)
            gaps = tuple([a if gap == 0 and a * b < 0 else gap for gap, a, b in sides])
        return gaps

    def restart(self, t: Any, y: Any) -> tuple[Point, Interval, StepControl]:
        """Starts afresh, at the beginning or at a stop."""
        interval = interval_from(t, self.t1, self.tstops, self.clock)
        start, size = Point(t, interval.first, y, self.slope(interval.first, y)), self.dt
        if self.method.is_adaptive:
            if size == 0:
                order, scale = self.method.error_order, self.atol + self.rtol * abs(y)
                size = first_size(order, self.slope, start, interval.goal - t, scale)
            size = max(size, self.clock.ulps(10 * _LEAST_ULPS, t))
        return start, interval, StepControl(stop_gradient(min(size, self.max_step)), _MOST, 0.0)

    def next_time(self, here: Point, interval: Interval, control: StepControl) -> Any:
        """Gives the time at which the next attempt ends."""
        way = self.clock.way
        if self.method.is_adaptive:
            t = largest = here.t + way * control.size
        else:
            t = interval.origin + way * (control.taken + 1) * control.size
            largest = max(abs(t), abs(interval.origin))
        return (
            interval.goal
            if way * (interval.goal - t) <= self.clock.ulps(_SLIVER_ULPS, largest)
            else t
        )

    def attempt(self, here: Point, t: Any, interval: Interval) -> Step:
        inside = t if self.tstops is None else where(t == interval.goal, interval.last, t)
        if isinstance(self.method, Rosenbrock):
            return rosenbrock(self.method, self.slope, self.linearised, here, t, inside)
        return runge_kutta(self.method, self.slope, here, t, inside)

    def error(self, step: Step, gaps: Sequence[Any]) -> Any:
        """Measures a step: at most 1 to accept it. A gap of NaN could hide an event, and fails."""
        scale = self.atol + self.rtol * maximum(abs(step.start.y), abs(step.end.y))
        error = squared_error(step, scale)
        for gap in gaps:
            error = where(gap == gap, error, gap)
        return error

    def adapted(self, control: StepControl, step: Step, error: Any) -> StepControl:
        """Chooses the next size after an attempt, whether that was accepted or not."""
        if not self.method.is_adaptive:
            return StepControl(control.size, control.most, control.taken + 1)
        factor = _SAFETY * _roughly_to_the(-0.5 / self.method.error_order, stop_gradient(error))
        factor = min(max(_LEAST, factor), control.most)
        # Not from a step that was stretched to its goal, which could then be tried for ever.
        size = min(abs(step.end.t - step.start.t), control.size) * factor
        size = stop_gradient(min(size, self.max_step))
        return StepControl(size, _MOST if error <= 1 else 1.0, control.taken)

    def is_stuck(self, here: Point, control: StepControl, error: Any) -> Any:
        is_too_small = control.size <= self.clock.ulps(_LEAST_ULPS, here.t)
        return is_too_small if self.method.is_adaptive else is_too_small or not error <= 1
