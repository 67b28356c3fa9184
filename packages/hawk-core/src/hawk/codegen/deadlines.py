"""Turns the test of a count against a goal, which ends a loop, into that loop's limit.

A refilled loop keeps limits on one scalar clock, so the test then costs no vector work at all.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from hawk.codegen.analysis import Analysis
from hawk.codegen.refilling import weighed
from hawk.ir import NO_LIMIT, TRUE, Const, Loop, Op, Region, Type, Value, Var
from hawk.ir.copier import Copier
from hawk.ir.nodes import free_variables
from hawk.ir.terms import Term
from hawk.passes.simplify import drop_dead_code

_ONE = Const(Type.I64, 1)
_MOST_TERMS = 16  # so that many tests of one long sum take linear time


def with_deadlines(analysis: Analysis) -> Analysis:
    """The analysis of an equal program, if its refilled loop has such a test."""
    loop = analysis.refilled
    if not loop or not (tests := _Tests(analysis, loop)).bounds:
        return analysis
    program = drop_dead_code(_Bounder(tests).program(analysis.program))
    bounded = weighed(program)
    return bounded if bounded.refilled else analysis


class _Tests:
    """Splits what lets a loop go on into `others`, and `bounds` of the form count < or <= goal.

    A count grows by one at each iteration, and is the sum of some terms at the first.
    """

    def __init__(self, analysis: Analysis, loop: Loop) -> None:
        self.loop, self.origins = loop, analysis.origins
        self.invariants = set(free_variables(loop.body)) - set(loop.arguments)
        self.bounds: list[tuple[list[Value], Value, bool]] = []
        self.others: list[Value] = []
        for test in self._conjuncts(loop.body.yields[0]):
            count, goal, is_strict = self._comparison(test) or (test, test, True)
            terms = self._start(count) if self._is_invariant(goal) else None
            # No count exceeds the greatest integer, so for that goal `<=` never ends the loop.
            if terms and (is_strict or (isinstance(goal, Const) and goal != NO_LIMIT)):
                self.bounds.append((terms, goal, is_strict))
            else:
                self.others.append(test)

    def _is_invariant(self, value: Value) -> bool:
        return isinstance(value, Const) or value in self.invariants

    def _conjuncts(self, test: Value) -> Iterator[Value]:
        """The tests that an `and` of tests is made of."""
        pending, seen = [test], {test}
        while pending:
            op = self.origins.get(value := pending.pop())
            if op and op.name == "and":
                pending += (part for part in op.operands if part not in seen)
                seen.update(op.operands)
            else:
                yield value

    def _comparison(self, test: Value) -> tuple[Value, Value, bool] | None:
        """A test of i64 as `a < b` or `a <= b`: the two values, and whether it is strict."""
        op = self.origins.get(test)
        inner = self.origins.get(op.operands[0]) if op and op.name == "not" else op
        if not inner or inner.name not in ("lt", "le") or inner.operands[0].type is not Type.I64:
            return None
        a, b = inner.operands
        return (a, b, inner.name == "lt") if inner is op else (b, a, inner.name == "le")

    def _start(self, count: Value) -> list[Value] | None:
        """The terms whose sum a count is at the first iteration, or None if it is no count."""
        terms: list[Value] = []
        while (op := self.origins.get(count)) and op.name == "add" and len(terms) < _MOST_TERMS:
            count, term = op.operands if self._is_invariant(op.operands[1]) else op.operands[::-1]
            if not self._is_invariant(term):
                return None
            terms.append(term)
        iteration, *carried = self.loop.arguments
        if count is iteration:
            return [Const(Type.I64, 0), *terms]
        following = self.loop.body.yields[1:]
        for argument, first, later in zip(carried, self.loop.initial, following, strict=True):
            op = self.origins.get(later)
            if count is argument and op and op.name == "add" and op.operands == (count, _ONE):
                return [first, *terms]
        return None


class _Bounder(Copier):
    """Copies a program, and moves the bounds of its loop's test into the limit."""

    def __init__(self, tests: _Tests) -> None:
        super().__init__()
        self.tests = tests

    def loop(self, loop: Loop) -> Sequence[Value]:
        if loop is not self.tests.loop:
            return super().loop(loop)
        term = partial(Term, self.builder)
        limit = term(self.value(loop.limit))
        for terms, goal, is_strict in self.tests.bounds:
            first, *more, end = (term(self.value(value)) for value in (*terms, goal))
            first = sum(more, first)
            # The iterations that it goes on after. Too many to count are as good as endless.
            further = end - first + (0 if is_strict else 1)
            goes_on = first.lt(end) if is_strict else first.le(end)
            is_nearer = ~further.le(0) & further.lt(limit)
            limits = is_nearer.select(further + 1, limit), limit.lt(1).select(limit, 1)
            limit = goes_on.select(*limits)
        self.values[bounded := Var(Type.I64)] = limit.value
        again: Value = TRUE
        joins = []
        for test in self.tests.others:
            joins.append(Op("and", (again, test), (again := Var(Type.BOOL),)))
        body = Region((*loop.body.statements, *joins), (again, *loop.body.yields[1:]))
        return super().loop(loop._replace(limit=bounded, body=body))
