"""Evaluates a step that has been made at other moments within it.

A moment is told by its `rest`: the share of the step that is left, from 1 at the start to 0.
"""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from functools import cache, partial
from itertools import count, filterfalse

from hawk.autodiff.stops.analysis import Advance, Stop
from hawk.autodiff.stops.flattening import is_outward, is_rule, of_results
from hawk.ir import FALSE, TRUE, Const, Op, Region, Scratch, Statement, Type, Value
from hawk.ir.builder import Builder
from hawk.ir.copier import Copier
from hawk.ir.nodes import ops_in
from hawk.ir.terms import Term

_GONE = (
    "refine_stop needs what a long vector or a series held before the step changed it; assign that "
    "to a Mutable[Scalar] first"
)

#: Takes one of the step's values and its copy, and gives what is to stand for it.
_Hook = Callable[[Value, Value], Value]


def _is_mode(statement: Statement) -> bool:
    return isinstance(statement, Op) and statement.name == "mode"


class Evaluation(Copier):
    """Computes again the values that are `redone`, with no effect. The others are as in `base`."""

    def __init__(
        self,
        moments: "Moments",
        base: Callable[[Value], Value],
        redone: Container[object],
        given: Mapping[Value, Value] = {},
        hook: _Hook = lambda _, copy: copy,
    ) -> None:
        super().__init__(moments.builder)
        self._stop, self._tag = moments.stop, next(moments.tags)
        self._base, self._redone, self._given, self._hook = base, redone, {**given}, hook
        self._of_results = moments.of_results
        statements = filterfalse(_is_mode, self._stop.body.statements)
        self._outer = {value for statement in statements for value in statement.results}
        for statement in filter(self._is_needed, self._stop.body.statements):
            self.inline(Region((statement,), ()))
            for value in statement.results:
                is_open = value not in self._given and value not in self._stop.new_loads
                if is_open and value in redone:
                    self._given[value] = hook(value, self.values[value])

    def _is_needed(self, statement: Statement) -> bool:
        if is_rule(statement):
            own = (op for op in ops_in(statement) if id(op) in self._of_results)
            return any(op.operands[0] in self._redone for op in own)
        if _is_mode(statement):  # a rule's branch is told by it
            return True
        has_array = any(op.name in ("scratch_new", "scratch_store") for op in ops_in(statement))
        return has_array or any(value in self._redone for value in statement.results)

    def value(self, value: Value) -> Value:
        if value in self._given:
            return self._given[value]
        is_kept = value in self._outer and value not in self._redone
        return self._base(value) if is_kept else super().value(value)

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        array = op.attribute
        if op.results and op.results[0] in self._stop.new_loads:
            assert isinstance(array, Scratch)
            return [self._hook(op.results[0], operands[0])]
        if id(op) in self._of_results:  # not the result that is interpolated, but its own
            return super().op(op, [self.values[op.operands[0]], *operands[1:]])
        is_state = isinstance(array, Scratch) and array.slot and array in self._stop.arrays
        if is_state or op.name == "peek" or is_outward(op):
            missing = partial(self.builder.op, "missing", attribute=(_GONE,))
            return [missing(type=result.type) for result in op.results]
        if isinstance(array, Scratch) and not array.slot:
            op = op._replace(attribute=array._replace(name=f"{array.name} at {self._tag}"))
        return super().op(op, operands)

    def chooses(self, choices: Value, value: Value) -> Value:
        """Writes whether some selections choose a value."""

        @cache
        def found(arm: Value) -> Value:
            choice = self._stop.conditions.choices.get(arm)
            if arm is value or not choice:
                return TRUE if arm is value else FALSE
            condition = self.value(choice.condition)
            return self.builder.select(condition, found(choice.then), found(choice.otherwise))

        return found(choices)


class Moments:
    """The moments of one step, whose own values `made` gives.

    `old` has the rows before it, and `arrays` each array of the state before it and after.
    """

    def __init__(
        self,
        builder: Builder,
        stop: Stop,
        made: Callable[[Value], Value],
        old: Mapping[object, Value],
        arrays: Mapping[object, tuple[Scratch, Scratch]],
    ) -> None:
        self.builder, self.stop, self._old, self.arrays = builder, stop, old, arrays
        self.tags, number = count(), builder.term("step")
        #: The `id` of each operation by which a rule names its primitive's result.
        self.of_results = {id(op) for op in of_results(stop.body)}
        self._is_first = number.eq(0).value
        # The step as it would have ended with no stop.
        going = {value: Const(Type.BOOL, truth) for value, truth in stop.going.items()}
        self._guessed = stop.guessed | stop.of_stop
        self._end = Evaluation(self, made, self._guessed, going, self._at_end)
        # The counters and the clocks of the step before.
        earlier = {value: old[row] for value, row in stop.counters.items()}
        earlier |= dict.fromkeys(stop.numbers, (number - 1).value)
        self._earlier = Evaluation(self, self._end.value, stop.counted, earlier, self._at_end)
        self._held = {
            value: self._earlier.value(value) if truth is None else Const(Type.BOOL, truth)
            for value, truth in stop.held.items()
        }
        self._is_gradual: dict[Value, Value] = dict.fromkeys(stop.advances, TRUE)
        start = self.at(Const(Type.FLOAT, 1))
        for value, advance in stop.advances.items():
            if advance.choices:
                self._is_gradual[value] = start.chooses(advance.choices, value)

    def at(self, rest: Value, truths: Mapping[Value, Value] = {}) -> Evaluation:
        """Evaluates the step at a moment, with the `truths` of some comparisons given."""
        hook = partial(self._between, Term(self.builder, rest))
        return Evaluation(self, self._end.value, self.stop.moving, {**self._held, **truths}, hook)

    def _at_end(self, value: Value, copy: Value) -> Value:
        array = self.stop.new_loads.get(value)
        return self._load(self.arrays[array][1], copy) if array else copy

    def _load(self, array: Scratch, index: Value) -> Value:
        return self.builder.op("scratch_load", index, type=Type.FLOAT, attribute=array)

    def _between(self, rest: Term, value: Value, copy: Value) -> Value:
        """Interpolates a value if it advances. For a load from the state, `copy` is the index."""
        stop, select = self.stop, self.builder.select
        if array := stop.new_loads.get(value):
            return self.item(array, copy, rest)
        if op := stop.clocks.get(value):
            # Before the first step, a table has no item.
            ends = self._earlier.value(value), self._end.value(value)
            return self._mixed(*ends, rest, has_start=op.name == "convert")
        if advance := stop.advances.get(value):
            return select(self._is_gradual[value], self._advanced(value, advance, copy, rest), copy)
        return copy

    def _advanced(self, value: Value, advance: Advance, copy: Value, rest: Term) -> Value:
        end = Term(self.builder, self._end.value(value))
        if value in self._guessed:  # past the stop, it may have no value
            end = end.abs().lt(math.inf).select(end, Term(self.builder, copy))
        return self._mixed(self._old[advance.row], end.value, rest, has_start=advance.has_start)

    def item(self, array: object, index: Value, rest: Term) -> Value:
        """Writes an item of an array of the state, at a moment."""
        assert isinstance(array, Scratch)
        old, new = (self._load(one, index) for one in self.arrays[array])
        return self._mixed(old, new, rest, has_start=self.stop.arrays[array].has_start)

    def _mixed(self, old: Value, new: Value, rest: Term, *, has_start: bool) -> Value:
        """Interpolates. What is not finite, or has nothing to start from, has its new value."""
        end = Term(self.builder, new)
        change = end - Term(self.builder, old)
        is_known = change.abs().lt(math.inf)
        if not has_start:
            is_known &= ~Term(self.builder, self._is_first)
        return is_known.select(end - rest * change, end).value
