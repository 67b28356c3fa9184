"""Writes the accesses to tables and series.

A read at a varying index is a gather. A change to a table goes lane by lane, so lanes that
collide need no care: each sees what the one before it left.
"""

from hawk.codegen import layout, llvm
from hawk.ir import Element, Op, Type
from hawk_host.codegen.emitter import Emitter
from hawk_host.codegen.sizing import MOST_LANES
from hawk_host.codegen.vectors import Mask, Parts


def write_access(emitter: Emitter, element: Element, op: Op, mask: Mask) -> None:
    """Reads or changes an item of a table or a series."""
    out, vectors, slot = emitter.out, emitter.vectors, emitter.analysis.slots[element.slot]
    address, lengths, strides = emitter.layouts[element.slot]
    # The indices with their strides: those that all lanes share, and the others.
    shared: list[tuple[object, str]] = []
    own = [] if slot.role.is_shared else [(emitter.index, strides[-1])]
    for index, length, stride in zip(op.operands, lengths, strides, strict=False):
        if emitter.varies(index):
            inside = vectors.op("lt", Type.U64, emitter.parts(index), vectors.splat(length))
            own.append((vectors.select(inside, emitter.parts(index), vectors.integer(0)), stride))
        else:
            shared.append((layout.in_bounds(out, emitter.scalar(index), length), stride))
    shared += zip(layout.position(slot, element.component), strides[slot.axes :], strict=False)

    address, offsets = layout.advanced(out, address, shared), None
    for indices, stride in own:
        term = vectors.op("mul", Type.I64, indices, vectors.splat(stride))
        offsets = vectors.op("add", Type.I64, offsets, term) if offsets else term
    base = out.let(f"inttoptr i64 {address} to ptr")
    if op.name not in ("read", "peek"):
        assert mask is not None, "padding must not take part"
        _change_by_lane(emitter, op, base, offsets or vectors.integer(0), mask)
    elif offsets is None:
        emitter.bind_scalar(op.results[0], llvm.load(out, slot.type, f"ptr {base}"))
    else:
        emitter.bind(op.results[0], vectors.gather(slot.type, base, offsets, "i8"))


def _change_by_lane(emitter: Emitter, op: Op, base: str, offsets: Parts, mask: Parts) -> None:
    """Spills the operands of a write or an atomic, and makes it for one lane after another."""
    out, vectors, type = emitter.out, emitter.vectors, op.operands[-1].type
    values = op.operands[-2:] if op.name == "atomic_cas" else op.operands[-1:]
    is_used = not emitter.analysis.used.isdisjoint(op.results)
    places, olds, *news = (
        out.at("%state", emitter.module.reserve((_change_by_lane, i), 8 * MOST_LANES))
        for i in range(2 + len(values))
    )
    # After a cancellation loops end early, and what follows them is garbage.
    lanes = out.select(emitter.goes_on(), vectors.bits(mask), 0)
    with out.when(out.op("icmp ne", lanes, 0)):
        vectors.store(Type.I64, offsets, places, 0)
        for value, column in zip(values, news, strict=True):
            vectors.store(type, emitter.parts(value), column, 0, "plane")
        with out.each_bit(lanes) as lane:
            target = out.at(base, out.load("i64", out.at(places, lane, "i64")))
            old, *sources = (f"ptr {out.at(c, lane, llvm.element(type))}" for c in (olds, *news))
            operands = [llvm.load(out, type, source) for source in sources]
            found = llvm.change(out, op.name, type, f"ptr {target}", operands)
            if is_used:
                llvm.change(out, "write", type, old, [found])
    if is_used:
        emitter.bind(op.results[0], vectors.load(type, olds, 0, "plane"))
