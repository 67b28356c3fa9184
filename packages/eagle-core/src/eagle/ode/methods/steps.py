"""What a method takes and gives: the equations, an attempt, its step, and the curve of that."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from hawk.ir import Array
from hawk.math import dot, where

#: The weights of the first so many stages.
Row = tuple[float, ...]
#: Gives the squared size of an error, which is 1 at the tolerance.
Norm = Callable[[Array], float]


class System(Protocol):
    """The equations, with the arguments of one sample and with its switches held."""

    def slope(self, t: float, y: Array) -> Array:
        """Gives f."""

    def linearized(self, t: float, y: Array) -> tuple[Array, Array]:
        """Gives df/dt and df/dy. Only a stiff method may ask."""


class Point(NamedTuple):
    """A method's state. `slope` was taken at the time `inside`, which at a stop is just off `t`."""

    t: float
    inside: float
    y: Array
    slope: Array


class Attempt(NamedTuple):
    """The step to make: from `start` to the time `t`, where slopes are taken at `inside`."""

    start: Point
    t: float
    inside: float
    #: Its signed size, in the state's precision. It may be 0.
    h: float
    #: Whether time is too coarse for a shorter one. Then only the error of its end counts.
    is_shortest: bool

    def stage_time(self, share: float) -> float:
        """Gives the time at which to take the slope of a stage."""
        return self.inside if share == 1 else self.start.t + share * (self.t - self.start.t)

    def time_at(self, s: float) -> float:
        """Gives the time at the fraction `s`, from the nearer end, so that both are exact."""
        span = self.t - self.start.t
        return self.t - (1 - s) * span if s > 0.5 else self.start.t + s * span


class Curve(NamedTuple):
    """The dense output over the fraction s of a step:

    first + s (last - first) + s (1 - s) (bends[0] + s (bends[1] + (1 - s) (bends[2] + ...)))
    """

    first: Array
    last: Array
    bends: Sequence[Array]

    def at(self, s: float) -> Array:
        """Gives the state. From the nearer end, both ends are exact, as is a constant component."""
        bend = self.bends[-1]
        for i in reversed(range(len(self.bends) - 1)):
            bend = self.bends[i] + (1 - s if i % 2 else s) * bend
        end, way = where(s > 0.5, self.last, self.first), s - 1 if s > 0.5 else s
        y: Array = end + (way * (self.last - self.first) + s * (1 - s) * bend)
        return y

    def rate(self, s: float) -> Array:
        """Gives the state's derivative by `s`."""
        bend, rate = self.bends[-1], 0.0 * self.first
        for i in reversed(range(len(self.bends) - 1)):
            share, sign = (1 - s, -1) if i % 2 else (s, 1)
            bend, rate = self.bends[i] + share * bend, sign * bend + share * rate
        whole: Array = self.last - self.first + (1 - 2 * s) * bend + s * (1 - s) * rate
        return whole


class Step(NamedTuple):
    """What an attempt gave."""

    end: Point
    #: Measures it by a norm: at most 1 to accept it, and NaN if its end is not finite.
    error: Callable[[Norm], float]
    #: Makes the dense output, which costs something.
    curve: Callable[[], Curve]
    #: Makes it with no derivative, to look along. That is code of its own, so that each step pays
    #: only for the components that are looked at.
    sketch: Callable[[], Curve]


def weighed(row: Row, stages: Sequence[Array]) -> Array:
    """Sums the stages that have a weight."""
    terms = [(weight, stage) for weight, stage in zip(row, stages, strict=False) if weight]
    total = terms[0][0] * terms[0][1]
    for weight, stage in terms[1:]:
        total += weight * stage
    return total


def mean_square(v: Array) -> float:
    return dot(v, v) * (1 / len(v))


def nan_unless_finite(v: Array) -> float:
    """Gives 0 for a finite vector. `x - x` is finite just where `x` is, and cannot overflow."""
    total: float = sum(v - v)
    return total
