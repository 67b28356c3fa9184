"""Finds the loops whose iterations do not depend on each other: maps over arrays, and sums.

The reverse of such a loop needs no checkpoint and may run in the loop's own order, in which it can
fuse with its neighbours.
"""

from hawk.ir import TRUE, Element, If, Loop, Op, Region, Statement, Value
from hawk.ir.nodes import ops_in, regions_of
from hawk.passes.loops.accesses import Indices, is_innermost
from hawk.passes.sharing.items import is_effect


def is_independent(loop: Loop, indices: Indices) -> bool:
    """Tells whether each iteration has its own items, and only adds to what the loop carries."""
    if loop.body.yields[0] != TRUE or not is_innermost(loop):
        return False
    if any(isinstance(op.attribute, Element) and is_effect(op) for op in ops_in(loop)):
        return False
    if any(op.name == "scratch_new" for op in ops_in(loop)) or not _only_sums(loop):
        return False
    accesses = indices.accesses(loop)
    return all(
        store.stride and other.place == store.place and indices.are_inside(store, other)
        for store in accesses
        if store.is_store
        for other in accesses
        if other.array == store.array
    )


def _only_sums(loop: Loop) -> bool:
    """Tells whether all that is carried are float sums, which nothing reads on their way."""
    carried = loop.arguments[1:]
    sums: dict[Value, Value] = {argument: argument for argument in carried}
    ends = zip(carried, loop.body.yields[1:], strict=True)
    return _only_adds(loop.body, sums) and all(
        argument.type.is_float and sums.get(end) is argument for argument, end in ends
    )


def _only_adds(region: Region, sums: dict[Value, Value]) -> bool:
    """Tells whether a region only adds to partial `sums`, each by the argument that it began as."""
    for statement in region.statements:
        if not all(_only_adds(side, sums) for side in regions_of(statement)):
            return False
        match statement:
            case If(_, then, otherwise, results):
                choices = [*zip(results, then.yields, otherwise.yields, strict=True)]
            case Op("select", (_, a, b), (result,)):
                choices = [(result, a, b)]
            case Op(_, operands) if used := [value for value in operands if value in sums]:
                if len(used) > 1 or used[0] not in _addends(statement):
                    return False
                choices = [(statement.results[0], used[0], used[0])]
            case _:
                continue
        if any(sums.get(a) is not sums.get(b) for _, a, b in choices):
            return False
        sums.update((result, sums[a]) for result, a, _ in choices if a in sums)
    return True


def _addends(statement: Statement) -> tuple[Value, ...]:
    """Gives the operands towards which a statement has the slope 1, where it has any."""
    match statement:
        case Op("add", operands):
            return operands
        case Op("sub", (first, _)) | Op("fma", (_, _, first)):
            return (first,)
    return ()
