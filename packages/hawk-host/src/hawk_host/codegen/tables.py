"""Tables and series in vector code. Reads are gathers, and changes go lane by lane.

So lanes that collide need no care: each sees what the one before it left.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from hawk.codegen import llvm
from hawk.codegen.layout import position
from hawk.ir.nodes import Const, Element, Op, Value
from hawk.ir.types import Type
from hawk_host.codegen import lookups
from hawk_host.codegen.vectors import Parts

if TYPE_CHECKING:
    from hawk_host.codegen.emitter import Emitter, Mask

_MOST_LANES = 64


def access(emitter: Emitter, element: Element, op: Op, mask: Mask) -> None:
    slot = emitter.analysis.slots[element.slot]
    base, offsets = _place(emitter, element, op.operands[: slot.axes])
    if op.name not in ("read", "peek"):
        assert mask is not None, "padding must not take part"
        _change(emitter, op, base, offsets, mask)
    elif offsets is None:
        emitter.bind_scalar(op.results[0], llvm.load(emitter.out, slot.type, f"ptr {base}"))
    else:
        emitter.bind(op.results[0], lookups.gathered(emitter, slot.type, base, offsets, unit="i8"))


def _place(
    emitter: Emitter, element: Element, indices: tuple[Value, ...]
) -> tuple[str, Parts | None]:
    """The address that all lanes share, and each lane's bytes from it, if they differ."""
    out, vectors, slot = emitter.out, emitter.vectors, emitter.analysis.slots[element.slot]
    address, lengths, strides = emitter.layouts[element.slot]
    shared: list[tuple[object, str]] = []
    own: list[tuple[Parts, str]] = [] if slot.role.is_shared else [(emitter.index, strides[-1])]
    for index, length, stride in zip(indices, lengths, strides, strict=False):
        if emitter.varies(index):
            parts = emitter.parts(index)
            inside = vectors.op("lt", Type.U64, parts, vectors.splat(length, Type.I64))
            zeros = vectors.constant(Const(Type.I64, 0))
            own.append((vectors.op("select", Type.I64, inside, parts, zeros), stride))
        else:
            scalar = emitter.scalar(index)
            fits = out.let(f"icmp ult i64 {scalar}, {length}")
            shared.append((out.let(f"select i1 {fits}, i64 {scalar}, i64 0"), stride))
    shared += zip(position(slot, element.component), strides[slot.axes :], strict=False)

    for count, stride in shared:
        address = out.let(f"add i64 {address}, {out.let(f'mul i64 {count}, {stride}')}")
    offsets = None
    for counts, stride in own:
        term = vectors.op("mul", Type.I64, counts, vectors.splat(stride, Type.I64))
        offsets = vectors.op("add", Type.I64, offsets, term) if offsets else term
    return out.let(f"inttoptr i64 {address} to ptr"), offsets


def _change(emitter: Emitter, op: Op, base: str, offsets: Parts | None, mask: Parts) -> None:
    out, vectors, type = emitter.out, emitter.vectors, op.operands[-1].type
    values = op.operands[-2:] if op.name == "atomic_cas" else op.operands[-1:]
    places, olds, *news = (
        out.at(emitter.context.state, emitter.module.reserve((_change, i), 8 * _MOST_LANES))
        for i in range(2 + len(values))
    )
    # After a cancellation loops end early, and what follows them is garbage.
    lanes = out.let(f"select i1 {emitter.goes_on()}, i64 {vectors.bits(mask)}, i64 0")
    with out.when(out.let(f"icmp ne i64 {lanes}, 0")):
        vectors.store(Type.I64, offsets or vectors.constant(Const(Type.I64, 0)), places, 0)
        for value, column in zip(values, news, strict=True):
            vectors.store(type, emitter.parts(value), column, 0, plane=True)
        with out.each_bit(lanes) as lane:
            offset = out.load("i64", out.at(places, lane, "i64"))
            target, old, *sources = (
                f"ptr {out.at(base, offset)}",
                *(f"ptr {out.at(column, lane, llvm.element(type))}" for column in (olds, *news)),
            )
            found = llvm.change(
                out, op.name, type, target, [llvm.load(out, type, s) for s in sources]
            )
            if is_used := any(result in emitter.analysis.used for result in op.results):
                llvm.change(out, "write", type, old, [found])
    if is_used:
        emitter.bind(op.results[0], vectors.load(type, olds, 0, plane=True))
