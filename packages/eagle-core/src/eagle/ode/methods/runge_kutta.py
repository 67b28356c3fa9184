"""Explicit Runge-Kutta methods. Each is its tableau alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from eagle.ode.methods.control import Controller
from eagle.ode.methods.stages import Row, Stages, Weights, first_stages
from eagle.ode.methods.steps import (
    Attempt,
    Curve,
    Norm,
    Point,
    Step,
    System,
    mean_square,
    nan_unless_finite,
)
from hawk.ir import Array
from hawk.math import dot, stop_gradient

# A step times the fastest rate is at the edge of stability from here on. A far smaller product is
# stiff too, if the slope itself changes so many times more slowly.
_EDGE, _NEAR, _SLOWER = 2.5, 0.2, 30
# So many more stiff steps than others are proof.
_PROOF = 15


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
    #: Whether it counts its stiff steps. Its last two stages must then have the same time.
    may_give_up: bool = False
    couplings = ()

    @cached_property
    def _stages(self) -> Weights:
        return Weights.of((*self.stages, *self.extra))

    @cached_property
    def _sums(self) -> Weights:
        """The errors, the dense terms, and the way between the states of the last two stages."""
        between = (b - a for a, b in zip_longest(*self.stages[-2:], fillvalue=0))
        return Weights.of((*self.errors, *self.dense, (*between,)))

    def workspace(self, system: System) -> None:
        return None

    def start(self, point: Point) -> Point:
        return point._replace(memory=0 if self.may_give_up else None)

    def has_given_up(self, point: Point) -> bool:
        return self.may_give_up and bool(point.memory >= _PROOF)

    def step(self, system: System, attempt: Attempt, workspace: None) -> Step:
        start, h, last, errors = attempt.start, attempt.h, len(self.stages), len(self.errors)

        def slope(row: int, mean: Array) -> Array:
            return system.slope(attempt.stage_time(self.times[row]), start.y + h * mean)

        count = 1 + len(self._stages)
        slopes = first_stages(system, [start.slope], count, len(start.y), block=10)
        slopes, mean = slopes.extended(slope, [self._stages], 0, last)
        y, residue = attempt.summed(start.y + h * mean, lambda: h * mean)

        def error(norm: Norm) -> float:
            # Zeros times the last slope show whether it is finite, where no estimate weighs it.
            is_unseen = all(len(row) <= last for row in self.errors)
            invalid = dot(y - y, slopes.at(last)) if is_unseen else nan_unless_finite(y)
            sizes = [norm(h * slopes.weighed(self._sums, row)) for row in range(errors)]
            return _blended(sizes) + invalid

        def curve(y: Array, mean: Array, slopes: Stages) -> Curve:
            every, rise = slopes, h * mean
            if self.extra:
                # The weights add up to 0. Some are in the hundreds, and would magnify rounding.
                every = slopes.extended(slope, [self._stages], last, count - 1)[0].from_first()
            first = h * slopes.at(0) - rise
            beyond = [h * every.weighed(self._sums, errors + i) for i in range(len(self.dense))]
            bends = first, rise - h * slopes.at(last) - first, *beyond
            return Curve(start.y, y, rise, (attempt.residue.y, residue), bends)

        def sketch() -> Curve:
            return curve(stop_gradient(y), stop_gradient(mean), slopes.detached())

        memory = None
        if self.may_give_up:
            is_stiff = self._is_stiff(slopes, system.scale(y))
            memory = start.memory + 1 if is_stiff else max(start.memory - 1, 0)
        end = Point(attempt.t, attempt.inside, y, slopes.at(last), memory)
        return Step(end, residue, error, lambda: curve(y, mean, slopes), sketch)

    def _is_stiff(self, slopes: Stages, scale: Array) -> bool:
        """Judges a step by two slopes at one time, which tell the fastest rate, as Hairer does."""
        last = slopes.at(len(self.stages))
        apart = mean_square(slopes.weighed(self._sums, len(self._sums) - 1) / scale)
        fastest = mean_square((last - slopes.at(len(self.stages) - 1)) / scale) / apart
        own = mean_square((last - slopes.at(0)) / scale) / mean_square(last / scale)
        return (fastest > _EDGE**2) | (fastest > max(_NEAR**2, _SLOWER**2 * own))


def _blended(sizes: Sequence[float]) -> float:
    """Makes one size of the estimates'. DOP853 tempers that of order 5 by one of order 3."""
    if len(sizes) < 2:
        return sum(sizes)
    fifth, third = sizes
    return 0.0 if fifth == 0 else fifth * (fifth / (fifth + 0.01 * third))
