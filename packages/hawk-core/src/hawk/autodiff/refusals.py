"""Refuses what has no derivative. That stands as a `missing` value, which is an error if used."""

import linecache
from typing import NoReturn

from hawk.errors import NotDifferentiable
from hawk.ir import FALSE, TRUE, If, Op, Program, Type, Value, ops_named
from hawk.ir.builder import Builder
from hawk.ir.copier import rewrite
from hawk.ir.lifetimes import lives_in, most_live
from hawk.ir.limits import MAX_SCRATCH
from hawk.passes.simplify import drop_dead_code

#: The atomics in which one sample wins over the others. They have no derivative.
COMPARING_ATOMICS = ("atomic_min", "atomic_max", "atomic_cas")

_UNORDERED = (
    "it needs what the table {!r} holds while samples change it, which depends on their order; "
    "read the table in a later kernel"
)
_NO_RULE = (
    "{} has no derivative, since the winner depends on the samples' order; use eagle.nodes.reduce, "
    "or pass the value through stop_gradient and seek no derivative of the table"
)


def unordered(builder: Builder, type: Type, table: str) -> Value:
    """Writes the `missing` value of a read of a table that samples are changing."""
    return builder.op("missing", type=type, attribute=(_UNORDERED.format(table),))


def refuse_unordered(builder: Builder, table: str, where: Value) -> None:
    """Refuses the derivative of such a read, unless `where` is found never to hold."""
    _refuse(builder, _UNORDERED.format(table), where)


def refuse_atomic(builder: Builder, op: Op) -> None:
    """Refuses the derivative of one of `COMPARING_ATOMICS`."""
    _refuse(builder, _NO_RULE.format(op.name), TRUE)


def refuse_array_in_rule(rule: If) -> NoReturn:
    """Refuses a user's rule that reads a work array of the kernel, which may have changed since."""
    place = f"{rule.location}: " if rule.location else ""
    raise NotDifferentiable(
        f"{place}a primitive's rule cannot read a work array that was made outside it; pass the "
        "primitive the array's items"
    )


def _refuse(builder: Builder, reason: str, where: Value) -> None:
    missing = builder.op("missing", type=Type.BOOL, attribute=(reason,))
    builder.check(builder.op("or", missing, builder.op("not", where)), reason)


def refuse_large(derivative: Program) -> None:
    """Raises if a derivative needs more scratch than a sample may have."""
    held = most_live(lives_in(derivative.body))
    if held > MAX_SCRATCH:
        raise NotDifferentiable(
            f"{derivative.name!r} cannot be made: its work arrays, their derivatives and their "
            f"checkpoints hold {held:,} numbers for each sample, and the limit is {MAX_SCRATCH:,}; "
            "use smaller arrays, or in reverse mode give the loops constant bounds or use jvp"
        )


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
