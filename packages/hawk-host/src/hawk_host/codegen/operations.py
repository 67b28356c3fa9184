"""Writes one IR operation as vector code.

A read at a varying index is a gather. A change to a table goes lane by lane, so lanes that
collide need no care: each sees what the one before it left.
"""

from hawk.backend import ControlBlock
from hawk.codegen import layout, llvm
from hawk.ir import Axis, Constants, Element, Op, Row, Scratch, Type, Value
from hawk_host.codegen.emitter import Emitter
from hawk_host.codegen.scratch import write_scratch
from hawk_host.codegen.sizing import MOST_LANES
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
            _read_constant(emitter, table, operands[0], value)
        case _, Axis(slot, number):
            emitter.bind_scalar(value, emitter.layouts[slot].lengths[number])
        case _, Element() as element:
            _access_table(emitter, element, op, mask)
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


def _read_constant(emitter: Emitter, table: Constants, index: Value, result: Value) -> None:
    base, element = emitter.module.table(table, result.type), llvm.element(result.type)
    positions = _clamped(emitter, index, len(table.exact(result.type)))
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


def _access_table(emitter: Emitter, element: Element, op: Op, mask: Mask) -> None:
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
