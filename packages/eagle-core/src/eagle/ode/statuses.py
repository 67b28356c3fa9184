"""Why a sample stopped, in numbers and in words."""

from collections.abc import Sequence

import numpy as np

from eagle.ode.methods.protocol import Method
from hawk.ir import Array

REACHED, AT_EVENT = 0, 1
STEP_TOO_SMALL, OUT_OF_STEPS, NOT_FINITE, PILED_UP, SINGULAR = -1, -2, -3, -4, -5
#: A sample has these only inside the kernel. One that is `STOPPING` has its last event yet to find.
RUNNING, STOPPING = 2, 3
#: No solution has this either. The sample is to go on with a stiff method.
STIFF = 4

_MEANINGS = {
    REACHED: "reached the end",
    AT_EVENT: "met an event",
    STEP_TOO_SMALL: "needed too small a step",
    OUT_OF_STEPS: "ran out of steps",
    NOT_FINITE: "met NaN or inf",
    PILED_UP: "met events that pile up",
    SINGULAR: "met a singular matrix, or constraints that could not be met",
}


def tally(status: Array, *, failures: bool = False) -> str:
    """Says how many samples have each status."""
    counts = {
        code: np.count_nonzero(status == code) for code in _MEANINGS if code < 0 or not failures
    }
    return ", ".join(
        f"{count:,} {_MEANINGS[code]}{f' (status {code})' if failures else ''}"
        for code, count in counts.items()
        if count
    )


def remedies(status: Array, methods: Sequence[Method]) -> str:
    """Says what to do about each kind of failure that there is, with these methods."""
    advice = {
        STEP_TOO_SMALL: "look for a blow-up near t_final, or loosen rtol",
        OUT_OF_STEPS: "raise max_steps, or use method='auto' if the problem is stiff",
        NOT_FINITE: "call f at t_final and y_final to see what is not finite",
        PILED_UP: "stop before that with a terminal count, or let the action bring it to rest",
        SINGULAR: "start nearer to the constraints, and see that at y_final they fix the "
        "components that mass leaves free, as those of index 1 do",
    }
    if methods[-1].couplings:
        advice[OUT_OF_STEPS] = "raise max_steps, or loosen rtol and atol"
    if not methods[0].controller.is_adaptive:
        advice[STEP_TOO_SMALL] = "raise dt, which is too small a share of the time"
        advice[OUT_OF_STEPS] = "raise max_steps or dt"
        advice[NOT_FINITE] = f"lower dt, or {advice[NOT_FINITE]}"
    return " ".join(f"For {code}, {text}." for code, text in advice.items() if code in status)
