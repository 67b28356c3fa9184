"""How the steps are chosen: by their errors, or on a fixed grid."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from eagle.ode.clock import Clock, narrow
from eagle.ode.methods.steps import Attempt, Point, System, mean_square
from hawk.generating import bitcast, convert
from hawk.ir import Array, Type
from hawk.math import rint, sqrt, stop_gradient

# The step size's safety factor, and how far it may shrink and grow at once.
_SAFETY, _LEAST, _MOST = 0.9, 0.2, 10.0
# A step of this many ulps of the time is too small. One that would leave fewer goes all the way.
LEAST_ULPS, SLIVER_ULPS = 10, 8


class Limits(NamedTuple):
    """What the user asks of the steps. A `dt` of 0 leaves the first one to the controller."""

    clock: Clock
    dt: float
    max_step: float


class Control(NamedTuple):
    """The `size` of the next attempt, and the `most` by which that may grow after it."""

    size: float
    most: float

    def follows_rejection(self) -> bool:
        return self.most == 1


class Controller(Protocol):
    """Chooses where the steps end. Sizes have no derivative."""

    @property
    def is_adaptive(self) -> bool:
        """Whether it tries again after an attempt whose error is too large."""

    def first(self, limits: Limits, guess: Callable[[int], float], t: float) -> Control:
        """Chooses the first size at `t`. It may ask for a `guess`, by the order of the error."""

    def target(self, clock: Clock, control: Control, t: float, origin: float, goal: float) -> float:
        """Gives the end of the attempt from `t`, on the way from `origin` to `goal`."""

    def adapted(self, limits: Limits, control: Control, attempt: Attempt, error: float) -> Control:
        """Chooses the next size after an attempt, whether that was accepted or not."""


@dataclass(frozen=True)
class Adaptive:
    """SciPy's rule, for an error that goes as the `order`-th power of the size."""

    order: int
    #: A size that could grow less than this stays as it is, and so do the factors for it.
    least_growth: float = 1.0
    is_adaptive = True

    def first(self, limits: Limits, guess: Callable[[int], float], t: float) -> Control:
        size = guess(self.order) if limits.dt == 0 else limits.dt
        size = min(max(size, limits.clock.ulps(10 * LEAST_ULPS, t)), limits.max_step)
        return Control(stop_gradient(size), narrow(_MOST))

    def target(self, clock: Clock, control: Control, t: float, origin: float, goal: float) -> float:
        end = stop_gradient(t + clock.way * control.size)
        return goal if clock.way * (goal - end) <= clock.ulps(SLIVER_ULPS, end) else end

    def adapted(self, limits: Limits, control: Control, attempt: Attempt, error: float) -> Control:
        factor = _SAFETY * roughly_to_the(-0.5 / self.order, error)
        factor = min(max(_LEAST, factor), control.most)
        if self.least_growth > 1 and 1 < factor < self.least_growth:
            factor = 1.0
        # Not from a step that was stretched to its goal, which could then be tried for ever.
        size = min(abs(attempt.t - attempt.start.t), control.size) * factor
        return Control(stop_gradient(min(size, limits.max_step)), _MOST if error <= 1 else 1.0)


@dataclass(frozen=True)
class Fixed:
    """Steps of `dt`. Each ends on a grid from the origin, so that no rounding adds up."""

    is_adaptive = False

    def first(self, limits: Limits, guess: Callable[[int], float], t: float) -> Control:
        return Control(min(limits.dt, limits.max_step), narrow(1.0))

    def target(self, clock: Clock, control: Control, t: float, origin: float, goal: float) -> float:
        h = clock.way * control.size
        nearest = rint((t - origin) * (1 / h))
        end = origin + nearest * h
        end = origin + (nearest + 1) * h if clock.is_by(end, t) else end
        # A span in float32 is a whole number of steps only to its own precision.
        largest = max(abs(end), abs(origin))
        sliver = min(SLIVER_ULPS * clock.eps * largest, control.size / 1024)
        is_last = clock.way * (goal - end) <= max(sliver, clock.ulps(SLIVER_ULPS, largest))
        return goal if is_last else end

    def adapted(self, limits: Limits, control: Control, attempt: Attempt, error: float) -> Control:
        return control


def roughly_to_the(power: float, x: float) -> float:
    """Gives `x ** power` within 1% from 1/8 to 16, in a fifth of the operations of a true power.

    NaN counts as huge. A float's bits are its logarithm but for 0.043 either way.
    """
    bits = bitcast(convert(max(x, 1e-30) if x < 1e30 else 1e30, Type.F32), Type.I32)
    quarter = min(max(float(bits) * (power * 2.0**-25) - power * (126.957 / 4), -0.75), 1.0)
    root = 1 + quarter * (0.69283 + quarter * (0.24541 + quarter * 0.0587))
    return (root * root) * (root * root)


def first_size(order: int, system: System, start: Point, span: float, scale: Array) -> float:
    """Guesses the first step as Hairer does, from the state and its first two derivatives."""
    way, room = 1.0 if span >= 0 else -1.0, narrow(abs(span))
    state, slope = sqrt(mean_square(start.y / scale)), sqrt(mean_square(start.slope / scale))
    trial = min(1e-6 if min(state, slope) < 1e-5 else 0.01 * state / slope, room / 2)
    later = start.slope
    if not system.has_mass():
        later = system.slope(start.t + way * trial, start.y + way * trial * start.slope)
    rate = max(slope, sqrt(mean_square((later - start.slope) / scale)) / trial)
    guess = max(1e-6, 1e-3 * trial) if rate <= 1e-15 else (0.01 / rate) ** (1 / order)
    size = min(100 * trial, guess)
    return size if size > 0 else 1e-6  # the slope may be finite and its square not
