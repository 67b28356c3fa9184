"""Where a step crosses an event's surface. All of this is in the kernel language."""

from collections.abc import Callable, Sequence
from typing import Any

from eagle.ode.equations import Event
from eagle.ode.steps import Curve, Point, Step
from hawk.ext import primitive
from hawk.math import dot, sqrt, stop_gradient, vec

# Every third iteration halves the bracket, so this many bring it to the last bit.
_MOST_ITERATIONS = 200


def gaps(events: Sequence[Event], point: Point, args: Sequence[Any]) -> Any:
    """Gives the value of each event's function, which is its gap to the surface."""
    return stop_gradient(tuple([event.gap(point.t, *point.y, *args)[0] for event in events]))


def crossings(events: Sequence[Event], before: Sequence[Any], after: Sequence[Any]) -> list[Any]:
    """Tells which events a step crosses. A start on the surface does not count, but an end does."""
    return [
        ((event.direction >= 0) & (a < 0) & (b >= 0))
        | ((event.direction <= 0) & (a > 0) & (b <= 0))
        for event, a, b in zip(events, before, after, strict=True)
    ]


def _root(gap: Callable[[Any], Any], before: Any, after: Any, eps: Any) -> Any:
    """Finds the least fraction that is known to have crossed, by the Illinois rule."""
    low, high, kept = 0.0, 1.0, 0
    is_rising = before < 0
    for iteration in range(_MOST_ITERATIONS):
        if after == 0 or high - low <= eps * high:
            break
        s = low + (high - low) * (before / (before - after))
        # Stay an ulp inside, so that the far end follows once the near one has arrived.
        s = min(max(s, low + eps * low), high - eps * high / 2)
        if (iteration % 3 == 2 and iteration > 6) or not low < s < high:
            s = low + (high - low) / 2
        found = gap(s)
        if found < 0 if is_rising else found > 0:
            low, before, after, kept = s, found, after / 2 if kept == 1 else after, 1
        else:
            high, after, before, kept = s, found, before / 2 if kept == -1 else before, -1
    if after == 0 and gap(high - sqrt(eps) * high) == 0:
        high = _first_zero(gap, low, high, eps)
    return high


def _first_zero(gap: Callable[[Any], Any], low: Any, high: Any, eps: Any) -> Any:
    """Finds where a gap first is zero, if it then stays there, as `max(y, 0)` does."""
    for _ in range(_MOST_ITERATIONS):
        if high - low <= eps * high:
            break
        s = low + (high - low) / 2
        low, high = (low, s) if gap(s) == 0 else (s, high)
    return high


def _slide_back(s: Any, gap: Any, rate: Any, bar: Any) -> tuple[None, Any, None]:
    return None, -bar / rate, None


@primitive("the time of an event", vjp=_slide_back)
def _sliding(s: Any, gap: Any, rate: Any) -> Any:
    """Gives the root `s`, with a derivative that moves it so as to keep its gap at zero."""
    return s


def _fraction(
    event: Event, step: Step, curve: Curve, ends: tuple[Any, Any], args: Sequence[Any], eps: Any
) -> Any:
    """Finds the fraction of the step at which an event's gap, which has these `ends`, is zero."""

    def gap(s: Any) -> Any:
        return event.gap(step.time_at(s), *curve.at(s), *args)[0]

    s = stop_gradient(_root(lambda s: stop_gradient(gap(s)), *ends, eps))
    if event.gradient is None:
        return s
    y, motion = curve.with_rate(s)
    by_time, *by_state = event.gradient(step.time_at(s), *y, *args, vec(1.0)).values()
    rate = by_time * (step.end.t - step.start.t) + dot(vec(*by_state), motion)
    # A gap that only jumps has no slope to follow. The zero makes its gradient NaN, and not 0.
    return _sliding(s, gap(s) + 0.0 * sum(y), rate)


def earliest(
    events: Sequence[Event],
    step: Step,
    curve: Curve,
    ends: tuple[Sequence[Any], Sequence[Any]],
    args: Sequence[Any],
    eps: Any,
) -> tuple[Any, Any]:
    """Finds the fraction of a step at which it first crosses, and which event that is.

    `ends` are the gaps before and after it. The first listed wins a tie.
    """
    (before, after), crossed = ends, crossings(events, *ends)
    first, which = 2.0, -1
    for i, event in enumerate(events):
        if crossed[i]:
            s = _fraction(event, step, curve, (before[i], after[i]), args, eps)
            first, which = (s, i) if s < first else (first, which)
    return first, which
