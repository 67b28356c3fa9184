"""Writes the accesses to tables and series.

A read at a varying index is a gather. A change to a table goes lane by lane, so lanes that
collide need no care: each sees what the one before it left. In a series no lanes collide, and
at an index that they share their items usually lie side by side, as one vector.
"""

from functools import partial

from hawk.codegen import layout, llvm
from hawk.ir import Element, Op, Slot, Type
from hawk_host.codegen.columns import Columns
from hawk_host.codegen.emitter import Emitter
from hawk_host.codegen.sizing import MOST_LANES
from hawk_host.codegen.vectors import Mask, Parts


class _Place:
    """Where each lane's item lies: at a `shared` offset in bytes, plus the lane's own."""

    def __init__(self, emitter: Emitter, slot: Slot, component: int, op: Op) -> None:
        out, vectors = emitter.out, emitter.vectors
        self.emitter, self.slot = emitter, slot
        _, lengths, strides = emitter.layouts[slot.name]
        # The indices with their strides: those that all lanes share, and the others.
        shared: list[tuple[object, str]] = []
        self._own = [] if slot.role.is_shared else [(emitter.index, strides[-1])]
        for index, length, stride in zip(op.operands, lengths, strides, strict=False):
            if emitter.varies(index):
                parts = emitter.parts(index)
                inside = vectors.op("lt", Type.U64, parts, vectors.splat(length))
                self._own.append((vectors.select(inside, parts, vectors.integer(0)), stride))
            else:
                shared.append((layout.in_bounds(out, emitter.scalar(index), length), stride))
        shared += zip(layout.position(slot, component), strides[slot.axes :], strict=False)
        self.shared, self.varies = layout.advanced(out, "0", shared), bool(self._own)
        #: Those of a series, if the lanes differ only in their samples.
        self.columns = emitter.columns.get(slot.name) if len(self._own) == 1 else None

    def after(self, address: str) -> str:
        """The pointer at the shared offset from an address."""
        out = self.emitter.out
        return out.let(f"inttoptr i64 {out.op('add', address, self.shared)} to ptr")

    def base(self) -> str:
        return self.after(self.emitter.layouts[self.slot.name].address)

    def offsets(self) -> Parts:
        """Each lane's bytes from `base`."""
        vectors, offsets = self.emitter.vectors, None
        for indices, stride in self._own:
            term = vectors.op("mul", Type.I64, indices, vectors.splat(stride))
            offsets = vectors.op("add", Type.I64, offsets, term) if offsets else term
        return offsets or vectors.integer(0)


def write_access(emitter: Emitter, element: Element, op: Op, mask: Mask) -> None:
    """Reads or changes an item of a table or a series."""
    slot = emitter.analysis.slots[element.slot]
    place = _Place(emitter, slot, element.component, op)
    if op.name not in ("read", "peek"):
        assert mask is not None, "padding must not take part"
        if slot.role.is_shared:
            _change_by_lane(emitter, op, place, mask)
        elif place.columns:
            _write_row(emitter, op, place, place.columns, mask)
        else:
            _scatter(emitter, op, place, mask)
    elif place.columns:
        emitter.bind(op.results[0], _read_row(emitter, place, place.columns))
    elif place.varies:
        emitter.bind(op.results[0], _gather(emitter, place))
    else:
        emitter.bind_scalar(op.results[0], llvm.load(emitter.out, slot.type, f"ptr {place.base()}"))


def _gather(emitter: Emitter, place: _Place) -> Parts:
    return emitter.vectors.gather(place.slot.type, place.base(), place.offsets(), "i8")


def _read_row(emitter: Emitter, place: _Place, columns: Columns) -> Parts:
    """Reads a series at an index that the lanes share."""
    out, vectors, type = emitter.out, emitter.vectors, place.slot.type
    can_mask, start = emitter.module.processor.masks_accesses(type.bits), place.after(columns.start)

    def padded() -> Parts:
        """Lanes past the last sample repeat it, or they might fault, or never leave a loop."""
        last = out.let(f"getelementptr i8, ptr {start}, i64 {columns.span}")
        filling = vectors.splat(llvm.load(out, type, f"ptr {last}"), type)
        if not can_mask:
            return filling
        count = out.op("lshr", columns.span, type.dtype.itemsize.bit_length() - 1)
        return vectors.load_first(type, start, count, filling)

    # A shared column has no span, so `padded` fills every lane with its item.
    is_padded = columns.is_shared
    if can_mask:
        is_padded = out.op("or", is_padded, columns.is_adjacent, "i1")
    return out.first_of(
        vectors.type(type),
        (columns.is_whole, partial(vectors.load, type, start, 0, "plane")),
        (is_padded, padded),
        otherwise=partial(_gather, emitter, place),
    )


def _write_row(emitter: Emitter, op: Op, place: _Place, columns: Columns, mask: Parts) -> None:
    """Writes to a series at an index that the lanes share."""
    out, vectors, type = emitter.out, emitter.vectors, place.slot.type
    processor, values = emitter.module.processor, emitter.parts(op.operands[-1])
    start, cases = place.after(columns.start), []
    # Without mask registers a masked store is slow, so it is worth a test to avoid one.
    if processor.unit != "AVX-512" or not processor.masks_accesses(type.bits):
        is_whole = columns.is_whole
        if mask is not emitter.unpadded:
            is_whole = out.op("and", is_whole, vectors.all(mask), "i1")
        cases.append((is_whole, partial(vectors.store, type, values, start, 0, "plane")))
    if processor.masks_accesses(type.bits):
        cases.append((columns.is_adjacent, partial(vectors.store_some, type, values, start, mask)))
    # After a cancellation loops end early, and what follows them is garbage.
    with out.when(emitter.goes_on(), likely=True):
        out.first_of("", *cases, otherwise=partial(_scatter, emitter, op, place, mask))


def _scatter(emitter: Emitter, op: Op, place: _Place, mask: Parts) -> None:
    """Writes to a series, wherever each lane's item lies."""
    type, values = place.slot.type, emitter.parts(op.operands[-1])
    if not emitter.module.processor.scatters(type.bits):
        _change_by_lane(emitter, op, place, mask)
        return
    with emitter.out.when(emitter.goes_on(), likely=True):
        emitter.vectors.scatter_some(type, values, place.base(), place.offsets(), mask)


def _change_by_lane(emitter: Emitter, op: Op, place: _Place, mask: Parts) -> None:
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
        base = place.base()
        vectors.store(Type.I64, place.offsets(), places, 0)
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
