"""Interval analysis, which finds the constant loops whose integers would overflow if rolled.

Unrolled, `2**k` or a factorial is a Python integer of any size, and `2**-k` is a float. So while
such a loop is being tried rolled, each integer that would be a constant has an interval, and one
that int64 may not hold ends the trial.
"""

import math
import operator

from hawk.frontend.refusal import Refusal
from hawk.frontend.values.budget import MAX_UNROLLED
from hawk.frontend.values.model import INT, Num
from hawk.frontend.values.objects import constant
from hawk.ir import Value

_Interval = tuple[float, float]
#: Of an integer that one iteration hands to the next.
CARRIED = -math.inf, math.inf
# A product carried through more iterations than this is a hash or a residue, and is meant to wrap:
# as a true number it would be too large even for a float.
_MAX_GROWING_ITERATIONS = 1024


class Intervals:
    """The bounds of the run-time integers that unrolling would make constants."""

    def __init__(self) -> None:
        #: The copies that unrolling all the loops on trial would make, or 0 outside any.
        self.copies = 0
        self._intervals: dict[Value, _Interval] = {}

    def of(self, x: object) -> _Interval | None:
        """Where `x` lies, if unrolling would make it a Python integer."""
        if isinstance(x, Num) and constant(x) is None:
            return self._intervals.get(x.value) if x.kind == INT else None
        return (x, x) if isinstance(x, int) and abs(x) < 2**64 else None

    def record(self, x: object, interval: _Interval) -> None:
        if isinstance(x, Num):
            self._intervals[x.value] = interval

    def propagate(self, name: str, a: object, b: object, result: object) -> None:
        """Records an operation's bounds, or refuses it so that the loop unrolls."""
        if not 0 < self.copies <= MAX_UNROLLED:
            return
        x, y = self.of(a), self.of(b)
        if x is None or y is None:
            return
        if CARRIED in (x, y) and name != "mod":
            grows = name in ("mul", "power", "shl") or (name in ("add", "sub") and x == y)
            interval, fails = CARRIED, grows and self.copies <= _MAX_GROWING_ITERATIONS
        else:
            interval = _interval(name, x, y)
            fails = y != CARRIED and (_size(interval) >= 2**63 or (name == "power" and y[0] < 0))
        if fails:
            raise Refusal("this integer may be more than an int64 holds; make it a float")
        self.record(result, interval)


def _size(interval: _Interval) -> float:
    return max(-interval[0], interval[1])


def _interval(name: str, x: _Interval, y: _Interval) -> _Interval:
    """Bounds on the result of the operation `name`."""
    if name in ("add", "sub", "mul"):
        corners = [getattr(operator, name)(a, b) for a in x for b in y]
        return min(corners), max(corners)
    if name == "mod":
        return min(y[0], 0), max(y[1], 0)
    exponent = min(_size(y), 64)  # any more overflow all the same
    if name == "power":
        size = max(_size(x), 1) ** exponent
    elif name == "shl":
        size = _size(x) * 2**exponent
    else:
        size = max(_size(x), _size(y)) * (1 if name in ("floordiv", "shr") else 2)
    return 0 if x[0] >= 0 and y[0] >= 0 else -size, size
