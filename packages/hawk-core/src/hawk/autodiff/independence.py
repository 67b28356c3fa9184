"""Finds the loops whose iterations do not depend on each other: maps over arrays, and sums.

The reverse of such a loop needs no checkpoint and may run in the loop's own order, in which it can
fuse with its neighbours.
"""

from hawk.ir import TRUE, Element, Loop, Op, Statement, Value, walk
from hawk.ir.nodes import operands_of, ops_in, regions_of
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
    #: For each partial sum, the argument that it began as.
    sums: dict[Value, Value] = {argument: argument for argument in carried}
    for statement in walk(loop.body):
        yielded = (value for region in regions_of(statement) for value in region.yields)
        used = [sums[value] for value in (*operands_of(statement), *yielded) if value in sums]
        if used:
            addends = [sums.get(value) for value in _addends(statement)]
            is_choice = isinstance(statement, Op) and statement.name == "select"
            if addends.count(used[0]) != len(used) or len(used) != 1 + is_choice:
                return False
            sums[statement.results[0]] = used[0]
    pairs = zip(carried, loop.body.yields[1:], strict=True)
    return all(argument.type.is_float and sums.get(end) is argument for argument, end in pairs)


def _addends(statement: Statement) -> tuple[Value, ...]:
    """Gives the operands towards which a statement has the slope 1, where it has any."""
    match statement:
        case Op("add", operands):
            return operands
        case Op("sub", (first, _)) | Op("fma", (_, _, first)):
            return (first,)
        case Op("select", (_, a, b)):
            return a, b
    return ()
