"""From random bits to a gamma draw of the scale 1, in float64."""

import math
from typing import Any, NamedTuple

import numpy as np

from hawk.math.distributions import Bits, normal, unit, unit_of_two
from hawk.math.draws import wide
from hawk.math.draws.gamma_slope import log_slope
from hawk.math.intrinsics import rarely, stop_gradient, with_slope

# In this unit, the exponent is finite for the least positive shape.
_UNIT = 2.0**100


class Gamma(NamedTuple):
    """The number `core * exp(exponent * _UNIT)`, which a tiny shape puts far below any float.

    The core has all of the derivative.
    """

    core: float
    exponent: float

    def value(self, less: Any = 0.0) -> float:
        """The number, with something taken off its exponent first."""
        exponent = self.exponent - less
        return self.core * math.exp(exponent * _UNIT) if exponent else self.core

    def inverse_root(self) -> float:
        """`1 / sqrt(value)`, which may be finite where the value has underflowed."""
        return Gamma(1 / math.sqrt(self.core), -0.5 * self.exponent).value()


def gamma(bits: Bits, shape: float) -> Gamma:
    """A draw for a shape from 0 up. Below 1, it is one of `shape + 1` times `u ** (1 / shape)`."""
    a = stop_gradient(shape)
    core, exponent = _reject(bits, np.where(a < 1, a + 1, a)), wide(0)
    if a < 1:
        exponent = math.log(unit_of_two(bits)) / (abs(a) * _UNIT)

    def slope(core: float) -> float:
        x, log_x = Gamma(core, exponent).value(), math.log(core) + exponent * _UNIT
        return core * log_slope(shape, x, log_x)

    return Gamma(with_slope(core, shape, slope), exponent)


def _reject(bits: Bits, a: Any) -> float:
    """Marsaglia and Tsang's method (2000), with a test that does not cancel at a large shape.

    A try `w` passes with the chance exp(3 d r), where r is log(1 + w) less its first three terms.
    """
    d: float = a - 1 / 3
    c = (1 / 3) / math.sqrt(d)

    def is_unsure(w: float, u: float) -> bool:
        # As r >= -w**4 / (4 min(1, 1 + w)), few tries need a logarithm. A NaN passes here.
        return u * min(1.0, 1 + w) <= 0.75 * d * (w * w) * (w * w)

    def settled(w: float, u: float) -> tuple[float, float]:
        """The try, made sure if it passes, and else the next one."""
        r = math.log1p(w) - w + w * w * (0.5 - w * (1 / 3))
        if math.log(1 - u) <= 3 * d * r:
            return w, math.inf
        return c * normal(bits()), unit(bits())

    w, u = c * normal(bits()), unit(bits())
    # In a rare branch, the loop is too short for the host to refill its lanes.
    if rarely(is_unsure(w, u)):
        while is_unsure(w, u):
            w, u = settled(w, u)
    v = 1 + w
    return d * v * (v * v)
