"""Python's arithmetic on single numbers, with NumPy 2's rules for their types."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from hawk.frontend.refusal import Refusal
from hawk.frontend.values.budget import MeteredBuilder
from hawk.frontend.values.buffers import Heap
from hawk.frontend.values.intervals import Intervals
from hawk.frontend.values.model import BOOL, INT, Num, NumberKind, Scalar
from hawk.frontend.values.objects import constant, describe, integer_type, is_scalar, number_remedy
from hawk.ir import Const, Type, Value
from hawk.ir.seams import EXTREME
from hawk.ir.types import Number
from hawk.passes.expand import Routines

PYTHON: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "power": operator.pow,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
}
#: The types whose constants are held as Python's own numbers.
_PYTHON_TYPES = Type.BOOL, Type.FLOAT
_BITWISE = ("and", "or", "xor", "shl", "shr")
_WIDEST_CONSTANT = 1 << 16  # bits; Python would take for ever over 10**10**10


def promote(a: NumberKind, b: NumberKind) -> NumberKind:
    """The kind of an operation's result."""
    if a.type.is_float != b.type.is_float:
        return a if a.type.is_float else b
    if a.type is Type.BOOL or b.type is Type.BOOL:
        return b if a.type is Type.BOOL else a
    if a.weak or b.weak:
        return b if a.weak and (b.narrow or not b.weak) else a
    if a.type is b.type:
        return a
    dtype = np.promote_types(a.type.dtype, b.type.dtype)
    if a.type.is_integer and dtype.kind == "f":
        raise Refusal("no integer type holds both a uint64 and a signed integer; use int64")
    return NumberKind(Type.F64 if a.type.is_float else integer_type(dtype))


def fits(value: Number | None, type: Type) -> bool:
    return value is not None and type.lowest <= value <= type.highest


def merge(
    a: NumberKind, b: NumberKind, x: Number | None = None, y: Number | None = None
) -> NumberKind:
    """The kind of a value that is one of two: unlike arithmetic, a choice never wraps.

    `x` and `y` are the two values, where they are known.
    """
    kind = promote(a, b)
    wraps = kind.type.is_integer and kind.type.bits < 64
    if wraps and ((a.weak and not fits(x, kind.type)) or (b.weak and not fits(y, kind.type))):
        return NumberKind(Type.I64, weak=True, narrow=kind.type)
    return kind


class Scalars:
    """Writes the IR for operations on numbers.

    `real` is the type of a Python float, `contract` says whether a product and a sum may become
    an fma, and `checked` whether operations that Python would raise on get a check.
    """

    def __init__(self, real: Type, routines: Routines, *, contract: bool, checked: bool) -> None:
        self.builder, self.routines = MeteredBuilder(), routines
        self.heap = Heap(self.builder)
        self.float = NumberKind(real, weak=True)
        self.contract, self.checked = contract, checked
        #: Whether NumPy's constructors make arrays here. In most of the library they make values.
        self.has_arrays = checked
        #: Whether this code is that of a helper whose derivative is being taken.
        self.is_differentiated = False
        #: Whether the library's continuous functions mark their choices, for `passes.jumps`.
        self.marks_seams = False
        #: Whether operators take single integers in 64 bits, as Numba's do.
        self.widens_integers = False
        #: The fewest iterations of the constant loops around here that are being tried rolled.
        self.shortest_rolled = Type.I64.highest
        #: Whether a loop may stay one where copies of it could do more, and whether one has.
        self.rolls_by_choice, self.has_rolled_by_choice = True, False
        self.intervals = Intervals()

    @contextmanager
    def at_seam(self, kind: tuple[str, ...]) -> Iterator[None]:
        """Marks the choices that are written meanwhile as making no jump, if a solver asks.

        The slope of a continuous function may jump, so none is marked in a derivative.
        """
        outer = self.builder.seam
        if self.marks_seams and not self.is_differentiated:
            self.builder.seam = outer or kind
        try:
            yield
        finally:
            self.builder.seam = outer

    def is_less(self, a: object, b: object) -> Scalar:
        """Compares two numbers of which the lesser or the greater is chosen."""
        if not self.marks_seams:
            return self.compare("lt", a, b)
        with self.at_seam(EXTREME):
            return self.compare("lt", a, b)

    def kind(self, x: object) -> NumberKind:
        """The kind of a number. Anything else is refused."""
        if isinstance(x, Num):
            return x.kind
        if not is_scalar(x):
            raise Refusal(f"a number is needed here, not {describe(x)}; {number_remedy(x)}")
        return BOOL if isinstance(x, bool) else INT if isinstance(x, int) else self.float

    def is_float(self, x: object) -> bool:
        return self.kind(x).type.is_float

    def numeric(self, *operands: object) -> NumberKind:
        """The kind in which to do arithmetic, where a bool counts as a Python integer."""
        kind = INT
        for operand in operands:
            kind = promote(kind, self.kind(operand))
        return kind

    def real(self, *operands: object) -> NumberKind:
        """The kind in which to compute a function of floats."""
        return promote(self.float, self.numeric(*operands))

    def common(self, a: object, b: object) -> NumberKind:
        """The kind that holds either of two numbers."""
        return merge(self.kind(a), self.kind(b), constant(a), constant(b))

    def lift(self, x: object, type: Type) -> Value:
        """`x` as an IR value of `type`."""
        if isinstance(x, Num):
            if not self.builder.sees(x.value):
                raise Refusal(
                    "a function uses a value from a branch or a loop that has ended; "
                    "pass the value to it as an argument"
                )
            value = x.value
            if value.type is type:
                return value
            if isinstance(value, Const) and value.type.is_integer and type in _PYTHON_TYPES:
                return Const(type, value.value)
            made = self.builder.origin(value) if type is Type.F64 else None
            if made and made.name == "gather" and value.type is Type.FLOAT:
                # Like a single constant, an item of a constant array keeps all its digits.
                return self.builder.op(
                    "gather", *made.operands, type=type, attribute=made.attribute
                )
            return self.builder.op("convert", value, type=type)
        self.kind(x)  # refuses what is no number
        assert isinstance(x, int | float)
        if type.is_integer and not fits(x, type):
            raise Refusal(f"{_short(x)} does not fit {type.dtype}; use a wider type, or a float")
        if isinstance(x, int) and x.bit_length() > 1023:
            raise Refusal(f"{_short(x)} is too large for a float; use math.inf")
        return Const(type, x)

    def apply(self, name: str, kind: NumberKind, *operands: object) -> Num:
        """An operation whose operands are all brought to one kind."""
        value = self.builder.op(name, *(self.lift(operand, kind.type) for operand in operands))
        return Num(value, kind if value.type is kind.type else None)

    def cast(self, x: object, kind: NumberKind) -> Scalar:
        """`x` as another kind. A constant stays a Python number where that kind is Python's."""
        value, known = self.lift(x, kind.type), constant(x)
        if known is not None and (kind.type in _PYTHON_TYPES or kind == INT):
            return kind.type.wrap(known)
        return Num(value, kind)

    def to_float(self, x: object) -> Scalar:
        return self.cast(x, self.real(x))

    def cannot_hold(self, type: Type, x: object) -> str | None:
        """The remedy, if storing `x` as `type` would silently lose something."""
        own = self.kind(x).type
        if type is Type.BOOL and own is not type and (own.is_float or constant(x) not in (0, 1)):
            return "write a comparison, or bool(x)"
        if type.is_integer and own.is_float:
            return "use int(x) or round(x), or // in place of /"
        return None

    def truth(self, x: object) -> Value:
        """Whether a number is not zero, as an IR value."""
        if self.kind(x).type is not Type.BOOL:
            x = self.compare("ne", x, 0)
        return self.lift(x, Type.BOOL)

    def flag(self, value: Value) -> Scalar:
        """An IR bool as a number: Python's own if it is a constant."""
        return bool(value.value) if isinstance(value, Const) else Num(value)

    def check(self, condition: object, fault: str, message: str) -> None:
        """Makes a run fault unless the condition holds. Code that is not `checked` skips it."""
        if self.checked:
            self.builder.effect("check", self.truth(condition), attribute=(fault, message))

    def compare(self, name: str, a: object, b: object) -> Scalar:
        kind, x, y = promote(INT, self.common(a, b)), constant(a), constant(b)
        if x is not None and y is not None:
            return bool(PYTHON[name](x, y))
        return self.apply(name, kind, a, b)

    def select(self, condition: object, a: object, b: object) -> Scalar:
        kind, test = self.common(a, b), self.truth(condition)
        if isinstance(test, Const):
            return self.cast(a if test.value else b, kind)
        value = self.builder.select(test, self.lift(a, kind.type), self.lift(b, kind.type))
        return Num(value, kind)

    def negative(self, x: object) -> Scalar:
        if isinstance(x, int | float):
            return -x
        result = self.apply("neg", self.numeric(x), x)
        self.intervals.propagate("sub", 0, x, result)
        return result

    def binary(self, name: str, a: object, b: object) -> Scalar:
        """An arithmetic or bitwise operation, by its name in the IR. Python folds constants."""
        self.builder.step()
        kind, x, y = self.numeric(a, b), constant(a), constant(b)
        if name in _BITWISE and kind.type.is_float:
            remedy = "for a power write **" if name == "xor" else "use int(x), or and/or"
            raise Refusal(f"&, |, ^, << and >> need integers or bools; {remedy}")
        if name == "div" or (name == "power" and y is not None and y < 0):
            kind = self.real(a, b)
        elif name in ("and", "or", "xor") and self.kind(a) == self.kind(b) == BOOL:
            kind = BOOL

        if x is not None and y is not None and (known := _in_python(name, x, y)) is not None:
            if kind.weak or kind.type in _PYTHON_TYPES:
                return known
            if kind.type.is_integer:
                return Num(Const(kind.type, known))
        if name in ("shl", "shr"):
            result = self._shift(name, kind, a, b)
        elif kind.type.is_integer and name in ("floordiv", "mod", "power"):
            result = self.integer_op(name, kind, a, b)
        else:
            result = self.apply(name, kind, a, b)
        if kind == INT:
            self.intervals.propagate(name, a, b, result)
        return result

    def integer_op(self, name: str, kind: NumberKind, a: object, b: object) -> Scalar:
        """A division, remainder or power of integers, with a check for where it has no answer."""
        if name == "power":
            message = "an integer to a negative power is no integer; make the base a float"
            self.check(self.compare("le", 0, b), "value", message)
        else:
            self.check(self.compare("ne", b, 0), "division", "integer division by zero")
        wide = promote(INT, self.common(a, b))
        return self.cast(self.apply(name, wide, a, b), kind)

    def from_front(self, index: object, length: Scalar) -> Scalar:
        """An index counted from the front, where a negative one counts from the end."""
        wrapped = self.binary("add", index, length)
        return self.select(self.compare("lt", index, 0), wrapped, index)

    def prefer_unrolling(self, choices: int, what: str = "run-time values") -> None:
        """Makes the loop around here unroll, if that is cheaper than selecting among `choices`."""
        if self.shortest_rolled <= choices and not self.heap.is_provisional:
            raise Refusal(
                f"an index into {what} must be a constant here; give the loop constant bounds"
            )

    def could_unroll(self, iterations: int) -> None:
        """Notes that a loop around here, of up to so many iterations, stays one by choice.

        Later code may need what its copies would leave constant. The next translation unrolls it.
        """
        if not self.rolls_by_choice:
            self.prefer_unrolling(iterations)
        self.has_rolled_by_choice |= self.shortest_rolled <= iterations

    def _shift(self, name: str, kind: NumberKind, x: object, count: object) -> Scalar:
        self.check(self.compare("le", 0, count), "value", "a shift count is negative")
        inside = self.compare("lt", count, kind.type.bits)
        if name == "shr" and kind.type.is_signed:
            return self.apply(name, kind, x, self.select(inside, count, kind.type.bits - 1))
        return self.select(inside, self.apply(name, kind, x, count), 0)


def _in_python(name: str, x: Number, y: Number) -> Number | None:
    """Folds two constants as Python does. Gives None if a kernel could not give that result."""
    if name in ("power", "shl") and isinstance(x, int) and isinstance(y, int):
        bits = y if name == "shl" else y * (abs(x).bit_length() - 1)
        if bits > _WIDEST_CONSTANT:
            raise Refusal("this integer constant is too large; use a float")
    try:
        result: Number | complex = PYTHON[name](x, y)
    except (ArithmeticError, ValueError):
        return None
    return None if isinstance(result, complex) else result


def _short(x: Number) -> str:
    is_long = isinstance(x, int) and x.bit_length() > 99
    return f"an integer of {int(x).bit_length()} bits" if is_long else str(x)
