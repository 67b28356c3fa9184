"""Activity analysis: finds what varies with a derivative's inputs. Nothing else needs a rule."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from hawk.ir import Element, Op, Program, Row, Scratch, Statement, Value, walk
from hawk.ir.dataflow import downstream, joins
from hawk.ir.operations import OPERATIONS, Category


class Changes(NamedTuple):
    """Whatever the program itself puts in a table or a series."""

    slot: str


Carrier = Value | Scratch | Changes


def varied(program: Program, inputs: Collection[str]) -> set[Carrier]:
    """Gives the floats, and the arrays of them, that change smoothly with these slots."""
    edges = (
        (source, target)
        for statement in walk(program.body)
        for source, target in _flows(statement)
        if isinstance(target, Scratch | Changes) or target.type.is_float
    )
    return {item for item in downstream(inputs, edges) if not isinstance(item, str)}


def smooth_operands(op: Op) -> Sequence[Value]:
    """Gives the operands towards which an operation's result may have a slope."""
    if op.name in ("select", "detach"):
        return op.operands[1:]
    return [*itertools.compress(op.operands, OPERATIONS[op.name].slopes)]


def _flows(statement: Statement) -> Iterator[tuple[Carrier | str, Carrier]]:
    """Yields each source of a statement, which may be a slot's name, with what it varies."""
    match statement:
        case Op("load" | "read", _, (result,), Row(slot) | Element(slot)):
            yield slot, result
        case Op(name, operands, results, Element(slot)):
            if results:
                yield from ((slot, results[0]), (Changes(slot), results[0]))
            if OPERATIONS[name].category is Category.EFFECT:
                yield operands[-1], Changes(slot)
        case Op("scratch_load", _, (result,), Scratch() as array):
            yield array.slot or array, result
        case Op("scratch_store", (_, value), _, Scratch() as array):
            yield value, Changes(array.slot) if array.slot else array
        case Op(_, _, (result,)):
            yield from ((operand, result) for operand in smooth_operands(statement))
        case _:
            yield from joins(statement)
