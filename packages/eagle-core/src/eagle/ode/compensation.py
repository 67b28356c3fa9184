"""Chooses the samples whose sums are compensated: those where rounding could rival the error.

Each is judged by its own arguments, so none depends on another. A solve with no such sample has a
kernel without those sums, which is faster to compile and to run.
"""

import math
from collections.abc import Mapping

import numpy as np

from eagle.ode.checks import values_of
from eagle.ode.methods.protocol import Method
from hawk.ir import Array

# An `rtol` below so many ulps needs them, and so do more than so many steps that are forced.
_TIGHT_ULPS, _MANY_STEPS = 8, 8192


def compensated_samples(
    arrays: Mapping[str, Array], least: Mapping[str, float], method: Method
) -> Array | None:
    """Marks the samples, if there are any. `least` has the least of each tolerance and limit."""
    rtol, limits = arrays["rtol"], ["max_step"]
    tight = _TIGHT_ULPS * np.finfo(rtol.dtype).eps
    if not method.controller.is_adaptive:
        limits.append("dt")
    elif least["rtol"] >= tight and least["max_step"] == math.inf:
        return None

    marks = np.zeros(rtol.shape[-1], bool)
    marks |= np.atleast_2d(values_of(rtol) < tight).any(axis=0)
    with np.errstate(all="ignore"):  # a time may be infinite
        span = abs(values_of(arrays["t1"]) - values_of(arrays["t0"]))
        for name in limits:
            marks |= span / _MANY_STEPS > values_of(arrays[name])
    return marks if marks.any() else None
