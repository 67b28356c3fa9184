"""Bounds the iterations of loops, by the intervals in which integers lie.

A loop ends at its limit, or at a fault. So the check of an index that moves with each iteration
bounds it too, where the limit is known only at run time.
"""

import itertools
import operator
from collections.abc import Callable, Iterator

from hawk.ir import Const, If, Loop, Op, Program, Statement, Type, Value, walk
from hawk.ir.types import INTEGERS

#: The least and the greatest number that a value can be.
Interval = tuple[int, int]
#: Each `(a, b, gap)` says that `a + gap <= b`.
_Facts = tuple[tuple[Value, Value, int], ...]

# The search gives up this far from a limit, and keeps this many conditions on its way.
_DEPTH, _FACTS = 40, 3
#: A wider interval bounds no loop usefully, and a step across it might wrap.
_WIDEST = 1 << 40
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
        #: The bounds so far, by the loops' iteration numbers.
        self._checked: dict[Value, int] = {}
        for statement in walk(program.body):
            if isinstance(statement, Loop):
                self._checked[statement.arguments[0]] = self._iterations(statement)
                self._known.clear()  # some were found without this bound

    def iterations(self, loop: Loop) -> int:
        """Gives a number, at least 1, that no run of the loop exceeds."""
        return self._checked[loop.arguments[0]]

    def _iterations(self, loop: Loop) -> int:
        most, steps = self._interval(loop.limit, (), _DEPTH)[1], _steps(loop)
        for check in loop.body.statements:
            if isinstance(check, Op) and check.name == "check":
                for value, (low, high) in self._implied(check.operands[0]).items():
                    step, first = steps.get(value, (0, None))
                    if 0 < abs(step) <= high - low < _WIDEST:
                        if first is not None and low <= first <= high:
                            low, high = (first, high) if step > 0 else (low, first)
                        most = min(most, (high - low) // abs(step) + 2)  # the last may fault
        return max(1, most)

    def _implied(self, condition: Value) -> dict[Value, Interval]:
        """Gives the intervals in which some integers lie where a condition holds."""
        found: dict[Value, Interval] = {}
        for a, b, gap in self._facts(condition, _FACTS):
            lefts, rights = (found.get(v) or self._interval(v, (), _DEPTH) for v in (a, b))
            found[a] = lefts[0], min(lefts[1], rights[1] - gap)
            found[b] = max(rights[0], lefts[0] + gap), rights[1]
        for value, (low, high) in [*found.items()]:
            match self._origins.get(value):
                case Op("convert", (index,)) if (index.type, value.type) == (Type.I64, Type.U64):
                    if high < _WIDEST:
                        found[index] = low, high
        for value, (low, high) in [*found.items()]:
            if wrapped := self._from_the_end(value):
                least, greatest = self._interval(wrapped[1], (), _DEPTH)
                found[wrapped[0]] = low - max(0, greatest), high - min(0, least)
        return found

    def _from_the_end(self, value: Value) -> tuple[Value, Value] | None:
        """Gives an index and a length, if the value is that index or their sum."""
        match self._origins.get(value):
            case Op("select", (_, moved, index)):
                match self._origins.get(moved):
                    case Op("add", (own, length)) if own is index:
                        return index, length
        return None

    def _facts(self, condition: Value, depth: int) -> Iterator[tuple[Value, Value, int]]:
        """Yields the comparisons of integers that hold where a condition does."""
        match self._origins.get(condition):
            case Op("lt" | "le" as name, (a, b)) if a.type in INTEGERS:
                yield a, b, int(name == "lt")
            case Op("and", (a, b)) if depth:
                yield from self._facts(a, depth - 1)
                yield from self._facts(b, depth - 1)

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
            case Loop(_, _, arguments, _, results) if value in (arguments[0], results[0]):
                most = self._checked.get(arguments[0], Type.I64.highest)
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


def _steps(loop: Loop) -> dict[Value, tuple[int, int | None]]:
    """Gives the i64s that each iteration moves by a constant: that, and their first if known."""
    steps: dict[Value, tuple[int, int | None]] = {loop.arguments[0]: (1, 0)}
    ops: dict[Value, Op] = {
        op.results[0]: op for op in loop.body.statements if isinstance(op, Op) and op.results
    }
    for argument, following in zip(loop.arguments[1:], loop.body.yields[1:], strict=True):
        match ops.get(following):
            case Op("add" | "sub" as name, (own, Const(type=Type.I64) as by)) if own is argument:
                steps[argument] = int(by.value if name == "add" else -by.value), None
    inner = {*loop.arguments, *(v for s in loop.body.statements for v in s.results)}

    def step_of(value: Value) -> tuple[int, int | None] | None:
        if isinstance(value, Const):
            return 0, int(value.value)
        return steps.get(value) if value in inner else (0, None)

    for result, op in ops.items():
        if result.type is not Type.I64 or op.name not in ("add", "sub", "mul"):
            continue
        left, right, apply = step_of(op.operands[0]), step_of(op.operands[1]), _MONOTONIC[op.name]
        if left and right and (op.name != "mul" or isinstance(op.operands[1], Const)):
            step = apply(left[0], right[1] if op.name == "mul" else right[0])
            steps[result] = step, None if None in (left[1], right[1]) else apply(left[1], right[1])
    return steps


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
