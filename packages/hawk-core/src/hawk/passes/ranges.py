"""Range analysis: which comparisons of integers are foregone, and how long loops can be.

An integer is a linear sum of unknowns, modulo the width of its type. It is that sum itself only
where the sum is sure to fit the type, so nothing here assumes that arithmetic does not wrap.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from hawk.ir import Array, Const, Constants, If, Loop, Op, Region, Scratch, Type, Value
from hawk.passes.conditions import Conditions
from hawk.passes.inequalities import Inequalities, Linear

_ZERO = Linear(0)
_LONGEST = 1 << 62  # of an axis
_MOST_TERMS = 6
_DEEPEST = 4  # of the logic that is followed to decide a bool


class Ranges:
    """What holds of a program's integers, in each sample that has passed its checks so far.

    Unless it `trusts_checks`, it holds in the others too.
    """

    def __init__(self, body: Region, *, trusts_checks: bool = True) -> None:
        self._trusts_checks = trusts_checks
        #: The value of each comparison, and the condition of each `select`, that is foregone.
        self.truths: dict[Value, bool] = {}
        #: The most iterations of each loop, by its first argument.
        self.iterations: dict[Value, int] = {}
        #: The least and the greatest index of each `load_at`, by its id.
        self.indices: dict[int, tuple[int, int]] = {}
        self._is_safe: dict[int, bool] = {}
        self._conditions, self._facts = Conditions(body), Inequalities()
        self._known: dict[Value, bool] = {}
        self._sums: dict[Value, Linear] = {}
        #: The unknowns of the values whose sums may have wrapped.
        self._wrapped: dict[Value, Linear] = {}
        #: The values that the walk has passed. At a loop's start, it changes none of them.
        self._made: set[Value] = set()
        self._is_in_branch = False
        self._region(body)

    def is_safe(self, op: Op) -> bool:
        """Tells whether a check is sure to pass, or an access to lie inside its array."""
        return self._is_safe.get(id(op), False)

    def _sum(self, value: Value) -> Linear:
        """Gives a sum that equals an integer, modulo the width of its type."""
        value = self._conditions.resolved(value, self._known)
        if isinstance(value, Const):
            return self._any(value.type) if value.undefined else Linear(int(value.value))
        if value not in self._sums:
            self._sums[value] = self._any(value.type)
        return self._sums[value]

    def _exact(self, value: Value) -> Linear:
        """Gives a sum that equals an integer."""
        if self._fits(total := self._sum(value), value.type):
            return total
        if value not in self._wrapped:
            self._wrapped[value] = self._any(value.type)
        return self._wrapped[value]

    def _any(self, type: Type) -> Linear:
        return self._facts.unknown(type.lowest, type.highest)

    def _fits(self, total: Linear, type: Type) -> bool:
        return (
            self._facts.lowest(total) >= type.lowest and self._facts.highest(total) <= type.highest
        )

    def _interval(self, value: Value) -> tuple[int, int]:
        total = self._exact(value)
        return self._facts.lowest(total), self._facts.highest(total)

    @contextmanager
    def _supposing(self, condition: Value | None = None, truth: bool = True) -> Iterator[None]:
        """Forgets at its end what was learnt inside it, beginning with a condition's truth."""
        count = len(self._known)
        with self._facts.supposing():
            if condition is not None:
                self._learn(condition, truth)
            yield
        while len(self._known) > count:
            self._known.popitem()

    def _comparison(self, value: Value, truth: bool) -> tuple[Value, Value, int] | None:
        """Reads an ordering of integers with this truth as `a + gap <= b`. Gives those three."""
        op = self._conditions.origins.get(value)
        if not op or op.name not in ("lt", "le") or not op.operands[0].type.is_integer:
            return None
        a, b = op.operands
        return (a, b, int(op.name == "lt")) if truth else (b, a, int(op.name == "le"))

    def _learn(self, condition: Value, truth: bool) -> None:
        implied, facts = self._conditions.implied(condition, truth, self._known), self._facts
        self._known |= implied
        for pair in implied.items():
            if comparison := self._comparison(*pair):
                a, b, gap = comparison
                lesser, greater = self._sum(a), self._exact(b)
                # One unsigned test stands for both bounds of a signed index.
                is_small = a.type is Type.U64 and facts.highest(greater) <= Type.I64.highest
                if is_small and self._fits(lesser, Type.I64):
                    facts.require(_ZERO, lesser)
                else:
                    lesser = self._exact(a)
                facts.require(lesser + gap, greater)

    def _decide(self, value: Value, depth: int = 0) -> bool | None:
        """Gives the value of a bool, if that is foregone."""
        if (truth := self._conditions.truth(value, self._known)) is not None:
            return truth
        for truth in (True, False):
            if comparison := self._comparison(value, truth):
                a, b, gap = comparison
                if self._facts.proves(self._exact(a) + gap, self._exact(b)):
                    return truth
        op = self._conditions.origins.get(value)
        if not op or op.name not in ("and", "or", "not") or depth == _DEEPEST:
            return None
        parts = [self._decide(operand, depth + 1) for operand in op.operands]
        if op.name == "not":
            return None if parts[0] is None else not parts[0]
        settling = op.name == "or"
        return settling if settling in parts else None if None in parts else not settling

    def _region(self, region: Region) -> None:
        for statement in region.statements:
            if isinstance(statement, Op):
                self._op(statement)
            else:
                outer, self._is_in_branch = self._is_in_branch, isinstance(statement, If)
                if isinstance(statement, If):
                    self._branch(statement)
                else:
                    self._loop(statement)
                self._is_in_branch = outer
            self._made.update(statement.results)

    def _op(self, op: Op) -> None:
        if op.name == "check":
            self._note_safety(op, self._decide(op.operands[0]) is True)
            if self._trusts_checks:
                self._learn(op.operands[0], True)
        elif isinstance(op.attribute, Scratch) and op.operands:
            low, high = self._interval(op.operands[0])
            self._note_safety(op, low >= 0 and high < op.attribute.size)
        elif isinstance(op.attribute, Constants):
            self._gather(op, op.attribute.values(op.results[0].type))
        elif op.name == "load_at":
            self.indices[id(op)] = self._interval(op.operands[0])
        elif op.results and self._comparison(result := op.results[0], True):
            if (truth := self._decide(result)) is not None:
                self.truths[result] = truth
        elif op.results and op.results[0].type.is_integer:
            total = self._select(op) if op.name == "select" else self._arithmetic(op)
            if total and len(total.terms) <= _MOST_TERMS:
                numbers = total.constant, *(factor for _, factor in total.terms)
                if max(map(abs, numbers)) <= Type.U64.highest:
                    self._sums[op.results[0]] = total

    def _gather(self, op: Op, items: Array) -> None:
        low, high = self._interval(op.operands[0])
        # A backend may run a branch that no sample takes, though not a loop.
        self._note_safety(op, low >= 0 and high < len(items) and not self._is_in_branch)
        if op.results[0].type.is_integer:
            self._sums[op.results[0]] = self._facts.unknown(int(items.min()), int(items.max()))

    def _note_safety(self, op: Op, is_safe: bool) -> None:
        self._is_safe[id(op)] = is_safe and self._is_safe.get(id(op), True)

    def _arithmetic(self, op: Op) -> Linear | None:
        """Gives the sum that an operation on integers makes, if anything is known of it."""
        facts, type = self._facts, op.results[0].type
        match op.name, op.operands:
            case "add", (a, b):
                return self._sum(a) + self._sum(b)
            case "sub", (a, b):
                return self._sum(a) - self._sum(b)
            case "neg", (a,):
                return self._sum(a) * -1
            case "mul", (a, Const(undefined=False) as b):
                return self._sum(a) * int(b.value)
            case "mul", (a, b):
                corners = [x * y for x in self._interval(a) for y in self._interval(b)]
                is_exact = type.lowest <= min(corners) and max(corners) <= type.highest
                return facts.unknown(min(corners), max(corners)) if is_exact else None
            case "convert", (a,) if a.type.is_integer:
                return self._sum(a) if type.bits <= a.type.bits else self._exact(a)
            case "convert", (a,) if a.type is Type.BOOL:
                return facts.unknown(0, 1)
            case "length", _:
                return facts.unknown(0, _LONGEST)
            case "and", (_, Const(undefined=False) as b) if b.value >= 0:
                return facts.unknown(0, int(b.value))
            case "mod", (_, b) if self._interval(b)[0] > 0:
                return facts.unknown(0, type.highest, ceilings=[self._exact(b) - 1])
            case "floordiv" | "quotient" | "shr", _:
                self._divide(op)
        return None

    def _divide(self, op: Op) -> None:
        """Bounds a quotient by a positive constant, from what is now known of its dividend."""
        (a, b), facts = op.operands, self._facts
        if not isinstance(b, Const) or b.undefined:
            return
        by = 1 << int(b.value) % b.type.bits if op.name == "shr" else int(b.value)
        dividend, quotient = self._exact(a), self._exact(op.results[0])
        is_natural = facts.lowest(dividend) >= 0
        if by > 0 and (is_natural or op.name != "quotient"):
            facts.require(quotient * by, dividend)
            facts.require(dividend, quotient * by + (by - 1))
            if is_natural:
                facts.require(quotient, dividend)

    def _select(self, op: Op) -> Linear:
        """Bounds a choice by its two values. A minimum or a maximum is bounded by each of them."""
        (condition, *arms), facts = op.operands, self._facts
        if (truth := self._decide(condition)) is not None:
            self.truths[op.results[0]] = truth
            return self._sum(arms[0] if truth else arms[1])
        floors = ceilings = [total for arm in arms if (total := self._exact(arm)).terms]
        ends: list[int] = []
        for arm, truth in zip(arms, (True, False), strict=True):
            with self._supposing(condition, truth):
                ends += self._interval(arm)
                total = self._exact(arm)
                floors = [bound for bound in floors if facts.proves(bound, total)]
                ceilings = [bound for bound in ceilings if facts.proves(total, bound)]
        return facts.unknown(min(ends), max(ends), floors, ceilings)

    def _ends(self, values: tuple[Value, ...]) -> list[tuple[int, ...]]:
        """Gives the interval of each value that is an integer, and nothing for each other."""
        return [self._interval(value) if value.type.is_integer else () for value in values]

    def _join(self, results: tuple[Value, ...], *sides: list[tuple[int, ...]]) -> None:
        for result, a, b in zip(results, *sides, strict=True):
            if ends := a + b:
                self._sums[result] = self._facts.unknown(min(ends), max(ends))

    def _branch(self, branch: If) -> None:
        sides = []
        for region, truth in ((branch.then, True), (branch.otherwise, False)):
            with self._supposing(branch.condition, truth):
                self._region(region)
                sides.append(self._ends(region.yields))
        self._join(branch.results, *sides)

    def _loop(self, loop: Loop) -> None:
        facts, before, number = self._facts, self._ends(loop.initial), loop.arguments[0]
        with self._supposing():
            limit = self._entered(loop.limit)
            self._sums[number] = facts.unknown(0, Type.I64.highest, ceilings=[limit - 1])
            self.iterations[number] = max(facts.highest(limit), 0)
            counters = self._conditions.counters(loop)
            for argument, first in zip(loop.arguments[1:], loop.initial, strict=True):
                if argument in counters:
                    self._count(loop, argument, self._exact(first), counters[argument])
            self._made.update(loop.arguments)
            self._region(loop.body)
            after = self._ends(loop.body.yields[1:])
        self._sums[loop.results[0]] = facts.unknown(0, self.iterations[number])
        self._join(loop.results[1:], before, after)

    def _entered(self, limit: Value) -> Linear:
        """Learns what follows from a loop's being entered, and gives its limit."""
        while choice := self._conditions.choices.get(limit):
            if self._is_no_count(choice.otherwise):
                self._learn(choice.condition, True)
            elif self._is_no_count(choice.then):
                self._learn(choice.condition, False)
            self._divide_again(choice.then)
            if (truth := self._decide(choice.condition)) is None:
                break
            limit = choice.then if truth else choice.otherwise
        self._facts.require(Linear(1), total := self._exact(limit))
        return total

    def _divide_again(self, count: Value) -> None:
        """Bounds the quotient in the length of a range, now that this is known not to be empty."""
        for _ in range(_DEEPEST):
            op = self._conditions.origins.get(count)
            if op and op.name == "quotient":
                self._divide(op)
            if not op or op.name not in ("add", "convert") or not op.operands[0].type.is_integer:
                return
            count = op.operands[0]

    @staticmethod
    def _is_no_count(limit: Value) -> bool:
        return isinstance(limit, Const) and not limit.undefined and limit.value <= 0

    def _count(self, loop: Loop, counter: Value, first: Linear, steps: range) -> None:
        """Bounds a counter that only rises or only falls, if it is sure to stop before it wraps."""
        if steps.start < 0 < steps[-1]:
            return
        facts, type, number = self._facts, counter.type, loop.arguments[0]
        # With this sign it rises.
        sign = 1 if steps.start >= 0 else -1
        least, most = sorted((sign * steps.start, sign * steps[-1]))
        start, top = first * sign, max(sign * type.lowest, sign * type.highest)
        goals = [*self._goals(loop, counter, sign, start, most)]
        if facts.highest(farthest := start + self._sums[number] * most) <= top:
            goals.append(farthest)
        if not goals:
            return
        near, far = [(start + self._sums[number] * least) * sign], [goal * sign for goal in goals]
        floors, ceilings = (near, far) if sign > 0 else (far, near)
        self._sums[counter] = facts.unknown(type.lowest, type.highest, floors, ceilings)
        if least:
            way = min(facts.highest(goal - start) for goal in goals)
            self.iterations[number] = min(self.iterations[number], max(way // least + 1, 0))

    def _goals(
        self, loop: Loop, counter: Value, sign: int, start: Linear, step: int
    ) -> Iterator[Linear]:
        """Yields what a loop's test keeps `sign * counter` from passing, if nothing wraps."""
        facts, type = self._facts, counter.type
        bottom, top = sorted((sign * type.lowest, sign * type.highest))
        known = self._conditions.implied(loop.body.yields[0], True, {})
        for pair in known.items():
            if not (comparison := self._comparison(*pair)):
                continue
            tested, bound = comparison[:2] if sign > 0 else comparison[1::-1]
            offsets = self._conditions.offset(tested, counter, known)
            is_invariant = isinstance(bound, Const) or bound in self._made
            if not offsets or offsets.start != offsets[-1] or not is_invariant:
                continue
            ahead = sign * offsets.start
            goal = self._exact(bound) * sign + (step - ahead - comparison[2])
            if not facts.proves(start, goal):
                goal = Linear(max(facts.highest(start), facts.highest(goal)))
            is_above = facts.lowest(start) + min(ahead, 0) >= bottom
            if is_above and facts.highest(goal) + max(ahead, step) <= top:
                yield goal
