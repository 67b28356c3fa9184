"""Changes to a table's items, where a GPU's own atomic instruction is missing or inexact."""

from collections.abc import Callable, Sequence

from hawk.codegen import llvm
from hawk.codegen.llvm import literal, spelling
from hawk.ir import Const, Type
from hawk_cuda.codegen.writer import Writer

# `atom.add.f32` flushes subnormals. An addend of this size hides a subnormal item when it rounds,
# and leaves a sum that is zero or normal.
_NEVER_FLUSHED = literal(Const(Type.F32, 2.0**-101))


def change(out: Writer, name: str, type: Type, pointer: str, values: Sequence[str]) -> str:
    """As `llvm.change`, with the host's bits."""
    if type.is_float and name in ("atomic_min", "atomic_max"):
        call = f"call {spelling(type)} @llvm.{name.removeprefix('atomic_')}imum"
        other = f"{spelling(type)} {values[0]}"
        return _swap(out, type, pointer, lambda old: f"{call}({spelling(type)} {old}, {other})")
    if type is Type.F32 and name == "atomic_add":
        return _add_float32(out, pointer, values[0])
    return llvm.change(out, name, type, pointer, values, type.bits // 8)


def latest(out: Writer, type: Type, pointer: str) -> str:
    """An item that other threads change. A plain load may keep giving what its cache holds."""
    value = out.let(f"load volatile {llvm.element(type)}, {pointer}, align {type.bits // 8}")
    return out.let(f"icmp ne i8 {value}, 0") if type is Type.BOOL else value


def _add_float32(out: Writer, pointer: str, value: str) -> str:
    old, after = out.variable("float"), out.name()
    size = out.let(f"call float @llvm.fabs(float {value})")
    with out.when(out.let(f"fcmp olt float {size}, {_NEVER_FLUSHED}"), rarely=True):
        out.set(old, _swap(out, Type.F32, pointer, lambda item: f"fadd float {item}, {value}"))
        out.go(after)
    out.set(old, llvm.change(out, "atomic_add", Type.F32, pointer, [value]))
    out.label(after)
    return out.get(old)


def _swap(out: Writer, type: Type, pointer: str, following: Callable[[str], str]) -> str:
    """Retry a compare-and-swap. Most minima and zero addends change nothing, and need none."""
    word = Type.U32 if type is Type.F32 else Type.U64
    bits, number = spelling(word), spelling(type)
    seen = out.variable(bits, latest(out, word, pointer))
    top = out.label()
    before = out.get(seen)
    old = out.let(f"bitcast {bits} {before} to {number}")
    after = out.let(f"bitcast {number} {out.let(following(old))} to {bits}")
    with out.when(out.let(f"icmp ne {bits} {after}, {before}")):
        out.set(seen, found := llvm.change(out, "atomic_cas", word, pointer, [before, after]))
        out.go(top, out.let(f"icmp ne {bits} {found}, {before}"))
    return old
