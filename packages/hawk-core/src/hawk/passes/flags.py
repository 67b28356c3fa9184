"""Finds the bools that never change, even round a loop, and makes them constants."""

import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from hawk.ir import FALSE, TRUE, Const, Op, Program, Statement, Type, Value, walk
from hawk.ir.copier import Copier
from hawk.ir.dataflow import joins

#: A value may be whatever the function makes of what these others may be.
_Source = tuple[Value, Callable[..., bool], Sequence[Value]]

_LOGIC: dict[str, Callable[..., bool]] = {
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.not_,
    "select": lambda condition, a, b: a if condition else b,
}


def settle_flags(program: Program) -> Program:
    """Replaces each bool that can have only one value by that constant.

    The search starts from no value at all for each, so a flag that only feeds itself round a loop
    keeps its first.
    """
    pending = [
        source
        for statement in walk(program.body)
        for source in _sources(statement)
        if source[0].type is Type.BOOL
    ][::-1]
    users: dict[Value, list[_Source]] = defaultdict(list)
    for source in pending:
        for operand in source[2]:
            users[operand].append(source)
    possible: dict[Value, set[bool]] = defaultdict(set)
    while pending:
        value, function, operands = pending.pop()
        choices = ({bool(v.value)} if isinstance(v, Const) else possible[v] for v in operands)
        found = set(itertools.starmap(function, itertools.product(*choices)))
        if not found <= possible[value]:
            possible[value] |= found
            pending += users[value]
    settled = {v: Const(Type.BOOL, *found) for v, found in possible.items() if len(found) == 1}
    return _Settler(settled).program(program)


def _sources(statement: Statement) -> Iterator[_Source]:
    """Yields each way in which a statement gives a value to a variable."""
    match statement:
        case Op(name, operands, (result,)) if name in _LOGIC:
            yield result, _LOGIC[name], operands
        case Op(_, _, (result,)):
            yield from ((result, bool, [either]) for either in (TRUE, FALSE))
    yield from ((target, bool, [source]) for source, target in joins(statement))


class _Settler(Copier):
    """Copies a program with constants in place of the `settled` values."""

    def __init__(self, settled: dict[Value, Const]) -> None:
        super().__init__()
        self.settled = settled

    def value(self, value: Value) -> Value:
        return self.settled.get(value) or super().value(value)
