"""Gives a root a finite slope where its operand is 0 and stays so."""

from collections.abc import Collection

from hawk.autodiff.plateaus.flagging import Flagger, flows_of
from hawk.ir import Op, Program, Value, Var, ops_named
from hawk.ir.dataflow import downstream
from hawk.ir.nodes import FALSE, TRUE
from hawk.ir.terms import Term

_ROOTS = "sqrt", "cbrt", "power"


class Zeros(Flagger):
    """Marks with `level` the roots whose operands are a constant 0.

    A value's flag tells that it does not change with the inputs, nor is about to jump.
    """

    def __init__(self, program: Program, inputs: Collection[str]) -> None:
        super().__init__(program, inputs)
        flows = [*flows_of(program, only_infinities=False)]
        #: What depends on the inputs in any way, by a jump too.
        self.dependent = downstream((v for v in self.varied if isinstance(v, Var)), flows)
        self.flows = [flow for flow in flows if flow[0] in self.dependent]
        radicands = (op.operands[0] for op in ops_named(program.body, *_ROOTS))
        self.carried = self.flagged = self.leading_to(v for v in radicands if v in self.varied)

    def flag_of_unknown(self, value: Value) -> Value:
        return FALSE if value in self.dependent else TRUE

    def chosen(self, condition: Value, flag: Value) -> Value:
        return self.builder.op("and", flag, self.flag(condition))

    def flag_of_op(self, op: Op, operands: list[Term], result: Term) -> Value | None:
        if op.name == "detach" and len(operands) == 1:
            return TRUE
        if op.results[0] in self.varied and (op.attribute or op.name == "detach"):
            return None
        flags = [self.flag(operand) for operand in op.operands]
        any_of, all_of = self.builder.any_of, self.builder.all_of
        if op.name in ("mul", "fma", "div"):
            zeros = (
                (operands[i].eq(0) & Term(self.builder, flags[i])).value
                for i in range(1 if op.name == "div" else 2)
                if operands[i].constant in (None, 0)
            )
            return all_of([any_of([*zeros, all_of(flags[:2])]), *flags[2:]])
        if op.name in ("eq", "ne", "lt", "le") and op.operands[0].type.is_float:
            return any_of([operands[0].ne(operands[1]).value, all_of(flags)])
        if op.name in ("floor", "ceil", "trunc"):
            return any_of([operands[0].ne(result).value, *flags])
        return all_of(flags)

    def marked(self, op: Op, operands: list[Term], result: Term) -> Term:
        if op.name not in _ROOTS or op.operands[0] not in self.varied:
            return result
        is_level = result.eq(0) & Term(self.builder, self.flag(op.operands[0]))
        return is_level.select(operands[0].level(result), result)
