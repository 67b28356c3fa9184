"""Judges whether switches come so thick that the error control had better take them alone."""

from typing import NamedTuple

from eagle.ode.clock import narrow
from eagle.ode.crossings import FINEST
from eagle.ode.holding import Holding
from eagle.ode.kernel.problems import Problem
from hawk.generating import JumpKind
from hawk.ir import Array

#: So many in a row that chatter or hardly matter are let loose, and so many kinks.
PATIENCE, _KINKS = 8, 256
# It is worth landing on so many switches, however slight they are.
_FEW = 10_000
# One thing is negligible beside another from this ratio on, and much less from this one.
_NEGLIGIBLE, _MUCH = 1024, 16
# No stair is slight that moves the state by more tolerances than this until the next one.
_HIGHEST_STAIR = 100


class Switch(NamedTuple):
    """A switch that a sample has just landed on, at `t` and `y`."""

    problem: Problem
    holding: Holding
    bits: int
    t: float
    y: Array
    #: The slope before it, and by how much that jumps.
    slope: Array
    jump: Array
    #: The time since the last one, and the size of a step that none cuts.
    wait: float
    size: float

    def _is(self, kind: JumpKind) -> bool:
        return bool(self.bits & self.holding.kinds[kind])

    def _effect(self, time: float) -> Array:
        """Gives by how many tolerances the jump moves each component in some time."""
        effect: Array = self.jump * narrow(time) / self.problem.tolerance.scale(self.y, self.y)
        return effect

    def matters(self) -> Array:
        """Tells in which components a step would notice the jump."""
        return self._effect(self.size) > 1

    def calm_step(self) -> float:
        """Gives a size that no step has while it chatters across the jump."""
        return float(_NEGLIGIBLE / max(self._effect(1.0)))

    def chatters(self) -> bool:
        """Whether only rounding lies between it and the last one: that of the time or the state."""
        clock, wait = self.problem.clock, self.wait
        if wait <= clock.ulps(_NEGLIGIBLE, self.t) + _NEGLIGIBLE * FINEST * self.size:
            return True
        is_lost = self.jump * narrow(wait) <= _NEGLIGIBLE * clock.eps * abs(self.y)
        is_brief = _NEGLIGIBLE * wait <= self.size and bool(self.bits & ~self.holding.timed)
        return is_brief and bool(any(is_lost & (self.jump > 0)))

    def _is_slight(self) -> bool:
        """Whether many like it would be as good as none, or as a smooth curve."""
        effect, jump, slope = max(self._effect(self.wait)), self.jump, abs(self.slope)
        if self._is(JumpKind.GATE):  # the error control may never see it open
            return effect > 0 and all(jump <= _MUCH * self.problem.tolerance.rtol * slope)
        return 0 < effect <= _HIGHEST_STAIR and (
            all(_NEGLIGIBLE * jump <= slope) or 4 * effect <= 1
        )

    def scored(self, score: float, steps: int) -> float:
        """Adds it to the score of those before it, which at 1 lets them loose."""
        problem = self.problem
        if self.chatters():
            return score + 1 / PATIENCE
        if _MUCH * self.wait > self.size:
            return 0.0
        if self._is(JumpKind.KINK):
            return score + 1 / _KINKS
        if not self._is_slight():
            # Chatter may come back more slowly than it left, and a table may repeat an item.
            is_nil = self._is(JumpKind.LOOKUP) and not any(self.jump > 0)
            return score if is_nil or not self.bits & self.holding.timed else 0.0
        remaining = abs(problem.t1 - self.t) / self.wait
        if not self._is(JumpKind.LOOKUP):
            return score + 1 / PATIENCE if remaining > min(_FEW, problem.max_steps / 2) else score
        # The next item may be any size, and has no mean slope. So this is a last resort of a solve.
        is_hopeless = not problem.order and remaining > problem.max_steps - steps
        return score + 2 / problem.max_steps if is_hopeless else score
