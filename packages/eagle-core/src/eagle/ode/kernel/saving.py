"""What a solve writes on its way: the states at `t_eval` and at its events, and its errors."""

from collections.abc import Callable
from typing import NamedTuple

from eagle.ode.clock import Clock, narrow
from eagle.ode.crossings import wobble
from hawk.generating import bitcast, convert, surrogate
from hawk.ir import Array, Type
from hawk.math import nan, where


def item(times: Array, place: int) -> float:
    """Gives one of some times, or NaN, which never comes, outside them."""
    time: float = where((place >= 0) & (place < len(times)), times[place], nan)
    return time


class NextSave(NamedTuple):
    """The next of the times to save, which is NaN when none is left."""

    place: int
    t: float


class Saver(NamedTuple):
    """Writes the states at `times` to `states`. Where there are none, nothing is ever due."""

    times: Array | None
    states: Array | None
    clock: Clock

    def upcoming(self, place: int) -> NextSave:
        return NextSave(place, nan if self.times is None else item(self.times, place))

    def is_due(self, upcoming: NextSave, t: float, may_jump: bool = False) -> bool:
        """Whether a time has come by `t`. If the state `may_jump` there, `t` itself must wait."""
        if self.times is None:
            return False
        return self.clock.is_by(upcoming.t, t) and not (may_jump and upcoming.t == t)

    def save(
        self, upcoming: NextSave, state: Callable[[float], Array], t: float, may_jump: bool = False
    ) -> NextSave:
        """Writes `state(time)` at each time that is due."""
        while self.states is not None and self.is_due(upcoming, t, may_jump):
            self.states[upcoming.place] = state(upcoming.t)
            upcoming = self.upcoming(upcoming.place + 1)
        return upcoming

    def pad(self, upcoming: NextSave, blank: float) -> None:
        """Writes `blank` at the times that were not reached."""
        if self.states is not None:
            for place in range(upcoming.place, len(self.states)):
                self.states[place] = blank


class Log(NamedTuple):
    """Keeps the first so many times and states of an event."""

    times: Array
    states: Array

    def note(self, place: int, t: float, y: Array) -> None:
        if place < len(self.times):
            self.times[place], self.states[place] = t, y

    def pad(self, count: int, blank: float) -> None:
        for place in range(count, len(self.times)):
            self.times[place], self.states[place] = blank, blank


class Tape(NamedTuple):
    """The errors of the attempts, by which a reverse makes the steps of an earlier run again."""

    bits: Array
    replays: bool

    def stirred(self, attempt: int, y: Array, eps: float) -> Array:
        """Gives `y`, with an ulp or so of noise in its tangents while the tape is written.

        One that had settled on a number would show no step that is unstable for the reverse.
        """
        sign = 0.0 if len(self.bits) == 0 else 0.25 if attempt & 1 else -0.25
        stirred: Array = y if self.replays else surrogate(y, y + sign * wobble(y, eps))
        return stirred

    def passed(self, attempt: int, error: float) -> float:
        """Keeps an error if there is room, or gives the one that was kept, as a float32."""
        bits = self.bits[attempt] if self.replays else bitcast(convert(error, Type.F32), Type.I32)
        if not self.replays and attempt < len(self.bits):
            self.bits[attempt] = bits
        kept: float = narrow(bitcast(bits, Type.F32))
        return kept
