"""What the loop asks of a method."""

from typing import Protocol

from eagle.ode.methods.control import Controller
from eagle.ode.methods.steps import Attempt, Point, Step, System
from hawk.ir import Array


class Method(Protocol):
    """A way to make one step. The loop does the rest: stops, events, switches and saving."""

    @property
    def controller(self) -> Controller:
        """What chooses its steps."""

    @property
    def is_stiff(self) -> bool:
        """Whether it is for stiff problems, and so needs their Jacobians."""

    def start(self, system: System, t: float, inside: float, y: Array) -> Point:
        """Makes its state from nothing: at `t0`, and after anything that jumps."""

    def step(self, system: System, attempt: Attempt) -> Step:
        """Makes an attempt, which the loop may then reject, or cut short on its curve."""
