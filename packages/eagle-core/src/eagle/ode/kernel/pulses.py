"""Judges whether a step has passed over a pulse in a table that `f` looks up by the time.

A step's stages see the table only here and there. So `f` is tried with the greatest deviation of
the table from a smooth curve along the step, to learn what the deviations would do to the state.
"""

from eagle.ode import crossings
from eagle.ode.clock import narrow
from eagle.ode.crossings import CURVED, STRAIGHT, UNCLEAR
from eagle.ode.holding import Probes
from eagle.ode.kernel.problems import Problem
from eagle.ode.methods.steps import Attempt, Point
from hawk.math import inf, isfinite, stop_gradient, where

# The deviations may move the state by so many tolerances. They seldom all have one sign.
_ALLOWED = 16.0
# A step that is within this factor of that had better not grow much.
_NEAR = 16.0
# A tangent may feel what the state does not, so there deviations count from this share of a value.
_PLAIN = 0.01


def verdict(
    probes: Probes, problem: Problem, attempt: Attempt, first: float, end: Point, is_uneven: bool
) -> int:
    """Gives one of the verdicts of `crossings`. The step's choices are made at the time `first`."""
    start, tolerance = attempt.start, problem.tolerance
    times = first, *[attempt.time_at(s) for s in crossings.NODES], end.t
    states = start.y, *[end.y] * (len(times) - 1)
    later = [problem.clock.later(t, first) for t in times]
    numbers = [x for t, y in zip(later, states, strict=True) for x in (t, y)]
    stirred, share, relative = stop_gradient(probes.stirred(*numbers, is_uneven, *problem.args))
    if not share > 0:
        return STRAIGHT

    plain = stop_gradient(probes.plain(*numbers, is_uneven, *problem.args))
    change = where(isfinite(stirred), abs(stirred - plain), inf)
    scale = stop_gradient(tolerance.scale(start.y, end.y))
    effect = max(where(isfinite(plain), change, 0.0) / scale)
    effect = narrow(effect * share * stop_gradient(abs(attempt.h)) / _ALLOWED)
    if problem.method.couplings:  # however steep its slope, a stiff component only follows
        effect = min(effect, relative / min(tolerance.rtol))
    if problem.order:
        effect = max(effect, relative / _PLAIN)
    return UNCLEAR if effect > 1 else CURVED if _NEAR * effect > 1 else STRAIGHT
