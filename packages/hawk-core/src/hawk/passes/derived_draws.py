"""Tells whether one kernel's random numbers are meant to be another's, as a derivative's are."""

import enum
from collections.abc import Collection, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from hawk.definition import Definition, Lineage
from hawk.ir import Const, Program, Value, ops_named, to_text
from hawk.ir.nodes import Location
from hawk.passes.draws import stream_keys


class DrawRelation(enum.Enum):
    """How the draws of one kernel relate to those of a second."""

    NONE = "they draw apart"
    DERIVED = "the first is a derivative of the second"
    UNCLEAR = "the first holds a derivative of code that draws in the second, but is none of it"


class _Lines(NamedTuple):
    """The lines at which a kernel draws, and those at which only a derivative in it does."""

    drawn: frozenset[Location | None]
    derived: frozenset[Location | None]


def draw_relation(derivative: Definition, value: Definition) -> DrawRelation:
    """Tells whether `derivative` is meant to repeat the draws of `value`."""
    own, other = Lineage.of(derivative), Lineage.of(value)
    depth = len(other.steps)
    goes_further = len(own.steps) > depth and own.steps[:depth] == other.steps
    if goes_further and own.original and other.original and _is_same(own.original, other.original):
        return DrawRelation.DERIVED
    lines = _lines(derivative.program).derived & _lines(value.program).drawn
    return DrawRelation.UNCLEAR if lines else DrawRelation.NONE


def lowest_order(values: Sequence[Definition]) -> list[int]:
    """Gives the places of the kernels that have been differentiated the fewest times."""
    depths = [len(Lineage.of(value).steps) for value in values]
    return [place for place, depth in enumerate(depths) if depth == min(depths)]


def are_distinct_seeds(a: Collection[Value | None], b: Collection[Value | None]) -> bool:
    """Tells whether two kernels' seeds are all constants, and none is in both."""
    return all(isinstance(seed, Const) for seed in (*a, *b)) and {*a}.isdisjoint(b)


def _is_same(a: Program, b: Program) -> bool:
    """Compares two programs by their text, since pickling or loading makes a new object."""
    return a is b or to_text(a, locations=False) == to_text(b, locations=False)


_known: WeakKeyDictionary[Program, _Lines] = WeakKeyDictionary()


def _lines(program: Program) -> _Lines:
    if program not in _known:
        drawn = frozenset(op.location for op in ops_named(program.body, "draw"))
        derived = frozenset(op.location for op in stream_keys(program.body)) - drawn - {None}
        _known[program] = _Lines(drawn, derived)
    return _known[program]
