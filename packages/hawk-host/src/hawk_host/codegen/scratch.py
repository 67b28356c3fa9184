"""Writes the accesses to the samples' scratch.

An item of every lane lies together, so an index that the lanes share needs no gather.
"""

from hawk.codegen import llvm
from hawk.ir import Const, Op, Scratch, Type, Value
from hawk_host.codegen.emitter import Emitter, Interleaved
from hawk_host.codegen.vectors import Mask


def write_scratch(emitter: Emitter, array: Scratch, op: Op, mask: Mask) -> None:
    """Begins the life of an array, loads from it, or stores to it."""
    if op.name == "scratch_new":
        emitter.scopes[array] = mask
        return
    index, value = op.operands[0], (op.results or op.operands)[-1]
    mask = mask if needs_mask(emitter, array, mask) else None
    write = _access_own_items if emitter.varies(index) else _access_shared_item
    write(emitter, array, op, value.type, mask)


def needs_mask(emitter: Emitter, array: object, mask: Mask) -> bool:
    """Whether a store could spoil other lanes. Those where the array never began hold nothing."""
    begun = emitter.scopes.get(array) if isinstance(array, Scratch) else None
    return mask is not None and mask is not emitter.unpadded and mask is not begun


def _place(emitter: Emitter, array: Scratch) -> Interleaved:
    if array in emitter.carried:
        return emitter.carried[array]
    offset = emitter.scratch_start + emitter.storage.offsets[array] * emitter.shape.lanes
    return Interleaved(emitter.out.at("%state", offset), emitter.shape.lanes)


def _access_shared_item(emitter: Emitter, array: Scratch, op: Op, type: Type, mask: Mask) -> None:
    out, vectors, (base, lanes) = emitter.out, emitter.vectors, _place(emitter, array)
    # This code runs only if some lane needs it, so what is sure of a sample's index holds here.
    if emitter.analysis.ranges.is_safe(op):
        # Neighbours then share a register, and differ in the constants of their addresses.
        index, offset = _split(emitter, op.operands[0])
        first = out.op("add", out.op("mul", emitter.scalar(index), lanes), offset * lanes)
    else:
        clamped = llvm.clamped(out, emitter.scalar(op.operands[0]), array.size - 1)
        first = out.op("mul", clamped, lanes)
    if op.results:
        emitter.bind(op.results[0], vectors.load(type, base, first, "plane"))
        return
    new = emitter.parts(op.operands[1])
    if mask is not None:
        new = vectors.select(mask, new, vectors.load(type, base, first, "plane"), type)
    vectors.store(type, new, base, first, "plane")


def _split(emitter: Emitter, index: Value) -> tuple[Value, int]:
    """Gives an index as the sum of a value and a constant."""
    match emitter.analysis.origins.get(index):
        case Op("add", (rest, Const(value=offset))) if 0 < offset < 1 << 24:
            return rest, int(offset)
    return index, 0


def _access_own_items(emitter: Emitter, array: Scratch, op: Op, type: Type, mask: Mask) -> None:
    out, vectors, (base, lanes) = emitter.out, emitter.vectors, _place(emitter, array)
    # An idle lane may hold any index.
    last, wide = f"splat (i64 {array.size - 1})", vectors.type(Type.I64)
    clamped = [llvm.clamped(out, part, last, wide) for part in emitter.parts(op.operands[0])]
    # Items and lanes are few, and a product of 32-bit halves is one instruction everywhere.
    items = vectors.op("and", Type.I64, clamped, vectors.integer(2**32 - 1))
    rows = vectors.op("mul", Type.I64, items, vectors.integer(lanes))
    positions = vectors.op("add", Type.I64, rows, vectors.count_from("0"))
    if op.results:
        emitter.bind(op.results[0], vectors.gather(type, base, positions, llvm.element(type)))
        return
    spare = out.at("%state", emitter.module.reserve(write_scratch, 8))
    vectors.scatter(type, emitter.parts(op.operands[1]), base, positions, mask, spare)
