"""Drops the checks of indices, and the choices for negative ones, that are needless."""

from collections.abc import Sequence

from hawk.ir import Const, Op, Program, Type, Value, ops_named
from hawk.ir.builder import Builder
from hawk.ir.copier import rewrite


def drop_needless_checks(program: Program) -> Program:
    """Gives a program that has scratch without its foregone checks, comparisons and choices.

    A check that remains may put its loop, and all later ones, under masks.
    """
    if not any(ops_named(program.body, "scratch_load", "load_at")):
        return program
    from hawk.passes.ranges import Ranges

    ranges = Ranges(program.body)

    def decide(_: Builder, op: Op, operands: list[Value]) -> Sequence[Value] | None:
        if op.name == "check" and ranges.is_safe(op):
            return ()
        if not op.results or (truth := ranges.truths.get(op.results[0])) is None:
            return None
        return [operands[1 if truth else 2] if op.name == "select" else Const(Type.BOOL, truth)]

    return rewrite(program, decide)
