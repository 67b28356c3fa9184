"""Rewrites that leave fewer reads of shared items. For one sample alone they change no bit."""

import itertools
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from hawk.ir import Const, Element, If, Loop, Op, Program, Region, Value, walk
from hawk.ir.builder import Builder
from hawk.ir.copier import Copier, rewrite
from hawk.ir.nodes import operands_of, regions_of
from hawk.passes.sharing.items import Item, accesses, is_effect, item_of
from hawk.passes.simplify import drop_dead_code

#: The operands that each operation adds to its result as they are.
_ADDENDS = {"add": (0, 1), "sub": (0,), "fma": (2,)}


def unfolded(program: Program, tables: Collection[str]) -> Program:
    """Writes an addition out as a read and a store, where the program also reads that item.

    So `if t[i] > 0: t[i] -= 1` is an update like any other.
    """
    ops = [*accesses(program.body, tables)]
    read = {item_of(op) for op in ops if op.name == "peek"}
    sums = {id(op) for op in ops if op.name == "atomic_add" and item_of(op) in read}

    def unfold(builder: Builder, op: Op, operands: list[Value]) -> list[Value] | None:
        if id(op) not in sums:
            return None
        *indices, change = operands
        old = builder.op("peek", *indices, type=change.type, attribute=op.attribute)
        builder.effect("write", *indices, builder.op("add", old, change), attribute=op.attribute)
        return [old]

    return rewrite(program, unfold) if sums else program


def forwarded(program: Program, tables: Collection[str]) -> Program:
    """Gives a read the value that its sample has read or stored there before.

    So `out[n[0]] = x; n[0] += 1` is one update of `n`, with no other sample's in between.
    """
    return _Forwarder(program, tables).program(program)


class _Forwarder(Copier):
    """Forwards stores to loads. `known` has the value of each item as the sample last saw it."""

    def __init__(self, program: Program, tables: Collection[str]) -> None:
        super().__init__()
        self.tables = tables
        self.known: dict[Item, Value] = {}
        #: The known items that were stored before some other item was changed.
        self.finished: set[Item] = set()
        self.stored: set[Item] = set()
        pairs = itertools.pairwise(accesses(program.body, tables))
        #: The reads that a store of their item follows at once.
        self.updates = {id(a) for a, b in pairs if b.name == "write" and item_of(a) == item_of(b)}

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if not isinstance(op.attribute, Element) or op.attribute.slot not in self.tables:
            return super().op(op, operands)
        item = item_of(op._replace(operands=tuple(operands)))
        if op.name == "peek":
            # A second update stays apart from the first, or both would overlap the one between.
            if item not in self.known or (item in self.finished and id(op) in self.updates):
                (self.known[item],) = super().op(op, operands)
                self.finished.discard(item)
                self.stored.discard(item)
            return [self.known[item]]
        self._forget([item])
        self.finished |= self.stored - {item}
        if op.name == "write":
            self.known[item] = operands[-1]
            self.stored.add(item)
            self.finished.discard(item)
        return super().op(op, operands)

    def _forget(self, changed: Sequence[Item]) -> None:
        kept = (pair for pair in self.known.items() if not any(map(pair[0].may_be, changed)))
        self.known = dict(kept)

    def _changed_in(self, statement: If | Loop) -> list[Item]:
        return [*map(item_of, filter(is_effect, accesses(Region((statement,), ()), self.tables)))]

    def region(self, region: Region) -> Region:
        before = dict(self.known)
        copy = super().region(region)
        self.known = before
        return copy

    def branch(self, branch: If) -> Sequence[Value]:
        results = super().branch(branch)
        self._forget(self._changed_in(branch))
        return results

    def loop(self, loop: Loop) -> Sequence[Value]:
        before, self.known = self.known, {}  # a loop may be there to read an item anew
        results = super().loop(loop)
        self.known = before
        self._forget(self._changed_in(loop))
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
    finder = _SumFinder(program, tables)
    finder.search(program.body, {})
    if not finder.sums:
        return program
    return drop_dead_code(_Accumulator(finder.sums, is_exact=is_exact).program(program))


class _SumFinder:
    """Finds the stores that only add to what was read from their item."""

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
        """Searches a region. `fresh` has this iteration's reads of unchanged items."""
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
        """Follows the addends of a stored value back, in search of a fresh read of its item."""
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
    """Writes each sum anew at its store, from -0.0 for an atomic, and else from a new read."""

    def __init__(self, sums: dict[int, _Sum], *, is_exact: bool) -> None:
        super().__init__()
        self.sums, self.is_exact = sums, is_exact

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if id(op) not in self.sums:
            return super().op(op, operands)
        (read, chain), indices, type = self.sums[id(op)], operands[:-1], operands[-1].type
        is_atomic = not self.is_exact or [link.name for link in chain] in (["add"], ["sub"])
        zero = Const(type, -0.0)  # adding to it changes no float, not even a zero
        self.values[read.results[0]] = zero if is_atomic else super().op(read, indices)[0]
        (total,) = self.inline(Region(tuple(chain), op.operands[-1:]))
        self.builder.location = op.location
        if not is_atomic:
            return super().op(op, [*indices, total])
        self.builder.op("atomic_add", *indices, total, type=type, attribute=op.attribute)
        return ()
