"""Finds the updates of shared items, and decides which of them a retry can make indivisible."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from hawk.ir import If, Op, Program, Region, Role
from hawk.ir.nodes import regions_of
from hawk.passes.sharing.dependences import Dependences
from hawk.passes.sharing.items import Item, accesses, is_effect, item_of, table_of, uniform_tables
from hawk.passes.sharing.sections import Section

#: A statement's place: its index in a region, and before that the same for each statement around
#: it, with the number of that one's region. Their order is the program's.
_Path = tuple[int, ...]


class _Update(NamedTuple):
    """A store, and the reads that must be one step with it."""

    store: Op
    reads: list[Op]
    #: Whether a read that may be of its item does no more than decide that it happens.
    is_doubtful: bool = False


class Updates:
    """The updates of a program's contended tables.

    `sections` are the retries to make. They are complete only if no table is `unprotected`.
    """

    def __init__(self, program: Program, tables: set[str]) -> None:
        self._program, self._tables = program, tables
        self._shared = {slot.name for slot in program.slots_of(Role.MUTABLE_TABLE)}
        self._reads = [op for op in accesses(program.body, tables) if op.name == "peek"]
        self._stores = [op for op in accesses(program.body, tables) if op.name == "write"]
        dependences = partial(Dependences, program.body, self._reads, self._shared)
        self._any = dependences(control=True, carried=False)
        self._data = dependences(control=False, carried=True)
        #: The tables in which the order of the stores cannot show.
        self._uniform = uniform_tables(program, ([store] for store in self._stores))
        self._paths: dict[int, _Path] = {}
        self._regions: dict[_Path, Region] = {}
        #: By the `id` of a store, the read of its item that it follows in the same iteration.
        self._latest: dict[int, Op] = {}
        self._index(program.body, (), {})

        updates = [update for update in map(self._update, self._stores) if update.reads]
        self.sections: list[Section] = []
        self.unprotected = {*self._coupled(updates), *self._self_placed()}
        if self.unprotected:
            return
        for group in self._overlapping(updates):
            if section := self._section(group):
                self.sections.append(section)
                continue
            changed = {table_of(update.store) for update in group}
            is_doubtful = all(update.is_doubtful for update in group)
            self.unprotected |= changed - self._uniform if is_doubtful else changed

    def _index(self, region: Region, path: _Path, latest: dict[Item, Op]) -> None:
        """Notes each statement's path, and the read that each store follows."""
        self._regions[path] = region
        for index, statement in enumerate(region.statements):
            self._paths[id(statement)] = (*path, index)
            for number, inner in enumerate(regions_of(statement)):
                visible = dict(latest) if isinstance(statement, If) else {}
                self._index(inner, (*path, index, number), visible)
            for op in accesses(Region((statement,), ()), self._tables):
                if op is statement and op.name == "peek":
                    latest[item_of(op)] = op
                elif is_effect(op) and (read := latest.pop(item_of(op), None)):
                    self._latest.setdefault(id(op), read)

    def _among(self, mask: int) -> list[Op]:
        """Gives the reads whose bits are set."""
        return [read for place, read in enumerate(self._reads) if mask >> place & 1]

    def _update(self, store: Op) -> _Update:
        """Gives a store with the reads of its item, or of what may be that, on which it depends."""
        item, value, here = item_of(store), store.operands[-1], self._paths[id(store)]
        causes = self._among(self._any.of(value) | self._any.of_running(store))
        causes = [read for read in causes if self._paths[id(read)] < here]
        reads = [read for read in causes if item_of(read) == item]
        if id(store) in self._latest:
            reads.append(self._latest[id(store)])
        if reads:
            return _Update(store, reads)
        reads = [read for read in causes if item_of(read).may_be(item)]
        is_computed = any(self._data.of(value) & self._data.bit(read) for read in reads)
        return _Update(store, reads, is_doubtful=not is_computed)

    def _coupled(self, updates: list[_Update]) -> Iterator[str]:
        """Yields the table of each store that depends on the update of another item."""
        updated = {id(update.store) for update in updates}
        readers: dict[int, list[Op]] = {}
        for store, reads, is_doubtful in updates:
            if not is_doubtful:
                for read in reads:
                    readers.setdefault(id(read), []).append(store)
        for store in self._stores:
            item, is_update = item_of(store), id(store) in updated
            others = (
                other
                for read in self._among(self._any.of(*store.operands) | self._any.of_running(store))
                for other in readers.get(id(read), ())
                if item_of(other) != item and not self._are_exclusive(store, other)
            )
            is_chained = any(
                self._share_a_loop(read, store)
                and (id(read) in readers or (not is_update and item_of(read).may_be(item)))
                for read in self._among(self._data.of(store.operands[-1]) >> self._data.earlier)
            )
            # Two samples may have read the same place from a table that they go on to change.
            is_placed = not is_update and bool(self._any.of(*item.indices))
            can_show = is_update or table_of(store) not in self._uniform
            if can_show and (any(others) or is_chained or is_placed):
                yield table_of(store)

    def _self_placed(self) -> Iterator[str]:
        """Yields each table that is added to at a place which its own items have chosen."""
        for op in accesses(self._program.body, self._tables):
            item = item_of(op)
            reads = self._among(self._any.of(*item.indices))
            if op.name == "atomic_add" and any(item_of(read).may_be(item) for read in reads):
                yield table_of(op)

    def _share_a_loop(self, read: Op, store: Op) -> bool:
        """Tells whether the innermost loop around a read is also around a store."""
        path = self._paths[id(read)]
        loops = [end for end in range(2, len(path), 2) if not self._is_branch(path[:end])]
        return bool(loops) and self._paths[id(store)][: loops[-1]] == path[: loops[-1]]

    def _is_branch(self, region: _Path) -> bool:
        return isinstance(self._regions[region[:-2]].statements[region[-2]], If)

    def _are_exclusive(self, a: Op, b: Op) -> bool:
        """Tells whether they are on the two sides of one branch."""
        return _common(self._paths[id(a)], self._paths[id(b)]) % 2 == 1

    def _extent(self, update: _Update) -> tuple[_Path, _Path]:
        """Gives an update's first and last statement, in the innermost region that has both."""
        first, last = min(self._paths[id(op)] for op in update.reads), self._paths[id(update.store)]
        depth = _common(first, last) // 2 * 2 + 1
        return first[:depth], last[:depth]

    def _overlapping(self, updates: list[_Update]) -> list[list[_Update]]:
        """Groups the updates whose extents overlap."""
        groups: list[list[_Update]] = []
        end: _Path = ()
        for update in sorted(updates, key=self._extent):
            first, last = self._extent(update)
            if not groups or first[: len(end)] > end:
                groups.append([])
                end = last
            groups[-1].append(update)
            end = max(end, last[: len(end)])
        return groups

    def _section(self, group: list[_Update]) -> Section | None:
        """Gives the retry for updates that overlap, if a run changes at most one of their items."""
        first = self._extent(group[0])[0]
        stop = max(self._paths[id(update.store)][len(first) - 1] for update in group) + 1
        for (a, *_), (b, *_) in itertools.combinations(group, 2):
            if item_of(a) != item_of(b) and not self._are_exclusive(a, b):
                return None
        if len({item_of(update.store) for update in group}) > 1:
            for update in group:  # a loop could take both sides of a branch
                path = self._paths[id(update.store)]
                if not all(self._is_branch(path[:n]) for n in range(len(first) + 1, len(path), 2)):
                    return None
        items = [*dict.fromkeys(item_of(update.store) for update in group)]
        return Section.of(self._regions[first[:-1]], range(first[-1], stop), items, self._shared)


def _common(a: _Path, b: _Path) -> int:
    """Gives the length of the start that two paths share."""
    return next((n for n, (i, j) in enumerate(zip(a, b, strict=False)) if i != j), len(a))
