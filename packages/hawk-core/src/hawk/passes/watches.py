"""Marks and finds the look-ups in which a solver's step could pass over a narrow pulse.

A watch is code beside a look-up that measures the table's roughness between two bounds, and whose
results nothing uses. As written, both bounds are the place of the look-up. A solver makes a copy in
which they are the ends of a step's way through the table, and in which the roughness counts.
"""

import enum
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from hawk.ir import Array, Const, Op, Program, Type, Value
from hawk.ir.builder import Builder
from hawk.ir.copier import rewrite
from hawk.ir.nodes import ops_named
from hawk.passes.jumps import Jump, JumpKind, dependence, find_jumps
from hawk.passes.simplify import drop_dead_code

_PEAK, _EVEN = ("peak",), "even "
#: To go through so few points costs little, however smooth they are.
_FEW = 256
#: A stretch is quiet if it bends by no more than this share of the one that bends most.
_QUIET = 1 / 32


class Part(enum.Enum):
    """The operations of a watch. A bound's value is the attribute of its `seam`."""

    LOW = ("low",)
    HIGH = ("high",)
    EVENNESS = (_EVEN,)
    #: Its operands are the look-up's value, the greatest deviation, and the mean size of those.
    RESULT = ()


class Watches(NamedTuple):
    """A program whose only watches are those of look-ups by the time."""

    program: Program
    #: The choices that a step holds, and the parts of the watches.
    jumps: dict[Value, Jump]
    parts: dict[Value, Part]
    #: The slots of the points and the values of those that look up whole shared tables.
    tables: frozenset[tuple[str, ...]]


def bounds_at(builder: Builder, place: Value) -> list[Value]:
    """Writes the two bounds of a watch."""
    fixed = builder.op("detach", place, type=place.type)
    return [builder.op("seam", fixed, attribute=part.value) for part in (Part.LOW, Part.HIGH)]


def evenness_of(builder: Builder, points: str, values: str) -> Value:
    """Writes a 0, which a solver makes 1 if the tables in these slots pass `is_even`."""
    return builder.op("seam", Const(Type.FLOAT, 0), attribute=(f"{_EVEN}{points} {values}",))


def watched(builder: Builder, value: Value, peak: Value, mean: Value, low: Value) -> Value:
    """Gives a look-up's value, tied to what its watch has measured from the bound `low`."""
    peak = builder.op("seam", peak, attribute=_PEAK)
    place = builder.op("convert", low, type=value.type) if low.type is not value.type else low
    tied = builder.op("detach", value, peak, mean, place, type=value.type)
    return builder.op("surrogate", tied, value)


def without_watches(program: Program, but: Collection[Value] = ()) -> Program:
    """Gives an equal program with no watches, `but` for those with some results."""
    dropped = _results(program).keys() - but
    if not dropped:
        return program

    def plain(_: Builder, op: Op, operands: list[Value]) -> Sequence[Value] | None:
        return operands[1:] if op.name == "surrogate" and op.operands[0] in dropped else None

    return drop_dead_code(rewrite(program, plain))


def find_watches(program: Program, time: str, state: Collection[str]) -> Watches | None:
    """Finds the watches whose places follow the time alone. `time` and `state` name slots."""
    if not _results(program):
        return None
    program, jumps = find_jumps(program, time, state, gaps=0, with_kinks=False)
    timed, _ = dependence(program, time, state, jumps)
    kept = [result for result, op in _results(program).items() if op.operands[-1] in timed]
    if not kept:
        return None

    program, jumps = find_jumps(
        without_watches(program, kept), time, state, gaps=0, with_kinks=False
    )
    _, bent = dependence(program, time, state, jumps)
    parts = dict.fromkeys(_results(program), Part.RESULT)
    tables: set[tuple[str, ...]] = set()
    for op in ops_named(program.body, "seam"):
        match op.attribute:
            case Part.LOW.value | Part.HIGH.value:
                parts[op.results[0]] = Part(op.attribute)
            case (str(text),) if text.startswith(_EVEN):
                parts[op.results[0]] = Part.EVENNESS
                tables.add((*text.removeprefix(_EVEN).split(" "),))
    met = {value: jump for value, jump in jumps.items() if jump.is_choice}
    met |= {x: Jump(0, JumpKind.KINK, is_timed=True, is_linear=x not in bent) for x in parts}
    return Watches(program, met, parts, frozenset(tables))


def is_even(points: Array, values: Array) -> bool:
    """Whether a long table hides no pulse: no busy stretch of it lies by a longer quiet one."""
    if len(points) <= _FEW or len(values) != len(points) or points.ndim > 1:
        return False
    with np.errstate(all="ignore"):
        widths = abs(np.diff(points.astype(float)))[:, None]
        slopes = np.diff(values.astype(float).reshape(len(points), -1), axis=0) / widths
        shares = widths[:-1] + widths[1:]
        bends = abs(np.diff(slopes, axis=0)) / shares
    if not np.isfinite(bends).all():
        return False
    for is_quiet in (bends <= _QUIET * bends.max(0)).T:
        starts = np.r_[0, np.flatnonzero(np.diff(is_quiet)) + 1]
        lengths = np.add.reduceat(shares[:, 0], starts)
        if np.any(np.where(is_quiet[starts[1:]], 1, -1) * np.diff(lengths) > 0):
            return False
    return True


def _results(program: Program) -> dict[Value, Op]:
    peaks = {op.results[0] for op in ops_named(program.body, "seam") if op.attribute == _PEAK}
    detaching = ops_named(program.body, "detach")
    return {op.results[0]: op for op in detaching if not peaks.isdisjoint(op.operands)}
