"""Weighs lane refill against masks, for a program whose scratch lies in the lanes of vectors.

An array that lives across iterations of the refilled loop must be moved with its sample. And the
lanes are at different iterations, so an index that they would have shared needs a gather.
"""

from collections.abc import Sequence
from typing import NamedTuple

from hawk.codegen.analysis import Analysis, cost
from hawk.ir import Const, If, Loop, Op, Program, Region, Scratch, Statement, Value, ops_named, walk
from hawk.ir.lifetimes import Life

# Costs are in simple instructions on one vector. A move is made for one lane after another.
_SHARED_ACCESS, _OWN_ACCESS, _MOVE = 2, 16, 16
_USUAL_ITERATIONS = 64  # of a loop that samples may leave early, or that has no known bound
_LONGEST = 1 << 24  # a loop that might be longer than this has no known bound
_MASKED = 2  # how much longer the slowest of some lanes takes than their mean
_ONE_VECTOR = 1.5  # how much slower the code around a refilled loop is, with no latency hidden
_MOST_CARRIED = 1 << 14  # items; the queues hold several copies for each lane


class CarriedArray(NamedTuple):
    """An array that a sample has in the refilled loop. It may be used before that, and after."""

    life: Life
    enters: bool
    leaves: bool


def carried_arrays(analysis: Analysis) -> list[CarriedArray]:
    """The arrays that must follow their samples through the refilled loop, if there is one."""
    loop = analysis.refilled
    if not loop or not analysis.lives:
        return []
    start = next(i for i, statement in enumerate(walk(analysis.program.body)) if statement is loop)
    stop = start + sum(1 for _ in walk(Region((loop,), ())))
    return [
        CarriedArray(life, life.span.start < start, life.span.stop > stop)
        for life in analysis.lives
        if start in life.span
    ]


def shares_schedule(program: Program) -> bool:
    """Whether it is a reverse pass, whose lanes take their checkpoints together."""
    return all(any(ops_named(program.body, name)) for name in ("most", "scratch_load"))


def weighed(program: Program, *, keeps_lane: bool = False) -> Analysis:
    """Analyses a program, and refills no loop where its scratch would make that the slower way."""
    if not keeps_lane and shares_schedule(program):
        return Analysis(program, refills=False)
    analysis = Analysis(program)
    if keeps_lane or not analysis.lives:
        return analysis
    masked = Analysis(program, refills=False)
    return analysis if analysis.refilled and _pays(analysis, masked, analysis.refilled) else masked


def _pays(refilling: Analysis, masked: Analysis, loop: Loop) -> bool:
    if _only_faults_diverge(masked, loop):
        return False
    carried = carried_arrays(refilling)
    if sum(one.life.array.size for one in carried) > _MOST_CARRIED:
        return False
    moved = sum(one.life.array.size * (one.enters + one.leaves) for one in carried)
    before, after = refilling.around(loop)
    iterations = masked.ranges.iterations

    def work(analysis: Analysis, *statements: Statement) -> float:
        return _work(analysis, statements, iterations)

    with_refill = _ONE_VECTOR * work(refilling, *before, *after) + work(refilling, loop)
    with_masks = work(masked, *before, *after) + _MASKED * work(masked, loop)
    return with_refill + _MOVE * moved < with_masks


def _work(analysis: Analysis, statements: Sequence[Statement], bounds: dict[Value, int]) -> float:
    """A guess at the instructions that some statements take, with their loops' iterations."""
    total = 0.0
    for statement in statements:
        match statement:
            case Op(operands=(index, *_), attribute=Scratch()):
                total += _OWN_ACCESS if index in analysis.varying else _SHARED_ACCESS
            case Op():
                total += cost([statement])
            case If(then=then, otherwise=otherwise, rare=rare):
                usual = otherwise.statements if rare else then.statements + otherwise.statements
                total += 2 + _work(analysis, usual, bounds)
            case Loop(arguments=(number, *_), body=body):
                count = bounds[number]
                if count > _LONGEST or not _only_faults_diverge(analysis, statement):
                    count = min(count, _USUAL_ITERATIONS)
                total += count * (2 + _work(analysis, body.statements, bounds))
    return total


def _only_faults_diverge(analysis: Analysis, loop: Loop) -> bool:
    """Whether all the samples that have no fault leave a loop together."""
    conditions, limit = analysis.split_limit(loop.limit)
    pending = [limit, *conditions, loop.body.yields[0]]
    while pending:
        if (test := pending.pop()) not in analysis.varying:
            continue
        match analysis.origins.get(test):
            case Op("and", (a, b)) if test is not limit:
                pending += a, b
            case Op("eq", (number, Const(value=0))) if number in analysis.fault_numbers:
                pass
            case _:
                return False
    return True
