"""Finds what follows from a condition: the truth of other bools, and the steps of counters."""

from collections import ChainMap
from collections.abc import Mapping
from typing import NamedTuple

from hawk.ir import Const, If, Loop, Op, Region, Value, walk

#: The bools whose values are known.
Known = Mapping[Value, bool]
# These keep the time linear, however long a chain of flags or of sums may be.
_MOST_IMPLIED, _DEEPEST = 64, 8


class Choice(NamedTuple):
    """What a `select`, or a result of a branch, is."""

    condition: Value
    then: Value
    otherwise: Value


class Conditions:
    """The operations and the choices that define a program's values."""

    def __init__(self, body: Region) -> None:
        self.origins: dict[Value, Op] = {}
        self.choices: dict[Value, Choice] = {}
        for statement in walk(body):
            match statement:
                case Op("select", operands, (result,)):
                    self.choices[result] = Choice(*operands)
                case Op(results=(result,)):
                    self.origins[result] = statement
                case If(condition, then, otherwise, results):
                    for result, a, b in zip(results, then.yields, otherwise.yields, strict=True):
                        self.choices[result] = Choice(condition, a, b)

    def truth(self, value: Value, known: Known) -> bool | None:
        """Gives a bool's value, if it is a constant, or if it or its opposite is known."""
        if isinstance(value, Const):
            return None if value.undefined else bool(value.value)
        op = self.origins.get(value)
        if op and op.name == "not" and op.operands[0] in known:
            return not known[op.operands[0]]
        return known.get(value)

    def resolved(self, value: Value, known: Known) -> Value:
        """Follows a value through the choices whose conditions are known."""
        while choice := self.choices.get(value):
            truth = self.truth(choice.condition, known)
            if truth is None:
                break
            value = choice.then if truth else choice.otherwise
        return value

    def implied(self, value: Value, truth: bool, known: Known) -> dict[Value, bool]:
        """Gives the bools that become known with one more, which is the first of them."""
        found: dict[Value, bool] = {}
        both = ChainMap(found, known)  # type: ignore[arg-type]  # only the first is written
        pending, undecided = [(value, truth)], []
        while pending and len(found) < _MOST_IMPLIED:
            value, truth = pending.pop()
            if not isinstance(value, Const) and value not in both:
                found[value] = truth
                pending += self._parts(value, truth)
                if value in self.choices:
                    undecided.append(value)
            if not pending:
                arms = ((self.resolved(choice, both), found[choice]) for choice in undecided)
                pending = [arm for arm in arms if self.truth(arm[0], both) is None]
                pending = [arm for arm in pending if not isinstance(arm[0], Const)]
        return found

    def _parts(self, value: Value, truth: bool) -> list[tuple[Value, bool]]:
        """Gives what the definition of a bool needs, for it to have this truth."""
        if choice := self.choices.get(value):
            for arm, is_then in ((choice.then, True), (choice.otherwise, False)):
                if self.truth(arm, self._taking(choice, is_then)) is (not truth):
                    return [(choice.condition, not is_then)]
        elif op := self.origins.get(value):
            if op.name == "not":
                return [(op.operands[0], not truth)]
            if op.name == ("and" if truth else "or"):
                return [(operand, truth) for operand in op.operands]
        return []

    def _taking(self, choice: Choice, is_then: bool) -> Known:
        """Gives what a side of a choice knows of the condition."""
        op = self.origins.get(choice.condition)
        opposite = {op.operands[0]: not is_then} if op and op.name == "not" else {}
        return {choice.condition: is_then, **opposite}

    def offset(self, value: Value, base: Value, known: Known, depth: int = 0) -> range | None:
        """Gives the constants of which an integer is one more than `base`, if it is such a sum."""
        value = self.resolved(value, known)
        if value is base:
            return range(1)
        if depth == _DEEPEST:
            return None
        if choice := self.choices.get(value):
            a = self.offset(choice.then, base, known, depth + 1)
            b = a and self.offset(choice.otherwise, base, known, depth + 1)
            return range(min(a.start, b.start), max(a.stop, b.stop)) if a and b else None
        match self.origins.get(value):
            case Op("add" | "sub" as name, (left, Const(undefined=False) as right)):
                term = int(right.value) if name == "add" else -int(right.value)
                inner = self.offset(left, base, known, depth + 1)
                return range(inner.start + term, inner.stop + term) if inner else None
        return None

    def counters(self, loop: Loop) -> dict[Value, range]:
        """Gives the integers that a loop carries and only adds constants to, with those steps.

        What the last iteration does to a counter does not matter here.
        """
        again, *following = loop.body.yields
        known = self.implied(again, True, {})
        return {
            argument: steps
            for argument, later in zip(loop.arguments[1:], following, strict=True)
            if argument.type.is_integer and (steps := self.offset(later, argument, known))
        }
