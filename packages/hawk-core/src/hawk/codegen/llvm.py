"""The primitives as LLVM text, for every backend that compiles through LLVM.

Nothing here carries a fast-math flag, may be poison or traps, and the only intrinsics are those
that any target can select or call in libm. Control flow and addresses are the backend's own.
"""

import math
import struct
from collections.abc import Sequence

from hawk.ir.nodes import Const
from hawk.ir.types import Array, Type

_INSTRUCTIONS = ("add", "sub", "mul", "and", "or", "xor")
_INTRINSICS = {
    "fma": "fma",
    "sqrt": "sqrt",
    "abs": "fabs",
    "copysign": "copysign",
    "floor": "floor",
    "ceil": "ceil",
    "trunc": "trunc",
    "rint": "rint",
}
# For floats, for signed integers, and for the rest.
_ATOMICS = {
    "atomic_add": ("fadd", "add", "add"),
    "atomic_min": ("fminimum", "min", "umin"),
    "atomic_max": ("fmaximum", "max", "umax"),
    "atomic_exchange": ("xchg",) * 3,
}
_FLOAT_PREDICATES = {"eq": "oeq", "ne": "une", "lt": "olt", "le": "ole"}


def spelling(type: Type | str, lanes: int | None = None) -> str:
    """An LLVM type: a scalar, or a vector of `lanes`."""
    if isinstance(type, Type):
        floats = {Type.F32: "float", Type.F64: "double", Type.BOOL: "i1"}
        type = floats.get(type) or f"i{type.bits}"
    return type if lanes is None else f"<{lanes} x {type}>"


def literal(constant: Const, lanes: int | None = None) -> str:
    if constant.type.is_float:  # LLVM spells a float by the bits of the equal double
        text = "0x" + struct.pack(">d", constant.value).hex()
    else:
        text = str(int(constant.value))
    return text if lanes is None else f"splat ({spelling(constant.type)} {text})"


class Function:
    """The lines of a function's body, with fresh names for its values."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._count = 0

    def name(self) -> str:
        self._count += 1
        return f"%v{self._count}"

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def let(self, instruction: str) -> str:
        name = self.name()
        self.lines.append(f"  {name} = {instruction}")
        return name


def primitive(
    out: Function, name: str, operands: Sequence[str], source: Type, result: Type, lanes: int | None
) -> str:
    """Write one primitive. `source` is the type of its last operand."""
    type, (a, b) = spelling(source, lanes), (operands[0], operands[-1])

    def number(value: float) -> str:
        return literal(Const(source, value), lanes)

    def then(name: str, *operands: str) -> str:
        return primitive(out, name, operands, source, source, lanes)

    if name in _INSTRUCTIONS:
        return out.let(f"{'f' * source.is_float}{name} {type} {a}, {b}")
    if name in _INTRINSICS:
        arguments = ", ".join(f"{type} {operand}" for operand in operands)
        return out.let(f"call {type} @llvm.{_INTRINSICS[name]}({arguments})")
    if name in _FLOAT_PREDICATES:
        if source.is_float:
            return out.let(f"fcmp {_FLOAT_PREDICATES[name]} {type} {a}, {b}")
        sign = "" if name in ("eq", "ne") else "s" if source.is_signed else "u"
        return out.let(f"icmp {sign}{name} {type} {a}, {b}")
    match name:
        case "div":
            return out.let(f"fdiv {type} {a}, {b}")
        case "neg":
            return out.let(f"fneg {type} {a}") if source.is_float else then("sub", number(0), a)
        case "not":
            return then("xor", a, number(-1))
        case "select":
            return out.let(
                f"select {spelling(Type.BOOL, lanes)} {a}, {type} {operands[1]}, {type} {b}"
            )
        case "shl" | "shr":
            shift = "shl" if name == "shl" else "ashr" if source.is_signed else "lshr"
            return out.let(f"{shift} {type} {a}, {then('and', b, number(source.bits - 1))}")
        case "quotient":
            b = then("select", then("eq", b, number(0)), number(1), b)
            if not source.is_signed:
                return out.let(f"udiv {type} {a}, {b}")
            # The least integer over -1 would trap.
            flips = then("eq", b, number(-1))
            quotient = out.let(f"sdiv {type} {a}, {then('select', flips, number(1), b)}")
            return then("select", flips, then("neg", a), quotient)
        case "mulhi":
            double = f"i{2 * source.bits}"
            wide = spelling(double, lanes)
            a, b = (out.let(f"zext {type} {operand} to {wide}") for operand in operands)
            half = str(source.bits) if lanes is None else f"splat ({double} {source.bits})"
            high = out.let(f"lshr {wide} {out.let(f'mul {wide} {a}, {b}')}, {half}")
            return out.let(f"trunc {wide} {high} to {type}")
        case "bitcast":
            return out.let(f"bitcast {type} {a} to {spelling(result, lanes)}")
        case "convert":
            if source.is_float and result.is_integer:
                whole = then("trunc", a)
                low, high = (
                    number(result.lowest),
                    number(math.ldexp(1, result.bits - result.is_signed)),
                )
                fits = then("le", low, whole), then("lt", whole, high)
                fit = primitive(out, "and", fits, Type.BOOL, Type.BOOL, lanes)
                a = then("select", fit, a, number(0))
            return out.let(f"{_conversion(source, result)} {type} {a} to {spelling(result, lanes)}")
    raise KeyError(f"{name} is not a primitive")


def _conversion(source: Type, result: Type) -> str:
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
    """How an array holds a value: a bool is a byte, and any but 0 is true."""
    return "i8" if type is Type.BOOL else spelling(type)


def load(out: Function, type: Type, pointer: str, align: int = 1, note: str = "") -> str:
    """An element of an array. `pointer` has its type, as in "ptr %p"."""
    value = out.let(f"load {element(type)}, {pointer}, align {align}{note}")
    return _from_element(out, type, value)


def change(
    out: Function, name: str, type: Type, pointer: str, values: Sequence[str], align: int = 1
) -> str:
    """A `write`, or an atomic operation, whose pointer must be aligned. Gives the old value."""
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
        return _from_element(out, type, out.let(f"bitcast {word} {old} to {stored}"))
    operation = _ATOMICS[name][0 if type.is_float else 1 if type.is_signed else 2]
    old = out.let(f"atomicrmw {operation} {pointer}, {stored} {values[0]} {order}")
    return _from_element(out, type, old)


def _from_element(out: Function, type: Type, value: str) -> str:
    return out.let(f"icmp ne i8 {value}, 0") if type is Type.BOOL else value


def constants(name: str, values: Array, space: str = "") -> str:
    """The definition of a global array, as bytes: LLVM reads those far faster than numbers."""
    data = values.tobytes()
    escaped = "\\" + data.hex("\\")
    return f'{name} = private {space}constant [{len(data)} x i8] c"{escaped}", align 8'
