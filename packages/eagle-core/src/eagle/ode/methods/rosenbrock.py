"""Stiffly accurate Rosenbrock methods, in Hairer and Wanner's form."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eagle.ode.methods.control import Controller
from eagle.ode.methods.damping import hidden_error
from eagle.ode.methods.stages import Row, Weights, first_stages
from eagle.ode.methods.steps import (
    PROBE,
    Attempt,
    Curve,
    Norm,
    Point,
    Step,
    System,
    nan_unless_finite,
)
from hawk.ir import Array


@dataclass(frozen=True)
class Rosenbrock:
    """A linearly implicit method whose last stage is its error.

    A stiff component ends right however long the step is, so the curve needs a test of its own.
    One more stage, on the curve, turns its defect into its error.
    """

    controller: Controller
    gamma: float
    times: Row
    #: For each stage after the first: the weights of its state, and of what it adds to its slope.
    stages: tuple[Row, ...]
    additions: tuple[Row, ...]
    #: The weight of df/dt in each stage.
    drifts: Row
    #: The dense output bends by `s (1 - s) (a + s (b + s c))`. These weigh a, b and c.
    dense: tuple[Row, Row, Row]

    @cached_property
    def couplings(self) -> tuple[Array, ...]:
        return (np.array([[1 / self.gamma]]),)

    @cached_property
    def _tables(self) -> tuple[Weights, Weights, Weights]:
        """Those of the states, of what is taken from the slopes, and of the bends."""
        rise, (a, b, c), s = np.array([*self.stages[-1], 1]), np.array(self.dense), PROBE
        bend = a + s * (b + s * c)
        probe, rate = s * (rise + (1 - s) * bend), rise + (1 - 2 * s) * bend
        rate += s * (1 - s) * (b + 2 * s * c)
        rows: tuple[Sequence[Row | Array], ...] = (
            ((), *self.stages, probe, rise),
            ((), *map(np.negative, self.additions), rate),
            (a, b + c, -c),
        )
        states, deductions, bends = (Weights.of([tuple(row) for row in table]) for table in rows)
        return states, deductions, bends

    def workspace(self, system: System) -> None:
        return None

    def start(self, point: Point) -> Point:
        return point

    def has_given_up(self, point: Point) -> bool:
        return False

    def step(self, system: System, attempt: Attempt, workspace: None) -> Step:
        start, h, (states, deductions, dense) = attempt.start, attempt.h, self._tables
        times, drifts, last = (0.0, *self.times, PROBE), (*self.drifts, 0.0), len(states) - 1
        solve, is_singular = system.solver(start.inside, start.y, h)
        drift = system.drift(start.inside, start.y)

        def stage(row: int, way: Array, deduction: Array) -> Array:
            slope = start.slope
            if row > 0 or system.has_mass():
                t = attempt.stage_time(times[row]) if row > 0 else start.inside
                slope = system.slope(t, start.y + way)
            if drift is not None:
                slope = slope + h * drifts[row] * drift
            return solve(system.residual(h, slope, deduction))

        # Its substitutions are long chains, so a value spans several registers, and few fit.
        stages = first_stages(system, [], last, len(start.y), block=5)
        stages, _ = stages.extended(stage, [states, deductions], 0, last)
        rise = system.conserving(stages.weighed(states, last), start.y)
        y, residue = attempt.summed(start.y + rise, lambda: rise)
        slope = system.slope(attempt.inside, y)

        def curve() -> Curve:
            bends = tuple([stages.weighed(dense, row) for row in range(len(dense))])
            return Curve(start.y, y, rise, (attempt.residue.y, residue), bends)

        def error(norm: Norm) -> float:
            inside = 0.0 if attempt.is_shortest else norm(stages.at(last - 1))
            invalid = nan_unless_finite(y) + nan_unless_finite(slope) + (inside - inside)
            corrections = stages.at(last - 3), stages.at(last - 2)
            end, coupling = (attempt.inside, y, slope), 1 / self.gamma
            hidden = hidden_error(system, end, h, corrections, solve, coupling)
            inside = 0.0 if attempt.is_shortest else max(inside, hidden)
            return max(norm(corrections[1]), inside) + invalid

        rate = attempt.slope_on(curve(), 1.0) if system.has_mass() else slope
        end = Point(attempt.t, attempt.inside, y, rate)
        return Step(end, residue, error, curve, curve, is_singular)
