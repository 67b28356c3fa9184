"""Bounds the iterations of loops, which gives tapes their lengths.

A loop ends at its limit, or at a fault. So the check of an index that moves with each iteration
bounds it too, where the limit is known only at run time.
"""

import operator
from collections.abc import Callable, Iterator

from hawk.ir import Const, Loop, Op, Program, Type, Value
from hawk.passes.conditions import Conditions
from hawk.passes.ranges import Ranges

#: A longer axis bounds no loop usefully, and a step across it might wrap.
_LONGEST = 1 << 40
_LINEAR: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
}

#: What each iteration adds to an integer, and its first value if that is known.
_Progression = tuple[int, int | None]


class Bounds:
    """Tells the most iterations that each loop of a program can make."""

    def __init__(self, program: Program) -> None:
        self._limits, self._conditions = Ranges(program.body).iterations, Conditions(program.body)
        self._found: dict[Value, int] = {}

    def iterations(self, loop: Loop) -> int:
        """Gives a number, at least 1, that no run of the loop exceeds."""
        number = loop.arguments[0]
        if number not in self._found:
            self._found[number] = max(1, min([self._limits[number], *self._by_checks(loop)]))
        return self._found[number]

    def _by_checks(self, loop: Loop) -> Iterator[int]:
        """Yields the bounds that follow from the checks which every iteration makes."""
        progressions = self._progressions(loop)
        for check in loop.body.statements:
            if isinstance(check, Op) and check.name == "check":
                for index, low, high in self._checked(check.operands[0]):
                    step, first = progressions.get(index, (0, None))
                    if 0 < abs(step) <= high - low < _LONGEST:
                        if first is not None and low <= first <= high:
                            low, high = (first, high) if step > 0 else (low, first)
                        yield (high - low) // abs(step) + 2  # the last may fault

    def _checked(self, condition: Value) -> Iterator[tuple[Value, int, int]]:
        """Yields the indices that a condition keeps within a constant length, with their ends."""
        origins, lengths, natural = self._conditions.origins, {}, set()
        for value, truth in self._conditions.implied(condition, True, {}).items():
            match origins.get(value) if truth else None:
                case Op("le", (Const(value=0), index)):
                    natural.add(index)
                case Op("lt", (index, Const() as length)) if index.type is Type.I64:
                    lengths[index] = int(length.value)
                case Op("lt", (unsigned, Const() as length)) if unsigned.type is Type.U64:
                    match origins.get(unsigned):
                        case Op("convert", (index,)) if index.type is Type.I64:
                            lengths[index] = int(length.value)
                            natural.add(index)
        for index in natural.intersection(lengths):
            yield index, 0, lengths[index] - 1
            # An index that counts from the end if it is negative.
            if choice := self._conditions.choices.get(index):
                moved = self._conditions.offset(choice.then, choice.otherwise, {})
                if moved and moved.start >= 0:
                    yield choice.otherwise, -moved[-1], lengths[index] - 1

    def _progressions(self, loop: Loop) -> dict[Value, _Progression]:
        """Gives the i64s that each iteration moves by a constant."""
        found: dict[Value, _Progression] = {loop.arguments[0]: (1, 0)}
        for counter, steps in self._conditions.counters(loop).items():
            if counter.type is Type.I64 and steps.start == steps[-1]:
                found[counter] = steps.start, None
        inner = {*loop.arguments, *(v for s in loop.body.statements for v in s.results)}

        def progression(value: Value) -> _Progression | None:
            if isinstance(value, Const):
                return 0, int(value.value)
            return found.get(value) if value in inner else (0, None)

        for op in loop.body.statements:
            if isinstance(op, Op) and op.name in _LINEAR and op.results[0].type is Type.I64:
                (a, b), apply = map(progression, op.operands), _LINEAR[op.name]
                change = b and (b[0] if op.name != "mul" else None if b[0] else b[1])
                if a and b and change is not None:
                    first = None if a[1] is None or b[1] is None else apply(a[1], b[1])
                    found[op.results[0]] = apply(a[0], change), first
        return found
