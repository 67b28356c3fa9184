"""The times that a solve knows beforehand: its stops, and those of its schedules."""

from collections.abc import Sequence
from typing import NamedTuple

from eagle.ode.clock import Clock
from eagle.ode.functions import Timetable
from eagle.ode.kernel.saving import Log, item
from hawk.generating import insertion_point
from hawk.ir import Array
from hawk.math import stop_gradient


class Interval(NamedTuple):
    """The way from `origin` to the `goal`, which is the next stop, scheduled time or the end.

    Slopes at a stop are taken a little inside the interval, at `first` and `last`. So it does not
    matter which side of a jump `f` puts the stop itself on.
    """

    origin: float
    first: float
    last: float
    goal: float


def interval_from(
    t: float, t1: float, stops: Array | None, scheduled: Sequence[float], clock: Clock
) -> Interval:
    """Gives the interval from `t`. The `stops` rise, and a `scheduled` time may be `t` itself."""
    goal = t1
    if stops is not None:
        below, above = insertion_point(stops, t, "left"), insertion_point(stops, t, "right")
        stop = stop_gradient(item(stops, above if clock.way > 0 else below - 1))
        goal = stop if clock.is_before(stop, t1) else t1
    for time in reversed(scheduled):  # in a tie, the goal moves with the one that acts first
        goal = time if clock.is_by(time, goal) and time != t1 else goal
    if stops is None:
        return Interval(t, t, goal, goal)
    first = t + clock.way * clock.ulps(3, t) if below < above else t
    last = goal - clock.way * clock.ulps(3, goal) if stop == goal else goal
    return Interval(t, first, last, goal)


class Cursor(NamedTuple):
    """The place and the time of a schedule's next action, and the count of those made."""

    place: int
    t: float
    made: int


class ScheduleTracker(NamedTuple):
    """A schedule of one sample."""

    timetable: Timetable
    times: Array
    log: Log
    args: Sequence[object]

    def first(self, t0: float, clock: Clock) -> Cursor:
        place = 0
        while clock.is_before(item(self.times, place), t0):
            place += 1
        return Cursor(place, item(self.times, place), 0)

    def acted(self, cursor: Cursor, y: Array) -> tuple[Cursor, Array]:
        self.log.note(cursor.made, cursor.t, y)
        after = self.timetable.action(cursor.t, y, cursor.place, *self.args)
        return Cursor(cursor.place + 1, item(self.times, cursor.place + 1), cursor.made + 1), after


def apply_next(
    schedules: Sequence[ScheduleTracker], cursors: Sequence[Cursor], t: float, y: Array
) -> tuple[tuple[Cursor, ...], Array]:
    """Makes the first action that is due at `t`, if any.

    Another follows after a step of no length, which gives each time its own derivative.
    """
    moved: tuple[Cursor, ...] = ()
    is_done = False
    for schedule, cursor in zip(schedules, cursors, strict=True):
        following = cursor
        if cursor.t == t and not is_done:
            following, y = schedule.acted(cursor, y)
            is_done = True
        moved = (*moved, following)
    return moved, y
