"""The arithmetic of tangents and cotangents, which may be absent as well as zero.

The two differ once they meet an inf: a path that was not selected adds exactly nothing, while a
zero times inf stays NaN. Where a compile can tell, an absent derivative is `None`. Where only a
run can, its `live` is false.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hawk.ir import FALSE, TRUE, Const, Op, Type, Value
from hawk.ir.builder import Builder
from hawk.ir.operations import OPERATIONS
from hawk.ir.slopes import same
from hawk.ir.terms import Term


class Derivative(NamedTuple):
    """A tangent or a cotangent. Where it is not `live`, it is garbage, or 0 if it `is_clean`."""

    value: Value
    live: Value = TRUE
    is_clean: bool = True


class Arithmetic:
    """Writes the IR for derivatives."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        #: What two flags make together, where one selection split it into them.
        self._wholes: dict[frozenset[Value], Value] = {}

    def clean(self, d: Derivative) -> Value:
        """Gives the value, with 0 where it is absent."""
        return d.value if d.is_clean else self.builder.select(d.live, d.value, Const(d.value.type))

    def add(self, a: Derivative | None, b: Derivative | None) -> Derivative | None:
        """Writes the sum, which is live where either is."""
        if a is None or b is None:
            return a or b
        op = self.builder.op
        if a.live == b.live:
            return Derivative(op("add", a.value, b.value), a.live, a.is_clean and b.is_clean)
        live = self._wholes.get(frozenset((a.live, b.live))) or op("or", a.live, b.live)
        return Derivative(op("add", self.clean(a), self.clean(b)), live)

    def split(self, d: Derivative, condition: Value) -> list[Derivative]:
        """Gives `d` where the condition holds, and `d` elsewhere."""
        op = self.builder.op
        flags = [op("and", d.live, side) for side in (condition, op("not", condition))]
        self._wholes[frozenset(flags)] = d.live
        return [Derivative(d.value, flag, is_clean=False) for flag in flags]

    def chain(
        self, op: Op, values: Sequence[Value], place: int, d: Derivative, type: Type
    ) -> Derivative | None:
        """Multiplies `d` by the slope towards one operand. `values` end with the result."""
        slopes = OPERATIONS[op.name].slopes
        slope = slopes[place] if slopes else None
        numbers = op.results[0].type
        term = slope and slope(*(Term(self.builder, v, numbers) for v in (d.value, *values)))
        if term is None:
            return None
        value = self.builder.op("convert", term.value, type=type)
        return Derivative(value, d.live, d.live == TRUE or (d.is_clean and slope is same))

    def flat(self, derivatives: Iterable[Derivative | None], like: Iterable[Value]) -> list[Value]:
        """Gives a value and a flag for each, which a region can yield and a loop can carry."""
        values: list[Value] = []
        for d, value in zip(derivatives, like, strict=True):
            values += (self.clean(d), d.live) if d else (Const(value.type), FALSE)
        return values

    @staticmethod
    def paired(values: Sequence[Value]) -> list[Derivative | None]:
        """Undoes `flat`."""
        pairs = zip(values[::2], values[1::2], strict=True)
        return [None if live == FALSE else Derivative(value, live) for value, live in pairs]

    def stored(self, d: Derivative | None, type: Type, *, is_signed: bool) -> Value:
        """Packs it into one float. If that `is_signed`, absence is -0.0, which changes no sum."""
        if d is None or not is_signed:
            return self.clean(d) if d else Const(type, -0.0 if is_signed else 0.0)
        value = self.builder.op("add", d.value, Const(type, 0.0))
        return self.builder.select(d.live, value, Const(type, -0.0))

    def loaded(self, value: Value, *, is_signed: bool) -> Derivative:
        """Undoes `stored`."""
        if not is_signed:
            return Derivative(value)
        x, one = Term(self.builder, value), Term(self.builder, Const(value.type, 1))
        return Derivative(value, (x.ne(0) | one.copysign(x).eq(1)).value)
