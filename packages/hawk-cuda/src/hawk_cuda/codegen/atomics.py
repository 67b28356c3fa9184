"""Writes atomic changes to a table, also where a GPU's own instruction is missing or inexact."""

from collections.abc import Callable, Sequence

from hawk.codegen import llvm
from hawk.ir import Const, Type
from hawk_cuda.codegen.writer import Writer

# `atom.add.f32` flushes subnormals. An addend of this size hides a subnormal item when it rounds,
# and leaves a sum that is zero or normal.
_NEVER_FLUSHED = llvm.literal(Const(Type.F32, 2.0**-101))


def change(out: Writer, name: str, type: Type, pointer: str, values: Sequence[str]) -> str:
    """Writes a change as `llvm.change` does, so that it gives the host's bits."""
    if type.is_float and name in ("atomic_min", "atomic_max"):
        intrinsic, number = "minimum" if name == "atomic_min" else "maximum", llvm.spelling(type)
        return _swap(out, type, pointer, lambda old: out.call(intrinsic, old, *values, type=number))
    if type is Type.F32 and name == "atomic_add":
        return _add_float32(out, pointer, values[0])
    return llvm.change(out, name, type, pointer, values, type.bits // 8)


def latest(out: Writer, type: Type, pointer: str) -> str:
    """Loads an item that other threads change. A plain load may keep giving a cached value."""
    value = out.let(f"load volatile {llvm.element(type)}, {pointer}, align {type.bits // 8}")
    return llvm.from_element(out, type, value)


def _add_float32(out: Writer, pointer: str, value: str) -> str:
    """Adds by the instruction, or by compare-and-swap where that might flush a subnormal."""
    old, after = out.variable("float"), out.name()
    size = out.call("fabs", value, type="float")
    with out.when(out.op("fcmp olt", size, _NEVER_FLUSHED, "float"), likely=False):
        out.set(old, _swap(out, Type.F32, pointer, lambda x: out.op("fadd", x, value, "float")))
        out.go(after)
    out.set(old, llvm.change(out, "atomic_add", Type.F32, pointer, [value]))
    out.label(after)
    return out.get(old)


def _swap(out: Writer, type: Type, pointer: str, following: Callable[[str], str]) -> str:
    """Replaces a float by `following(old)`, in a loop of compare-and-swap, and gives the old one.

    Most minima and zero addends change nothing, and need no swap.
    """
    word = Type.U32 if type is Type.F32 else Type.U64
    bits, number = llvm.spelling(word), llvm.spelling(type)
    seen = out.variable(bits, latest(out, word, pointer))
    top = out.label()
    before = out.get(seen)
    old = out.let(f"bitcast {bits} {before} to {number}")
    after = out.let(f"bitcast {number} {following(old)} to {bits}")
    with out.when(out.let(f"icmp ne {bits} {after}, {before}")):
        out.set(seen, found := llvm.change(out, "atomic_cas", word, pointer, [before, after]))
        out.go(top, out.let(f"icmp ne {bits} {found}, {before}"))
    return old
