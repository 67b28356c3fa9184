"""Finds in an event's IR what could give its gap a peak too narrow for any point of a step to see.

The foot of `exp(-x**2)` or of `1 / (x**2 + c)` is flat, but the exponent and the divisor are plain
parabolas. So a step is kept short enough to follow those.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from eagle.ode.crossings import shape_of
from hawk import Kernel
from hawk.generating import Builder, kernel_from, rewrite, varying_with
from hawk.ir import Const, Op, Role, Slot, Value

_SATURATING = "exp", "exp2", "expm1", "tanh", "erf", "erfc"
# Those are flat this far from 0, and hide no peak while their operand swings by less than this.
_FLAT, _GENTLE = 40.0, 2.0


class Peaks(NamedTuple):
    """`operands` takes what the gap does, and gives so many `exponents`, and then the divisors."""

    operands: Kernel
    exponents: int

    def may_hide(self, along: Sequence[Sequence[float]]) -> bool:
        """Whether a peak could lie between the points of a step, which have these operands."""
        is_hidden = False
        for place, values in enumerate(zip(*along, strict=True)):
            shape = shape_of(values)
            swing = shape.tilt + shape.bend + shape.doubt
            if place < self.exponents:
                is_hidden |= (swing > _GENTLE) & (shape.level < swing + _FLAT)
            else:
                is_hidden |= 2 * swing > shape.level
        return is_hidden


def peaks_of(gap: Kernel, variables: Sequence[str]) -> Peaks | None:
    """Gives what a gap computes in every case, and that varies, of such operands."""
    program = rewrite(gap.program, _without_effects)
    varying = varying_with(program, variables)
    ops = [op for op in program.body.statements if isinstance(op, Op)]
    exponents = [op.operands[0] for op in ops if op.name in _SATURATING]
    divisors = [op.operands[1] for op in ops if op.name == "div"]
    divisors += [
        op.operands[0] for op in ops if op.name == "power" and _is_negative(op.operands[1])
    ]
    exponents, divisors = ([x for x in xs if x in varying] for xs in (exponents, divisors))
    if not exponents and not divisors:
        return None

    values = (*exponents, *divisors)
    results = [Slot(f"return.{i}", Role.RESULT, x.type) for i, x in enumerate(values)]
    slots = (*(slot for slot in program.slots if slot.role is not Role.RESULT), *results)
    body, rows = program.body._replace(yields=values), tuple(slot.rows[0] for slot in results)
    return Peaks(kernel_from(replace(program, slots=slots, body=body, stores=rows)), len(exponents))


def _without_effects(_: Builder, op: Op, _operands: list[Value]) -> Sequence[Value] | None:
    return () if op.name in ("check", "print") else None


def _is_negative(value: Value) -> bool:
    return isinstance(value, Const) and value.value < 0
