"""The operations that make a discrete choice of a float, and the mark of pieces that meet."""

from hawk.ir.builder import Builder
from hawk.ir.values import Const, Value

COMPARISONS, ROUNDINGS = ("lt", "le"), ("floor", "ceil", "trunc", "rint", "floordiv")
#: Equality holds only for a moment, so it is left out.
CHOOSING = frozenset({*COMPARISONS, *ROUNDINGS, "mod", "fmod", "copysign", "abs"})
#: How the pieces at a seam meet: at an angle, as the least or the most of two, or smoothly.
KINK, EXTREME, SMOOTH = ("kink",), ("extreme",), ("smooth",)


def at_seam(builder: Builder, kind: tuple[str, ...], value: Value) -> Value:
    """Marks an operand of a choice between pieces that meet."""
    is_plain = isinstance(value, Const) or not value.type.is_float
    return value if is_plain else builder.op("seam", value, attribute=kind)
