"""Has a step end where its stopping comparison becomes true, by linear interpolation.

It is plain arithmetic on the step's values, so its derivatives have the moving stop. A `rest` is
the share of the step that is left at some moment: 1 at its start, and 0 at its end.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from hawk.errors import BadValue
from hawk.ir import Const, If, Loop, Op, Program, Row, Scratch, Type, Value
from hawk.ir.builder import Builder
from hawk.ir.copier import Copier, Threader
from hawk.ir.operations import OPERATIONS, Category
from hawk.ir.terms import Term
from hawk.passes.schedule import STOP_STEPS
from hawk.passes.simplify import drop_dead_code
from hawk.passes.slot_arrays import copy_array
from hawk.passes.stops.analysis import Kind, Stop, Test

_ZERO, _ONE = Const(Type.FLOAT, 0), Const(Type.FLOAT, 1)
#: The effects that only a user's derivative rule has.
_OF_RULES = "derivative", "contribute"


def refined(step: Program) -> Program:
    """Gives the step that stops within itself, and keeps its fractional count in `STOP_STEPS`."""
    if any(slot.name == STOP_STEPS.name for slot in step.slots):
        raise BadValue(
            f"{step.name}: refine_stop keeps its count in {STOP_STEPS.name!r}; give that parameter "
            "another name"
        )
    return _Refiner(step).program()


class _State(NamedTuple):
    """The state at one moment, and the number of the step that ends there."""

    rows: Mapping[Row, Value]
    #: What stands for each array of the state.
    arrays: Mapping[Scratch, Scratch]
    step: Value


class _Change(NamedTuple):
    """A test's truth at the step's start and end, and the rest of the step where it changes."""

    start: Value
    end: Value
    rest: Value


class _Noter(Threader):
    """Copies the step, and hands the `watched` values out of its branches, by their keys."""

    def __init__(
        self, builder: Builder, watched: Mapping[Any, Value], firsts: Mapping[Any, Value]
    ) -> None:
        super().__init__(builder, firsts)
        self.keys: dict[Value, list[object]] = {}
        for key, value in watched.items():
            self.keys.setdefault(value, []).append(key)

    def _noted(self, statement: Op | If | Loop, results: Sequence[Value]) -> Sequence[Value]:
        for old, new in zip(statement.results, results, strict=True):
            self.state.update(dict.fromkeys(self.keys.get(old, ()), new))
        return results

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        return self._noted(op, super().op(op, operands))

    def branch(self, branch: If) -> Sequence[Value]:
        return self._noted(branch, super().branch(branch))

    def loop(self, loop: Loop) -> Sequence[Value]:
        return self._noted(loop, super().loop(loop))


class _Evaluator(Copier):
    """Evaluates the step again at another state, with no effect, and with some values `given`."""

    def __init__(
        self, builder: Builder, stop: Stop, state: _State, given: Mapping[Value, Value], tag: int
    ) -> None:
        super().__init__(builder)
        self.stop, self.state, self.given, self.tag = stop, state, given, tag

    def value(self, value: Value) -> Value:
        return self.given.get(value) or super().value(value)

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        array = op.attribute
        if op.name == "step":
            return [self.state.step]
        if isinstance(array, Scratch):
            if op.results and op.results[0] in self.stop.new_loads:
                op = op._replace(attribute=self.state.arrays[array])
            elif not array.slot:
                op = op._replace(attribute=array._replace(name=f"{array.name} at {self.tag}"))
            elif not op.results:
                return ()
        elif OPERATIONS[op.name].category is Category.EFFECT and op.name not in _OF_RULES:
            return [Const(result.type, undefined=True) for result in op.results]
        return super().op(op, operands)


class _Refiner:
    """Writes the step, and after it the branch that takes back the rest of a sample's last one."""

    def __init__(self, step: Program) -> None:
        self.step, self.stop, self.builder = step, Stop(step), Builder()
        self.slots = {slot.name: slot for slot in step.slots}
        self.tags = itertools.count()

    def program(self) -> Program:
        builder, stop, step = self.builder, self.stop, self.step
        # No load may stand in a branch, where the evaluations would put theirs.
        loads = {
            op.attribute: builder.copy(op, [])[0]
            for op in step.body.statements
            if isinstance(op, Op) and op.name == "load"
        }
        old = {row: loads.get(row) or self._load(row) for row in stop.following}
        copies = {array: self._copy(array) for array in stop.arrays if array.slot}
        seen = {test.value: Const(Type.BOOL, bool(test.going)) for test in stop.tests}
        firsts = {row: v if isinstance(v, Const) else old[row] for row, v in stop.following.items()}
        noter = _Noter(builder, {**stop.following, **{v: v for v in seen}}, {**firsts, **seen})
        stores = dict(zip(step.stores, noter.inline(step.body), strict=True))
        number, rest = builder.term("step"), Term(builder, _ZERO)

        if any(test.kind is Kind.CROSSING for test in stop.tests):
            new = {row: noter.state[row] for row in stop.following}
            then = builder.region(partial(self._stopped, old, copies, new, noter.state, number))
            whole = builder.region(lambda: [_ZERO, *(stores[row] for row in stop.ends)])
            left, *ends = builder.branch(noter.value(stop.mask), then, whole)
            stores |= zip(stop.ends, ends, strict=True)
            rest = Term(builder, left)
        count = builder.op("convert", (number + 1).value, type=Type.FLOAT)
        stores[STOP_STEPS.rows[0]] = (Term(builder, count) - rest).value
        body = builder.block.region([*stores.values()])
        return drop_dead_code(
            replace(step, slots=(*step.slots, STOP_STEPS), body=body, stores=(*stores,))
        )

    def _load(self, row: Row) -> Value:
        return self.builder.op("load", type=self.slots[row.slot].type, attribute=row)

    def _new_array(self, like: Scratch) -> Scratch:
        array = Scratch(f"stop {next(self.tags)} {like.slot or like.name}", like.size)
        self.builder.effect("scratch_new", attribute=array)
        return array

    def _copy(self, array: Scratch) -> Scratch:
        copy_array(
            self.builder, self.slots[array.slot or ""], array, copy := self._new_array(array)
        )
        return copy

    def _state(
        self, rows: Mapping[Row, Value], arrays: Mapping[Scratch, Scratch], step: Term
    ) -> _State:
        """Gives a state. A slot's array that is not among the `arrays` stands for itself."""
        found = {}
        for array, own in self.stop.arrays.items():
            found[array] = self._new_array(array) if own else arrays.get(array, array)
            for index, row in enumerate(own):
                place = Const(Type.I64, index)
                self.builder.effect("scratch_store", place, rows[row], attribute=found[array])
        return _State(rows, found, step.value)

    def _evaluated(self, state: _State, given: Mapping[Value, Value]) -> _Evaluator:
        evaluator = _Evaluator(self.builder, self.stop, state, given, next(self.tags))
        evaluator.inline(self.step.body)
        return evaluator

    def _stopped(
        self,
        old: Mapping[Row, Value],
        copies: Mapping[Scratch, Scratch],
        new: Mapping[Row, Value],
        seen: Mapping[object, Value],
        number: Term,
    ) -> list[Value]:
        """Gives the rest of the step at the stop, and what each row holds there."""
        builder, stop = self.builder, self.stop
        start, end = self._state(old, copies, number - 1), self._state(new, {}, number)
        changes = {test.value: self._change(test, start, end, seen) for test in stop.tests}

        def truths(rest: Value) -> dict[Value, Value]:
            return {
                value: builder.select(builder.op("le", rest, change.rest), change.end, change.start)
                for value, change in changes.items()
            }

        def stops(truths: Mapping[Value, Value]) -> Term:
            return Term(builder, self._evaluated(end, truths).value(stop.mask))

        rest = Term(builder, _ZERO)
        for test in stop.tests:
            if test.kind is Kind.CROSSING:
                own = Term(builder, changes[test.value].rest)
                has_changed = Term(builder, builder.op("xor", *changes[test.value][:2]))
                rest = (has_changed & rest.le(own) & stops(truths(own.value))).select(own, rest)
        # A sample that starts beyond its stop stays where it is.
        at_start = stops({value: change.start for value, change in changes.items()}) & number.eq(0)
        rest = at_start.select(Term(builder, _ONE), rest)

        rows = {row: self._between(old[row], new[row], rest) for row in new}
        for array, copy in copies.items():
            builder.for_each(
                Const(Type.I64, array.size), partial(self._move_item, array, copy, rest)
            )
        given = {value: rows[row] for row, value in self._owners().items()} | truths(rest.value)
        again = self._evaluated(self._state(rows, {}, number), given)
        is_plain = {row: stop.following.get(row) == value for row, value in stop.ends.items()}
        ends = (rows[row] if is_plain[row] else again.value(v) for row, v in stop.ends.items())
        return [rest.value, *ends]

    def _owners(self) -> dict[Row, Value]:
        """Gives the rows with their new values, where those are variables."""
        return {row: v for row, v in self.stop.following.items() if not isinstance(v, Const)}

    def _change(
        self, test: Test, start: _State, end: _State, seen: Mapping[object, Value]
    ) -> _Change:
        if test.kind is Kind.GUARD:
            return _Change(seen[test.value], seen[test.value], _ZERO)
        if test.kind is Kind.CAUSE:
            return _Change(Const(Type.BOOL, bool(test.going)), seen[test.value], _ZERO)
        owners = {row: v for row, v in self._owners().items() if v in self.stop.new_values}
        first, last = (
            self._evaluated(state, {v: state.rows[row] for row, v in owners.items()} | test.path)
            for state in (start, end)
        )
        truths = first.value(test.value), last.value(test.value)
        if test.kind is Kind.JUMP:
            return _Change(*truths, _ZERO)
        before, after = (
            Term(self.builder, self.builder.op("sub", *map(one.value, test.sides)))
            for one in (first, last)
        )
        rest = after / (after - before)
        is_inside = ~rest.lt(0) & rest.le(1) & before.abs().lt(math.inf)
        return _Change(*truths, is_inside.select(rest, Term(self.builder, _ZERO)).value)

    def _between(self, old: Value, new: Value, rest: Term) -> Value:
        """Interpolates a float. Anything else, and what is not finite, has its new value."""
        if not new.type.is_float or new is old:
            return new
        end = Term(self.builder, new)
        change = end - Term(self.builder, old)
        return change.abs().lt(math.inf).select(end - rest * change, end).value

    def _move_item(self, array: Scratch, before: Scratch, rest: Term, index: Value) -> None:
        load = partial(self.builder.op, "scratch_load", index, type=Type.FLOAT)
        item = self._between(load(attribute=before), load(attribute=array), rest)
        self.builder.effect("scratch_store", index, item, attribute=array)
