"""Holds constant a finite result whose operand has overflowed."""

import math
from collections.abc import Collection

from hawk.autodiff.plateaus.flagging import HANDED_ON, Flagger, flows_of
from hawk.ir import Const, If, Op, Program, Value, ops_named, walk
from hawk.ir.dataflow import downstream
from hawk.ir.nodes import FALSE
from hawk.ir.terms import Term

#: The operands whose infinity may leave each operation with a finite result.
_SURVIVED = {
    **dict.fromkeys(["exp", "exp2", "expm1", "tanh", "arctan", "erf", "erfc"], (0,)),
    **dict.fromkeys(["power", "arctan2"], (0, 1)),
    "div": (1,),
}
_STEEP = "exp", "exp2", "expm1", "sinh", "cosh", "power"


def _is_infinite(x: Term) -> Term:
    return x.abs().eq(Term(x.builder, Const(x.value.type, math.inf)))


class Overflows(Flagger):
    """Detaches the results whose operands have overflowed.

    A value's flag tells that, if it is infinite, it may be so by a pole.
    """

    def __init__(self, program: Program, inputs: Collection[str]) -> None:
        super().__init__(program, inputs)
        self.flows = [f for f in flows_of(program, only_infinities=True) if f[0] in self.varied]
        steep = (op.results[0] for op in ops_named(program.body, *_STEEP))
        steep_values = downstream((value for value in steep if value in self.varied), self.flows)
        #: The values whose slope can overflow while the inputs do not.
        self.overflowing = steep_values | self._cubic(program)
        operands = (v for op in ops_named(program.body, *_SURVIVED) for v in self._survived(op))
        self.flagged = self.leading_to(operands)
        self.carried = self.flagged & steep_values

    def _cubic(self, program: Program) -> set[Value]:
        """Gives the values that grow faster than a square of the inputs, or of a loop's state."""
        degrees: dict[Value, float] = {}
        for statement in walk(program.body):
            if isinstance(statement, Op) and statement.name in HANDED_ON:
                operands = (statement.operands[i] for i in HANDED_ON[statement.name])
                own = [degrees.get(value, 1 if value in self.varied else 0) for value in operands]
                if statement.name in ("mul", "fma"):
                    own[:2] = [own[0] + own[1]]
                halves = statement.name in ("sqrt", "root")
                degrees[statement.results[0]] = max(own) / 2 if halves else max(own)
        cubic = {value for value, degree in degrees.items() if degree > 2}
        branches = {v for s in walk(program.body) if isinstance(s, If) for v in s.results}
        return downstream(cubic, (f for f in self.flows if f[1] in degrees or f[1] in branches))

    def _survived(self, op: Op) -> list[Value]:
        """Gives the operands that may overflow and still leave the result finite."""
        operands = (op.operands[i] for i in _SURVIVED.get(op.name, ()))
        return [operand for operand in operands if operand in self.overflowing]

    def flag_of_unknown(self, value: Value) -> Value:
        if value not in self.varied:
            return FALSE
        return _is_infinite(Term(self.builder, self.value(value))).value

    def flag_of_op(self, op: Op, operands: list[Term], result: Term) -> Value | None:
        if op.name in ("sin", "cos", "tanh", "arctan", "arctan2", "erf", "erfc"):
            return FALSE
        if op.name not in HANDED_ON:
            return None
        flags = [self.flag(op.operands[place]) for place in HANDED_ON[op.name]]
        if op.name.startswith("log") or (op.name == "div" and op.operands[1] in self.varied):
            flags.append((_is_infinite(result) & ~_is_infinite(operands[0])).value)
        if op.name == "power" and op.operands[0] in self.varied:
            flags.append(operands[0].eq(0).value)
        return self.builder.any_of(flags)

    def marked(self, op: Op, operands: list[Term], result: Term) -> Term:
        survived = self._survived(op)
        if not survived:
            return result
        values = (Term(self.builder, self.value(value)) for value in survived)
        has_overflowed = self.builder.any_of(_is_infinite(value).value for value in values)
        has_pole = self.builder.any_of(self.flag(op.operands[i]) for i in _SURVIVED[op.name])
        is_level = result.abs().lt(math.inf) & Term(self.builder, has_overflowed)
        held = self.builder.op("detach", result.value, type=result.value.type)
        return (is_level & ~Term(self.builder, has_pole)).select(Term(self.builder, held), result)
