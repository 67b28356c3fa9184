"""Copies a program with a bool beside some of its floats, through branches and loops."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence

from hawk.autodiff.activity import varied
from hawk.autodiff.rules import rule_modes
from hawk.ir import If, Loop, Op, Program, Value, walk
from hawk.ir.copier import Copier
from hawk.ir.dataflow import downstream, joins
from hawk.ir.terms import Term

#: The operands whose infinity each operation hands on.
HANDED_ON = {
    **dict.fromkeys(["add", "sub", "mul", "hypot", "power"], (0, 1)),
    **dict.fromkeys(["neg", "abs", "copysign", "convert", "div", "sqrt", "root", "cbrt"], (0,)),
    **dict.fromkeys(["log", "log2", "log10", "log1p", "arcsinh", "arccosh"], (0,)),
    **dict.fromkeys(["exp", "exp2", "expm1", "sinh", "cosh"], (0,)),
    "fma": (0, 1, 2),
    "select": (1, 2),
}


def flows_of(program: Program, *, only_infinities: bool) -> Iterator[tuple[Value, Value]]:
    """Yields each value with one that it leads to, or that it can hand its infinity on to."""
    for statement in walk(program.body):
        yield from joins(statement)
        match statement:
            case Op(name, operands, (result,)):
                places = HANDED_ON.get(name, ()) if only_infinities else range(len(operands))
                yield from ((operands[place], result) for place in places)
            case If(condition, _, _, results) if not only_infinities:
                yield from ((condition, result) for result in results)


class Flagger(Copier, ABC):
    """Copies a program with a flag beside each `flagged` value.

    A subclass says what those flags are, and marks results by them.
    """

    def __init__(self, program: Program, inputs: Collection[str]) -> None:
        super().__init__()
        self.varied, self.modes = varied(program, inputs), rule_modes(program)
        self.flows: list[tuple[Value, Value]] = []
        self.flagged: set[Value] = set()
        #: The flagged values whose flags a loop carries.
        self.carried: set[Value] = set()
        self.flags: dict[Value, Value] = {}

    def leading_to(self, values: Iterable[Value]) -> set[Value]:
        """Gives the values, and all that flow into them."""
        return downstream(values, (flow[::-1] for flow in self.flows))

    @abstractmethod
    def flag_of_op(self, op: Op, operands: list[Term], result: Term) -> Value | None:
        """Gives the flag of a result, or None where nothing is known of the operation."""

    @abstractmethod
    def flag_of_unknown(self, value: Value) -> Value:
        """Gives the flag of a value that has none yet."""

    @abstractmethod
    def marked(self, op: Op, operands: list[Term], result: Term) -> Term:
        """Gives an operation's result, with the marks that its operands' flags call for."""

    def chosen(self, condition: Value, flag: Value) -> Value:
        """Gives the flag of a choice, from that of the value which the condition has chosen."""
        return flag

    def flag(self, value: Value) -> Value:
        """Gives the flag of one of the original's values."""
        return self.flags.get(value) or self.flag_of_unknown(value)

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        results = super().op(op, operands)
        if self.varied.isdisjoint(op.results) and self.flagged.isdisjoint(op.results):
            return results
        result, *terms = (Term(self.builder, v, results[0].type) for v in (*results, *operands))
        if op.results[0] in self.flagged:
            if op.name == "select":
                flag = self.builder.select(operands[0], *map(self.flag, op.operands[1:]))
                self.flags[op.results[0]] = self.chosen(op.operands[0], flag)
            elif found := self.flag_of_op(op, terms, result):
                self.flags[op.results[0]] = found
        return [self.marked(op, terms, result).value]

    def branch(self, branch: If) -> Sequence[Value]:
        if branch.condition in self.modes:  # a user's rule stays as it is
            plain = Copier(self.builder)
            plain.values = self.values
            return plain.branch(branch)
        places = [i for i, result in enumerate(branch.results) if result in self.flagged]
        results = self.widened(branch, lambda side: [self.flag(side.yields[i]) for i in places])
        own = len(branch.results)
        for place, flag in zip(places, results[own:], strict=True):
            self.flags[branch.results[place]] = self.chosen(branch.condition, flag)
        return results[:own]

    def loop(self, loop: Loop) -> Sequence[Value]:
        places = [i for i, argument in enumerate(loop.arguments) if argument in self.carried]
        own, carried = len(loop.arguments), [loop.arguments[i] for i in places]

        def iteration(*arguments: Value) -> list[Value]:
            self.values.update(zip(loop.arguments, arguments, strict=False))
            self.flags.update(zip(carried, arguments[own:], strict=True))
            values = [*self.inline(loop.body), *(self.flag(loop.body.yields[i]) for i in places)]
            self.builder.location = loop.location
            return values

        initial = [*map(self.value, loop.initial)]
        initial += (self.flag(loop.initial[i - 1]) for i in places)
        results = self.builder.repeat(self.value(loop.limit), initial, iteration)
        self.flags.update(zip((loop.results[i] for i in places), results[own:], strict=True))
        return results[:own]
