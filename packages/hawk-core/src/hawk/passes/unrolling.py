"""Writes a program's constant loops out, so that an analysis can tell its items apart."""

import math
from collections.abc import Collection, Sequence

from hawk.ir import TRUE, Const, Loop, Op, Program, Scratch, Type, Value
from hawk.ir.copier import Copier
from hawk.ir.nodes import scratch_in
from hawk.passes.promote import promote
from hawk.passes.simplify import drop_dead_code, simplify


class _TooLong(Exception):
    """More operations have been written than were allowed."""


def unrolled(program: Program, most: int) -> Program | None:
    """Gives the program with no array, for which it may have to unroll the constant loops.

    It gives None if that takes more than so many operations, or leaves an index unknown.
    """
    if not _arrays(program):
        return program
    try:
        program = _Unroller(most).program(program)
    except _TooLong:
        return None
    program = simplify(promote(program, _arrays(program), math.inf))
    return None if _arrays(program) else program


def with_loops_unrolled(program: Program, numbers: Collection[Value]) -> Program:
    """Unrolls the loops whose iterations have these numbers, where their limits are constants."""
    return drop_dead_code(_Unroller(math.inf, numbers).program(program))


def _arrays(program: Program) -> Collection[Scratch]:
    return scratch_in(program.body, "scratch_load", "scratch_store")


class _Unroller(Copier):
    """Copies so many operations at most. It unrolls the `chosen` loops, or with None all."""

    def __init__(self, room: float, chosen: Collection[Value] | None = None) -> None:
        super().__init__()
        self.room, self.chosen = room, chosen

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        self.room -= 1
        if self.room < 0:
            raise _TooLong
        return super().op(op, operands)

    def loop(self, loop: Loop) -> Sequence[Value]:
        limit = self.value(loop.limit)
        is_chosen = self.chosen is None or loop.arguments[0] in self.chosen
        if not (is_chosen and isinstance(limit, Const) and loop.body.yields[0] == TRUE):
            return super().loop(loop)
        count, carried = max(int(limit.value), 0), [*map(self.value, loop.initial)]
        for number in range(count):
            state = Const(Type.I64, number), *carried
            self.values.update(zip(loop.arguments, state, strict=True))
            _, *carried = self.inline(loop.body)
        return [Const(Type.I64, count), *carried]
