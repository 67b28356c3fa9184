"""What stays the same through one sample's solve."""

from collections.abc import Sequence
from typing import NamedTuple

from eagle.ode.clock import Clock
from eagle.ode.crossings import wobble
from eagle.ode.equations import Equations, Inertia
from eagle.ode.methods.control import Limits
from eagle.ode.methods.protocol import Method
from hawk.ir import Array
from hawk.math import where


class Tolerance(NamedTuple):
    """The error that a step may make in each component."""

    rtol: Array
    atol: Array

    def scale(self, first: Array, last: Array) -> Array:
        # This is quicker than `maximum`, and a NaN at the end of a step is found elsewhere.
        before, after = abs(first), abs(last)
        scale: Array = self.atol + self.rtol * where(before > after, before, after)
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
    #: Whether each step adds what the last one lost to rounding.
    is_compensated: bool

    def mass(self) -> Inertia | None:
        return self.equations.implicit.mass if self.equations.implicit else None

    def corrects_rates(self) -> bool:
        """Whether a crossing moves the state at the slope of `f`, and not at that of the curve.

        Just off its slow solution, a stiff slope is far from the true one.
        """
        return self.order > 0 and not self.method.couplings
