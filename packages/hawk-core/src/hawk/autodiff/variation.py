"""Finds what varies with the inputs of a derivative. Nothing else needs one of its own."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from hawk.ir.nodes import Element, If, Loop, Op, Program, Row, Scratch, Statement, Value, walk
from hawk.ir.operations import OPERATIONS, Category


class Changes(NamedTuple):
    """Whatever the program itself puts in a table or a series."""

    slot: str


Carrier = Value | Scratch | Changes


def varied(program: Program, inputs: Collection[str]) -> set[Carrier]:
    """The floats, and the arrays of them, that change smoothly with these slots."""
    users: dict[Carrier | str, list[Carrier]] = defaultdict(list)
    for statement in walk(program.body):
        for source, target in _flows(statement):
            if isinstance(target, Scratch | Changes) or target.type.is_float:
                users[source].append(target)
    found: set[Carrier] = set()
    pending = [user for name in inputs for user in users[name]]
    while pending:
        if (item := pending.pop()) not in found:
            found.add(item)
            pending += users[item]
    return found


def _flows(statement: Statement) -> Iterator[tuple[Carrier | str, Carrier]]:
    match statement:
        case Op("load" | "read", _, (result,), Row(slot) | Element(slot)):
            yield slot, result
        case Op(name, operands, results, Element(slot)):
            yield from ((source, result) for source in (slot, Changes(slot)) for result in results)
            if OPERATIONS[name].category is Category.EFFECT:
                yield operands[-1], Changes(slot)
        case Op(_, operands, results, Scratch() as array):
            yield (array, results[0]) if results else (operands[1], array)
        case Op("select" | "detach", operands, (result,)):
            yield from ((operand, result) for operand in operands[1:])
        case Op(name, operands, (result,)):
            slopes = zip(operands, OPERATIONS[name].slopes, strict=False)
            yield from ((operand, result) for operand, slope in slopes if slope)
        case If(_, then, otherwise, results):
            yield from zip(then.yields + otherwise.yields, results * 2, strict=True)
        case Loop(_, initial, (_, *carried), body, (_, *finals)):
            yield from zip(initial + body.yields[1:], carried * 2, strict=True)
            yield from zip(carried, finals, strict=True)
