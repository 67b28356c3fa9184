"""Bounds the iterations of loops, by the intervals in which integers lie."""

import itertools
import operator
from collections.abc import Callable

from hawk.ir import Const, If, Loop, Op, Program, Statement, Value, walk
from hawk.ir.types import INTEGERS

#: The least and the greatest number that a value can be.
Interval = tuple[int, int]
#: Each `(a, b, gap)` says that `a + gap <= b`.
_Facts = tuple[tuple[Value, Value, int], ...]

# The search gives up this far from a limit, and keeps this many conditions on its way.
_DEPTH, _FACTS = 40, 3
_MONOTONIC: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
}


class Bounds:
    """Tells the most iterations that each loop of a program can make."""

    def __init__(self, program: Program) -> None:
        self._origins: dict[Value, Statement] = {}
        for statement in walk(program.body):
            self._origins.update(dict.fromkeys(statement.results, statement))
            if isinstance(statement, Loop):
                self._origins[statement.arguments[0]] = statement
        self._known: dict[tuple[Value, _Facts], Interval] = {}

    def iterations(self, loop: Loop) -> int:
        """Gives a number, at least 1, that no run of the loop exceeds."""
        return max(1, self._interval(loop.limit, (), _DEPTH)[1])

    def _interval(self, value: Value, facts: _Facts, depth: int) -> Interval:
        """Gives the interval of an integer where the facts hold."""
        if isinstance(value, Const):
            return int(value.value), int(value.value)
        if (value, facts) not in self._known:
            low, high = int(value.type.lowest), int(value.type.highest)
            found = self._computed(value, facts, depth - 1) if depth > 0 else None
            if found and low <= found[0] and found[1] <= high:  # or else it may wrap
                low, high = found
            for a, b, gap in facts:
                if value is a:
                    high = min(high, self._interval(b, (), depth - 1)[1] - gap)
                if value is b:
                    low = max(low, self._interval(a, (), depth - 1)[0] + gap)
            self._known[value, facts] = low, max(low, high)
        return self._known[value, facts]

    def _computed(self, value: Value, facts: _Facts, depth: int) -> Interval | None:
        """Gives the interval that follows from a value's definition, if any does."""
        match self._origins.get(value):
            case Loop(limit, _, arguments, _, results) if value in (arguments[0], results[0]):
                most = max(1, self._interval(limit, (), depth)[1])
                return 0, most if value is results[0] else most - 1
            case If(condition, then, otherwise, results):
                place = next(i for i, result in enumerate(results) if result is value)
                sides = then.yields[place], otherwise.yields[place]
                return self._chosen(condition, *sides, facts, depth)
            case Op("select", (condition, a, b)):
                return self._chosen(condition, a, b, facts, depth)
            case Op(name, operands, _, None) if operands and operands[0].type in INTEGERS:
                intervals = [self._interval(operand, facts, depth) for operand in operands]
                found = _of_operation(name, intervals)
                gaps = [gap for a, b, gap in facts if name == "sub" and operands == (b, a)]
                return (max(found[0], *gaps), found[1]) if found and gaps else found
        return None

    def _chosen(self, condition: Value, a: Value, b: Value, facts: _Facts, depth: int) -> Interval:
        """Gives the interval of a choice. Each side counts with what its condition says."""
        sides = [(a, facts), (b, facts)]
        match self._origins.get(condition):
            case Op("lt" | "le" as name, (left, right)) if left.type in INTEGERS:
                gap, kept = int(name == "lt"), facts[1 - _FACTS :]
                sides = [(a, (*kept, (left, right, gap))), (b, (*kept, (right, left, 1 - gap)))]
                lefts, rights = (self._interval(v, facts, depth) for v in (left, right))
                if lefts[1] + gap <= rights[0]:
                    sides = sides[:1]
                elif lefts[0] + gap > rights[1]:
                    sides = sides[1:]
        lows, highs = zip(*(self._interval(v, known, depth) for v, known in sides), strict=True)
        return min(lows), max(highs)


def _of_operation(name: str, operands: list[Interval]) -> Interval | None:
    """Gives the interval of an operation on integers, as if it could not wrap."""
    if name in _MONOTONIC:
        corners = [*itertools.starmap(_MONOTONIC[name], itertools.product(*operands))]
        return min(corners), max(corners)
    match name, operands:
        case "convert", [interval]:
            return interval
        case "quotient" | "floordiv", [(low, high), (least, _)] if least > 0:
            return min(0, low), max(0, high // least)
        case "mod", [_, (least, greatest)] if least > 0:
            return 0, greatest - 1
        case "shr", [(low, high), (least, greatest)] if low >= 0 <= least and greatest < 32:
            return 0, high >> least
        case "and", [_, (least, greatest)] if least >= 0:
            return 0, greatest
    return None
