"""Writes the IR's primitives and memory accesses as LLVM text, for any target.

Nothing here carries a fast-math flag, may be poison or traps, and the only intrinsics are those
that any target can select or call in libm.
"""

import math
import re
import struct
from collections.abc import Mapping, Sequence
from string import Template

from hawk.codegen.function import Function
from hawk.ir import Array, Const, Type

__all__ = [
    "change",
    "clamped",
    "constants",
    "element",
    "filled",
    "from_element",
    "literal",
    "load",
    "primitive",
    "spelling",
]

_INSTRUCTIONS = ("add", "sub", "mul", "and", "or", "xor")
_INTRINSICS = ("fma", "sqrt", "abs", "copysign", "floor", "ceil", "trunc", "rint")
# For floats, for signed integers, and for the rest.
_ATOMICS = {
    "atomic_add": ("fadd", "add", "add"),
    "atomic_min": ("fminimum", "min", "umin"),
    "atomic_max": ("fmaximum", "max", "umax"),
    "atomic_exchange": ("xchg",) * 3,
}
_FLOAT_PREDICATES = {"eq": "oeq", "ne": "une", "lt": "olt", "le": "ole"}
_FIELD = re.compile(r"(ptr(?: addrspace\(\d\))?) %(\w+)->(\w+)")


def spelling(type: Type | str, lanes: int | None = None) -> str:
    """An LLVM type: a scalar, or a vector of `lanes`."""
    if isinstance(type, Type):
        floats = {Type.F32: "float", Type.F64: "double", Type.BOOL: "i1"}
        type = floats.get(type) or f"i{type.bits}"
    return type if lanes is None else f"<{lanes} x {type}>"


def literal(constant: Const, lanes: int | None = None) -> str:
    """A constant as LLVM text: a scalar, or a vector of `lanes`."""
    if constant.type.is_float:  # LLVM spells a float by the bits of the equal double
        text = "0x" + struct.pack(">d", constant.value).hex()
    else:
        text = str(int(constant.value))
    return text if lanes is None else f"splat ({spelling(constant.type)} {text})"


def primitive(
    out: Function, name: str, operands: Sequence[str], source: Type, result: Type, lanes: int | None
) -> str:
    """Writes one primitive. `source` is the type of its last operand."""
    type, (a, b) = spelling(source, lanes), (operands[0], operands[-1])

    def number(value: float) -> str:
        return literal(Const(source, value), lanes)

    def nested(name: str, *operands: str) -> str:
        return primitive(out, name, operands, source, source, lanes)

    if name in _INSTRUCTIONS:
        return out.op(f"f{name}" if source.is_float else name, a, b, type)
    if name in _INTRINSICS:
        return out.call("fabs" if name == "abs" else name, *operands, type=type)
    if name in _FLOAT_PREDICATES:
        if source.is_float:
            return out.let(f"fcmp {_FLOAT_PREDICATES[name]} {type} {a}, {b}")
        sign = "" if name in ("eq", "ne") else "s" if source.is_signed else "u"
        return out.let(f"icmp {sign}{name} {type} {a}, {b}")
    match name:
        case "div":
            return out.let(f"fdiv {type} {a}, {b}")
        case "neg":
            return out.let(f"fneg {type} {a}") if source.is_float else nested("sub", number(0), a)
        case "not":
            return nested("xor", a, number(-1))
        case "select":
            test = f"{spelling(Type.BOOL, lanes)} {a}"
            return out.let(f"select {test}, {type} {operands[1]}, {type} {b}")
        case "shl" | "shr":
            shift = "shl" if name == "shl" else "ashr" if source.is_signed else "lshr"
            return out.op(shift, a, nested("and", b, number(source.bits - 1)), type)
        case "quotient":
            b = nested("select", nested("eq", b, number(0)), number(1), b)
            if not source.is_signed:
                return out.let(f"udiv {type} {a}, {b}")
            # The least integer over -1 would trap.
            flips = nested("eq", b, number(-1))
            quotient = out.op("sdiv", a, nested("select", flips, number(1), b), type)
            return nested("select", flips, nested("neg", a), quotient)
        case "mulhi":
            double = f"i{2 * source.bits}"
            wide = spelling(double, lanes)
            a, b = (out.let(f"zext {type} {operand} to {wide}") for operand in operands)
            half = str(source.bits) if lanes is None else f"splat ({double} {source.bits})"
            high = out.op("lshr", out.op("mul", a, b, wide), half, wide)
            return out.let(f"trunc {wide} {high} to {type}")
        case "bitcast":
            return out.let(f"bitcast {type} {a} to {spelling(result, lanes)}")
        case "convert":
            if source.is_float and result.is_integer:
                whole, end = nested("trunc", a), math.ldexp(1, result.bits - result.is_signed)
                fits = nested("le", number(result.lowest), whole), nested("lt", whole, number(end))
                fit = primitive(out, "and", fits, Type.BOOL, Type.BOOL, lanes)
                a = nested("select", fit, a, number(0))
            return out.let(f"{_conversion(source, result)} {type} {a} to {spelling(result, lanes)}")
    raise KeyError(f"{name} is not a primitive")


def _conversion(source: Type, result: Type) -> str:
    """The LLVM instruction that converts one type to another."""
    if (source.bits, source.is_float) == (result.bits, result.is_float):
        return "bitcast"
    if source.is_float and result.is_float:
        return "fpext" if source.bits < result.bits else "fptrunc"
    if source.is_float:
        return "fptosi" if result.is_signed else "fptoui"
    if result.is_float:
        return "sitofp" if source.is_signed else "uitofp"
    return "trunc" if source.bits > result.bits else "sext" if source.is_signed else "zext"


def element(type: Type) -> str:
    """The LLVM type in which an array holds a value. A bool is a byte, and any but 0 is true."""
    return "i8" if type is Type.BOOL else spelling(type)


def load(out: Function, type: Type, pointer: str, align: int = 1, note: str = "") -> str:
    """Loads an element of an array. `pointer` has its type, as in "ptr %p", and `note` follows."""
    value = out.let(f"load {element(type)}, {pointer}, align {align}{note}")
    return from_element(out, type, value)


def change(
    out: Function, name: str, type: Type, pointer: str, values: Sequence[str], align: int = 1
) -> str:
    """Writes a `write`, or an atomic operation, which gives the old value and must be aligned."""
    stored, order = element(type), "monotonic"
    if type is Type.BOOL:
        values = [out.let(f"zext i1 {value} to i8") for value in values]
    if name == "write":
        out.do(f"store {stored} {values[0]}, {pointer}, align {align}")
        return "poison"
    if name == "atomic_cas":
        word = f"i{type.bits}"
        words = (f"{word} {out.let(f'bitcast {stored} {value} to {word}')}" for value in values)
        pair = out.let(f"cmpxchg {pointer}, {', '.join(words)} {order} {order}")
        old = out.let(f"extractvalue {{{word}, i1}} {pair}, 0")
        return from_element(out, type, out.let(f"bitcast {word} {old} to {stored}"))
    operation = _ATOMICS[name][0 if type.is_float else 1 if type.is_signed else 2]
    old = out.let(f"atomicrmw {operation} {pointer}, {stored} {values[0]} {order}")
    return from_element(out, type, old)


def from_element(out: Function, type: Type, value: str) -> str:
    """The value of an element that has been loaded from an array."""
    return out.let(f"icmp ne i8 {value}, 0") if type is Type.BOOL else value


def constants(name: str, values: Array, space: str = "") -> str:
    """The definition of a global array, as bytes: LLVM reads those far faster than numbers."""
    data = values.tobytes()
    escaped = "\\" + data.hex("\\")
    return f'{name} = private {space}constant [{len(data)} x i8] c"{escaped}", align 8'


def clamped(out: Function, index: str, last: object, type: str = "i64") -> str:
    """Writes the code that moves an index into the range from 0 to `last`."""
    return out.call("smin", out.call("smax", index, "zeroinitializer", type=type), last, type=type)


def filled(template: str, constants: Mapping[str, object]) -> str:
    """Hand-written LLVM text, with each `$name` replaced by its constant.

    A line may have one operand `ptr %record->field`, which is the address `$record_field` bytes
    from `%record`.
    """
    lines = []
    for number, line in enumerate(template.splitlines()):
        if "->" in line and (found := _FIELD.search(line)):
            pointer, record, field = found.groups()
            address = f"getelementptr i8, {pointer} %{record}, i64 ${record}_{field}"
            lines.append(f"  %field{number} = {address}")
            line = line.replace(found[0], f"{pointer} %field{number}")
        lines.append(line)
    return Template("\n".join(lines)).substitute(constants)
