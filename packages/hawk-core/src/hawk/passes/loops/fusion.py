"""Makes one loop of neighbours over the same array or table, so that they share its items."""

import itertools
from functools import partial
from typing import NamedTuple

from hawk.ir import (
    TRUE,
    Const,
    Loop,
    Op,
    Program,
    Region,
    Scratch,
    Statement,
    Type,
    Value,
    Var,
    walk,
)
from hawk.ir.builder import Builder
from hawk.ir.nodes import free_variables, operands_of, ops_in, ops_named, scratch_in
from hawk.ir.operations import OPERATIONS
from hawk.ir.terms import Term
from hawk.passes.loops.accesses import Access, Indices, is_innermost, with_regions_rewritten

#: The most statements of a fused body. A longer one gains little, and would spill.
_LONGEST = 120


def fused(program: Program) -> Program:
    return with_regions_rewritten(program, partial(_fused, Indices(program)))


def _fused(indices: Indices, statements: list[Statement]) -> list[Statement]:
    done: list[Statement] = []
    for statement in statements:
        if isinstance(statement, Loop) and _is_candidate(statement):
            _append(indices, done, statement)
        else:
            done.append(statement)
    return done


def _append(indices: Indices, done: list[Statement], loop: Loop) -> None:
    """Puts a loop after some statements, as one with the loops at their end that it may join."""
    between = [*itertools.takewhile(_is_movable, reversed(done))][::-1]
    place = len(done) - len(between) - 1
    first = done[place] if place >= 0 else None
    if not isinstance(first, Loop) or first.limit != loop.limit or not _is_candidate(first):
        done.append(loop)
        return
    before, after = _around(first, between)
    if not _may_fuse(indices, first, before, after, loop):
        split = _deferred(indices, first, loop)
        if not split or not _may_fuse(indices, first, [*before, split.begin], after, split.work):
            done.append(loop)
            return
        before, loop, after = [*before, split.begin], split.work, [split.copy, *after]
    done[place:] = before
    _append(indices, done, _joined(first, loop))
    done += after


def _is_candidate(loop: Loop) -> bool:
    return loop.body.yields[0] == TRUE and is_innermost(loop)


def _is_movable(statement: Statement) -> bool:
    """Tells whether a statement may pass a loop whose results and arrays it does not use."""
    return isinstance(statement, Op) and (
        statement.name == "scratch_new" or (_is_pure(statement) and statement.name != "read")
    )


def _is_pure(op: Op) -> bool:
    return OPERATIONS[op.name].is_pure and op.name != "most"


def _around(first: Loop, between: list[Statement]) -> tuple[list[Statement], list[Statement]]:
    """Splits some statements into those that can go before a loop, and those that need it."""
    before, after, made = list[Statement](), list[Statement](), set[Value](first.results)
    for statement in between:
        is_free = made.isdisjoint(operands_of(statement))
        (before if is_free else after).append(statement)
        made.update(() if is_free else statement.results)
    return before, after


def _effects(loop: Loop) -> set[str]:
    """Names a loop's operations that have an effect beyond scratch, or could see one."""
    return {
        op.name for op in ops_in(loop) if not (_is_pure(op) or isinstance(op.attribute, Scratch))
    }


def _tables(loop: Loop) -> set[object]:
    return {op.attribute for op in ops_named(loop.body, "read")}


def _may_fuse(
    indices: Indices, first: Loop, before: list[Statement], after: list[Statement], second: Loop
) -> bool:
    if sum(1 for loop in (first, second) for _ in walk(loop.body)) > _LONGEST:
        return False
    for one, other in (first, second), (second, first):
        # An input that `read` reads may be the very array of an output.
        if (_effects(one) and _effects(other)) or (_effects(one) - {"check"} and _tables(other)):
            return False
    made = {value for statement in (first, *after) for value in statement.results}
    if not made.isdisjoint(free_variables(Region((second,), ()))):
        return False
    arrays = scratch_in(first.body, "scratch_load", "scratch_store")
    if any(op.name == "scratch_new" and op.attribute in arrays for op in ops_in(*before, second)):
        return False
    later = indices.accesses(second)
    pairs = [(a, b) for a in indices.accesses(first) for b in later if a.array == b.array]
    only_checks = _effects(first) == {"check"} and not arrays and not _tables(first)
    is_related = bool(pairs or _tables(first) & _tables(second) or only_checks)
    return is_related and all(_keeps_order(indices, a, b) for a, b in pairs)


def _keeps_order(indices: Indices, a: Access, b: Access) -> bool:
    """Tells whether `b` of the second loop never needs `a` of a later iteration of the first."""
    if not (a.is_store or b.is_store):
        return True
    if not a.stride or a.stride != b.stride or a.place.terms != b.place.terms:
        return False
    ahead, rest = divmod(b.place.constant - a.place.constant, a.stride)
    return (rest != 0 or ahead <= 0) and indices.are_inside(a, b)


def _joined(first: Loop, second: Loop) -> Loop:
    """Gives the loop that does both bodies. It carries the second one's count of iterations."""
    number, zero = first.arguments[0], Const(Type.I64, 0)
    count, counted = Var(Type.I64), Var(Type.I64)
    statements = (
        *first.body.statements,
        Op("add", (number, zero), second.arguments[:1]),
        Op("add", (number, Const(Type.I64, 1)), (counted,)),
        *second.body.statements,
    )
    return first._replace(
        initial=(*first.initial, zero, *second.initial),
        arguments=(*first.arguments, count, *second.arguments[1:]),
        body=Region(statements, (*first.body.yields, counted, *second.body.yields[1:])),
        results=(*first.results, *second.results),
    )


class _Split(NamedTuple):
    """A loop as the `work` that stores to a new array, and the `copy` of that to the old one."""

    begin: Op
    work: Loop
    copy: Loop


def _deferred(indices: Indices, first: Loop, second: Loop) -> _Split | None:
    """Puts off the second loop's store to an array that the first reads, if that saves arrays.

    So `v += np.roll(v, 1) + np.roll(v, -1)` needs one temporary, and not one for each `roll`.
    """
    made, accesses = scratch_in(first.body, "scratch_store"), indices.accesses(second)
    if not isinstance(second.limit, Const) or len(made.keys() & {a.array for a in accesses}) < 2:
        return None
    read = scratch_in(first.body, "scratch_load").keys() - made.keys()
    own = [access for access in accesses if access.array in read]
    store = next((access for access in own if access.is_store), None)
    if not store or not store.is_certain or not store.stride or len(store.place.terms) > 1:
        return None
    own = [access for access in own if access.array == store.array]
    if own[-1] is not store or any(access.place != store.place for access in own):
        return None
    if not indices.are_inside(store):
        return None

    array, item = Scratch(f"{store.array.name} next", int(second.limit.value)), store.op.operands[1]
    moved = store.op._replace(operands=(second.arguments[0], item), attribute=array)
    statements = (moved if old is store.op else old for old in second.body.statements)
    builder, stride = Builder(), store.stride

    def copy(number: Value) -> None:
        index = Term(builder, number) * stride + store.place.constant
        loaded = builder.op("scratch_load", number, type=item.type, attribute=array)
        builder.effect("scratch_store", index.value, loaded, attribute=store.array)

    builder.location = second.location
    builder.for_each(second.limit, copy)
    (back,) = builder.block.statements
    assert isinstance(back, Loop)
    work = second._replace(body=Region((*statements,), second.body.yields))
    return _Split(Op("scratch_new", (), (), array), work, back)
