"""Writes one IR operation as vector code."""

from hawk.backend import ControlBlock
from hawk.codegen import llvm
from hawk.ir import Axis, Constants, Element, Op, Row, Scratch, Type, Value
from hawk_host.codegen.emitter import Emitter
from hawk_host.codegen.scratch import write_scratch
from hawk_host.codegen.tables import write_access
from hawk_host.codegen.vectors import Mask, Parts


def write_operation(emitter: Emitter, op: Op, mask: Mask) -> None:
    """Writes an operation, and binds its result. Only the lanes of `mask` have effects."""
    if isinstance(op.attribute, Scratch):
        write_scratch(emitter, op.attribute, op, mask)
        return
    out, vectors, operands = emitter.out, emitter.vectors, op.operands
    value = (op.results or operands)[-1]  # the one that it gives, or else that it stores
    match op.name, op.attribute:
        case "load", Row() as row if emitter.varies(value):
            base = emitter.rows[row]
            emitter.bind(value, vectors.load(value.type, base, emitter.offset, "plane"))
        case "load", Row() as row:
            emitter.bind_scalar(value, llvm.load(out, value.type, f"ptr {emitter.rows[row]}"))
        case "load_at", Row() as row:
            _read_param(emitter, row, op)
        case "step", _:
            emitter.bind_scalar(value, "%step")
        case "sample", _:
            first = vectors.splat("%first_sample")
            emitter.bind(value, vectors.op("add", Type.I64, emitter.index, first))
        case "most", _:
            emitter.bind_scalar(value, _greatest(emitter, operands[0], mask))
        case "report", _:
            _report(emitter, value, mask)
        case _, Constants() as table:
            _read_constant(emitter, table, op)
        case _, Axis(slot, number):
            emitter.bind_scalar(value, emitter.layouts[slot].lengths[number])
        case _, Element() as element:
            write_access(emitter, element, op, mask)
        case name, _ if any(map(emitter.varies, operands)):
            parts = map(emitter.parts, operands)
            emitter.bind(value, vectors.op(name, operands[-1].type, *parts, result=value.type))
        case name, _:
            scalars, source = [*map(emitter.scalar, operands)], operands[-1].type
            emitter.bind_scalar(value, llvm.primitive(out, name, scalars, source, value.type, None))


def _greatest(emitter: Emitter, number: Value, mask: Mask) -> str:
    """The greatest of an integer's lanes in `mask`."""
    if not emitter.varies(number):
        return emitter.scalar(number)
    vectors = emitter.vectors
    flipped = vectors.op("not", Type.I64, emitter.parts(number))
    if mask is not None:
        flipped = vectors.select(mask, flipped, vectors.integer(2**63 - 1))
    return emitter.out.op("xor", vectors.least(flipped), -1)


def _report(emitter: Emitter, number: Value, mask: Mask) -> None:
    """Records in the control block the lowest sample whose fault `number` is not 0."""
    out, vectors = emitter.out, emitter.vectors
    is_fault = vectors.op("ne", Type.I64, emitter.parts(number), vectors.integer(0))
    failed = vectors.both(mask, is_fault)
    with out.when(vectors.any(failed), likely=False):
        word = vectors.op("shl", Type.I64, emitter.index, vectors.integer(ControlBlock.FAULT_BITS))
        word = vectors.op("or", Type.I64, word, emitter.parts(number))
        word = vectors.select(failed, word, vectors.integer(ControlBlock.NO_FAULT))
        address = out.at("%control", ControlBlock.offset("fault"))
        out.let(f"atomicrmw min ptr {address}, i64 {vectors.least(word)} monotonic, align 8")


def _read_constant(emitter: Emitter, table: Constants, op: Op) -> None:
    (index,), (result,), analysis = op.operands, op.results, emitter.analysis
    is_safe = bool(analysis.lives) and analysis.ranges.is_safe(op) and not emitter.varies(index)
    size = len(table.exact(result.type))
    positions = emitter.form(index, index) if is_safe else _clamped(emitter, index, size)
    _read_item(emitter, emitter.module.table(table, result.type), index, positions, result)


def _read_param(emitter: Emitter, row: Row, op: Op) -> None:
    (index,), size = op.operands, emitter.analysis.slots[row.slot].array.size
    low, high = emitter.analysis.ranges.indices[id(op)]
    # This code runs only if some lane needs it, so what is sure of a shared index holds here.
    is_safe = low >= 0 and high < size and not emitter.varies(index)
    positions = emitter.form(index, index) if is_safe else _clamped(emitter, index, size)
    _read_item(emitter, emitter.rows[row], index, positions, op.results[0])


def _read_item(emitter: Emitter, base: str, index: Value, positions: Parts, result: Value) -> None:
    """Reads from a contiguous array that all samples share."""
    element = llvm.element(result.type)
    if emitter.varies(index):
        emitter.bind(result, emitter.vectors.gather(result.type, base, positions, element))
    else:
        address = emitter.out.at(base, positions[0], element)
        emitter.bind_scalar(result, llvm.load(emitter.out, result.type, f"ptr {address}"))


def _clamped(emitter: Emitter, index: Value, length: int) -> Parts:
    """An index moved into an array's bounds, since an idle lane may hold any."""
    last = f"splat (i64 {length - 1})" if emitter.varies(index) else length - 1
    parts = emitter.form(index, index)
    return [llvm.clamped(emitter.out, part, last, emitter.type(index)) for part in parts]
