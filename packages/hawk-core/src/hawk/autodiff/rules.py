"""Applies the rules that users give their own primitives. Each stands in an `if` on a `mode`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from hawk.autodiff.derivatives import Arithmetic, Derivative
from hawk.autodiff.effects import Recomputer
from hawk.ir import Const, If, Op, Program, Region, Value, ops_named, walk
from hawk.ir.builder import Builder
from hawk.ir.copier import Copier


def rule_modes(program: Program) -> dict[Value, str]:
    """Gives the conditions of the branches that hold rules, each with "jvp" or "vjp"."""
    modes = ops_named(program.body, "mode")
    return {op.results[0]: str(op.attribute[0]) for op in modes if op.attribute}


def with_implied_jvps(program: Program) -> Program:
    """Gives each primitive with no jvp the slopes of its body, for tangents that only guide."""
    modes, missing = rule_modes(program), {op.results for op in ops_named(program.body, "missing")}
    detached = ops_named(program.body, "detach")
    bodies: dict[Value, Value] = {op.results[0]: op.operands[0] for op in detached}
    rules = (s for s in walk(program.body) if isinstance(s, If) and modes.get(s.condition) == "jvp")
    lacking = {
        id(op)
        for rule in rules
        for op in ops_named(rule.then, "contribute")
        if op.operands[1:] in missing and op.operands[0] in bodies
    }

    def implied(builder: Builder, op: Op, operands: list[Value]) -> Sequence[Value] | None:
        if id(op) not in lacking:
            return None
        tangent = builder.op("derivative", copier.value(bodies[op.operands[0]]))
        return builder.copy(op, [operands[0], tangent])

    copier = Copier(rule=implied)
    return copier.program(program) if lacking else program


def contributions(
    rule: If,
    arithmetic: Arithmetic,
    values: dict[Value, Value],
    derivative_of: Callable[[Value], Derivative | None],
) -> Iterator[tuple[Value, Derivative]]:
    """Writes a rule, to run where it has an input. Yields what it adds to which derivative."""
    builder, statements = arithmetic.builder, rule.then.statements
    reads = [op for op in statements if isinstance(op, Op) and op.name == "derivative"]
    writes = [op for op in statements if isinstance(op, Op) and op.name == "contribute"]
    given = [derivative_of(op.operands[0]) for op in reads]
    if not any(given):
        return
    for op, d in zip(reads, given, strict=True):
        values[op.results[0]] = arithmetic.clean(d) if d else Const(op.results[0].type)
    live = builder.any_of(d.live for d in given if d)
    marks = {id(op) for op in reads + writes}
    code = Region(
        tuple(s for s in statements if id(s) not in marks), tuple(op.operands[1] for op in writes)
    )
    found = builder.when(live, partial(Recomputer(builder, values, checks=True).inline, code))
    for op, value in zip(writes, found, strict=True):
        yield op.operands[0], Derivative(value, live)
