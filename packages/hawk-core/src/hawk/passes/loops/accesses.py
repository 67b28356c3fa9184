"""Finds which items of scratch an innermost loop touches, as linear sums of its iteration."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from hawk.ir import Const, If, Loop, Op, Program, Region, Scratch, Statement, Type, Value, walk
from hawk.ir.nodes import ops_in
from hawk.ir.operations import OPERATIONS
from hawk.passes.inequalities import Linear
from hawk.passes.ranges import Ranges

_ITERATION = 0  # the unknown that stands for the iteration's number


class Access(NamedTuple):
    """A load or a store of scratch in a loop.

    Attributes:
        op: The operation.
        array: Its array.
        place: A sum that equals its index.
        stride: What each iteration adds to the index, if that is a constant.
        is_certain: Whether every iteration makes it, as it is under no branch.
    """

    op: Op
    array: Scratch
    place: Linear
    stride: int | None
    is_certain: bool

    @property
    def is_store(self) -> bool:
        return not self.op.results


def is_innermost(loop: Loop) -> bool:
    return not any(isinstance(statement, Loop) for statement in walk(loop.body))


def with_regions_rewritten(
    program: Program, rewrite: Callable[[list[Statement]], Iterable[Statement]]
) -> Program:
    """Gives the program with the statements of each region rewritten, from the inside out."""

    def region(old: Region) -> Region:
        return Region((*rewrite([*map(statement, old.statements)]),), old.yields)

    def statement(old: Statement) -> Statement:
        if isinstance(old, If):
            return old._replace(then=region(old.then), otherwise=region(old.otherwise))
        return old._replace(body=region(old.body)) if isinstance(old, Loop) else old

    return replace(program, body=region(program.body))


class Indices:
    """Compares the indices of a program's accesses, within one loop or between two."""

    def __init__(self, program: Program) -> None:
        self._body = program.body
        self._unknowns: dict[Hashable, int] = {"iteration": _ITERATION}

    @cached_property
    def _ranges(self) -> Ranges:
        return Ranges(self._body)

    def are_inside(self, *accesses: Access) -> bool:
        """Tells whether no index is clamped, which could make two that differ the same."""
        return all(self._ranges.is_safe(access.op) for access in accesses)

    def are_apart(self, a: Access, b: Access) -> bool:
        """Tells whether two accesses of one iteration are sure to touch different items."""
        if a.array != b.array:
            return True
        return a.place != b.place and a.place.terms == b.place.terms and self.are_inside(a, b)

    def accesses(self, loop: Loop) -> list[Access]:
        """Gives an innermost loop's accesses, in order."""
        sums, steady = self._sums(loop)
        direct, found = {*map(id, loop.body.statements)}, []
        for op in ops_in(*loop.body.statements):
            if isinstance(op.attribute, Scratch) and op.operands:
                index = sums.get(op.operands[0]) or self._outer(op.operands[0])
                is_steady = op.operands[0] in steady or op.operands[0] not in sums
                stride = dict(index.terms).get(_ITERATION, 0) if is_steady else None
                found.append(Access(op, op.attribute, index, stride, id(op) in direct))
        return found

    def steady_ops(self, loop: Loop) -> list[Op]:
        """Gives a loop's operations whose results are fixed, or move by a constant stride."""
        _, steady = self._sums(loop)
        return [op for op in ops_in(*loop.body.statements) if steady.intersection(op.results)]

    def _sums(self, loop: Loop) -> tuple[dict[Value, Linear], set[Value]]:
        """Gives a sum for each value that a loop defines, and those whose stride is constant."""
        number, *carried = loop.arguments
        sums: dict[Value, Linear] = {value: self._unknown(value) for value in carried}
        sums[number] = self._unknown("iteration")
        steady: set[Value] = {number}
        for statement in walk(loop.body):
            sums |= {result: self._unknown(result) for result in statement.results}
            if not isinstance(statement, Op) or not OPERATIONS[statement.name].is_pure:
                continue
            parts = [sums.get(value) or self._outer(value) for value in statement.operands]
            is_steady = all(value in steady or value not in sums for value in statement.operands)
            (result,), total = statement.results, _linear(statement, parts)
            is_fixed = is_steady and all(_ITERATION not in dict(part.terms) for part in parts)
            if total is None and is_fixed and statement.name != "most":
                total = self._unknown((statement.name, result.type, statement.attribute, *parts))
            if total is not None:
                sums[result] = total
                steady.update([result] if is_steady else ())
        return sums, steady

    def _outer(self, value: Value) -> Linear:
        if isinstance(value, Const) and value.type is Type.I64 and not value.undefined:
            return Linear(int(value.value))
        return self._unknown(value)

    def _unknown(self, key: Hashable) -> Linear:
        return Linear(0, ((self._unknowns.setdefault(key, len(self._unknowns)), 1),))


def _linear(op: Op, operands: list[Linear]) -> Linear | None:
    """Gives the sum that an operation on i64s makes of its operands' sums, if it is linear."""
    match op.name if op.results[0].type is Type.I64 else None, operands:
        case "add", [a, b]:
            return a + b
        case "sub", [a, b]:
            return a - b
        case "neg", [a]:
            return a * -1
        case "mul", [a, Linear(factor, ())]:
            return a * factor
    return None
