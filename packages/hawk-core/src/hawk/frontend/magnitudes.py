"""Notices where a constant loop, if it stayed rolled, could wrap an integer that Python would not.

Unrolled, `2**k` or a factorial is a Python integer of any size. So while such a loop is being tried
rolled, each integer that would be a constant has a bound, and one beyond int64 ends the trial.
"""

import math

from hawk.frontend.refusal import NeedsConstant
from hawk.frontend.values import INT, MAX_UNROLLED, Num, constant
from hawk.ir.nodes import Value

# A product carried through more turns than this is a hash or a residue, and is meant to wrap:
# as a true number it would be too large even for a float.
_MAX_GROWING_TURNS = 1024


class Magnitudes:
    def __init__(self) -> None:
        #: The copies that unrolling all the loops on trial would make, or 0 outside any.
        self.copies = 0
        self._bounds: dict[Value, float] = {}

    def of(self, x: object) -> float | None:
        """A bound on `abs(x)` if unrolling would make it a Python integer: inf if it is carried."""
        if isinstance(x, Num) and constant(x) is None:
            return self._bounds.get(x.value) if x.kind == INT else None
        return float(min(abs(x), 2**64)) if isinstance(x, int) else None

    def note(self, x: object, bound: float) -> None:
        if isinstance(x, Num):
            self._bounds[x.value] = bound

    def follow(self, name: str, a: object, b: object, result: object) -> None:
        """Note the result of a binary operation, or refuse it so that the loop unrolls."""
        if not 0 < self.copies <= MAX_UNROLLED:
            return
        x, y = self.of(a), self.of(b)
        if x is None or y is None:
            return
        if name in ("add", "sub"):
            bound, grows = x + y, min(x, y) == math.inf  # a plain count is safe
        elif name in ("mul", "power", "shl"):
            bound, grows = _product(name, x, y), True
        else:
            bound, grows = y if name == "mod" else 2 * max(x, y), False
        is_carried = math.inf in (x, y)
        if (grows and self.copies <= _MAX_GROWING_TURNS) if is_carried else bound >= 2**63:
            raise NeedsConstant("this integer may outgrow int64; make it a float")
        self.note(result, bound)


def _product(name: str, x: float, y: float) -> float:
    if name == "mul":
        return x * y if x and y else 0.0
    try:
        return math.pow(max(x, 1), y) if name == "power" else max(x, 1) * math.pow(2, y)
    except OverflowError:
        return math.inf
