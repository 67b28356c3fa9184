"""Finds where a program's results jump with its variables, for a solver to hold and to land on.

A jump is an operation that makes a discrete choice of a float that varies. Those of `abs`, `min`,
`max` and `interp` are only kinks, and those of the library's linear algebra not even that. Their
operands are marked as at a `seam`.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import NamedTuple

from hawk.ir import Const, Op, Program, Scratch, Statement, Value, walk
from hawk.ir.builder import Builder
from hawk.ir.copier import rewrite
from hawk.ir.dataflow import downstream, joins, reachable
from hawk.ir.nodes import ops_in, ops_named
from hawk.passes.simplify import drop_dead_code, needs_of

_COMPARISONS, _ROUNDINGS = ("lt", "le"), ("floor", "ceil", "trunc", "rint", "floordiv")
#: The operations that choose. Equality holds only for a moment, so it is left out.
CHOOSING = frozenset({*_COMPARISONS, *_ROUNDINGS, "mod", "fmod", "copysign", "abs"})
_LINEAR = "add", "sub", "neg", "convert", "select", "detach", "scratch_load", "seam"
#: How the pieces at a seam meet: at an angle, or with the same slopes too.
KINK, SMOOTH = ("kink",), ("smooth",)


class Jump(NamedTuple):
    """One operation that jumps. In a loop it stands for all its instances."""

    #: Its place among the program's jumps.
    number: int
    #: Whether its operands vary with the time alone, and whether they do so linearly.
    is_timed: bool
    is_linear: bool
    #: Whether it helps to choose an item of an array, so that no jump foretells the next.
    is_lookup: bool
    #: Whether only the derivatives jump.
    is_kink: bool


def at_seam(builder: Builder, kind: tuple[str, ...], value: Value) -> Value:
    """Marks an operand of a choice between pieces that meet."""
    is_plain = isinstance(value, Const) or not value.type.is_float
    return value if is_plain else builder.op("seam", value, attribute=kind)


def find_jumps(
    program: Program, time: str, state: Collection[str], *, with_kinks: bool
) -> tuple[Program, dict[Value, Jump]]:
    """Gives an equal program, and its jumps by their results. `time` and `state` name slots."""
    program = drop_dead_code(rewrite(program, _mark_extremes))
    ops = [op for op in ops_in(*program.body.statements) if op.results]
    varying, needs = varying_with(program, [time, *state]), needs_of(program.body)
    needed = reachable(program.body.yields, needs)
    seams: dict[Value, object] = {op.results[0]: op.attribute for op in ops if op.name == "seam"}

    def seam_of(op: Op) -> object:
        return next(
            (seams[x] for x in op.operands if x in seams), KINK if op.name == "abs" else None
        )

    wanted = (None, KINK) if with_kinks else (None,)
    found = [op for op in ops if _chooses(op, varying) and seam_of(op) in wanted]
    found = [op for op in found if op.results[0] in needed]

    # A solver holds each jump, so what a choice depends on says nothing of its users.
    held = {op.results[0] for op in found}
    choices = {op.results[0] for op in found if op.name in (*_COMPARISONS, *_ROUNDINGS)}
    users = defaultdict(list)
    for value, sources in needs.items():
        for source in () if value in choices else sources:
            users[source].append(value)
    following = reachable(_loads(program, state), users)
    bending = (op.results[0] for op in ops if op.results[0] not in held and _bends(op, varying))
    bent = reachable(bending, users) | following
    accesses = ops_named(program.body, "read", "gather", "scratch_load")
    indexing = reachable((index for op in accesses for index in op.operands), needs)
    return program, {
        op.results[0]: Jump(
            number,
            is_timed=following.isdisjoint(op.operands),
            is_linear=bent.isdisjoint(op.operands),
            is_lookup=op.results[0] in indexing,
            is_kink=seam_of(op) == KINK,
        )
        for number, op in enumerate(found)
    }


def varying_with(program: Program, names: Collection[str]) -> set[Hashable]:
    """Gives the floats and arrays that vary smoothly with some slots, while all choices hold."""
    flows = (flow for statement in walk(program.body) for flow in _smooth_flows(statement))
    return downstream(_loads(program, names), flows)


def _loads(program: Program, names: Collection[str]) -> list[Value]:
    loads = ops_named(program.body, "load")
    return [op.results[0] for op in loads if op.attribute and op.attribute[0] in names]


def _mark_extremes(builder: Builder, op: Op, operands: list[Value]) -> Sequence[Value] | None:
    """Marks a choice of the lesser or the greater of two numbers, however it was written."""
    test = builder.origin(operands[0]) if op.name == "select" else None
    if not test or test.name not in _COMPARISONS or {*test.operands} != {*operands[1:]}:
        return None
    condition = builder.op(test.name, *(at_seam(builder, KINK, x) for x in test.operands))
    return builder.copy(op, [condition, *operands[1:]])


def _smooth_flows(statement: Statement) -> Iterator[tuple[Hashable, Hashable]]:
    """Yields each float or array with one that varies smoothly with it."""
    match statement:
        case Op("scratch_store", (_, value), _, Scratch() as array):
            yield value, array
        case Op("scratch_load", _, (result,), Scratch() as array):
            yield array, result
        case Op("copysign", (size, _), (result,)):
            yield size, result
        case Op(name, operands, (result,)):
            if result.type.is_float and name not in _ROUNDINGS:
                yield from ((operand, result) for operand in operands)
        case _:
            yield from joins(statement)


def _chooses(op: Op, varying: Collection[Hashable]) -> bool:
    deciding = op.operands[1:] if op.name == "copysign" else op.operands
    is_test_for_inf = any(isinstance(x, Const) and math.isinf(x.value) for x in deciding)
    return op.name in CHOOSING and any(x in varying for x in deciding) and not is_test_for_inf


def _bends(op: Op, varying: Collection[Hashable]) -> bool:
    """Whether a result is not linear in its varying operands."""
    varies = [operand in varying for operand in op.operands]
    if op.name in ("mul", "fma"):
        return varies[0] and varies[1]
    return varies[1] if op.name == "div" else any(varies) and op.name not in _LINEAR
