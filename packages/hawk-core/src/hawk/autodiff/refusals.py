"""What a derivative cannot have stands in it as a `missing` value, which is an error if used."""

import linecache
from collections.abc import Sequence

from hawk.errors import NotDifferentiable
from hawk.ir.builder import Builder
from hawk.ir.copier import Copier
from hawk.ir.nodes import FALSE, TRUE, Op, Program, Value, ops_named
from hawk.ir.types import Type
from hawk.passes.simplify import drop_dead_code

#: The changes to a table that one sample wins.
CONTESTS = ("atomic_min", "atomic_max", "atomic_cas")


def unordered(table: str) -> str:
    return (
        f"it needs what the table {table!r} holds while samples change it, which depends on "
        "their order; read the table in a later kernel"
    )


def no_rule(op: Op) -> str:
    return (
        f"{op.name} has no derivative, since the winner depends on the samples' order; "
        "use eagle.nodes.reduce, or pass the value through stop_gradient and seek no "
        "derivative of the table"
    )


def missing(builder: Builder, type: Type, reason: str) -> Value:
    return builder.op("missing", type=type, attribute=(reason,))


def refuse(builder: Builder, reason: str, where: Value = TRUE) -> None:
    """There is no derivative, unless the compile finds that `where` never holds."""
    passes = builder.op("or", missing(builder, Type.BOOL, reason), builder.op("not", where))
    builder.effect("check", passes, attribute=("value", reason))


def refuse_missing(program: Program) -> None:
    """Only what a run would need counts: the rules that are kept for later derivatives do not."""
    if any(ops_named(program.body, "missing")):
        for op in ops_named(drop_dead_code(_Unruled().program(program)).body, "missing"):
            text = f"{program.name!r} cannot be made: {''.join(map(str, op.attribute or ()))}"
            if op.location:
                text = f"{op.location}: {text}\n    {linecache.getline(*op.location).strip()}"
            raise NotDifferentiable(text.rstrip())


class _Unruled(Copier):
    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        return [FALSE] if op.name == "mode" else super().op(op, operands)
