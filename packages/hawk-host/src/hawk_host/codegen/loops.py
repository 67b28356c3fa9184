"""A loop in vector code: it goes round while any lane does, and the others keep their values."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hawk.ir.nodes import NO_LIMIT, TRUE, Const, Loop, Value
from hawk.ir.types import Type
from hawk_host.codegen.vectors import Parts
from hawk_host.codegen.writer import Phi, Writer

if TYPE_CHECKING:
    from hawk_host.codegen.emitter import Emitter, Mask

_ZERO = Const(Type.I64, 0)


class Carried:
    """The phis of one value that goes round a loop."""

    def __init__(self, out: Writer, type: str, first: Parts, block: str) -> None:
        self.type, self.first = type, first
        self.phis: list[Phi] = [out.phi(type, (part, block)) for part in first]
        self.parts = [phi.name for phi in self.phis]

    def close(self, following: Parts, block: str) -> None:
        self.last = following
        for phi, part in zip(self.phis, following, strict=True):
            phi.add(part, block)


def emit(emitter: Emitter, loop: Loop, mask: Mask) -> None:
    out, vectors, analysis = emitter.out, emitter.vectors, emitter.analysis
    diverges = analysis.diverges(loop)
    limit, mask, enters = _entry(emitter, loop, mask)

    (turn, *arguments), (again, *following) = loop.arguments, loop.body.yields
    firsts = [emitter.form(*pair) for pair in zip(loop.initial, arguments, strict=True)]
    made = vectors.constant(_ZERO)
    if diverges and mask and again == TRUE:
        made = vectors.op("select", Type.I64, mask, emitter.parts(limit), made)
    body, after = out.name(), out.name()
    before = out.branch(enters, body, after)
    out.enter(body)
    counter = Carried(out, "i64", ["0"], before)
    carried = [
        Carried(out, emitter.type(argument), first, before)
        for argument, first in zip(arguments, firsts, strict=True)
    ]
    if diverges and mask:
        active = Carried(out, vectors.type(Type.BOOL), mask, before)
        turns = Carried(out, vectors.type(Type.I64), made, before)
        mask = active.parts
    else:
        turns = counter

    emitter.bind_scalar(turn, counter.parts[0])
    for argument, value in zip(arguments, carried, strict=True):
        emitter.bind(argument, value.parts)
    emitter.statements(loop.body.statements, mask)
    count = out.let(f"add nuw nsw i64 {counter.parts[0]}, 1")
    closing = {counter: [count]} | {
        value: list(emitter.form(later, argument))
        for value, argument, later in zip(carried, arguments, following, strict=True)
    }

    tests = [emitter.goes_on()]
    if limit != NO_LIMIT and not emitter.varies(limit):
        tests.append(out.let(f"icmp slt i64 {count}, {emitter.scalar(limit)}"))
    if diverges and mask:
        counts = vectors.splat(count, Type.I64)
        # With no other way out, the turns are known before the first.
        closing[turns] = list(counts if again != TRUE else turns.first)
        # A lane that has left must keep what is used afterwards. The rest may turn to garbage.
        for value, result in zip([turns, *carried], loop.results, strict=True):
            if result in analysis.used and not (value is turns and again == TRUE):
                closing[value] = list(
                    vectors.op("select", result.type, mask, closing[value], value.parts)
                )
        if again != TRUE:
            mask = vectors.both(mask, emitter.parts(again))
        if emitter.varies(limit):
            mask = vectors.both(mask, vectors.op("lt", Type.I64, counts, emitter.parts(limit)))
        closing[active] = list(mask)
        tests.append(vectors.any(mask))
    elif again != TRUE:
        tests.append(emitter.scalar(again))
    last = out.loop_back(tests, body, after)
    for value, parts in closing.items():
        value.close(parts, last)

    out.enter(after)
    _bind_results(emitter, loop, [turns, *carried], before, last)


def _entry(emitter: Emitter, loop: Loop, mask: Mask) -> tuple[Value, Mask, str]:
    """The limit without its gates, the lanes that make a first turn, and whether there are any."""
    if not emitter.analysis.diverges(loop):
        return loop.limit, mask, emitter.out.let(f"icmp sgt i64 {emitter.scalar(loop.limit)}, 0")
    vectors = emitter.vectors
    gates, limit = emitter.analysis.gates(loop.limit)
    if not all(map(emitter.knows, [*gates, limit])):
        gates, limit = [], loop.limit
    for gate in gates:
        mask = vectors.both(mask, emitter.parts(gate))
    if mask is None or limit != NO_LIMIT:
        positive = vectors.op("lt", Type.I64, vectors.constant(_ZERO), emitter.parts(limit))
        mask = vectors.both(mask, positive)
    return limit, mask, vectors.any(mask)


def _bind_results(
    emitter: Emitter, loop: Loop, values: list[Carried], before: str, last: str
) -> None:
    """Each is its first value if the loop was passed by, and otherwise its last."""
    finals = [
        [
            emitter.out.phi(value.type, (a, before), (b, last)).name
            for a, b in zip(value.first, value.last, strict=True)
        ]
        for value in values
    ]
    varied = [emitter.analysis.diverges(loop), *map(emitter.varies, loop.arguments[1:])]
    for result, parts, varies in zip(loop.results, finals, varied, strict=True):
        if varies:
            emitter.bind(result, parts)
        else:
            emitter.bind_scalar(result, parts[0])
