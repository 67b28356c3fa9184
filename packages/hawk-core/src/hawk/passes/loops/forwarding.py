"""Hands an item from its store to its load in a register, in one iteration or to the next."""

from collections.abc import Iterator
from functools import partial

from hawk.ir import TRUE, Const, Loop, Op, Program, Region, Statement, Type, Value, walk
from hawk.ir.builder import Builder
from hawk.passes.loops.accesses import Access, Indices, is_innermost, with_regions_rewritten
from hawk.passes.simplify import simplify

#: The most statements of a body that is looked at. The time grows with its square.
_LONGEST = 400


def forwarded(program: Program) -> Program:
    return simplify(with_regions_rewritten(program, partial(_forwarded, Indices(program))))


def _forwarded(indices: Indices, statements: list[Statement]) -> Iterator[Statement]:
    for statement in statements:
        is_loop = isinstance(statement, Loop) and is_innermost(statement)
        if isinstance(statement, Loop) and is_loop and len([*walk(statement.body)]) <= _LONGEST:
            yield from _to_next_iteration(indices, _within_iteration(indices, statement))
        else:
            yield statement


def _item(access: Access) -> Value:
    """Gives the value that an access loads or stores."""
    return (*access.op.operands, *access.op.results)[1]


def _is_same(a: Access, b: Access) -> bool:
    return a.array == b.array and a.place == b.place


def _within_iteration(indices: Indices, loop: Loop) -> Loop:
    """Drops each load of an item that is at hand, and each store that is overwritten unread."""
    at_hand: list[Access] = []
    unread: list[Access] = []
    changes: dict[int, Op | None] = {}
    for access in indices.accesses(loop):
        source = next((known for known in at_hand if _is_same(known, access)), None)
        if access.is_store:
            at_hand = [known for known in at_hand if indices.are_apart(known, access)]
            if access.is_certain:
                changes |= {id(old.op): None for old in unread if _is_same(old, access)}
                unread.append(access)
        elif source and access.is_certain:
            item = _item(source)
            changes[id(access.op)] = Op("select", (TRUE, item, item), access.op.results)
            continue
        else:
            unread = [store for store in unread if indices.are_apart(store, access)]
        if access.is_certain:
            at_hand.append(access)
    kept = (changes.get(id(statement), statement) for statement in loop.body.statements)
    return loop._replace(body=Region((*filter(None, kept),), loop.body.yields))


def _to_next_iteration(indices: Indices, loop: Loop) -> Iterator[Statement]:
    """Has a recurrence carry its item, whose way through memory would delay each iteration."""
    accesses = indices.accesses(loop)
    pairs = [(load, _store_before(indices, load, accesses)) for load in accesses]
    carried = [(load.op, _item(store)) for load, store in pairs if store]
    if not carried:
        yield loop
        return
    loads, builder = [load for load, _ in carried], Builder()
    firsts: dict[Value, Value] = {loop.arguments[0]: Const(Type.I64, 0)}
    for op in (*indices.steady_ops(loop), *loads):
        (firsts[op.results[0]],) = builder.copy(op, [firsts.get(v, v) for v in op.operands])
    yield from builder.block.statements
    items = [load.results[0] for load in loads]
    statements = (statement for statement in loop.body.statements if statement not in loads)
    yield loop._replace(
        initial=(*loop.initial, *(firsts[item] for item in items)),
        arguments=(*loop.arguments, *items),
        body=Region((*statements,), (*loop.body.yields, *(item for _, item in carried))),
        results=(*loop.results, *(builder.variable(item.type) for item in items)),
    )


def _store_before(indices: Indices, load: Access, accesses: list[Access]) -> Access | None:
    """Gives the store of the iteration before whose item a load is sure to get, if there is one."""
    if load.is_store or not load.is_certain or not load.stride:
        return None
    stores = [access for access in accesses if access.is_store and access.array == load.array]
    sources = [store for store in stores if store.place == load.place + load.stride]
    if not sources or not sources[-1].is_certain:
        return None
    source = sources[-1]
    after_source = stores[stores.index(source) + 1 :]
    before_load = (access for access in accesses[: accesses.index(load)] if access.is_store)
    is_intact = all(indices.are_apart(source, store) for store in after_source)
    return source if is_intact and all(indices.are_apart(load, s) for s in before_load) else None
