"""What rounding has left out of a state and of its time, so that the next step can add it."""

from typing import NamedTuple, TypeVar

from hawk.ir import Array
from hawk.math import stop_gradient

_T = TypeVar("_T", float, Array)
# Rounding puts a few ulps of a step's change into the estimate of its error. Steps grow only while
# that is well below the tolerance.
_NOISE_ULPS = 8


class Residue(NamedTuple):
    """What to add to a time and to a state to get the true ones. It has no derivative.

    It is too small to change either by itself, so it takes no sample back across a surface.
    """

    #: Only a cut leaves any: a step's size is the very difference of the times at its ends.
    t: float
    y: Array


def left_out(a: _T, b: _T) -> _T:
    """Gives the exact error of `a + b`, whichever is larger. This is Knuth's two-sum."""
    total = a + b
    of_b = total - a
    error: _T = stop_gradient((a - (total - of_b)) + (b - of_b))
    return error


def noise_between(first: _T, last: _T, eps: float) -> _T:
    """Gives the finest tolerance that a step can be held to, however short it is."""
    noise: _T = stop_gradient(_NOISE_ULPS * eps * abs(last - first))
    return noise
