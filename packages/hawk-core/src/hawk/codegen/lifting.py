"""Lifts divergent loops out of their branches, so that their lanes can be refilled.

`if c: loop(limit)` becomes `loop(limit if c else 0)`. The rest of the branch then runs for every
sample, which is harmless: its operations are total, and each effect gets a branch of its own.
"""

from collections.abc import Sequence
from functools import partial

from hawk.codegen.analysis import Analysis
from hawk.codegen.refilling import shares_schedule, weighed
from hawk.ir import TRUE, Const, If, Loop, Op, Program, Statement, Type, Value, Var
from hawk.ir.copier import Copier
from hawk.ir.operations import OPERATIONS
from hawk.passes.scopes import separate_scopes
from hawk.passes.simplify import drop_dead_code


def analyse(program: Program, *, keeps_lane: bool = False) -> Analysis:
    """Analyses a program, or an equal one if lifting a loop lets that be refilled.

    `keeps_lane` says that a sample runs in one lane from start to end, so its scratch does too.
    """
    program = separate_scopes(program)
    analysis = weighed(program, keeps_lane=keeps_lane)
    if analysis.refilled or not any(_hides_loop(analysis, s) for s in analysis.rest):
        return analysis
    if shares_schedule(program) and not keeps_lane:
        return analysis
    lifted = weighed(drop_dead_code(_Lifter(analysis).program(program)), keeps_lane=keeps_lane)
    return lifted if lifted.refilled else analysis


def _hides_loop(analysis: Analysis, statement: Statement) -> bool:
    """Whether a statement is a branch with a divergent loop inside."""
    if not isinstance(statement, If) or statement.rare:
        return False
    own = statement.then.statements + statement.otherwise.statements
    return any(
        (isinstance(s, Loop) and analysis.diverges(s)) or _hides_loop(analysis, s) for s in own
    )


class _Lifter(Copier):
    """Copies a program, and turns the branches that hide loops into predicated code."""

    def __init__(self, analysis: Analysis) -> None:
        super().__init__()
        self.analysis, self.top = analysis, self.builder.block
        #: Whether a sample really gets to the code at hand.
        self.predicate: Value = TRUE

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        copy = partial(super().op, op, operands)
        is_harmless = OPERATIONS[op.name].is_pure or op.name == "scratch_new"
        return copy() if is_harmless else self.builder.when(self.predicate, copy)

    def branch(self, branch: If) -> Sequence[Value]:
        builder = self.builder
        if builder.block is not self.top or not _hides_loop(self.analysis, branch):
            return super().branch(branch)
        outer, condition = self.predicate, self.value(branch.condition)
        self.predicate = builder.op("and", outer, condition)
        then = self.inline(branch.then)
        self.predicate = builder.op("and", outer, builder.op("not", condition))
        otherwise = self.inline(branch.otherwise)
        self.predicate = outer
        return [builder.select(condition, *pair) for pair in zip(then, otherwise, strict=True)]

    def loop(self, loop: Loop) -> Sequence[Value]:
        limit, outer = Var(Type.I64), self.predicate
        self.values[limit] = self.builder.select(outer, self.value(loop.limit), Const(Type.I64, 0))
        self.predicate = TRUE  # only samples that really get here enter the loop
        results = super().loop(loop._replace(limit=limit))
        self.predicate = outer
        return results
