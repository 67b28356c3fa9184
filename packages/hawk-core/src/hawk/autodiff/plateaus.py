"""Marks the results that stay level nearby, where the chain rule would multiply 0 by inf.

- `1 / (1 + exp(800))` is 0 for all arguments near it, since `exp` has overflowed. An infinity
  from a pole is another matter: `1 / (1 + 1 / x)` has the slope 1 at 0, so that stays NaN.
- `sqrt(max(v, 0) * dt)` is 0 for all `dt` where `v` is negative, since a factor is a constant 0.
  A zero that changes is another matter: `sqrt(x * x)` has no slope at 0.

Each is told by a flag beside the values that lead to it, and in scratch by an array of flags.
Other results keep their derivatives.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence

from hawk.autodiff.activity import varied
from hawk.autodiff.kinks import with_smooth_squares
from hawk.autodiff.request import cleaned_up
from hawk.autodiff.rules import rule_modes
from hawk.autodiff.scratch import ScratchArrays
from hawk.ir import (
    FALSE,
    TRUE,
    Const,
    If,
    Loop,
    Op,
    Program,
    Scratch,
    Type,
    Value,
    Var,
    ops_named,
    walk,
)
from hawk.ir.copier import Copier
from hawk.ir.dataflow import downstream, joins
from hawk.ir.operations import Trait, having
from hawk.ir.terms import Term

#: The operands whose infinity each operation hands on.
_HANDED_ON = {
    **having(Trait.GROWS),
    **dict.fromkeys(["add", "sub", "mul"], (0, 1)),
    **dict.fromkeys(["neg", "abs", "copysign", "convert", "div", "sqrt", "root"], (0,)),
    "fma": (0, 1, 2),
    "select": (1, 2),
    "surrogate": (0,),
}
#: The operands whose infinity may leave each operation with a finite result.
_SURVIVED = {**having(Trait.SETTLES), "div": (1,)}
_STEEP, _POLES = having(Trait.STEEP), having(Trait.POLES)
_BOUNDED = {"sin", "cos", *having(Trait.SETTLES)}.difference(_HANDED_ON)
_ROOTS = "sqrt", "cbrt", "power"

_Holder = Value | Scratch


def with_plateaus(program: Program, inputs: Collection[str]) -> Program:
    """Gives the program with those marks, and those of `kinks`, for the slopes by `inputs`."""
    program = with_smooth_squares(program, inputs)
    for cls in (_Overflows, _Zeros):
        flagger = cls(program, inputs)
        if flagger.flagged:
            program = cleaned_up(flagger.program(program))
    return program


def _flows(program: Program, *, only_infinities: bool) -> Iterator[tuple[_Holder, _Holder]]:
    """Yields each value with one that it leads to, or that it can hand its infinity on to."""
    for statement in walk(program.body):
        yield from joins(statement)
        match statement:
            case Op("scratch_load", (index,), (result,), Scratch() as array):
                yield array, result
                if not only_infinities:
                    yield index, result
            case Op("scratch_store", (_, value), _, Scratch() as array):
                yield value, array
            case Op(name, operands, (result,)):
                places = _HANDED_ON.get(name, ()) if only_infinities else range(len(operands))
                yield from ((operands[place], result) for place in places)
            case If(condition, _, _, results) if not only_infinities:
                yield from ((condition, result) for result in results)


class _Flagger(Copier, ABC):
    """Copies a program with a flag beside each `flagged` value.

    A subclass says what those flags are, and marks results by them.
    """

    def __init__(self, program: Program, inputs: Collection[str]) -> None:
        super().__init__()
        self.varied, self.modes = varied(program, inputs), rule_modes(program)
        self.flows: list[tuple[_Holder, _Holder]] = []
        self.flagged: set[_Holder] = set()
        #: The flagged values whose flags a loop carries, and the arrays that have flags.
        self.carried: set[_Holder] = set()
        self.flags: dict[Value, Value] = {}
        self.arrays = ScratchArrays(program)
        self.flag_arrays: dict[Scratch, Scratch] = {}

    def leading_to(self, values: Iterable[Value]) -> set[_Holder]:
        """Gives the values, and all that flow into them."""
        starts: list[_Holder] = [*values]
        return downstream(starts, ((target, source) for source, target in self.flows))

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
        if isinstance(op.attribute, Scratch):
            if op.attribute in self.carried and not op.attribute.slot:
                self._access_flags(op, op.attribute, operands)
            return results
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

    def _access_flags(self, op: Op, array: Scratch, operands: list[Value]) -> None:
        """Does to the flags of an array what an operation does to the array."""
        if array not in self.flag_arrays:
            self.flag_arrays[array] = self.arrays.new(Type.BOOL, array.size, array.per)
        builder, flags = self.builder, self.flag_arrays[array]
        if op.results:
            flag = builder.op(op.name, *operands, type=Type.BOOL, attribute=flags)
            self.flags[op.results[0]] = self.chosen(op.operands[0], flag)
        else:
            stored = map(self.flag, op.operands[1:])
            builder.effect(op.name, *operands[:1], *stored, attribute=flags)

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


def _is_infinite(x: Term) -> Term:
    return x.abs().eq(Term(x.builder, Const(x.value.type, math.inf)))


class _Overflows(_Flagger):
    """Holds constant a finite result whose operand has overflowed.

    A value's flag tells that, if it is infinite, it may be so by a pole.
    """

    def __init__(self, program: Program, inputs: Collection[str]) -> None:
        super().__init__(program, inputs)
        self.flows = [f for f in _flows(program, only_infinities=True) if f[0] in self.varied]
        steep = (op.results[0] for op in ops_named(program.body, *_STEEP))
        starts: list[_Holder] = [value for value in steep if value in self.varied]
        steep_values = downstream(starts, self.flows)
        #: The values whose slope can overflow while the inputs do not.
        self.overflowing = steep_values | self._cubic(program)
        operands = (v for op in ops_named(program.body, *_SURVIVED) for v in self._survived(op))
        self.flagged = self.leading_to(operands)
        arrays = self.overflowing.intersection(self.arrays.own)
        self.carried = self.flagged & (steep_values | arrays)

    def _cubic(self, program: Program) -> set[_Holder]:
        """Gives the values that grow faster than a square of the inputs, or of a loop's state."""
        degrees: dict[Value, float] = {}
        for statement in walk(program.body):
            if isinstance(statement, Op) and statement.name in _HANDED_ON:
                operands = (statement.operands[i] for i in _HANDED_ON[statement.name])
                own = [degrees.get(value, 1 if value in self.varied else 0) for value in operands]
                if statement.name in ("mul", "fma"):
                    own[:2] = [own[0] + own[1]]
                halves = statement.name in ("sqrt", "root")
                degrees[statement.results[0]] = max(own) / 2 if halves else max(own)
        cubic: set[_Holder] = {value for value, degree in degrees.items() if degree > 2}
        reached: set[_Holder] = {*degrees, *self.arrays.own}
        reached.update(v for s in walk(program.body) if isinstance(s, If) for v in s.results)
        reached.update(op.results[0] for op in ops_named(program.body, "scratch_load"))
        return downstream(cubic, (flow for flow in self.flows if flow[1] in reached))

    def _survived(self, op: Op) -> list[Value]:
        """Gives the operands that may overflow and still leave the result finite."""
        operands = (op.operands[i] for i in _SURVIVED.get(op.name, ()))
        return [operand for operand in operands if operand in self.overflowing]

    def flag_of_unknown(self, value: Value) -> Value:
        if value not in self.varied:
            return FALSE
        return _is_infinite(Term(self.builder, self.value(value))).value

    def flag_of_op(self, op: Op, operands: list[Term], result: Term) -> Value | None:
        if op.name in _BOUNDED:
            return FALSE
        if op.name not in _HANDED_ON:
            return None
        flags = [self.flag(op.operands[place]) for place in _HANDED_ON[op.name]]
        if op.name.startswith("log") or (op.name == "div" and op.operands[1] in self.varied):
            flags.append((_is_infinite(result) & ~_is_infinite(operands[0])).value)
        if op.name in _POLES:
            flags.append(operands[0].le(0).value)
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


class _Zeros(_Flagger):
    """Gives a root a finite slope where its operand is 0 and stays so.

    A value's flag tells that it does not change with the inputs, nor is about to jump.
    """

    def __init__(self, program: Program, inputs: Collection[str]) -> None:
        super().__init__(program, inputs)
        flows = [*_flows(program, only_infinities=False)]
        starts: list[_Holder] = [v for v in self.varied if isinstance(v, Var)]
        #: What depends on the inputs in any way, by a jump too.
        self.dependent = downstream(starts, flows)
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
