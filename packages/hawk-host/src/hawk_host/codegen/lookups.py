"""Reads and writes at run-time indices: constant tables, and each sample's scratch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hawk.codegen.llvm import element, load, spelling
from hawk.ir.nodes import Const, Constants, Op, Scratch, Value
from hawk.ir.types import Type
from hawk_host.codegen.vectors import Parts

if TYPE_CHECKING:
    from hawk_host.codegen.emitter import Emitter, Mask


def gather(emitter: Emitter, table: Constants, index: Value, result: Value) -> None:
    base, length = emitter.module.table(table, result.type), len(table.exact(result.type))
    positions = _clamped(emitter, index, length)
    if emitter.varies(index):
        emitter.bind(result, gathered(emitter, result.type, base, positions))
    else:
        address = emitter.out.at(base, positions[0], element(result.type))
        emitter.bind_scalar(result, load(emitter.out, result.type, f"ptr {address}"))


def scratch(emitter: Emitter, array: Scratch, op: Op, mask: Mask) -> None:
    """An element of every lane lies together, so an index that the lanes share needs no gather."""
    out, vectors, lanes = emitter.out, emitter.vectors, emitter.shape.lanes
    index, value = op.operands[0], (op.results or op.operands)[-1]
    type = value.type
    base = out.at(
        emitter.context.state, emitter.module.reserve(array, array.size * lanes * type.bits // 8)
    )
    positions = _clamped(emitter, index, array.size)
    if emitter.varies(index):
        rows = vectors.op("mul", Type.I64, positions, vectors.constant(Const(Type.I64, lanes)))
        positions = vectors.op("add", Type.I64, rows, vectors.count_from("0"))
        old = gathered(emitter, type, base, positions)
    else:
        first = out.let(f"mul i64 {positions[0]}, {lanes}")
        old = vectors.load(type, base, first, plane=True)
    if op.results:
        emitter.bind(value, old)
        return

    new = emitter.parts(value)
    new = (
        new if mask is None or mask is emitter.real else vectors.op("select", type, mask, new, old)
    )
    if not emitter.varies(index):
        vectors.store(type, new, base, first, plane=True)
        return
    stored = spelling(element(type), emitter.shape.width)
    for part, position in zip(new, positions, strict=True):
        if type is Type.BOOL:
            part = out.let(f"zext {vectors.flags} {vectors.to_flags(part)} to {stored}")
        pointers = _pointers(emitter, element(type), base, position)
        out.do(f"call void @llvm.masked.scatter({stored} {part}, {pointers})")


def _clamped(emitter: Emitter, index: Value, length: int) -> Parts:
    """An idle lane may hold any index."""
    type = emitter.type(index)
    last = f"splat (i64 {length - 1})" if emitter.varies(index) else length - 1
    positions = []
    for part in emitter.form(index, index):
        part = emitter.out.let(f"call {type} @llvm.smax({type} {part}, {type} zeroinitializer)")
        positions.append(emitter.out.let(f"call {type} @llvm.smin({type} {part}, {type} {last})"))
    return positions


def _pointers(emitter: Emitter, unit: str, base: str, positions: str) -> str:
    """The address and mask arguments of a gather or a scatter over all lanes."""
    width, indices = emitter.shape.width, emitter.vectors.type(Type.I64)
    pointers = emitter.out.let(f"getelementptr {unit}, ptr {base}, {indices} {positions}")
    return f"<{width} x ptr> align 1 {pointers}, <{width} x i1> splat (i1 true)"


def gathered(
    emitter: Emitter, type: Type, base: str, positions: Parts, unit: str | None = None
) -> Parts:
    """Each lane's element. Positions count elements, unless `unit` is another LLVM type."""
    out, stored = emitter.out, spelling(element(type), emitter.shape.width)
    parts = []
    for position in positions:
        pointers = _pointers(emitter, unit or element(type), base, position)
        part = out.let(f"call {stored} @llvm.masked.gather({pointers}, {stored} poison)")
        if type is Type.BOOL:
            part = emitter.vectors.from_flags(out.let(f"icmp ne {stored} {part}, zeroinitializer"))
        parts.append(part)
    return parts
