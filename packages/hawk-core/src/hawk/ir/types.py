"""The scalar types of the IR."""

import enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Number = bool | int | float


class Type(enum.Enum):
    """A scalar type. `FLOAT` becomes `F64` or `F32` when a kernel is compiled.

    Attributes:
        text: Its name in the IR's text, such as `"f64"`.
        dtype: The NumPy type that holds it. That of `FLOAT` is float64.
        bits: The width of that `dtype`, which is 8 for `BOOL`.
        is_float: Whether it is `F32`, `F64` or `FLOAT`.
        is_integer: Whether it is an integer type, signed or not. `BOOL` is none.
        is_signed: Whether it is `I32` or `I64`.

    Examples:
        >>> Type.I32.dtype, Type.I32.bits, Type.I32.highest
        (dtype('int32'), 32, 2147483647)
    """

    BOOL = "bool", np.bool_
    I32 = "i32", np.int32
    U32 = "u32", np.uint32
    I64 = "i64", np.int64
    U64 = "u64", np.uint64
    F32 = "f32", np.float32
    F64 = "f64", np.float64
    FLOAT = "float", np.float64

    def __init__(self, text: str, scalar: type[np.generic]) -> None:
        self.text = text
        self.dtype: np.dtype[Any] = np.dtype(scalar)
        self.bits = 8 * self.dtype.itemsize
        self.is_float = self.dtype.kind == "f"
        self.is_integer = self.dtype.kind in "iu"
        self.is_signed = self.dtype.kind == "i"

    # Members are singletons, and Enum's own hash is slow enough to show in compile times.
    __hash__ = object.__hash__

    def __str__(self) -> str:
        return self.text

    @property
    def lowest(self) -> int:
        """The least value of an integer type."""
        return -(1 << (self.bits - 1)) if self.is_signed else 0

    @property
    def highest(self) -> int:
        """The greatest value of an integer type."""
        return self.lowest + (1 << self.bits) - 1

    def wrap(self, value: Number) -> Number:
        """Converts a number to this type.

        Args:
            value: A Python number.

        Returns:
            The number that it rounds or wraps to.

        Examples:
            >>> Type.I32.wrap(2**31)
            -2147483648
        """
        if self is Type.BOOL:
            return bool(value)
        if self.is_integer:
            return (int(value) - self.lowest) % (1 << self.bits) + self.lowest
        if self is Type.F32:
            with np.errstate(all="ignore"):
                return float(np.float32(value))
        return float(value)


ANY = frozenset(Type)
FLOATS = frozenset(type for type in Type if type.is_float)
INTEGERS = frozenset(type for type in Type if type.is_integer)
NUMBERS = FLOATS | INTEGERS
BITS = INTEGERS | {Type.BOOL}
