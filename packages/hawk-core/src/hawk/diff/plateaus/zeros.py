"""Gives a root a finite slope where its operand is 0 and stays so."""

from collections.abc import Collection
from functools import partial, reduce

from hawk.diff.plateaus.flagging import HANDED_ON, Flagger
from hawk.ir.nodes import FALSE, TRUE, Op, Program, Value, ops_named
from hawk.ir.terms import Term

_ROOTS = "sqrt", "cbrt", "power"


class Zeros(Flagger):
    """A value's flag tells that it does not change with the inputs."""

    def __init__(self, program: Program, inputs: Collection[str]) -> None:
        super().__init__(program, inputs)
        radicands = (op.operands[0] for op in ops_named(program.body, *_ROOTS))
        self.carried = self.flagged = self.leading_to(v for v in radicands if v in self.varied)

    def flag_of_unknown(self, value: Value) -> Value:
        return FALSE if value in self.varied else TRUE

    def flag_of_op(self, op: Op, operands: list[Term], result: Term) -> Value | None:
        if op.name not in HANDED_ON:
            return None
        flags = [self.flag(operand) for operand in op.operands]
        factors = range({"mul": 2, "fma": 2, "div": 1}.get(op.name, 0))
        is_zero = self.any_of(
            (operands[i].eq(0) & Term(self.builder, flags[i])).value
            for i in factors
            if operands[i].constant in (None, 0)
        )
        every = partial(self.builder.op, "and")
        return reduce(every, flags[2:], self.any_of([is_zero, reduce(every, flags[:2])]))

    def marked(self, op: Op, operands: list[Term], result: Term) -> Term:
        if op.name not in _ROOTS or op.operands[0] not in self.varied:
            return result
        is_level = result.eq(0) & Term(self.builder, self.flag(op.operands[0]))
        return is_level.select(operands[0].level(result), result)
