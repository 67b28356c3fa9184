"""Turns a step's branches into selections, so that each value is at hand on every path."""

from collections.abc import Iterator

from hawk.ir import Const, If, Loop, Op, Region, Scratch, Statement, Value, walk
from hawk.ir.nodes import ops_in, ops_named, regions_of
from hawk.ir.operations import OPERATIONS, Category

#: The effects that only a user's derivative rule has.
OF_RULES = "derivative", "contribute"


def is_rule(statement: Statement) -> bool:
    """Tells whether a statement is the branch that holds a user's derivative rule."""
    own = statement.then.statements if isinstance(statement, If) else ()
    return any(isinstance(op, Op) and op.name in OF_RULES for op in own)


def of_results(body: Region) -> Iterator[Op]:
    """Yields the operations by which a region's own rules name the results of their primitives."""
    modes: dict[Value, object] = {op.results[0]: op.attribute for op in ops_named(body, "mode")}
    for rule in body.statements:
        if isinstance(rule, If) and is_rule(rule):
            name = "contribute" if modes[rule.condition] == ("jvp",) else "derivative"
            yield from (op for op in rule.then.statements if isinstance(op, Op) and op.name == name)


def is_outward(op: Op) -> bool:
    """Tells whether an operation has an effect that the caller sees."""
    is_effect = OPERATIONS[op.name].category is Category.EFFECT and op.name not in OF_RULES
    return is_effect and not isinstance(op.attribute, Scratch)


def flattened(region: Region, guessed: set[Value]) -> Iterator[Statement]:
    """Yields a region's statements, with the same variables and no branch that is safe to drop.

    It adds to `guessed` the values that were under one, and so may not have been computed.
    """
    for statement in region.statements:
        if not isinstance(statement, If) or is_rule(statement) or not _is_safe(statement):
            yield statement
            continue
        for side in regions_of(statement):
            for inner in flattened(side, guessed):
                guessed.update(inner.results)
                yield inner
        arms = zip(
            statement.results, statement.then.yields, statement.otherwise.yields, strict=True
        )
        for result, a, b in arms:
            yield Op("select", (statement.condition, a, b), (result,), None, statement.location)


def _is_safe(branch: If) -> bool:
    """Tells whether both sides may run: their loops are sure to end, and their arrays their own."""
    loops = (loop for loop in walk(Region((branch,), ())) if isinstance(loop, Loop))
    begun, stored = (
        {op.attribute for op in ops_in(branch) if op.name == name}
        for name in ("scratch_new", "scratch_store")
    )
    is_bounded = all(isinstance(loop.limit, Const) and loop.limit.value < 1 << 32 for loop in loops)
    return is_bounded and stored <= begun
