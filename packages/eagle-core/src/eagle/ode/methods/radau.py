"""Radau IIA of order 5, solved by Newton's method with a Jacobian and factors that it keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np

from eagle.ode.clock import narrow
from eagle.ode.linear.factoring import Factors
from eagle.ode.methods.control import Controller
from eagle.ode.methods.damping import hidden_error
from eagle.ode.methods.stages import Row
from eagle.ode.methods.steps import (
    PROBE,
    Attempt,
    Curve,
    Norm,
    Point,
    Step,
    System,
    mean_square,
    nan_unless_finite,
)
from hawk.generating import as_vector, looped, unset, written_out
from hawk.ir import Array, Type
from hawk.math import sqrt, stop_gradient, where

# Newton's method gets so many iterations. A derivative's takes them all, for its tangents' sake.
_ITERATIONS, _ITERATIONS_OF_DERIVATIVE = 7, 5
# It is to leave at most this share of the tolerance. Its failure is an error that halves the step.
_LOOSEST, _FAILED = 0.03, 100.0
# The Jacobian is kept while each iteration gains this much, and the factors while `h` is this near.
_QUICK, _SAME = 1e-3, 1e-3
# The last curve predicts a step up to so many times its own.
_FARTHEST = 16


class Recent(NamedTuple):
    """What the last step has left: its size, its curve, and whether the Jacobian has gone stale."""

    h: float
    rise: Array
    bends: tuple[Array, Array]
    is_stale: bool


class Workspace(NamedTuple):
    """What outlasts a step, even one that is rejected. `h[0]` is the size that the factors have."""

    jacobian: Array
    real: Factors
    pair: Factors
    h: Array
    is_singular: Array


class Solution(NamedTuple):
    """The stages' parts along the eigenvectors, and how Newton's method has found them."""

    parts: Array
    #: The last change of each, and the change of the step's end before that.
    changes: Array
    earlier: Array
    has_converged: bool
    rate: float


@dataclass(frozen=True, eq=False)
class Radau:
    """Along the eigenvectors of its matrix's inverse, the stages are one real part and a pair."""

    controller: Controller
    times: Row
    #: The eigenvalues, as the real one and as the matrix that mixes the pair.
    couplings: tuple[Array, Array]
    #: From the parts to the stages, from the slopes to the parts, and from the parts to the bends.
    vectors: tuple[Row, ...]
    inverse: tuple[Row, ...]
    dense: tuple[Row, Row]

    def workspace(self, system: System) -> Workspace | None:
        """A derivative keeps nothing, or its reverse would need a checkpoint of it all."""
        return None if system.order else self._room(system)

    def _room(self, system: System) -> Workspace:
        rooms = system.room(0), system.room(1), unset(1), unset(1, type=Type.BOOL)
        return Workspace(unset(system.count_entries()), *rooms)

    def start(self, point: Point) -> Point:
        zeros = as_vector(narrow(np.zeros(len(point.y))))
        return point._replace(memory=Recent(narrow(0.0), zeros, (zeros, zeros), True))

    def has_given_up(self, point: Point) -> bool:
        return False

    def step(self, system: System, attempt: Attempt, workspace: Workspace | None) -> Step:
        start, h = attempt.start, attempt.h
        is_fresh = workspace is None or start.memory.is_stale or attempt.is_retry
        room = self._room(system) if workspace is None else workspace
        if is_fresh:
            room.jacobian[:] = system.jacobian(start.inside, start.y)
        if is_fresh or abs(h - room.h[0]) > _SAME * abs(h):
            room.is_singular[0] = system.factor(0, room.real, room.jacobian, h, start.y)
            room.is_singular[0] |= system.factor(1, room.pair, room.jacobian, h, start.y)
            room.h[0] = stop_gradient(h)

        found = self._solved(system, attempt, room, is_fresh)
        rise, *bends = [_mixed(row, found.parts) for row in (self.vectors[2], *self.dense)]
        rise = system.conserving(rise, start.y)
        y, residue = attempt.summed(start.y + rise, lambda: rise)
        curve = Curve(start.y, y, rise, (attempt.residue.y, residue), tuple(bends))
        states = unset(3, len(y))
        states[0], states[1], states[2] = start.y, curve.at(PROBE), y
        slopes = _slopes(system, [start.inside, attempt.stage_time(PROBE), attempt.inside], states)

        def solve(b: Array) -> Array:
            return system.solved(0, room.real, b)

        def error(norm: Norm) -> float:
            # The real matrix turns the curve's defect into its error. That at the start is about
            # four times too large, but nothing else sees what happens before the first stage.
            rates, size = unset(2, len(y)), nan_unless_finite(y) + nan_unless_finite(slopes[2])
            rates[0], rates[1] = curve.rate(0.0), curve.rate(PROBE)
            for i in _span(system)(2):
                defect = system.residual(h, as_vector(slopes[i]), as_vector(rates[i]))
                own = norm(solve(defect)) * (1.0 if i else 0.25)
                size = max(size, 0.0 if attempt.is_shortest else own) + (own - own)
            corrections = found.earlier, _mixed(self.vectors[2], found.changes)
            end = attempt.inside, y, as_vector(slopes[2])
            hidden = hidden_error(system, end, h, corrections, solve, self.couplings[0][0, 0])
            size = max(size, 0.0 if attempt.is_shortest else hidden)
            if system.order:
                return max(size, norm(corrections[1]) * (1 / _LOOSEST**2))
            return size if found.has_converged else max(size, _FAILED)

        recent = Recent(stop_gradient(h), rise, (bends[0], bends[1]), not found.rate < _QUICK)
        slope = attempt.slope_on(curve, 1.0) if system.has_mass() else as_vector(slopes[2])
        end = Point(attempt.t, attempt.inside, y, slope, recent)
        return Step(end, residue, error, lambda: curve, lambda: curve, room.is_singular[0])

    def _predicted(self, recent: Recent, h: float) -> Array:
        """Gives the parts of the stages that lie on the last curve, or zeros if there is none."""
        ratio = stop_gradient(where(abs(h) < _FARTHEST * abs(recent.h), h / recent.h, 0.0))
        (first, second), width = recent.bends, len(recent.rise)
        stages, parts = unset(3, width), unset(3, width)
        for i in written_out(3):
            beyond = self.times[i] * ratio
            stages[i] = beyond * (recent.rise - (1 + beyond) * (first + (1 + beyond) * second))
        for i in written_out(3):
            parts[i] = _mixed(self.inverse[i], stages)
        predicted: Array = parts
        return predicted

    def _solved(
        self, system: System, attempt: Attempt, room: Workspace, is_fresh: bool
    ) -> Solution:
        """Iterates at least twice, since one change tells nothing of the rate."""
        start, parts = attempt.start, self._predicted(attempt.start.memory, attempt.h)
        changes, weights = unset(3, len(start.y)), 1 / system.scale(start.y)
        noise = 10 * system.eps / system.rtol
        goal, size = max(noise, min(_LOOSEST, sqrt(system.rtol))), narrow(inf)
        has_converged, rate, before = False, narrow(0.0), unset(len(start.y))
        changes[:] = 0.0
        for iteration in looped(_ITERATIONS_OF_DERIVATIVE if system.order else _ITERATIONS):
            before[:] = _mixed(self.vectors[2], changes)
            self._iterate(system, attempt, room, parts, changes)
            if not system.order:
                total = sum([mean_square(changes[i] * weights) for i in range(3)])
                earlier, size = size, sqrt(total * (1 / 3))
                rate = size / earlier if size > noise else 0.0
                # Rounding in `f` may hold it up, but only a fresh Jacobian rules a slow rate out.
                is_stuck = rate > 0.9
                has_converged = size * rate <= goal * (1 - rate) and size == size
                has_converged |= is_stuck & is_fresh & (size < _LOOSEST)
                if iteration > 0 and (has_converged or is_stuck or size != size):
                    break
        return Solution(parts, changes, as_vector(before), has_converged, rate)

    def _iterate(
        self, system: System, attempt: Attempt, room: Workspace, parts: Array, changes: Array
    ) -> None:
        """Makes one iteration in place."""
        ((real,),), ((a, b), (c, d)) = self.couplings
        width, eigenvalues = parts.shape[1], ((real, 0.0, 0.0), (0.0, a, b), (0.0, c, d))
        states, residuals = unset(3, width), unset(3, width)
        for i in written_out(3):
            states[i] = attempt.start.y + _mixed(self.vectors[i], parts)
        slopes = _slopes(system, [attempt.stage_time(share) for share in self.times], states)
        for i in written_out(3):
            slope, rise = _mixed(self.inverse[i], slopes), _mixed(eigenvalues[i], parts)
            residuals[i] = system.residual(attempt.h, slope, rise)
        changes[0] = system.solved(0, room.real, residuals[0])
        changes[1:] = system.solved(1, room.pair, residuals[1:].reshape(-1)).reshape(2, width)
        parts += changes


def _span(system: System) -> type[range]:
    return looped if system.is_large(6) else written_out  # type: ignore[return-value]


def _mixed(weights: Row, rows: Array) -> Array:
    """Sums the three rows of an array."""
    a, b, c = weights
    if not a:
        return as_vector(b * rows[1] + c * rows[2])
    if not c:
        return as_vector(a * rows[0] + b * rows[1] if b else a * rows[0])
    return as_vector(a * rows[0] + b * rows[1] + c * rows[2])


def _slopes(system: System, times: Sequence[float], states: Array) -> Array:
    slopes: Array = unset(*states.shape)
    for i in _span(system)(len(times)):
        slopes[i] = system.slope(times[i], as_vector(states[i]))
    return slopes
