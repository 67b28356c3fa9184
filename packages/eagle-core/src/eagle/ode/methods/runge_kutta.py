"""Explicit Runge-Kutta methods. Each is its tableau alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from eagle.ode.methods.control import Controller
from eagle.ode.methods.steps import (
    Attempt,
    Curve,
    Norm,
    Point,
    Row,
    Step,
    System,
    nan_unless_finite,
    weighed,
)
from hawk.ir import Array
from hawk.math import stop_gradient


@dataclass(frozen=True)
class RungeKutta:
    """The first stage is the slope at the start, and `stages` has a row for each of the others.

    The last row gives the new state, so its slope is the next step's first. `extra` stages serve
    the dense output alone.
    """

    controller: Controller
    times: Row
    stages: tuple[Row, ...]
    #: One estimate of the error, or two that DOP853 blends, or none for a fixed step.
    errors: tuple[Row, ...] = ()
    extra: tuple[Row, ...] = ()
    #: The terms of the dense output beyond Hermite's cubic.
    dense: tuple[Row, ...] = ()
    is_stiff = False

    def start(self, system: System, t: float, inside: float, y: Array) -> Point:
        return Point(t, inside, y, system.slope(inside, y))

    def step(self, system: System, attempt: Attempt) -> Step:
        start, h = attempt.start, attempt.h

        def further(slopes: Sequence[Array], rows: Sequence[Row]) -> tuple[Array, Sequence[Array]]:
            y = start.y
            for row in rows:
                t = attempt.stage_time(self.times[len(slopes) - 1])
                y = start.y + h * weighed(row, slopes)
                slopes = (*slopes, system.slope(t, y))
            return y, slopes

        y, slopes = further((start.slope,), self.stages)

        def error(norm: Norm) -> float:
            invalid = nan_unless_finite(y)
            if all(len(row) < len(slopes) for row in self.errors):  # none weighs the last slope
                invalid += nan_unless_finite(slopes[-1])
            return _blended([norm(h * weighed(row, slopes)) for row in self.errors]) + invalid

        def curve(y: Array, slopes: Sequence[Array]) -> Curve:
            every, rise = further(slopes, self.extra)[1], y - start.y
            first = h * slopes[0] - rise
            beyond = [h * weighed(row, every) for row in self.dense]
            return Curve(start.y, y, (first, rise - h * slopes[-1] - first, *beyond))

        end = Point(attempt.t, attempt.inside, y, slopes[-1])
        return Step(
            end, error, lambda: curve(y, slopes), lambda: curve(*stop_gradient((y, tuple(slopes))))
        )


def _blended(sizes: Sequence[float]) -> float:
    """Makes one size of the estimates'. DOP853 tempers that of order 5 by one of order 3."""
    if len(sizes) < 2:
        return sum(sizes)
    fifth, third = sizes
    return 0.0 if fifth == 0 else fifth * (fifth / (fifth + 0.01 * third))
