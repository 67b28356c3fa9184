"""Keeps a vector or a matrix whole where samples store to the same item of a table.

The first sample to come takes the item for the launch. The others leave their stores out, as if
they had come earlier. Two words of the table's claims tell the launch and that sample.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from hawk.ir import Element, Op, Program, Region, Value, walk
from hawk.ir.copier import Copier
from hawk.ir.nodes import regions_of
from hawk.passes.sharing.items import accesses, item_of, table_of, uniform_tables
from hawk.passes.side_tables import CLAIMS, claim_tables, side_table_name

# Spreads the launches over the bits, so that no sample finds its own mark from an earlier one.
_ODD = 0x4F1BBCDCBFA53E0B


def _whole_stores(program: Program, tables: Collection[str]) -> Iterator[list[Op]]:
    """Yields the writes of each store of all the components of an item."""
    sizes = {slot.name: math.prod(slot.shape) for slot in program.slots if slot.name in tables}
    for region in (program.body, *(r for s in walk(program.body) for r in regions_of(s))):
        begun: dict[object, list[Op]] = defaultdict(list)
        for op in region.statements:
            if isinstance(op, Op) and op.name == "write":
                (table, component), indices = item_of(op)
                writes = begun[table, indices]
                if component != len(writes):
                    writes.clear()
                if component == len(writes):
                    writes.append(op)
                if len(writes) == sizes.get(table, 0) > 1:
                    yield begun.pop((table, indices))


def torn_tables(program: Program, tables: Collection[str]) -> set[str]:
    """Gives those in which an item could come to hold parts of two different values."""
    stores = [*_whole_stores(program, tables)]
    return {table_of(writes[0]) for writes in stores} - uniform_tables(program, stores)


def written_only(program: Program, tables: Collection[str]) -> set[str]:
    """Gives those of the tables that the program only stores to."""
    others = (op for op in accesses(program.body, tables) if op.name != "write")
    return {*tables} - {table_of(op) for op in others}


def with_whole_stores(program: Program, tables: Collection[str]) -> Program:
    """Lets only the first sample at an item store to it, where a mix of values could show.

    Nothing may read these tables, or a sample would miss a store that it has left out.
    """
    stores = [*_whole_stores(program, torn_tables(program, tables))]
    words = claim_tables(program, {table_of(writes[0]) for writes in stores})
    if not words:
        return program
    return replace(_Storer(stores).program(program), slots=(*program.slots, *words))


class _Storer(Copier):
    """Makes all the writes of a store together, if the sample can take the item."""

    def __init__(self, stores: Sequence[Sequence[Op]]) -> None:
        super().__init__()
        #: By the `id` of each write: those to make in its place. The last makes them all.
        self.pending = {
            id(op): writes if op is writes[-1] else () for writes in stores for op in writes
        }

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if id(op) not in self.pending:
            return super().op(op, operands)
        if writes := self.pending.pop(id(op)):
            for write in writes:
                self.pending.pop(id(write), None)
            is_mine = self._take(table_of(op), operands[:-1])
            self.builder.when(is_mine, lambda: self.inline(Region((*writes,), ())))
        return ()

    def _take(self, table: str, indices: Sequence[Value]) -> Value:
        """Gives whether the item is this sample's, now or from before."""
        builder = self.builder
        launches, marks = (Element(side_table_name(CLAIMS, table), word) for word in (0, 1))
        now = builder.term("step") + 1
        mark = now * _ODD + builder.term("sample")
        is_first = now.ne(builder.term("atomic_exchange", *indices, now.value, attribute=launches))
        sign = partial(builder.effect, "write", *indices, mark.value, attribute=marks)
        builder.when(is_first.value, sign)
        return mark.eq(builder.term("peek", *indices, attribute=marks)).value
