"""One attempt at a step, and the curve through it. All of this is in the kernel language."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from eagle.ode.tableaux import Rosenbrock, Row, Tableau
from hawk.math import dot, eye, sqrt, where

#: `f(t, y)`
Slope = Callable[[Any, Any], Any]


class Point(NamedTuple):
    """`slope` was taken at the time `inside`, which at a stop lies just beyond `t`."""

    t: Any
    inside: Any
    y: Any
    slope: Any


class Curve(NamedTuple):
    """The dense output over the fraction s of a step. By its form it meets both ends exactly:

    (1 - s) first + s last + s (1 - s) (bends[0] + s (bends[1] + (1 - s) (bends[2] + ...)))
    """

    first: Any
    last: Any
    bends: Sequence[Any]

    def at(self, s: Any) -> Any:
        return self.with_rate(s)[0]

    def with_rate(self, s: Any) -> tuple[Any, Any]:
        """The state, and its derivative by `s`."""
        bend, rate = self.bends[-1], 0.0
        for i in reversed(range(len(self.bends) - 1)):
            share, sign = (1 - s, -1) if i % 2 else (s, 1)
            bend, rate = self.bends[i] + share * bend, sign * bend + share * rate
        y = (1 - s) * self.first + s * (self.last + (1 - s) * bend)
        return y, self.last - self.first + (1 - 2 * s) * bend + s * (1 - s) * rate


class Step(NamedTuple):
    """`errors` are the method's estimates. `curve()` costs something, so it is made on demand."""

    start: Point
    end: Point
    errors: Sequence[Any]
    curve: Callable[[], Curve]
    #: Whether `errors` weigh the slope at the end, from which the curve and the next step start.
    is_slope_judged: bool = False

    def time_at(self, s: Any) -> Any:
        """Gives the time at the fraction `s`, from the nearer end, so that both are exact."""
        h = self.end.t - self.start.t
        return self.end.t - (1 - s) * h if s > 0.5 else self.start.t + s * h

    def over_time(self, curve: Curve) -> Callable[[Any], Any]:
        """Its `curve` as a function of the time."""
        return lambda t: curve.at((t - self.start.t) / (self.end.t - self.start.t))


def _weighed(row: Row, stages: Sequence[Any]) -> Any:
    terms = [(weight, stage) for weight, stage in zip(row, stages, strict=False) if weight]
    total = terms[0][0] * terms[0][1]
    for weight, stage in terms[1:]:
        total += weight * stage
    return total


def runge_kutta(method: Tableau, f: Slope, start: Point, t: Any, inside: Any) -> Step:
    """Makes an explicit step to the time `t`. Slopes there are taken at `inside`."""
    h = t - start.t

    def further(slopes: Sequence[Any], rows: Sequence[Row]) -> tuple[Any, Sequence[Any]]:
        y = start.y
        for row in rows:
            share, y = method.times[len(slopes) - 1], start.y + h * _weighed(row, slopes)
            slopes = (*slopes, f(inside if share == 1 else start.t + share * h, y))
        return y, slopes

    y, slopes = further((start.slope,), method.stages)

    def curve() -> Curve:
        every, rise = further(slopes, method.extra)[1], y - start.y
        first = h * start.slope - rise
        beyond = [h * _weighed(row, every) for row in method.dense]
        return Curve(start.y, y, (first, rise - h * slopes[-1] - first, *beyond))

    errors = [h * _weighed(row, slopes) for row in method.errors]
    is_slope_judged = any(len(row) == len(slopes) for row in method.errors)
    return Step(start, Point(t, inside, y, slopes[-1]), errors, curve, is_slope_judged)


def rosenbrock(
    method: Rosenbrock, f: Slope, linearised: Slope, start: Point, t: Any, inside: Any
) -> Step:
    """Makes a linearly implicit step to `t`. `linearised(t, y)` gives df/dt and df/dy."""
    h = t - start.t
    drift, jacobian = linearised(start.inside, start.y)
    solve, inverse = _factored(eye(len(start.y)) * (1 / (method.gamma * h)) - jacobian), 1 / h
    stages = [solve(start.slope + h * method.drifts[0] * drift)]
    y = start.y
    for i, share in enumerate(method.times):
        y = start.y + _weighed(method.stages[i], stages)
        push = f(inside if share == 1 else start.t + share * h, y)
        push += inverse * _weighed(method.couplings[i], stages)
        if method.drifts[i + 1]:
            push += h * method.drifts[i + 1] * drift
        stages.append(solve(push))
    y += stages[-1]
    curve = Curve(start.y, y, [_weighed(row, stages) for row in method.dense])
    return Step(start, Point(t, inside, y, f(inside, y)), stages[-1:], lambda: curve)


def _factored(matrix: Any) -> Callable[[Any], Any]:
    """Eliminates once, with partial pivoting by selection, and gives what solves with that."""
    rows, size = list(matrix), len(matrix)
    swaps, multiples, pivots = [], [], []
    for k in range(size):
        for i in range(k + 1, size):
            swap = abs(rows[i][0]) > abs(rows[k][0])
            rows[k], rows[i] = where(swap, rows[i], rows[k]), where(swap, rows[k], rows[i])
            swaps.append(swap)
        pivots.append(1 / rows[k][0])
        for i in range(k + 1, size):
            multiples.append(rows[i][0] * pivots[k])
            rows[i] = rows[i][1:] - multiples[-1] * rows[k][1:]

    def solve(b: Any) -> Any:
        x, done = list(b), 0
        for k in range(size):
            below = list(enumerate(range(k + 1, size), done))
            for j, i in below:
                x[k], x[i] = where(swaps[j], x[i], x[k]), where(swaps[j], x[k], x[i])
            for j, i in below:
                x[i] -= multiples[j] * x[k]
            done += len(below)
        for k in reversed(range(size)):
            for i in range(k + 1, size):
                x[k] -= rows[k][i - k] * x[i]
            x[k] *= pivots[k]
        return np.array(x)

    return solve


def mean_square(v: Any) -> Any:
    return dot(v, v) * (1 / len(v))


def squared_error(step: Step, scale: Any) -> Any:
    """Measures a step's error: at most 1 to accept it, and NaN if its end is not finite."""
    sizes = [mean_square(error / scale) for error in step.errors]
    spoilt = sum(step.end.y - step.end.y)
    if not step.is_slope_judged:
        spoilt += sum(step.end.slope - step.end.slope)
    if len(sizes) == 2:  # DOP853 tempers its estimate of order 5 by one of order 3
        fifth, third = sizes
        return where(fifth == 0, 0.0, fifth * (fifth / (fifth + 0.01 * third))) + spoilt
    return sum(sizes) + spoilt


def first_size(order: int, f: Slope, start: Point, span: Any, scale: Any) -> Any:
    """Guesses the first step as Hairer does, from the state and its first two derivatives."""
    way, room = 1.0 if span >= 0 else -1.0, abs(span)
    state, slope = sqrt(mean_square(start.y / scale)), sqrt(mean_square(start.slope / scale))
    trial = min(1e-6 if min(state, slope) < 1e-5 else 0.01 * state / slope, room / 2)
    later = f(start.t + way * trial, start.y + way * trial * start.slope)
    rate = max(slope, sqrt(mean_square((later - start.slope) / scale)) / trial)
    guess = max(1e-6, 1e-3 * trial) if rate <= 1e-15 else (0.01 / rate) ** (1 / order)
    size = min(100 * trial, guess)
    return size if size > 0 else 1e-6  # the slope may be finite and its square not
