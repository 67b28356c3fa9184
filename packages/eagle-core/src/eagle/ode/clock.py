"""The direction and the resolution of a sample's time, in the kernel language.

Time is a float64 in either precision, and the state has the kernel's own.
"""

from typing import NamedTuple, TypeVar

from hawk.generating import convert
from hawk.ir import Array, Type

TIME_EPS = 2.0**-52
_T = TypeVar("_T", float, Array)


def narrow(x: _T) -> _T:
    """Gives times or constants the state's precision."""
    narrowed: _T = convert(x, Type.FLOAT)
    return narrowed


def time_type(precision: Type) -> Type:
    """Gives the type of a time. Where that is the state's, a function needs no conversions."""
    return Type.F64 if precision is Type.F32 else Type.FLOAT


class Clock(NamedTuple):
    """Which `way` time runs, as 1 or -1, and the `eps` of the state."""

    way: float
    eps: float
    #: The least step at t = 0. It and its inverse are ordinary numbers in the state's precision.
    tiny: float
    time_type: Type

    def wide(self, x: float) -> float:
        """Gives a constant the type of a time. A loop from a plain one is translated twice."""
        widened: float = convert(x, self.time_type)
        return widened

    def is_by(self, t: float, deadline: float) -> bool:
        """Whether `t` comes no later than `deadline`. NaN never comes."""
        return self.way * t <= self.way * deadline

    def is_before(self, t: float, deadline: float) -> bool:
        return self.way * t < self.way * deadline

    def later(self, a: float, b: float) -> float:
        return b if self.is_before(a, b) else a

    def ulps(self, count: int, t: float) -> float:
        """Gives at least so many units in the last place of the time `t`."""
        return count * TIME_EPS * abs(t) + self.tiny


def clock_of(t0: float, t1: float, precision: Type) -> Clock:
    eps, tiny = (2.0**-23, 2.0**-120) if precision is Type.F32 else (TIME_EPS, 2.0**-1000)
    return Clock(1.0 if t1 >= t0 else -1.0, eps, tiny, time_type(precision))
