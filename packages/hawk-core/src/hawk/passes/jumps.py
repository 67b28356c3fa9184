"""Finds where a program's results jump with its variables, for a solver to hold and to land on.

A jump is an operation that makes a discrete choice of a float that varies. Those of `abs`, `min`,
`max` and `interp` are only kinks, and those of the library's linear algebra not even that. Their
operands are marked as at a `seam`. But a wave in time that is clamped, as in `max(0, sin(t))`, is
flat between its crests, which a step could skip unseen. So that kink always counts.

What decides a choice must be smooth along a step, and show its shape at a few points. So a kink
there counts as a jump, and so does what could make a narrow peak there: the foot of `exp(-x**2)` or
of `1 / (x**2 + c)` is flat, but the exponent and the divisor are plain parabolas.
"""

import enum
import functools
import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from hawk.ir import Const, Op, Program, Role, Scratch, Statement, Type, Value, walk
from hawk.ir.builder import Builder
from hawk.ir.copier import rewrite
from hawk.ir.dataflow import downstream, joins, reachable
from hawk.ir.nodes import ops_in, ops_named, slot_of
from hawk.ir.operations import Trait, having
from hawk.ir.seams import CHOOSING, COMPARISONS, EXTREME, KINK, ROUNDINGS, SMOOTH
from hawk.ir.terms import Term
from hawk.passes.simplify import drop_dead_code, needs_of

_LINEAR = "add", "sub", "neg", "convert", "select", "detach", "scratch_load", "seam"
_SATURATING = having(Trait.FLAT)


class JumpKind(enum.Enum):
    """What a jump does, which tells what a solver loses if it does not land on it."""

    GATE = "it is a comparison or decides one, and so may open for only a moment"
    LOOKUP = "it helps to choose an item of an array, so that no jump foretells the next"
    STAIR = "it rounds a number for arithmetic"
    KINK = "only the derivatives jump"
    EXPONENT = "it makes no choice, but is flat far from an operand of 0"
    DIVISOR = "it makes no choice, but is steep near a divisor of 0"


class Jump(NamedTuple):
    """One operation that jumps. In a loop it stands for all its instances."""

    #: Counts the program's jumps. Comparisons of the same two numbers, as in `sign`, share one.
    number: int
    kind: JumpKind
    #: Whether its operands vary with the time alone, and whether they do so linearly.
    is_timed: bool
    is_linear: bool

    @property
    def is_choice(self) -> bool:
        return self.kind not in (JumpKind.EXPONENT, JumpKind.DIVISOR)


def find_jumps(
    program: Program, time: str, state: Collection[str], *, gaps: int, with_kinks: bool
) -> tuple[Program, dict[Value, Jump]]:
    """Gives an equal program, and its jumps by their results. `time` and `state` name slots.

    The last so many results are `gaps`, whose signs decide something outside the program.
    """
    program = drop_dead_code(rewrite(program, _keep_floats))
    body, varying = program.body, _varying_with(program, [time, *state])
    needs = needs_of(body)
    needed = reachable([*body.yields, *(s.array for s in program.slots_of(Role.RESULT))], needs)
    ops = [op for op in ops_in(*body.statements) if op.results and op.results[0] in needed]
    seams: dict[Value, object] = {op.results[0]: op.attribute for op in ops if op.name == "seam"}
    switches: list[Op] = []
    kinks: list[Op] = []
    for op in (op for op in ops if _chooses(op, varying)):
        seam = next(
            (seams[x] for x in op.operands if x in seams), KINK if op.name == "abs" else None
        )
        if seam != SMOOTH:
            (kinks if seam else switches).append(op)

    def upstream(users: Iterator[Op], *others: Value) -> set[Hashable]:
        return reachable([*others, *(x for op in users for x in op.operands)], needs)

    extremes = (op for op in kinks if EXTREME in map(seams.get, op.operands))
    clamps = [op for op in extremes if not varying.issuperset(op.operands)]
    clamps = _of_waves(program, clamps, switches, state, varying)
    deciding = upstream(chain(switches, clamps), *body.yields[len(body.yields) - gaps :])
    gating = upstream(op for op in switches if op.name in COMPARISONS)
    indexing = upstream(ops_named(body, "read", "gather", "scratch_load"))
    kinds: dict[Value, JumpKind] = {}
    for op in (*switches, *(op for op in kinks if op.results[0] in deciding)):
        is_stair = op.name in (*ROUNDINGS, "mod", "fmod") and op.results[0] not in gating
        kind = JumpKind.STAIR if is_stair else JumpKind.GATE
        kinds[op.results[0]] = JumpKind.LOOKUP if op.results[0] in indexing else kind
    for op in kinks if with_kinks else clamps:
        kinds.setdefault(op.results[0], JumpKind.KINK)
    following, bent = _dependents(program, state, varying, kinds)
    for op in ops:
        if op.results[0] in deciding and peak_operand(op, op.operands) in varying:
            kinds[op.results[0]] = JumpKind.EXPONENT if op.name in _SATURATING else JumpKind.DIVISOR
    numbers: dict[Hashable, int] = {}

    def number(op: Op) -> int:
        key = frozenset(op.operands) if op.name in COMPARISONS else op.results[0]
        return numbers.setdefault(key, len(numbers))

    return program, {
        op.results[0]: Jump(
            number(op),
            kinds[op.results[0]],
            is_timed=following.isdisjoint(op.operands),
            is_linear=bent.isdisjoint(op.operands),
        )
        for op in ops
        if op.results[0] in kinds
    }


def dependence(
    program: Program, time: str, state: Collection[str], jumps: Collection[Value]
) -> tuple[set[Hashable], set[Hashable]]:
    """Gives what varies with the time alone, and what is not linear in it, while jumps are held."""
    varying = _varying_with(program, [time, *state])
    following, bent = _dependents(program, state, varying, jumps)
    return varying - following, bent


def peak_operand(op: Op, operands: Sequence[Value]) -> Value | None:
    """Picks from an operation's operands, or their copies, its exponent or its divisor."""
    power = op.operands[-1] if op.name == "power" else None
    if op.name in _SATURATING or (isinstance(power, Const) and power.value < 0):
        return operands[0]
    return operands[1] if op.name == "div" else None


def _of_waves(
    program: Program,
    clamps: Sequence[Op],
    switches: Sequence[Op],
    state: Collection[str],
    varying: Collection[Hashable],
) -> list[Op]:
    """Picks the clamps of what follows the time alone, and may turn back. A ramp never does."""
    held = {op.results[0] for op in (*switches, *clamps)}
    following, bent = _dependents(program, state, varying, held)
    timed = (op for op in clamps if following.isdisjoint(op.operands))
    return [op for op in timed if not bent.isdisjoint(op.operands)]


def _dependents(
    program: Program, state: Collection[str], varying: Collection[Hashable], held: Collection[Value]
) -> tuple[set[Hashable], set[Hashable]]:
    """Gives what follows the state, and what is not linear in time, while some choices are held."""
    ops = [op for op in ops_in(*program.body.statements) if op.results]
    fixed = {op.results[0] for op in ops if op.name in (*COMPARISONS, *ROUNDINGS)} & {*held}
    users = defaultdict(list)
    for value, sources in needs_of(program.body).items():
        for source in () if value in fixed else sources:
            users[source].append(value)
    following = reachable(_loads(program, state), users)
    bending = (op.results[0] for op in ops if op.results[0] not in held and _bends(op, varying))
    return following, reachable(bending, users) | following


def _varying_with(program: Program, names: Collection[str]) -> set[Hashable]:
    """Gives the floats and arrays that vary smoothly with some slots, while all choices hold."""
    flows = (flow for statement in walk(program.body) for flow in _smooth_flows(statement))
    return downstream(_loads(program, names), flows)


def _loads(program: Program, names: Collection[str]) -> list[Value]:
    loads = ops_named(program.body, "load", "scratch_load")
    return [op.results[0] for op in loads if slot_of(op) in names]


def _keep_floats(builder: Builder, op: Op, operands: list[Value]) -> Sequence[Value] | None:
    """Ties `float(int(x))` to the rounded float, so that it can have a mean slope."""
    if op.name != "convert" or operands[0].type is not Type.I64 or not op.results[0].type.is_float:
        return None

    def floated(value: Value) -> Value:
        return builder.op("convert", value, type=op.results[0].type)

    @functools.cache
    def twin(integer: Value) -> Value | None:
        """Does in floats the arithmetic that gives an integer, if that starts from a rounding."""
        made = builder.origin(integer)
        if made and made.name == "convert":
            rounded = builder.origin(made.operands[0])
            is_stair = rounded and rounded.name in ROUNDINGS and made.operands[0].type.is_float
            return floated(made.operands[0]) if is_stair else None
        if not made or made.name not in ("neg", "add", "sub", "mul"):
            return None
        if not any(map(twin, made.operands)):
            return None
        return builder.op(made.name, *(twin(x) or floated(x) for x in made.operands))

    if (smooth := twin(operands[0])) is None:
        return None
    return [Term(builder, floated(operands[0])).surrogate(Term(builder, smooth)).value]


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
            if result.type.is_float and name not in ROUNDINGS:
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
