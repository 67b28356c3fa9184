"""Rewrites that leave fewer reads of shared items. For one sample alone they change no bit."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from hawk.ir.copier import Copier
from hawk.ir.nodes import (
    Const,
    Element,
    If,
    Loop,
    Op,
    Program,
    Region,
    Value,
    operands_of,
    regions_of,
    walk,
)
from hawk.passes.sharing.items import Item, accesses, is_effect, item_of
from hawk.passes.simplify import drop_dead_code

#: The operands that each operation adds to its result as they are.
_ADDENDS = {"add": (0, 1), "sub": (0,), "fma": (2,)}


def forwarded(program: Program, tables: Collection[str]) -> Program:
    """Gives a read the value that its sample has just read or stored there.

    So `t[i] = t[i] + 1; ticket = t[i]` is one update, with no other sample's in between.
    """
    return _Forwarder(tables).program(program)


class _Forwarder(Copier):
    def __init__(self, tables: Collection[str]) -> None:
        super().__init__()
        self.tables = tables
        self.known: dict[Item, Value] = {}

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if not isinstance(op.attribute, Element) or op.attribute.slot not in self.tables:
            return super().op(op, operands)
        item = item_of(op._replace(operands=tuple(operands)))
        if op.name == "peek":
            if item not in self.known:
                (self.known[item],) = super().op(op, operands)
            return [self.known[item]]
        # A change of another item ends the update of this one.
        self.known = {item: operands[-1]} if op.name == "write" else {}
        return super().op(op, operands)

    def region(self, region: Region) -> Region:
        before = dict(self.known)
        copy = super().region(region)
        self.known = before
        return copy

    def branch(self, branch: If) -> Sequence[Value]:
        results = super().branch(branch)
        if any(map(is_effect, accesses(Region((branch,), ()), self.tables))):
            self.known = {}
        return results

    def loop(self, loop: Loop) -> Sequence[Value]:
        self.known = {}  # a loop may be there to read an item anew
        results = super().loop(loop)
        self.known = {}
        return results


class _Sum(NamedTuple):
    """A read, and the operations by which a store of the same item adds to what that gave."""

    read: Op
    chain: list[Op]


def accumulated(program: Program, tables: Collection[str], *, is_exact: bool = True) -> Program:
    """Turns `t[i] = t[i] + x` into an atomic addition, where nothing else uses the old value.

    A longer sum, or one with an fma, would round otherwise. If it `is_exact`, that only moves its
    read to just before its store, out of the way of other updates.
    """
    finder = _Finder(program, tables)
    finder.search(program.body, {})
    if not finder.sums:
        return program
    return drop_dead_code(_Accumulator(finder.sums, is_exact=is_exact).program(program))


class _Finder:
    def __init__(self, program: Program, tables: Collection[str]) -> None:
        self.tables = tables
        self.origins: dict[Value, Op] = {}
        self.uses = Counter(program.body.yields)
        for statement in walk(program.body):
            self.uses.update(operands_of(statement))
            self.uses.update(value for region in regions_of(statement) for value in region.yields)
            if isinstance(statement, Op):
                self.origins.update(dict.fromkeys(statement.results, statement))
        #: By the `id` of the store.
        self.sums: dict[int, _Sum] = {}

    def search(self, region: Region, fresh: dict[Value, Op]) -> None:
        """`fresh` has the reads of this turn whose items the sample has not changed since."""
        for statement in region.statements:
            if not isinstance(statement, Op):
                for inner in regions_of(statement):
                    self.search(inner, dict(fresh) if isinstance(statement, If) else {})
            for op in accesses(Region((statement,), ()), self.tables):
                if op is statement and op.name == "peek":
                    fresh[op.results[0]] = op
                elif op is statement and op.name == "write":
                    self._note(op, fresh)
                if is_effect(op):
                    item = item_of(op)
                    fresh = {v: read for v, read in fresh.items() if not item_of(read).may_be(item)}

    def _note(self, store: Op, fresh: dict[Value, Op]) -> None:
        pending: list[tuple[Value, list[Op]]] = [(store.operands[-1], [])]
        while pending:
            value, chain = pending.pop()
            if self.uses[value] > 1 or value not in self.origins:
                continue
            op = self.origins[value]
            if chain and value in fresh and item_of(op) == item_of(store):
                self.sums[id(store)] = _Sum(op, chain)
                return
            pending += [(op.operands[i], [op, *chain]) for i in _ADDENDS.get(op.name, ())]


class _Accumulator(Copier):
    def __init__(self, sums: dict[int, _Sum], *, is_exact: bool) -> None:
        super().__init__()
        self.sums, self.is_exact = sums, is_exact

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if id(op) not in self.sums:
            return super().op(op, operands)
        (read, chain), indices, type = self.sums[id(op)], operands[:-1], operands[-1].type
        is_atomic = not self.is_exact or [link.name for link in chain] in (["add"], ["sub"])
        # Adding to -0.0 changes no float, not even a zero.
        start = (
            [Const(type, -0.0 if type.is_float else 0)] if is_atomic else super().op(read, indices)
        )
        self.values.update(zip(read.results, start, strict=True))
        (total,) = self.inline(Region(tuple(chain), op.operands[-1:]))
        self.builder.location = op.location
        if not is_atomic:
            return super().op(op, [*indices, total])
        self.builder.op("atomic_add", *indices, total, type=type, attribute=op.attribute)
        return ()
