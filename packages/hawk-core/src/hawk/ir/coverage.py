"""Finds whether a program needs the first value of a slot in memory, or just overwrites it.

It follows the indices that constants and the counters of constant loops decide. Any other load
may read any item, and any other store is sure of none.
"""

from typing import NamedTuple

import numpy as np

from hawk.ir.memory import Scratch
from hawk.ir.nodes import If, Loop, Op, Program, Region, Statement, ops_in, walk
from hawk.ir.operations import OPERATIONS
from hawk.ir.types import Array
from hawk.ir.values import TRUE, Const, Value

_MOST_STEPS = 200_000
_LONGEST = 1 << 20  # of a loop that is followed all at once


class Coverage(NamedTuple):
    """What a program does to an array's first value."""

    may_read: bool
    overwrites_all: bool

    @property
    def is_needed(self) -> bool:
        """Whether any of that value can reach a result."""
        return self.may_read or not self.overwrites_all


def coverage(program: Program, array: Scratch) -> Coverage:
    tracer = _Tracer(array)
    stored = tracer.region(program.body, np.zeros(array.size, bool))
    return Coverage(tracer.may_read, bool(stored.all()))


class _Tracer:
    """Runs a program on what is `known`. Each method takes and gives the items stored so far."""

    def __init__(self, array: Scratch) -> None:
        self.array, self.may_read, self.steps = array, False, 0
        self.known: dict[Value, Array] = {}

    def value(self, value: Value) -> Array | None:
        if isinstance(value, Const):
            return np.array([value.value], value.type.dtype)
        return self.known.get(value)

    def region(self, region: Region, stored: Array) -> Array:
        for statement in region.statements:
            self.steps += 1
            if isinstance(statement, Op):
                self.op(statement, stored)
            elif not self.uses(statement) or stored.all():
                continue
            elif isinstance(statement, If):
                stored = self.branch(statement, stored)
            else:
                stored = self.loop(statement, stored)
        return stored

    def uses(self, statement: Statement) -> set[str]:
        return {op.name for op in ops_in(statement) if op.attribute == self.array}

    def op(self, op: Op, stored: Array) -> None:
        operands = [x for x in map(self.value, op.operands) if x is not None]
        if op.attribute == self.array:
            index = self.value(op.operands[0])
            places = None if index is None else index.clip(0, len(stored) - 1)
            if op.results:
                self.may_read |= not (stored if places is None else stored[places]).all()
            elif places is not None:
                stored[places] = True
        elif op.results and not op.results[0].type.is_float:
            self.known.pop(op.results[0], None)
            if OPERATIONS[op.name].meaning and len(operands) == len(op.operands):
                with np.errstate(all="ignore"):
                    result = OPERATIONS[op.name].evaluate(operands, op.results[0].type)
                self.known[op.results[0]] = result

    def branch(self, branch: If, stored: Array) -> Array:
        condition = self.value(branch.condition)
        if condition is not None and condition.size == 1:
            return self.region(branch.then if condition.item() else branch.otherwise, stored)
        both: Array = self.region(branch.then, stored.copy()) & self.region(
            branch.otherwise, stored
        )
        return both

    def loop(self, loop: Loop, stored: Array) -> Array:
        number, limit = loop.arguments[0], self.value(loop.limit)
        self.known.pop(number, None)
        if limit is None or loop.body.yields[0] != TRUE or limit.item() > _LONGEST:
            self.region(loop.body, stored.copy())
            return stored
        numbers = np.arange(limit.item())
        is_plain = all(isinstance(statement, Op) for statement in walk(loop.body))
        is_one_way = is_plain and len(self.uses(loop)) == 1
        for part in [numbers] if is_one_way else numbers[:, None]:
            if self.steps > _MOST_STEPS:
                self.may_read |= "scratch_load" in self.uses(loop)
                break
            self.known[number] = part
            stored = self.region(loop.body, stored)
        return stored
