"""Constants and arithmetic as C expressions, each of which has exactly the IR's meaning."""

import math

from hawk.ir import Const, Type

#: `{T}` is the result's type and `{bits}` its width. `{S}` is the first operand's type.
PRIMITIVES = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "{0} / {1}",
    "neg": "-{0}",
    "fma": "fma{f}({0}, {1}, {2})",
    "abs": "fabs{f}({0})",
    "copysign": "copysign{f}({0}, {1})",
    **{name: name + "{f}({0})" for name in ("sqrt", "floor", "ceil", "trunc", "rint")},
    "eq": "{0} == {1}",
    "ne": "{0} != {1}",
    "lt": "{0} < {1}",
    "le": "{0} <= {1}",
    "select": "{0} ? {1} : {2}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "not": "{0} ^ ({T})-1",  # ~ would leave a bool true
    "shl": "(u64){0} << ({1} & ({bits} - 1))",
    "shr": "{0} >> ({1} & ({bits} - 1))",
    "quotient": "{1} == 0 ? {0} : {1} < 0 && {1} == -1 ? -{0} : {0} / {1}",
    "mulhi": "(unsigned __int128){0} * {1} >> {bits}",
    "convert": "({T}){0}",
    "bitcast": "(union {{ {S} from; {T} to; }}){{{0}}}.to",
}

#: What an item becomes, from `{old}` and the operands. One thread runs a launch, so none locks.
CHANGES = {
    "atomic_exchange": "{0}",
    "atomic_add": "{old} + {0}",
    "atomic_min": "{0} != {0} || BELOW({0}, {old}) ? {0} : {old}",
    "atomic_max": "{0} != {0} || BELOW({old}, {0}) ? {0} : {old}",
    "atomic_cas": "same_bits_{T}({old}, {0}) ? {1} : {old}",
}


def primitive(name: str, operands: list[str], source: Type, result: Type) -> str:
    """A primitive as a C expression. `source` is the type of its first operand."""
    suffix = "f" if result is Type.F32 else ""
    text = PRIMITIVES[name].format(*operands, T=result, S=source, bits=result.bits, f=suffix)
    if name == "convert" and source.is_float and result.is_integer:
        # C leaves a float that does not fit undefined.
        whole = f"trunc({operands[0]})"
        return f"{whole} >= {result.lowest}.0 && {whole} < {result.highest + 1}.0 ? {text} : 0"
    return text


def literal(constant: Const) -> str:
    """A constant as a C expression with exactly its bits."""
    value = constant.value
    if not constant.type.is_float:
        text = f"{int(value) % 2**64}u"
    elif math.isfinite(value):
        text = float(value).hex()
    else:
        text = str(value).replace("inf", "INFINITY").replace("nan", "NAN")
    return f"(({constant.type}){text})"
