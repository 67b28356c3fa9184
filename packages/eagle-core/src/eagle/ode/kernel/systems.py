"""One sample's equations as a method sees them: with its arguments, and with its switches held."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from eagle.ode.equations import Equations, Implicit
from eagle.ode.kernel.problems import Problem, Tolerance
from eagle.ode.linear.factoring import Factors
from eagle.ode.linear.pencils import Terms
from hawk.generating import as_vector, surrogate
from hawk.ir import Array
from hawk.math import isfinite, stop_gradient, where

# Written out, a step of more operations is slow to compile, and outgrows the processor's caches.
_MOST_WRITTEN = 2000
# About so many terms make a stage's state, and a derivative has about so many times the code.
_TERMS, _TANGENTS = 5, 3
# An infinite tolerance counts as this where it weighs a component.
_LOOSEST = 1e25


class HeldSystem(NamedTuple):
    """A `System`. `rest` is what `Equations.slope` takes after the time and the state."""

    equations: Equations
    rest: Sequence[object]
    tolerance: Tolerance
    rtol: float
    eps: float
    order: int
    is_stiff: bool

    def implicit(self) -> Implicit:
        assert self.equations.implicit is not None
        return self.equations.implicit

    def is_large(self, stages: int) -> bool:
        width = len(self.tolerance.atol)
        each = self.equations.size + _TERMS * width + (4 * width**2 if self.is_stiff else 0)
        return stages * each * (_TANGENTS if self.order else 1) > _MOST_WRITTEN

    def has_mass(self) -> bool:
        return self.equations.implicit is not None and self.implicit().mass is not None

    def scale(self, y: Array) -> Array:
        scale: Array = self.tolerance.atol + self.tolerance.rtol * abs(y)
        return stop_gradient(where(scale < _LOOSEST, scale, _LOOSEST))

    def slope(self, t: float, y: Array) -> Array:
        slope: Array = self.equations.slope(t, y, *self.rest)
        return slope

    def drift(self, t: float, y: Array) -> Array | None:
        return self.implicit().jacobian.drift((t, y, *self.rest))

    def count_entries(self) -> int:
        return self.implicit().jacobian.size

    def jacobian(self, t: float, y: Array) -> Array:
        return self.implicit().jacobian.entries((t, y, *self.rest))

    def residual(self, h: float, slope: Array, rise: Array) -> Array:
        mass = self.implicit().mass
        if mass is None:
            return h * slope - rise
        unmet: Array = where(mass.is_constraint, 1.0, h) * slope - mass.product.times(rise)
        return unmet

    def conserving(self, rise: Array, y: Array) -> Array:
        invariants = self.implicit().invariants
        return invariants.kept(rise, self.scale(y)) if invariants else rise

    def room(self, matrix: int) -> Factors:
        return self.implicit().factorings[matrix].room()

    def factor(self, matrix: int, factors: Factors, jacobian: Array, h: float, y: Array) -> bool:
        terms = Terms(jacobian, stop_gradient(h), self.scale(y))
        return self.implicit().factorings[matrix].factor(factors, terms, self.eps)

    def solved(self, matrix: int, factors: Factors, b: Array) -> Array:
        return as_vector(self.implicit().factorings[matrix].solved(factors, b))

    def solver(self, t: float, y: Array, h: float) -> tuple[Callable[[Array], Array], bool]:
        implicit, factors = self.implicit(), self.room(0)
        is_singular = self.factor(0, factors, self.jacobian(t, y), h, y)

        def solve(b: Array) -> Array:
            if not self.order:
                return self.solved(0, factors, b)
            # The factors are constants. Each step of the chord method makes one more order right.
            x = found = self.solved(0, factors, stop_gradient(b))
            for _ in range(self.order):
                change = implicit.jacobian.by_state(t, y, *self.rest, x)
                change = where(isfinite(change), change, 0.0)
                rest = b + self.residual(h, change, implicit.couplings[0][0, 0] * x)
                x = surrogate(found, x + self.solved(0, factors, rest))
            return x

        return solve, is_singular


def system_of(problem: Problem, held: Sequence[object]) -> HeldSystem:
    """Gives a problem's equations. `held` is what their slope takes to hold the switches."""
    rest, tolerance, eps = (*held, *problem.args), problem.tolerance, problem.clock.eps
    rtol, is_stiff = min(tolerance.rtol), bool(problem.method.couplings)
    return HeldSystem(problem.equations, rest, tolerance, rtol, eps, problem.order, is_stiff)
