"""Finds the error that a stiff step's matrix hides, where the stiffness has since faded.

The matrix damps each stiff component's error by the rate at the start. If that rate is gone, the
component stands still, and its error is damped to nothing all the same.
"""

from collections.abc import Callable

import numpy as np

from eagle.ode.methods.steps import System, mean_square
from hawk.generating import rarely
from hawk.ir import Array
from hawk.math import copysign, stop_gradient, where

# A component whose answer is below this share of a push has been damped too much.
_FAINT = 0.25
# Corrections that could add up to less than so many tolerances are let be.
_WORTH_A_TEST = 3.0


def hidden_error(
    system: System,
    end: tuple[float, Array, Array],
    h: float,
    corrections: tuple[Array, Array],
    solve: Callable[[Array], Array],
    coupling: float,
) -> float:
    """Gives its squared size. `end` has the time, the state and f, after two last `corrections`.

    Where those hardly shrink, it pushes the state by the tolerance, and sees what undoes that.
    """
    (t, y, slope), (before, last), size = end, corrections, 0.0
    # As a geometric series, they would add up to `before * last / (before - last)`.
    worth = _WORTH_A_TEST * len(y) ** 0.5
    if rarely(bool(np.any(abs(before * last) > worth * system.scale(y) * abs(before - last)))):
        scale = system.scale(y)
        push = copysign(scale, last)
        answer = solve(system.residual(h, system.slope(t, y + push) - slope, coupling * push))
        share = abs(answer) / scale
        size = mean_square(where(share < _FAINT, last / scale / (share + system.eps**2), 0.0))
    return stop_gradient(size)
