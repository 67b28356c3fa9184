"""Refuses what has no derivative. That stands as a `missing` value, which is an error if used."""

import linecache

from hawk.errors import NotDifferentiable
from hawk.ir import Op, Program, Type, Value
from hawk.ir.builder import Builder
from hawk.ir.copier import rewrite
from hawk.ir.nodes import FALSE, TRUE, ops_named
from hawk.passes.simplify import drop_dead_code

#: The atomics in which one sample wins over the others. They have no derivative.
COMPARING_ATOMICS = ("atomic_min", "atomic_max", "atomic_cas")


def unordered(table: str) -> str:
    """Gives the reason to refuse a read of a table that samples are changing."""
    return (
        f"it needs what the table {table!r} holds while samples change it, which depends on "
        "their order; read the table in a later kernel"
    )


def no_rule(op: Op) -> str:
    """Gives the reason to refuse one of `COMPARING_ATOMICS`."""
    return (
        f"{op.name} has no derivative, since the winner depends on the samples' order; "
        "use eagle.nodes.reduce, or pass the value through stop_gradient and seek no "
        "derivative of the table"
    )


def missing(builder: Builder, type: Type, reason: str) -> Value:
    """Writes a value that the derivative cannot have."""
    return builder.op("missing", type=type, attribute=(reason,))


def refuse(builder: Builder, reason: str, where: Value = TRUE) -> None:
    """Makes the derivative fail to compile, unless `where` is found never to hold."""
    passes = builder.op("or", missing(builder, Type.BOOL, reason), builder.op("not", where))
    builder.check(passes, reason)


def refuse_missing(program: Program) -> None:
    """Raises if a run would need a `missing` value. The rules kept for later derivatives may."""
    if not any(ops_named(program.body, "missing")):
        return
    bare = rewrite(program, lambda _, op, __: [FALSE] if op.name == "mode" else None)
    if op := next(ops_named(drop_dead_code(bare).body, "missing"), None):
        text = f"{program.name!r} cannot be made: {''.join(map(str, op.attribute or ()))}"
        if op.location:
            text = f"{op.location}: {text}\n    {linecache.getline(*op.location).strip()}"
        raise NotDifferentiable(text.rstrip())
