"""Looks along a step for all the events and switches, and cuts it at the first that needs that."""

from collections.abc import Sequence
from typing import NamedTuple

from eagle.ode.clock import narrow
from eagle.ode.crossings import STRAIGHT, UNCLEAR, Bracket, CurvePoint
from eagle.ode.holding import Scan
from eagle.ode.kernel.events import Ends, EventState, EventTracker, EventView
from eagle.ode.kernel.problems import Problem
from eagle.ode.kernel.switches import Mode, SwitchTracker
from eagle.ode.kernel.systems import HeldSystem, system_of
from eagle.ode.methods.rounding import Residue
from eagle.ode.methods.steps import Attempt, Curve, Point, Step
from hawk.generating import rarely
from hawk.ir import Array
from hawk.math import stop_gradient

#: Why a step was cut, if not for the event at some place among the trackers.
UNCUT, SWITCH = -1, -2
#: The fraction of a step at which something happens that does not.
_NEVER = 2.0


class Memory(NamedTuple):
    """What a sample remembers of its events, and of its switches if it has any."""

    states: Sequence[EventState]
    mode: Mode | None


class View(NamedTuple):
    """What a step shows. Its events are those of the `part` before its first switch."""

    events: Sequence[EventView]
    scan: Scan | None
    is_switching: bool
    part: Bracket

    def verdict(self) -> int:
        verdicts = [seen.verdict for seen in self.events]
        return max([*verdicts, self.scan.verdict] if self.scan else verdicts or [STRAIGHT])

    def crosses(self) -> bool:
        return any([self.is_switching, *[seen.crosses for seen in self.events]])


class Cut(NamedTuple):
    """Where an accepted step ends, and why. The slope there is the one before any jump."""

    end: Point
    residue: Residue
    cause: int
    memory: Memory
    #: Which switches changed.
    bits: int = 0


class Detector(NamedTuple):
    """All the events and switches of one sample."""

    problem: Problem
    trackers: Sequence[EventTracker]
    switches: SwitchTracker | None

    def is_needed(self) -> bool:
        return bool(self.trackers or self.switches)

    def may_switch(self) -> bool:
        return self.switches is not None and self.switches.holding.has_choices

    def is_passive(self) -> bool:
        """Whether no crossing changes the way ahead, so that only the last one cuts a step."""
        return not self.may_switch() and not any(
            tracker.surface.action for tracker in self.trackers
        )

    def may_stop(self) -> bool:
        """Whether a last crossing may be left to find after the loop."""
        return self.is_passive() and any(tracker.surface.terminal for tracker in self.trackers)

    def first(self, t0: float) -> Memory:
        states = tuple([tracker.first() for tracker in self.trackers])
        return Memory(states, self.switches.first(t0) if self.switches else None)

    def system(self, memory: Memory, y: Array) -> HeldSystem:
        """Gives the equations for a step from the state `y`."""
        held = self.switches.held(memory.mode, y) if self.switches and memory.mode else ()
        return system_of(self.problem, held)

    def restarted(self, memory: Memory, start: Point, size: float, earlier: Array | None) -> Memory:
        """Gives the memory at a fresh start. `earlier` is the slope before that, if any."""
        if memory.mode:  # a gap that jumps with the time has done so
            start = start._replace(t=self.problem.clock.later(start.t, memory.mode.t))
        pairs = zip(self.trackers, memory.states, strict=True)
        states = [tracker.restarted(state, start, size, earlier) for tracker, state in pairs]
        return Memory(tuple(states), memory.mode)

    def has_due(self, memory: Memory) -> bool:
        pairs = zip(self.trackers, memory.states, strict=True)
        return any(tracker.is_due(state) for tracker, state in pairs)

    def gaps(self, point: Point) -> Sequence[float]:
        return tuple([tracker.gap(point.t, point.y) for tracker in self.trackers])

    def look(
        self, memory: Memory, attempt: Attempt, step: Step, gaps: Sequence[float], is_fine: bool
    ) -> View:
        """Looks at the end of a step, and if its error `is_fine`, along it."""
        switches, mode, part = self.switches, memory.mode, Bracket(1.0, 1.0)
        scan = switches.look(mode, attempt, step, is_fine) if switches and mode else None
        ends, is_switching = tuple([Ends(part, gap, gap) for gap in gaps]), False
        if switches and mode and scan and self.may_switch():
            is_clear = (scan.verdict != UNCLEAR) | attempt.is_shortest
            is_switching = is_fine & is_clear & (scan.last <= 0)
            if rarely(is_switching):
                curve = step.sketch()
                part = switches.bracket(mode, attempt, step.end, curve, scan)
                ends = tuple([tracker.ends(attempt, curve, part) for tracker in self.trackers])
        events = [
            tracker.look(state, attempt, step, own, is_fine)
            for tracker, state, own in zip(self.trackers, memory.states, ends, strict=True)
        ]
        return View(events, scan, is_switching, part)

    def piles_up(self, memory: Memory, view: View) -> bool:
        each = zip(self.trackers, memory.states, view.events, strict=True)
        return any(tracker.piles_up(state, seen) for tracker, state, seen in each)

    def is_stopping(self, memory: Memory, view: View) -> bool:
        each = zip(self.trackers, memory.states, view.events, strict=True)
        return self.may_stop() and any(one.stops(state) & seen.crosses for one, state, seen in each)

    def uncut(self, memory: Memory, step: Step, view: View, steps: int) -> Cut:
        """Gives the end of a step that crosses nothing."""
        states = tuple([seen.state for seen in view.events])
        mode = memory.mode
        if self.switches and mode:
            mode = self.switches.passed(mode, step.end.t, steps)
        residue = Residue(self.problem.clock.wide(0.0), step.residue)
        return Cut(step.end, residue, UNCUT, Memory(states, mode))

    def passed(self, memory: Memory, attempt: Attempt, step: Step, view: View, whole: Cut) -> Cut:
        """Fires the events of a step that none of them cuts."""
        states: tuple[EventState, ...] = ()
        each = zip(self.trackers, memory.states, view.events, strict=True)
        for tracker, state, seen in each:
            later = seen.state
            if tracker.surface.terminal != 1 and seen.crosses:
                curve = step.curve()
                s = tracker.fraction(state, attempt, curve, seen.ends, cuts=False)
                _ = tracker.fire(state, self._point(memory, attempt, curve, s), stops=False)
                later = later._replace(fired=state.fired + 1)
            states = (*states, later)
        return whole._replace(memory=whole.memory._replace(states=states))

    def _point(self, memory: Memory, attempt: Attempt, curve: Curve, s: float) -> CurvePoint:
        point = CurvePoint(attempt, curve, s, stop_gradient(attempt.time_at(s)))
        if not self.problem.corrects_rates():
            return point
        return point.with_slope(self.system(memory, attempt.start.y).slope(*point.at(0.0)))

    def cut(self, memory: Memory, attempt: Attempt, step: Step, view: View, whole: Cut) -> Cut:
        """Fires the events of a step, up to its first switch, action or stop."""
        curve, switches, mode = step.curve(), self.switches, memory.mode
        cut, s = self._fired(memory, attempt, curve, view, whole)
        if switches and mode and view.scan:
            past = cut.end.t
            if view.is_switching and cut.cause == UNCUT:
                end, s, past, bits = switches.land(mode, attempt, curve, view.part, view.scan)
                cut = cut._replace(
                    end=end._replace(memory=whole.end.memory), cause=SWITCH, bits=bits
                )
            cut = cut._replace(memory=cut.memory._replace(mode=switches.passed(mode, past, 0)))
        if attempt.is_compensated:
            residue = Residue(attempt.residue_at(s, cut.end.t), curve.residue_at(narrow(s)))
            cut = cut._replace(residue=residue)
        return cut

    def _fired(
        self, memory: Memory, attempt: Attempt, curve: Curve, view: View, whole: Cut
    ) -> tuple[Cut, float]:
        """Fires the events up to the first that cuts a step, and gives the fraction of that too.

        Any other at that time is then due.
        """
        never = self.problem.clock.wide(_NEVER)
        events = [*zip(self.trackers, memory.states, view.events, strict=True)]
        fractions = [
            tracker.fraction(state, attempt, curve, seen.ends, cuts=True) if seen.crosses else never
            for tracker, state, seen in events
        ]
        first = view.part.high if view.is_switching else never
        for (tracker, state, _), s in zip(events, fractions, strict=True):
            first = min(first, s) if tracker.cuts(state) else first

        end, cause, reached = whole.end, UNCUT, self.problem.clock.wide(1.0)
        states: tuple[EventState, ...] = ()
        for place, (tracker, state, seen) in enumerate(events):
            s, later = fractions[place], state if first < never else seen.state
            # Rounding may put its own root a little after a cut on the same surface.
            fires = s < never and (s <= first or tracker.has_crossed(state, attempt, curve, first))
            if fires and tracker.cuts(state) and cause != UNCUT:
                later = state._replace(is_due=True)
            elif fires:
                point = self._point(memory, attempt, curve, s)
                t, y = tracker.fire(state, point, stops=tracker.stops(state))
                later = later._replace(fired=state.fired + 1, is_due=False)
                if first < never:
                    later = tracker.on_surface(state, t, y, seen.ends)
                if tracker.cuts(state):
                    end = Point(t, t, y, curve.rate(narrow(s)) / attempt.h, end.memory)
                    cause, reached = place, s
            states = (*states, later)
        return Cut(end, whole.residue, cause, Memory(states, memory.mode)), reached

    def acted(self, cause: int, t: float, y: Array) -> Array:
        """Gives the state after the action of the event that has cut a step."""
        for place, tracker in enumerate(self.trackers):
            if tracker.surface.action and cause == place:
                y = tracker.surface.action(t, y, *self.problem.args)
        return y

    def stopper(self, memory: Memory, cause: int) -> int:
        """Gives the number of the event that has cut a step, if that was its last, and else -1."""
        number = -1
        for place, (tracker, state) in enumerate(zip(self.trackers, memory.states, strict=True)):
            if tracker.surface.terminal and cause == place:
                number = tracker.surface.number if state.fired == tracker.surface.terminal else -1
        return number
