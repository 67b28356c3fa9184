"""What the loop asks of a method."""

from collections.abc import Sequence
from typing import Any, Protocol

from eagle.ode.methods.control import Controller
from eagle.ode.methods.steps import Attempt, Point, Step, System
from hawk.ir import Array


class Method(Protocol):
    """A way to make one step. The loop does the rest: stops, events, switches and saving."""

    @property
    def controller(self) -> Controller:
        """What chooses its steps."""

    @property
    def couplings(self) -> Sequence[Array]:
        """How the stages mix in each matrix that it factors. An explicit method has none."""

    def workspace(self, system: System) -> Any:
        """Makes the arrays that its steps change in place, once for a sample."""

    def start(self, point: Point) -> Point:
        """Adds its memory to a point that has none: at `t0`, and after anything that jumps."""

    def step(self, system: System, attempt: Attempt, workspace: Any) -> Step:
        """Makes an attempt, which the loop may then reject, or cut short on its curve.

        The loop may make the last attempt again, and must then get the same step.
        """

    def has_given_up(self, point: Point) -> bool:
        """Whether the steps up to a point have proved it too stiff for this method."""
