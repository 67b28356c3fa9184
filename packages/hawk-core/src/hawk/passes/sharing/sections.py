"""Critical sections: statements that update one shared item, and can be tried without effects."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hawk.ir import Element, If, Loop, Op, Region, Scratch, Statement, Value, walk
from hawk.ir.nodes import free_variables, ops_in, regions_of
from hawk.ir.operations import OPERATIONS
from hawk.passes.sharing.dependences import Dependences
from hawk.passes.sharing.items import Item, accesses, is_effect, item_of


class Section(NamedTuple):
    """Some statements of a region, of whose `items` a run stores to one at most."""

    region: Region
    places: range
    #: The statements at those places.
    body: Region
    items: Sequence[Item]
    #: The statements among them that make the items' indices, and can run first.
    prelude: Region
    #: By `id`, the statements that depend on its other effects, so that no try can run them.
    untried: set[int]
    #: The reads of shared tables, and the loops, whose results a try settles for good.
    settled: Sequence[Op | Loop]

    @classmethod
    def of(
        cls, region: Region, places: range, items: Sequence[Item], shared: set[str]
    ) -> Section | None:
        """Makes one, or gives None unless a try can find its items and what it stores in them."""
        body = Region(region.statements[places.start : places.stop], ())
        changes = [*filter(is_effect, ops_in(*body.statements))]
        stores = {id(op): op for op in changes if op.name == "write" and item_of(op) in items}
        others = [op for op in changes if id(op) not in stores]
        for op, item in itertools.product(others, items):
            if isinstance(op.attribute, Element) and item_of(op).may_be(item):
                return None
        prelude = _prelude(body, [index for item in items for index in item.indices])
        untried = _untried(body, others, items, shared)
        if prelude is None or not untried.isdisjoint(stores):
            return None
        settled = [
            statement
            for statement in _outside_loops(body)
            if (isinstance(statement, Loop) or statement.name == "peek")
            and not any(map(is_effect, ops_in(statement)))
            and untried.isdisjoint(map(id, walk(Region((statement,), ()))))
        ]
        return cls(region, places, body, items, prelude, untried, settled)


def _outside_loops(region: Region) -> Iterator[Op | Loop]:
    """Yields the operations and the loops that no loop of the region holds."""
    for statement in region.statements:
        if isinstance(statement, If):
            for inner in regions_of(statement):
                yield from _outside_loops(inner)
        else:
            yield statement


def _untried(body: Region, others: list[Op], items: Sequence[Item], shared: set[str]) -> set[int]:
    """Finds what depends on the `others`, which are the effects that a try leaves out."""
    changed = {op.attribute for op in others if isinstance(op.attribute, Element | Scratch)}
    sources = {
        id(op): op
        for op in ops_in(*body.statements)
        if op.results and op.attribute in changed
        if not (op.name == "peek" and item_of(op) in items)
    }
    # A loop with effects runs again after the try, when others may have changed what it read.
    for loop in _outside_loops(body):
        if isinstance(loop, Loop) and any(map(is_effect, ops_in(loop))):
            reads = (op for op in accesses(loop.body, shared) if op.name == "peek")
            sources |= {id(op): op for op in reads if item_of(op) not in items}
    found = Dependences(body, [*sources.values()], shared, control=True, carried=True)
    return {*sources} | {
        id(statement)
        for statement in walk(body)
        if not isinstance(statement, If)
        if found.of_running(statement)
        or found.of(*(statement.operands if isinstance(statement, Op) else statement.arguments))
    }


def _prelude(body: Region, wanted: list[Value]) -> Region | None:
    """Gives the statements that make some values, unless those need the memory that may change."""
    outermost = {*map(id, body.statements)}
    origins: dict[Value, Statement | None] = {}
    for statement in walk(body):
        origins.update(dict.fromkeys(statement.results, statement))
        if isinstance(statement, Loop):
            origins.update(dict.fromkeys(statement.arguments))
    needed: set[int] = set()
    pending = [value for value in wanted if value in origins]
    while pending:
        origin = origins[pending.pop()]
        if origin is None or not (isinstance(origin, Op) or id(origin) in outermost):
            return None
        if not all(OPERATIONS[op.name].is_pure or op.name == "check" for op in ops_in(origin)):
            return None
        if id(origin) not in needed:
            needed.add(id(origin))
            pending += [v for v in free_variables(Region((origin,), ())) if v in origins]
    return Region(tuple(statement for statement in walk(body) if id(statement) in needed), ())
