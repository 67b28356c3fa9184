"""Looks along a step for all the events and switches, and cuts it at the first that needs that."""

from collections.abc import Sequence
from typing import NamedTuple

from eagle.ode.clock import narrow
from eagle.ode.crossings import STRAIGHT, Bracket, Passage
from eagle.ode.holding import Scan
from eagle.ode.kernel.events import Sighting, Watch, Watcher
from eagle.ode.kernel.problems import HeldSystem, Problem
from eagle.ode.kernel.switches import Mode, Switcher
from eagle.ode.methods.steps import Attempt, Curve, Point, Step, System
from hawk.ir import Array
from hawk.math import stop_gradient

#: Why a step was cut, if not for the event at some place among the watchers.
UNCUT, SWITCH = -1, -2
#: The fraction of a step at which something happens that does not.
_NEVER = 2.0


class Memory(NamedTuple):
    """What a sample remembers of its events, and of its switches if it has any."""

    watches: Sequence[Watch]
    mode: Mode | None


class View(NamedTuple):
    """What a step shows."""

    gaps: Sequence[float]
    sightings: Sequence[Sighting]
    scan: Scan | None

    def verdict(self) -> int:
        verdicts = [sighting.verdict for sighting in self.sightings]
        return max([*verdicts, self.scan.verdict] if self.scan else verdicts or [STRAIGHT])

    def switches(self) -> bool:
        return self.scan is not None and self.scan.last <= 0

    def crosses(self) -> bool:
        return any([self.switches(), *[sighting.crosses for sighting in self.sightings]])


class Cut(NamedTuple):
    """Where an accepted step ends, and why. The slope there is the one before any jump."""

    end: Point
    cause: int
    memory: Memory
    #: Which switches changed.
    bits: int = 0


class Lookout(NamedTuple):
    """All the events and switches of one sample."""

    problem: Problem
    watchers: Sequence[Watcher]
    switcher: Switcher | None

    def is_needed(self) -> bool:
        return bool(self.watchers or self.switcher)

    def is_passive(self) -> bool:
        """Whether no crossing changes the way ahead, so that only the last one cuts a step."""
        return not self.switcher and not any(watcher.surface.action for watcher in self.watchers)

    def may_stop(self) -> bool:
        """Whether a last crossing may be left to find after the loop."""
        return self.is_passive() and any(watcher.surface.terminal for watcher in self.watchers)

    def first(self, t0: float) -> Memory:
        watches = tuple([watcher.first() for watcher in self.watchers])
        return Memory(watches, self.switcher.first(t0) if self.switcher else None)

    def system(self, memory: Memory, y: Array) -> System:
        """Gives the equations for a step from the state `y`."""
        held = self.switcher.held(memory.mode, y) if self.switcher and memory.mode else ()
        return HeldSystem(self.problem.equations, held, self.problem.args)

    def restarted(self, memory: Memory, start: Point, size: float) -> Memory:
        pairs = zip(self.watchers, memory.watches, strict=True)
        watches = [watcher.restarted(watch, start, size) for watcher, watch in pairs]
        return Memory(tuple(watches), memory.mode)

    def gaps(self, point: Point) -> Sequence[float]:
        return tuple([watcher.gap(point.t, point.y) for watcher in self.watchers])

    def look(
        self, memory: Memory, attempt: Attempt, step: Step, gaps: Sequence[float], is_fine: bool
    ) -> View:
        """Looks at the end of a step, and if its error `is_fine`, along it."""
        sightings = [
            watcher.look(watch, attempt, step, gap, is_fine)
            for watcher, watch, gap in zip(self.watchers, memory.watches, gaps, strict=True)
        ]
        switcher, mode = self.switcher, memory.mode
        scan = switcher.look(mode, attempt, step) if switcher and mode else None
        return View(gaps, sightings, scan)

    def piles_up(self, memory: Memory, view: View) -> bool:
        each = zip(self.watchers, memory.watches, view.sightings, strict=True)
        return any(watcher.piles_up(watch, sighting) for watcher, watch, sighting in each)

    def is_stopping(self, memory: Memory, view: View) -> bool:
        each = zip(self.watchers, memory.watches, view.sightings, strict=True)
        return self.may_stop() and any(w.stops(watch) & seen.crosses for w, watch, seen in each)

    def uncut(self, memory: Memory, end: Point, view: View, steps: int) -> Cut:
        """Gives the end of a step that crosses nothing."""
        watches = tuple([sighting.watch for sighting in view.sightings])
        mode = memory.mode
        if self.switcher and mode:
            mode = self.switcher.passed(mode, end.t, steps)
        return Cut(end, UNCUT, Memory(watches, mode))

    def passed(self, memory: Memory, attempt: Attempt, step: Step, view: View, whole: Cut) -> Cut:
        """Fires the events of a step that none of them cuts."""
        watches: tuple[Watch, ...] = ()
        each = zip(self.watchers, memory.watches, view.sightings, view.gaps, strict=True)
        for watcher, watch, sighting, gap in each:
            later = sighting.watch
            if watcher.surface.terminal != 1 and sighting.crosses:
                curve = step.curve()
                s = watcher.fraction(watch, attempt, curve, gap, cuts=False)
                _ = watcher.crossed(watch, self._passage(memory, attempt, curve, s), stops=False)
                later = later._replace(fired=watch.fired + 1)
            watches = (*watches, later)
        return whole._replace(memory=Memory(watches, memory.mode))

    def _passage(self, memory: Memory, attempt: Attempt, curve: Curve, s: float) -> Passage:
        passage = Passage(attempt, curve, s, stop_gradient(attempt.time_at(s)))
        if not self.problem.corrects_rates():
            return passage
        return passage.with_slope(self.system(memory, attempt.start.y).slope(*passage.at(0.0)))

    def cut(self, memory: Memory, attempt: Attempt, step: Step, view: View, whole: Cut) -> Cut:
        """Fires the events of a step, up to its first switch, action or stop.

        One of those is enough for a step. Any other at the same time is then due at the next start.
        """
        problem, switcher, mode, scan = self.problem, self.switcher, memory.mode, view.scan
        curve, never = step.curve(), problem.clock.wide(_NEVER)
        first = never
        if switcher and mode and scan:
            bracket = Bracket(never, never)
            if view.switches():
                bracket = switcher.bracket(mode, attempt, step.end, curve, scan)
            first = bracket.high
        events = [*zip(self.watchers, memory.watches, view.sightings, view.gaps, strict=True)]
        fractions = [
            watcher.fraction(watch, attempt, curve, gap, cuts=True) if sighting.crosses else never
            for watcher, watch, sighting, gap in events
        ]
        for (watcher, watch, _, _), s in zip(events, fractions, strict=True):
            first = min(first, s) if watcher.cuts(watch) else first

        end, cause, bits = whole.end, UNCUT, 0
        watches: tuple[Watch, ...] = ()
        for place, (watcher, watch, sighting, gap) in enumerate(events):
            s, later = fractions[place], watch if first < never else sighting.watch
            # Rounding may put its own root a little after a cut on the same surface.
            fires = s < never and (s <= first or watcher.has_crossed(watch, attempt, curve, first))
            if fires and watcher.cuts(watch) and cause != UNCUT:
                later = watch._replace(is_due=True)
            elif fires:
                passage = self._passage(memory, attempt, curve, s)
                t, y = watcher.crossed(watch, passage, stops=watcher.stops(watch))
                later = later._replace(fired=watch.fired + 1, is_due=False)
                if first < never:
                    later = watcher.on_surface(watch, t, y, gap)
                if watcher.cuts(watch):
                    end, cause = Point(t, t, y, curve.rate(narrow(s)) / attempt.h), place
            watches = (*watches, later)

        if switcher and mode and scan:
            past = end.t
            if cause == UNCUT and view.switches():
                end, past, bits = switcher.crossed(mode, attempt, curve, bracket, scan)
                cause = SWITCH
            mode = switcher.passed(mode, past, 0)
        return Cut(end, cause, Memory(watches, mode), bits)

    def acted(self, cause: int, t: float, y: Array) -> Array:
        """Gives the state after the action of the event that has cut a step."""
        for place, watcher in enumerate(self.watchers):
            if watcher.surface.action and cause == place:
                y = watcher.surface.action(t, *y, *self.problem.args)
        return y

    def stopper(self, memory: Memory, cause: int) -> int:
        """Gives the number of the event that has cut a step, if that was its last, and else -1."""
        number = -1
        for place, (watcher, watch) in enumerate(zip(self.watchers, memory.watches, strict=True)):
            if watcher.surface.terminal and cause == place:
                number = watcher.surface.number if watch.fired == watcher.surface.terminal else -1
        return number
