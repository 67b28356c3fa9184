"""The layout of float64 and float32, and the bit tricks that depend on it."""

from math import inf
from typing import NamedTuple

from hawk.ir import Type
from hawk.math import floor, where
from hawk.math.intrinsics import bitcast, type_of


class Format(NamedTuple):
    """A binary floating-point format, with the integer types of its width."""

    type: Type
    unsigned: Type
    signed: Type
    fraction_bits: int
    bias: int

    @property
    def sign_shift(self) -> int:
        return self.type.bits - 1

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.bias)

    @property
    def integers(self) -> float:
        """The power of two whose ulp is 1: the fraction field of `integers + n` is n."""
        return 2.0**self.fraction_bits

    @property
    def rounder(self) -> float:
        """The addend that rounds a number of either sign to an integer, left in the low bits."""
        return 1.5 * self.integers

    @property
    def biased_rounder(self) -> float:
        """A rounder that leaves in the low bits the exponent field of 2 to that integer."""
        return self.rounder + self.bias

    @property
    def negligible(self) -> float:
        """The size below which a number's square vanishes beside 1."""
        return 2.0 ** -(self.fraction_bits // 2 + 1)


FORMATS = {
    Type.F64: Format(Type.F64, Type.U64, Type.I64, fraction_bits=52, bias=1023),
    Type.F32: Format(Type.F32, Type.U32, Type.I32, fraction_bits=23, bias=127),
}


def to_bits(x: float) -> int:
    bits: int = bitcast(x, FORMATS[type_of(x)].unsigned)
    return bits


def from_bits(bits: int) -> float:
    x: float = bitcast(bits, Type.F64 if type_of(bits).bits == 64 else Type.F32)
    return x


def is_positive_normal(x: float) -> bool:
    """Whether x is positive, finite and not subnormal."""
    form = FORMATS[type_of(x)]
    # One unsigned comparison, in which zeros, subnormals and negatives wrap to the top.
    return to_bits(x) - (1 << form.fraction_bits) < (2 * form.bias) << form.fraction_bits


def is_positive_finite(x: float) -> bool:
    return (x > 0.0) & (x < inf)


def power_of_two(biased: float) -> float:
    """2**k from `k + biased_rounder`, for k in the normal range."""
    return from_bits(to_bits(biased) << FORMATS[type_of(biased)].fraction_bits)


def scale_widely(value: float, k: float) -> float:
    """`value * 2**k` for a value near 1 and any integer k, through overflow and underflow.

    Where k is so large that the result is inf or 0, the value is ignored. A NaN k gives NaN.
    """
    form = FORMATS[type_of(value)]
    half = floor(0.5 * k)
    first = power_of_two(half + form.biased_rounder)
    second = power_of_two(k - half + form.biased_rounder)
    return where(abs(k) <= 1.5 * form.bias, value * first * second, max(k * inf, 0.0))
