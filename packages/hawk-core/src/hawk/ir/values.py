"""The operands of the IR: variables and constants."""

import math
import struct

from hawk.ir.types import Number, Type


class Var:
    """A value that one statement, or one loop's header, defines. It equals only itself.

    Args:
        type: The value's type.

    Examples:
        >>> Var(Type.F64) == Var(Type.F64)
        False
    """

    __slots__ = ("type",)

    def __init__(self, type: Type) -> None:
        self.type = type


class Const:
    """A constant. Equality is by bits, so `0.0` and `-0.0` differ and a NaN equals itself.

    Args:
        type: The constant's type.
        value: Its value, which is rounded or wrapped to `type`.
        undefined: Whether it stands on a path that never looks at it. A backend may then treat it
            as the zero that it holds, or as whatever is cheapest.

    Examples:
        >>> Const(Type.U32, -1)
        u32(4294967295)
    """

    __slots__ = ("_key", "type", "undefined", "value")

    def __init__(self, type: Type, value: Number = 0, *, undefined: bool = False) -> None:
        self.type = type
        # One NaN stands for all: its sign and payload are no part of a result, nor of the text.
        self.value = type.wrap(value) if value == value else math.nan
        self.undefined = undefined
        bits = struct.pack("d", self.value) if type.is_float else self.value
        self._key = type, bits, undefined

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Const) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"{self.type}({'undefined' if self.undefined else repr(self.value)})"


Value = Var | Const
TRUE = Const(Type.BOOL, True)
FALSE = Const(Type.BOOL, False)
NO_LIMIT = Const(Type.I64, Type.I64.highest)


def is_undefined(value: Value) -> bool:
    """Tells whether a value is a constant that nothing looks at."""
    return isinstance(value, Const) and value.undefined
