"""Stiffly accurate Rosenbrock methods, in Hairer and Wanner's form."""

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
from hawk.generating import factored
from hawk.ir import Array
from hawk.math import eye

# Where the curve's error is measured. In the very middle, an error that is odd would not show.
_PROBE = 0.42


@dataclass(frozen=True)
class Rosenbrock:
    """A linearly implicit method whose last stage is its error."""

    controller: Controller
    gamma: float
    times: Row
    #: For each stage after the first: the weights of its state, and of what it adds to its slope.
    stages: tuple[Row, ...]
    couplings: tuple[Row, ...]
    #: The weight of df/dt in each stage.
    drifts: Row
    #: The dense output bends by `s (1 - s) (a + s (b + s c))`. These weigh a, b and c.
    dense: tuple[Row, Row, Row]
    is_stiff = True

    def start(self, system: System, t: float, inside: float, y: Array) -> Point:
        return Point(t, inside, y, system.slope(inside, y))

    def step(self, system: System, attempt: Attempt) -> Step:
        start, h = attempt.start, attempt.h
        drift, jacobian = system.linearized(start.inside, start.y)
        # Scaled so that nothing divides by h, which may be 0.
        solve = factored(eye(len(start.y)) * (1 / self.gamma) - h * jacobian, fuses=True)

        def push(slope: Array, weight: float) -> Array:
            return slope + h * weight * drift if weight else slope

        stages, y = [solve(h * push(start.slope, self.drifts[0]))], start.y
        for i, share in enumerate(self.times):
            y = start.y + weighed(self.stages[i], stages)
            slope = push(system.slope(attempt.stage_time(share), y), self.drifts[i + 1])
            stages.append(solve(h * slope + weighed(self.couplings[i], stages)))
        y = y + stages[-1]
        end = Point(attempt.t, attempt.inside, y, system.slope(attempt.inside, y))
        a, b, c = [weighed(row, stages) for row in self.dense]
        curve = Curve(start.y, y, (a, b + c, -c))

        def error(norm: Norm) -> float:
            # A stiff component ends right however long the step is, so the curve needs a test of
            # its own. The same matrix turns its defect into its error.
            slope = system.slope(attempt.stage_time(_PROBE), curve.at(_PROBE))
            inside = 0.0 if attempt.is_shortest else norm(solve(h * slope - curve.rate(_PROBE)))
            invalid = nan_unless_finite(y) + nan_unless_finite(end.slope) + (inside - inside)
            return max(norm(stages[-1]), inside) + invalid

        return Step(end, error, lambda: curve, lambda: curve)
