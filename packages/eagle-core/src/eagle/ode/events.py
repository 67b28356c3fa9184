"""`Event` and `Schedule`, and what `solve` makes of its `until` and its `events`."""

import reprlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from eagle.ode.slots import WHO
from hawk.errors import BadType, BadValue, can_call

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Function = Callable[..., Any]
_MOST = 2**62


@dataclass(frozen=True, eq=False)
class Event:
    """Something that happens where a function of the state crosses zero.

    Args:
        g: `g(t, y, *args)` gives a number.
        direction: 1 to count only a rise of `g`, -1 only a fall, and 0 both.
        action: `action(t, y, *args)` gives the new state. Without one, the event is only recorded.
        terminal: Whether it stops the sample, or at which crossing it does.
        keep: How many crossings to record, from the first. By default, all.

    Examples:
        >>> import eagle
        >>> bounce = Event(lambda t, y: y[0], -1, lambda t, y: (0, -y[1] / 2), terminal=3)
        >>> ball = eagle.ode.solve(lambda t, y: (y[1], -10), (0, 9), [20, 0], events=bounce)
        >>> ball.t_events[0][:, 0].round(9)
        array([2., 4., 5.])
    """

    g: Function
    direction: float = 0
    action: Function | None = None
    terminal: bool | int = False
    keep: int | None = None


@dataclass(frozen=True, eq=False)
class Schedule:
    """Actions at times that are known beforehand, such as doses.

    Args:
        times: `(K,)`, or `(K, n)` padded with NaN, in order from `t0` towards `t1`. One that equals
            `t0` acts, and one that equals `t1` does not.
        action: `action(t, y, k, *args)` gives the new state at `times[k]`.

    Examples:
        >>> import eagle
        >>> doses = Schedule([0, 12], lambda t, y, k: y + 100 * (k + 1))
        >>> eagle.ode.solve(lambda t, y: 0, (0, 24), [0], events=doses).y_final
        array([[300.]])
    """

    times: "ArrayLike"
    action: Function


class Listed(NamedTuple):
    """An item of `until` or of `events`, checked. A schedule has no `g`."""

    #: What errors call it, and its place in `events`, or -1.
    what: str
    place: int
    direction: float
    #: At which crossing it stops, or 0 for none.
    terminal: int
    keep: int | None
    g: Function | None
    action: Function | None
    times: object = None


def listed(until: object, events: object) -> list[Listed]:
    """Lists the items of `until`, and then those of `events`."""
    stops = _items("until", until, "functions g(t, y, *args)")
    others = _items("events", events, "an Event, a Schedule, a function g(t, y, *args), or a list")
    return [*map(_stop, range(len(stops)), stops), *map(_event, range(len(others)), others)]


def functions_of(items: list[Listed]) -> Iterator[tuple[str, Function, int]]:
    """Yields each function with its name, and the number of its parameters before the arguments."""
    for item in items:
        if item.g is not None:
            yield item.what, item.g, 2
        if item.action is not None:
            yield f"the action of {item.what}", item.action, 2 if item.g else 3


def _items(option: str, given: Any, form: str) -> list[Any] | tuple[Any, ...]:
    if isinstance(given, list | tuple):
        return given
    if given is None:
        return ()
    if can_call(given) or isinstance(given, Event | Schedule):
        return (given,)
    raise BadType(f"{WHO}: {option} is {reprlib.repr(given)}; give {form}")


def _stop(place: int, g: Any) -> Listed:
    what = f"until[{place}]"
    if isinstance(g, Event | Schedule):
        raise BadType(f"{WHO}: {what} is an eagle.ode.{type(g).__name__}; pass it in events=")
    if getattr(g, "terminal", True) != 1:
        raise BadValue(
            f"{WHO}: {what}.terminal is set, but in until every event stops its sample; drop it, "
            "or pass the function in events="
        )
    return Listed(
        what, -1, _direction(what, getattr(g, "direction", 0)), 1, 0, _given(what, g), None
    )


def _event(place: int, item: Any) -> Listed:
    what = f"events[{place}]"
    if isinstance(item, Schedule):
        action = _given(f"the action of {what}", item.action)
        return Listed(what, place, 0.0, 0, None, None, action, item.times)
    is_event = isinstance(item, Event)
    terminal, keep = getattr(item, "terminal", None), getattr(item, "keep", None)
    return Listed(
        what,
        place,
        _direction(what, getattr(item, "direction", 0)),
        0 if terminal is None else _count(f"{what}.terminal", terminal, "True, False or a count"),
        None if keep is None else _count(f"{what}.keep", keep, "how many to record, or None"),
        _given(what, item.g if is_event else item),
        item.action if is_event else None,
    )


def _given(what: str, function: Function | None) -> Function:
    if function is None:
        raise BadType(f"{WHO}: {what} is None; give a plain function")
    return function


def _direction(what: str, direction: object) -> float:
    if not isinstance(direction, Real) or direction != direction:
        raise BadValue(f"{WHO}: {what}.direction is {direction!r}; give 1, -1, or 0 for both")
    return float((float(direction) > 0) - (float(direction) < 0))


def _count(what: str, count: Any, form: str) -> int:
    is_whole = isinstance(count, Integral | np.bool_) or (type(count) is float and count % 1 == 0)
    if not is_whole or count < 0:
        raise BadValue(f"{WHO}: {what} is {reprlib.repr(count)}; give {form}")
    return min(int(count), _MOST)
