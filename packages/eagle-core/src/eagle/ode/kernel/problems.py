"""What stays the same through one sample's solve."""

from collections.abc import Sequence
from typing import NamedTuple

from eagle.ode.clock import Clock
from eagle.ode.crossings import wobble
from eagle.ode.equations import Equations
from eagle.ode.methods.control import Limits
from eagle.ode.methods.protocol import Method
from hawk.ir import Array
from hawk.math import isfinite, mat, maximum, where


class Tolerance(NamedTuple):
    """The error that a step may make in each component."""

    rtol: Array
    atol: Array

    def scale(self, first: Array, last: Array) -> Array:
        scale: Array = self.atol + self.rtol * maximum(abs(first), abs(last))
        return scale

    def wobble(self, y: Array, eps: float) -> Array:
        """Gives a sixteenth of a change of the state that rounding or `atol` hides."""
        change: Array = wobble(abs(y), eps) + wobble(self.atol, 1 / 256)
        return change

    def loosest(self) -> tuple[float, float]:
        """Gives the `rtol` and the `atol` of what is no component, such as an event's gap."""
        return max(self.rtol), max(self.atol)


class Problem(NamedTuple):
    """A method, the equations with a sample's arguments, and what is asked of them."""

    method: Method
    equations: Equations
    args: Sequence[object]
    clock: Clock
    limits: Limits
    tolerance: Tolerance
    t1: float
    max_steps: int
    #: How many derivatives may be taken of the kernel.
    order: int

    def corrects_rates(self) -> bool:
        """Whether a crossing moves the state at the slope of `f`, and not at that of the curve.

        Just off its slow solution, a stiff slope is far from the true one.
        """
        return self.order > 0 and not self.method.is_stiff


class HeldSystem(NamedTuple):
    """The equations of a sample. `held` is what `Equations.slope` takes to hold the switches."""

    equations: Equations
    held: Sequence[object]
    args: Sequence[object]

    def slope(self, t: float, y: Array) -> Array:
        slope: Array = self.equations.slope(t, *y, *self.held, *self.args)
        return slope

    def linearized(self, t: float, y: Array) -> tuple[Array, Array]:
        """An infinite derivative, as of `sqrt(y)` at 0, counts as 0. The control mends that."""
        found = [column(t, *y, *self.held, *self.args, 1.0) for column in self.equations.columns]
        drift, *columns = [where(isfinite(column), column, 0.0) for column in found]
        # With no column, no pivot can mix rounding errors into a component that is constant.
        kept = zip(columns, self.equations.is_constant, strict=True)
        return drift, mat([where(is_constant, 0.0, column) for column, is_constant in kept]).T
