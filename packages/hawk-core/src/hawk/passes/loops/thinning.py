"""Keeps only the iterations of a loop that make items which something reads.

So `old = v` copies no more of a large vector than the `old[0]` that is then used.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from hawk.ir import TRUE, Const, Loop, Op, Program, Statement, Type, Value, ops_named
from hawk.ir.builder import Builder
from hawk.ir.operations import OPERATIONS
from hawk.passes.loops.accesses import Indices, with_regions_rewritten

#: The most iterations that are written out in place of a loop.
_FEW = 8

#: For each array, the indices at which it is loaded.
_Loaded = dict[object, set[Value]]


def thinned(program: Program) -> Program:
    loaded: _Loaded = defaultdict(set)
    for op in ops_named(program.body, "scratch_load"):
        loaded[op.attribute].add(op.operands[0])
    return with_regions_rewritten(program, partial(_thinned, Indices(program), loaded))


def _thinned(indices: Indices, loaded: _Loaded, statements: list[Statement]) -> Iterator[Statement]:
    for statement in statements:
        needed = _needed(indices, loaded, statement) if isinstance(statement, Loop) else None
        if needed is None or not isinstance(statement, Loop):
            yield statement
            continue
        builder = Builder()
        builder.location = statement.location
        for number in needed:
            values: dict[Value, Value] = {statement.arguments[0]: Const(Type.I64, number)}
            for op in statement.body.statements:
                assert isinstance(op, Op)
                results = builder.copy(op, [values.get(value, value) for value in op.operands])
                values.update(zip(op.results, results, strict=True))
        yield from builder.block.statements
        yield Op("add", (statement.limit, Const(Type.I64, 0)), statement.results)


def _needed(indices: Indices, loaded: _Loaded, loop: Loop) -> list[int] | None:
    """Gives the iterations that must run, if they are few and the others can be left out."""
    if not isinstance(loop.limit, Const) or loop.limit.value <= _FEW or loop.body.yields != (TRUE,):
        return None
    if not all(map(_only_moves_items, loop.body.statements)):
        return None
    accesses = indices.accesses(loop)
    read = {access.array for access in accesses if not access.is_store}
    needed: set[int] = set()
    for store in (access for access in accesses if access.is_store):
        places = [int(index.value) for index in loaded[store.array] if isinstance(index, Const)]
        if len(places) < len(loaded[store.array]) or store.array in read or store.array.slot:
            return None
        if not store.stride or len(store.place.terms) > 1 or not indices.are_inside(store):
            return None
        for place in places:
            item = min(max(place, 0), store.array.size - 1)
            number, rest = divmod(item - store.place.constant, store.stride)
            if not rest and 0 <= number < loop.limit.value:
                needed.add(number)
    return sorted(needed) if len(needed) <= _FEW else None


def _only_moves_items(statement: Statement) -> bool:
    """Tells whether a statement is an operation with no effect but on the items of scratch."""
    return isinstance(statement, Op) and (
        statement.name in ("scratch_load", "scratch_store") or OPERATIONS[statement.name].is_pure
    )
