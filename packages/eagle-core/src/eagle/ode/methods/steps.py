"""What a method takes and gives: the equations, an attempt, its step, and the curve of that."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from eagle.ode.linear.factoring import Factors
from eagle.ode.methods.rounding import Residue, left_out
from hawk.generating import surrogate
from hawk.ir import Array
from hawk.math import dot, stop_gradient, where

#: Where a curve's error is measured. In the very middle, an error that is odd would not show.
PROBE = 0.42
#: Gives the squared size of an error, which is 1 at the tolerance.
Norm = Callable[[Array], float]


class System(Protocol):
    """The equations `mass @ y' = f`, with the arguments of one sample and with its switches held.

    Only a stiff method may ask for what follows `slope`. A matrix is the number of a coupling.
    """

    @property
    def order(self) -> int:
        """How many derivatives may be taken of the solve."""

    @property
    def eps(self) -> float:
        """That of the state's precision."""

    @property
    def rtol(self) -> float:
        """The tightest relative tolerance."""

    def is_large(self, stages: int) -> bool:
        """Whether so many stages would be much code, if each had its own copy of `f`."""

    def has_mass(self) -> bool:
        """Whether `f` is something else than y'."""

    def scale(self, y: Array) -> Array:
        """Gives the tolerance of each component, as a constant."""

    def slope(self, t: float, y: Array) -> Array:
        """Gives f."""

    def drift(self, t: float, y: Array) -> Array | None:
        """Gives df/dt, or None for zeros."""

    def residual(self, h: float, slope: Array, rise: Array) -> Array:
        """Gives `h * slope - mass @ rise`, with 1 for `h` in a constraint."""

    def conserving(self, rise: Array, y: Array) -> Array:
        """Gives the rise of a step from `y`, less what rounding has added to any conserved sum."""

    def solver(self, t: float, y: Array, h: float) -> tuple[Callable[[Array], Array], bool]:
        """Gives the function that solves by the first matrix, and whether that is singular.

        It has true derivatives, where the rest below takes the Jacobian and `h` for constants.
        """

    def count_entries(self) -> int:
        """Gives the length of `jacobian`."""

    def jacobian(self, t: float, y: Array) -> Array:
        """Gives the entries of df/dy."""

    def room(self, matrix: int) -> Factors:
        """Makes the arrays for a matrix's factors."""

    def factor(self, matrix: int, factors: Factors, jacobian: Array, h: float, y: Array) -> bool:
        """Factors `coupling * mass - h * jacobian`, and tells whether that is singular."""

    def solved(self, matrix: int, factors: Factors, b: Array) -> Array:
        """Solves by the factors."""


class Point(NamedTuple):
    """A state and its y', which was taken at the time `inside`. At a stop that is just off `t`."""

    t: float
    inside: float
    y: Array
    slope: Array
    #: What else the method hands from step to step.
    memory: Any = None


class Attempt(NamedTuple):
    """The step to make: from `start` to the time `t`, where slopes are taken at `inside`."""

    start: Point
    t: float
    inside: float
    #: Its signed size, in the state's precision. It may be 0.
    h: float
    #: Whether time is too coarse for a shorter one. Then only the error of its end counts.
    is_shortest: bool
    #: That of the start. It stays 0 unless the sample's sums are compensated.
    residue: Residue
    is_compensated: bool
    #: Whether one from the same start has been rejected.
    is_retry: bool

    def stage_time(self, share: float) -> float:
        """Gives the time at which to take the slope of a stage."""
        return self.inside if share == 1 else self.start.t + share * (self.t - self.start.t)

    def time_at(self, s: float) -> float:
        """Gives the time at the fraction `s`, from the nearer end, so that both are exact."""
        end, offset = self._terms(s)
        return end + offset

    def slope_on(self, curve: "Curve", s: float) -> Array:
        """Gives the y' of its curve at the fraction `s`."""
        return where(self.h == 0, self.start.slope, curve.rate(s) / self.h)

    def residue_at(self, s: float, t: float) -> float:
        """Gives what the time `t` lacks of that at the fraction `s`, if that is only rounding."""
        end, offset = self._terms(s)
        lack = stop_gradient((end + offset - t) + left_out(end, offset))
        return lack if t + lack == t else 0.0

    def _terms(self, s: float) -> tuple[float, float]:
        span = self.t - self.start.t - self.residue.t
        if s > 0.5:
            return self.t, (s - 1) * span
        return self.start.t, s * span + self.residue.t

    def summed(self, plain: Array, rise: Callable[[], Array]) -> tuple[Array, Array]:
        """Gives the state at its end, and the residue of that.

        The `plain` sum of the start and the `rise` serves a sample that is not compensated.
        """
        y, residue = stop_gradient(plain), self.residue.y
        if self.is_compensated:
            first, whole = stop_gradient((self.start.y, rise() + residue))
            y, residue = first + whole, left_out(first, whole)
        return surrogate(y, plain), residue


class Curve(NamedTuple):
    """The dense output over the fraction s of a step:

    first + s rise + s (1 - s) (bends[0] + s (bends[1] + (1 - s) (bends[2] + ...)))
    """

    first: Array
    last: Array
    #: The difference of the two before either was rounded, and their residues.
    rise: Array
    residues: tuple[Array, Array]
    bends: Sequence[Array]

    def at(self, s: float) -> Array:
        """Gives the state. From the nearer end, both ends are exact, as is a constant component."""
        end, offset = self._terms(s)
        y: Array = end + offset
        return y

    def residue_at(self, s: float) -> Array:
        """Gives what `at` leaves out."""
        return left_out(*self._terms(s))

    def _terms(self, s: float) -> tuple[Array, Array]:
        bend = self.bends[-1]
        for i in reversed(range(len(self.bends) - 1)):
            bend = self.bends[i] + (1 - s if i % 2 else s) * bend
        end, way = where(s > 0.5, self.last, self.first), s - 1 if s > 0.5 else s
        residue = where(s > 0.5, self.residues[1], self.residues[0])
        return end, (way * self.rise + residue) + s * (1 - s) * bend

    def rate(self, s: float) -> Array:
        """Gives the state's derivative by `s`."""
        bend, rate = self.bends[-1], 0.0 * self.first
        for i in reversed(range(len(self.bends) - 1)):
            share, sign = (1 - s, -1) if i % 2 else (s, 1)
            bend, rate = self.bends[i] + share * bend, sign * bend + share * rate
        whole: Array = self.rise + (1 - 2 * s) * bend + s * (1 - s) * rate
        return whole


class Step(NamedTuple):
    """What an attempt gave."""

    end: Point
    #: That of the state at its end.
    residue: Array
    #: Measures it by a norm: at most 1 to accept it, and NaN if its end is not finite.
    error: Callable[[Norm], float]
    #: Makes the dense output, which costs something.
    curve: Callable[[], Curve]
    #: Makes it with no derivative, to look along. That is code of its own, so that each step pays
    #: only for the components that are looked at.
    sketch: Callable[[], Curve]
    #: Whether a matrix that it had to factor has no inverse.
    is_singular: bool = False


def mean_square(v: Array) -> float:
    return dot(v, v) * (1 / len(v))


def nan_unless_finite(v: Array) -> float:
    """Gives 0 for a finite vector. `x - x` is finite just where `x` is, and cannot overflow."""
    total: float = sum(v - v)
    return total
