"""The items of tables that operations use, and what a compile can tell about their identity."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from hawk.ir import Const, Element, Op, Program, Region, Role, Value, ops_named
from hawk.ir.nodes import ops_in
from hawk.ir.operations import OPERATIONS, Category
from hawk.passes.draws import invariant_values
from hawk.passes.hoist import is_per_sample


class Item(NamedTuple):
    """One number in a table or a series. Items that are equal are the same at run time."""

    element: Element
    indices: tuple[Value, ...]

    def may_be(self, other: "Item") -> bool:
        """Tells whether the two could be the same number at run time."""
        return self.element == other.element and not any(
            isinstance(a, Const) and isinstance(b, Const) and a != b
            for a, b in zip(self.indices, other.indices, strict=True)
        )


def item_of(op: Op) -> Item:
    """Gives the item that an operation reads or changes."""
    assert isinstance(op.attribute, Element)
    values = len(OPERATIONS[op.name].rule.operands or ())
    return Item(op.attribute, op.operands[: len(op.operands) - values])


def table_of(op: Op) -> str:
    """Gives the name of the table or the series that an operation reads or changes."""
    return item_of(op).element.slot


def accesses(region: Region, tables: Collection[str]) -> Iterator[Op]:
    """Yields the operations that read or change an item of these tables."""
    for op in ops_in(*region.statements):
        if isinstance(op.attribute, Element) and op.attribute.slot in tables:
            yield op


def is_effect(op: Op) -> bool:
    """Tells whether it changes memory or prints. A check changes nothing, and may be made twice."""
    return OPERATIONS[op.name].category is Category.EFFECT and op.name != "check"


def contended_tables(program: Program) -> set[str]:
    """Gives the tables of which two samples may change the same item."""
    tables = {slot.name for slot in program.slots_of(Role.MUTABLE_TABLE)}
    private = _PrivateIndices(program)
    own: dict[str, list[set[object]]] = defaultdict(list)
    for op in filter(is_effect, accesses(program.body, tables)):
        own[table_of(op)].append(private.among(item_of(op).indices))
    return {table for table, found in own.items() if not set.intersection(*found)}


class _PrivateIndices:
    """Finds the indices that no two samples share, such as `2 * sample_index() + 1`."""

    def __init__(self, program: Program) -> None:
        self._uniform, self._invariant = uniform_values(program), invariant_values(program.body)
        self._own: set[Value] = set()
        #: The quotients and remainders of those, each with its dividend and divisor.
        self._parts: dict[Value, tuple[object, ...]] = {}
        for op in ops_named(program.body, "sample", "add", "sub", "mul", "floordiv", "mod"):
            if op.name == "sample" or self._keeps_apart(op):
                self._own.update(op.results)
            elif op.name in ("floordiv", "mod") and self._is_own_and_uniform(*op.operands):
                self._parts[op.results[0]] = op.name, *map(self._canonical, op.operands)

    def _canonical(self, value: Value) -> Value:
        return self._invariant.get(value, value)

    def _is_own_and_uniform(self, a: Value, b: Value) -> bool:
        return a in self._own and (isinstance(b, Const) or b in self._uniform)

    def _keeps_apart(self, op: Op) -> bool:
        """Tells whether an operation makes another private index of one."""
        a, b = op.operands
        if op.name == "mul":  # a small factor cannot wrap the samples of a launch onto each other
            return a in self._own and isinstance(b, Const) and 0 < abs(b.value) < 1 << 15
        is_shifted = self._is_own_and_uniform(a, b) or self._is_own_and_uniform(b, a)
        return op.name in ("add", "sub") and is_shifted

    def among(self, indices: Sequence[Value]) -> set[object]:
        """Gives each way in which these indices together tell their sample."""
        found: set[object] = {
            (k, self._canonical(i)) for k, i in enumerate(indices) if i in self._own
        }
        parts = tuple(self._parts.get(index, ()) for index in indices)
        if len(parts) == 2 and all(parts) and parts[0] != parts[1] and parts[0][1:] == parts[1][1:]:
            found.add(parts)
        return found


def uniform_values(program: Program) -> set[Value]:
    """Gives the results of operations that are sure to be the same in all samples."""
    shared = {slot.name for slot in program.slots if slot.role.is_shared}
    found: set[Value] = set()
    for op in ops_in(*program.body.statements):
        if not OPERATIONS[op.name].is_pure or is_per_sample(op, shared):
            continue
        if all(isinstance(operand, Const) or operand in found for operand in op.operands):
            found.update(op.results)
    return found


def uniform_tables(program: Program, stores: Iterable[Sequence[Op]]) -> set[str]:
    """Gives the tables in which all these stores, in all samples, put one and the same value.

    Each store is the writes of its components. The samples' order cannot show in such a table.
    """
    uniform, stored = uniform_values(program), defaultdict[str, set[object]](set)
    for writes in stores:
        values = tuple(op.operands[-1] for op in writes)
        is_uniform = all(isinstance(value, Const) or value in uniform for value in values)
        stored[table_of(writes[0])].add(values if is_uniform else None)
    return {table for table, values in stored.items() if len(values) == 1 and None not in values}
