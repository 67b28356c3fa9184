"""The items of tables that operations use, and what a compile can tell about their identity."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from hawk.ir.nodes import Const, Element, Op, Program, Region, Role, Row, Value, ops_named, walk
from hawk.ir.operations import OPERATIONS, Kind


class Item(NamedTuple):
    """One number in a table or a series. Items that are equal are the same at run time."""

    element: Element
    indices: tuple[Value, ...]

    def may_be(self, other: "Item") -> bool:
        return self.element == other.element and not any(
            isinstance(a, Const) and isinstance(b, Const) and a != b
            for a, b in zip(self.indices, other.indices, strict=True)
        )


def item_of(op: Op) -> Item:
    assert isinstance(op.attribute, Element)
    values = len(OPERATIONS[op.name].rule.operands or ())
    return Item(op.attribute, op.operands[: len(op.operands) - values])


def accesses(region: Region, tables: Collection[str]) -> Iterator[Op]:
    """Yields the operations that read or change an item of these tables."""
    for op in walk(region):
        if isinstance(op, Op) and isinstance(op.attribute, Element) and op.attribute.slot in tables:
            yield op


def is_effect(op: Op) -> bool:
    """Whether it changes memory or prints. A check changes nothing, and may be made twice."""
    return OPERATIONS[op.name].kind is Kind.EFFECT and op.name != "check"


def contended_tables(program: Program) -> set[str]:
    """Gives the tables of which two samples may change the same item."""
    tables = {slot.name for slot in program.slots_of(Role.MUTABLE_TABLE)}
    if not tables:
        return set()
    samples = {op.results[0] for op in ops_named(program.body, "sample")}
    own_axes: dict[str, list[set[int]]] = defaultdict(list)
    for op in filter(is_effect, accesses(program.body, tables)):
        element, indices = item_of(op)
        own_axes[element.slot].append({axis for axis, i in enumerate(indices) if i in samples})
    return {table for table, axes in own_axes.items() if not set.intersection(*axes)}


def uniform_values(program: Program) -> set[Value]:
    """Gives the results of operations that are sure to be the same in all samples."""
    shared = {slot.name for slot in program.slots if slot.role.is_shared}
    found: set[Value] = set()
    for op in walk(program.body):
        if not isinstance(op, Op) or not OPERATIONS[op.name].is_pure or op.name == "sample":
            continue
        if isinstance(op.attribute, Row | Element) and op.attribute.slot not in shared:
            continue
        if all(isinstance(operand, Const) or operand in found for operand in op.operands):
            found.update(op.results)
    return found
