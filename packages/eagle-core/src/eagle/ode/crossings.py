"""How a number that changes along a step meets zero: whether it may, where, and how that moves.

Events and switches share this. It is kernel language.
"""

from collections.abc import Callable, Sequence
from enum import Enum
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from eagle.ode.clock import Clock, narrow
from eagle.ode.methods.steps import Attempt, Curve
from hawk.diff import grad
from hawk.generating import surrogate
from hawk.ir import Array
from hawk.math import isfinite, stop_gradient, where

#: The fractions of a step, between its ends, at which to look. They are Chebyshev's extremes.
NODES = 0.5 - sqrt(0.125), 0.5, 0.5 + sqrt(0.125)
#: What the nodes tell. Unless it is `UNCLEAR`, the number is zero just once or never, as its ends
#: show. One that is `CURVED` could be unclear in a much longer step.
STRAIGHT, CURVED, UNCLEAR = 0, 1, 2

# So many times the two highest terms bound what a parabola leaves out, even at the tip of a V.
_REMAINDER = 6
# An exponential is flat this far from 0, and has no peak while its exponent swings by less.
_FLAT, _GENTLE = 40.0, 2.0
# Soon every other iteration halves the bracket, so this many bring it to the last bit.
_MOST_ITERATIONS = 256
# Fractions of a step: a stretch of zeros that rounding could explain, and one where all is linear.
_SHORT, _NEAR = 2.0**-30, 2.0**-16
#: No root is told apart from the start of its step by less than this fraction.
FINEST = 2.0**-70


class Shape(NamedTuple):
    """The sizes of a number along a step: at its ends, and of its terms in Chebyshev's series."""

    first: float
    last: float
    level: float
    tilt: float
    bend: float
    #: A bound on all that a parabola leaves out.
    remainder: float

    def rough_verdict(self) -> int:
        """Judges it with no tolerance, and so calls more `UNCLEAR` than `verdict` does."""
        return self._verdict(min(self.first, self.last) < self.remainder)

    def verdict(self, tolerance: float, eps: float) -> int:
        """Judges it. A dip that is no deeper than the `tolerance` does not count."""
        slack = tolerance + 64 * eps * self.tilt
        # One that starts from zero is leaving it.
        nearest = min(self.first, self.last) if self.first > slack else self.last
        verdict = self._verdict(nearest + slack < self.remainder)
        return verdict if tolerance < self.tilt + self.bend + self.remainder < inf else STRAIGHT

    def verdict_as_exponent(self) -> int:
        """Judges whether a function of it that is flat far from 0 could hide a peak."""
        swing = self.tilt + self.bend + self.remainder
        return UNCLEAR if (swing > _GENTLE) & (self.level < swing + _FLAT) else STRAIGHT

    def verdict_as_divisor(self) -> int:
        return UNCLEAR if 2 * (self.tilt + self.bend + self.remainder) > self.level else STRAIGHT

    def is_ragged(self, tolerance: float) -> bool:
        """Whether the nodes fail to follow it, and so may see only the foot of a narrow peak."""
        return self.remainder > self.tilt + self.bend + tolerance

    def _verdict(self, may_graze: bool) -> int:
        """A small turn beside an end that is near zero `may_graze` it, and would not show."""
        swing = self.tilt + self.bend + self.remainder
        may_turn = self.tilt < 4 * (self.bend + self.remainder)
        if (self.level < swing) & (may_turn | may_graze):
            return UNCLEAR
        return CURVED if 1024 * self.remainder > swing else STRAIGHT


def shape_of(values: Sequence[float]) -> Shape:
    """Gives the shape of a number that has these `values` at the start, the `NODES` and the end."""
    first, early, middle, late, last = values
    outer, inner = (first + last) * 0.25, (early + late) * 0.25
    wide, close = (last - first) * 0.25, (late - early) * sqrt(0.125)
    bend, centre = outer - 0.5 * middle, 0.5 * outer + 0.25 * middle
    remainder = _REMAINDER * (abs(wide - close) + abs(centre - inner))
    return Shape(
        abs(first), abs(last), abs(centre + inner), abs(wide + close), abs(bend), remainder
    )


def wobble(y: Array, eps: float) -> Array:
    """Gives a change of a few times `eps` of `y`, which differs by component and cannot cancel."""
    change: Array = y * (eps * (4 + 12 * (np.arange(len(y)) * 0.618034 % 1)))
    return change


class Bracket(NamedTuple):
    """The greatest fraction that is known not to have crossed, and the least that has."""

    low: float
    high: float


def whole_step(clock: Clock) -> Bracket:
    return Bracket(clock.wide(0.0), clock.wide(1.0))


class Aim(Enum):
    """What `root` must find."""

    CHANGE = "the very first fraction at which the gap is not above 0"
    ZERO = "the same, but any in a short stretch where it is 0 will do"
    NEAR = "the same, on either side"


def root(
    gap: Callable[[float], float],
    ends: tuple[float, float],
    whole: Bracket,
    resolution: Callable[[float], float],
    aim: Aim,
) -> Bracket:
    """Narrows a bracket to its `resolution`, by Anderson and Björck's rule.

    The gap is above 0 at the first of its `ends`, and has crossed where it is not.
    """
    (before, after), (low, high) = ends, whole
    s, found, margin = high, after, resolution(high)
    kept, zeros = 0, int(after == 0)
    for iteration in range(_MOST_ITERATIONS):
        earlier, previous, width = s, found, high - low
        guess = low + width * (before / (before - after))
        # Stay inside, so that the far end follows once the near one has arrived. A step back from a
        # first zero tells whether the gap stays there for long, as `max(y, 0)` does.
        is_probing = aim is not Aim.CHANGE and zeros == 1
        least = where(is_probing, min(width / 2, _SHORT / 2), margin)
        s = min(max(guess, low + least), high - least)
        is_inside = (low < s) & (s < high) & ((iteration < 10) | (iteration & 1 == 0))
        s = where(is_inside, s, low + width / 2)
        found = gap(s)

        is_short = found > 0
        shrink = 1 - found / where(is_short, before, after)
        shrink = where((shrink > 0) & (shrink < 1), shrink, 0.5)
        before = where(is_short, found, where(kept < 0, before * shrink, before))
        after = where(is_short, where(kept > 0, after * shrink, after), found)
        low, high = where(is_short, s, low), where(is_short, high, s)
        kept, zeros = where(is_short, 1, -1), zeros + (found == 0)
        # Rounding makes a gap flat for a stretch, which ever longer nudges soon get across.
        margin = where(s == guess, resolution(high) / 2, 4 * margin)
        is_done = (high - low <= resolution(high)) | (is_probing & is_short & (high - low < _SHORT))
        if aim is Aim.NEAR:  # a secant through the last two tells how far the root still is
            way = abs(s - earlier)
            is_near = abs(found) * way < resolution(2.0) * abs(found - previous)
            is_near &= (way < _NEAR) & (found != 0)
            high, is_done = where(is_near, s, high), is_done | is_near
        if is_done:
            break
    return Bracket(low, high)


class CurvePoint(NamedTuple):
    """A sample's way through the fraction `s` of a step, which it reaches at the time `t`."""

    attempt: Attempt
    curve: Curve
    s: float
    t: float
    #: What to add to the curve's rate, which is less accurate than the curve.
    correction: Array | None = None

    def at(self, shift: float) -> tuple[float, Array]:
        """Gives the time and the state a `shift` further. That is 0, and has derivatives."""
        t = surrogate(self.t, self.attempt.time_at(self.s + shift))
        y = self.curve.at(narrow(self.s) + shift)
        return t, y if self.correction is None else y + shift * self.correction

    def with_slope(self, slope: Array) -> "CurvePoint":
        """Gives the point whose state moves at this slope, or where that is NaN at the first."""
        slope = where(isfinite(slope), slope, self.attempt.start.slope)
        correction = self.attempt.h * slope - self.curve.rate(narrow(self.s))
        return self._replace(correction=stop_gradient(correction))

    def rate_of(self, gap: Callable[[float, Array], float]) -> float:
        """Gives a gap's derivative by the fraction."""
        rate: float = stop_gradient(grad(lambda shift: gap(*self.at(shift)))(narrow(0.0)))
        return rate

    def shift(self, gap: Callable[[float, Array], float], rate: float, order: int) -> float:
        """Gives 0, with derivatives up to an `order` that keep the gap at zero."""
        shift = narrow(0.0)
        for _ in range(order):  # each step of the chord method makes one more order right
            shift = surrogate(0.0, shift - gap(*self.at(shift)) / rate)
        return shift
