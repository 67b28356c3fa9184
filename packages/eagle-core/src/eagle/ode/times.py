"""The times that matter to a solve: its stops, and those to save. This is kernel language."""

from collections.abc import Callable
from typing import Any, NamedTuple

from hawk.generating import insertion_point
from hawk.math import nan, stop_gradient, where


class Clock(NamedTuple):
    """Which `way` time runs, as 1 or -1, and how finely the kernel's precision tells it."""

    way: Any
    eps: Any
    #: The least step at t = 0. It and its inverse are ordinary numbers.
    tiny: Any

    def is_by(self, t: Any, deadline: Any) -> Any:
        """Whether `t` comes no later than `deadline`. NaN never comes."""
        return self.way * t <= self.way * deadline

    def ulps(self, count: int, t: Any) -> Any:
        """Gives at least so many units in the last place of `t`."""
        return count * self.eps * abs(t) + self.tiny


def clock(t0: Any, t1: Any, one: Any) -> Clock:
    """Makes the clock of a span. `one` is 1 at run time, since constants fold in float64."""
    is_single = one + 2.0**-30 == one
    eps, tiny = where(is_single, 2.0**-23, 2.0**-52), where(is_single, 2.0**-120, 2.0**-1000)
    return Clock(1.0 if t1 >= t0 else -1.0, eps, tiny)


class Interval(NamedTuple):
    """The way from `origin` to the `goal`, which is the next stop or the end.

    Slopes at a stop are taken a little inside the interval, at `first` and `last`. So it does not
    matter which side of a jump `f` puts the stop itself on.
    """

    origin: Any
    first: Any
    last: Any
    goal: Any


def interval_from(t: Any, t1: Any, stops: Any, clock: Clock) -> Interval:
    """Gives the interval from `t` to the next of the rising `stops`, which may be None."""
    if stops is None:
        return Interval(t, t, t1, t1)
    below, above = insertion_point(stops, t, "left"), insertion_point(stops, t, "right")
    stop = stop_gradient(_item(stops, above if clock.way > 0 else below - 1))
    goal = stop if clock.is_by(stop, t1) and stop != t1 else t1
    first = t + clock.way * clock.ulps(3, t) if below < above else t
    last = goal - clock.way * clock.ulps(3, goal) if stop == goal else goal
    return Interval(t, first, last, goal)


def _item(times: Any, index: Any) -> Any:
    return where((index >= 0) & (index < len(times)), times[index], nan)


class NextSave(NamedTuple):
    """The next of the times to save, which is NaN when none is left."""

    place: Any
    t: Any


class Saver(NamedTuple):
    """Writes the states at `times` to `out`. Where there are no times, nothing is ever due."""

    times: Any
    out: Any
    clock: Clock

    def upcoming(self, place: Any) -> NextSave:
        return NextSave(place, nan if self.times is None else _item(self.times, place))

    def is_due(self, upcoming: NextSave, t: Any) -> Any:
        return self.times is not None and self.clock.is_by(upcoming.t, t)

    def save(self, upcoming: NextSave, t: Any, state: Callable[[Any], Any]) -> NextSave:
        """Writes `state(time)` at each of the times up to `t`."""
        while self.is_due(upcoming, t):
            self.out[upcoming.place] = state(upcoming.t)
            upcoming = self.upcoming(upcoming.place + 1)
        return upcoming

    def pad(self, upcoming: NextSave) -> None:
        """Writes NaN at the times that were not reached."""
        if self.times is not None:
            for place in range(upcoming.place, len(self.out)):
                self.out[place] = nan
