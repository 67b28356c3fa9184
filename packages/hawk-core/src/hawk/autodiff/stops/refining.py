"""Finds the moment at which a step's mask becomes true, and has the step end there.

Bisection finds the moment whatever logic the mask has, and tells which comparison changes there.
Two Newton steps on that one give the last digits, and the derivatives in which the stop moves.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from hawk.autodiff.forward import with_tangents
from hawk.autodiff.functions.outlining import Part, Trace, outer_array, outlined
from hawk.autodiff.refusals import refuse_missing
from hawk.autodiff.request import Request
from hawk.autodiff.stops.analysis import Stop
from hawk.autodiff.stops.moments import Evaluation, Moments
from hawk.errors import BadValue
from hawk.ir import FALSE, TRUE, Const, Op, Program, Role, Row, Scratch, Type, Value
from hawk.ir.builder import Block, Builder
from hawk.ir.copier import Copier
from hawk.ir.nodes import scratch_in
from hawk.ir.terms import Term
from hawk.passes.inline import Inliner
from hawk.passes.schedule import STOP_STEPS
from hawk.passes.simplify import drop_dead_code
from hawk.passes.slot_arrays import copy_array

_END, _START = Const(Type.FLOAT, 0), Const(Type.FLOAT, 1)
_HALVINGS = 20
#: A comparison that is no part of the mask counts as changed if it does so this soon after it, as
#: `h < 0` does after `h <= 0`.
_SOON = 2.0**-10
#: A comparison whose own root lies further off than this has changed by a jump.
_NEAR = 1 / 16


def refined(step: Program) -> Program:
    """Gives the step that stops within itself, and keeps its fractional count in `STOP_STEPS`."""
    if any(slot.name == STOP_STEPS.name for slot in step.slots):
        raise BadValue(
            f"{step.name}: refine_stop keeps its count in {STOP_STEPS.name!r}; give that parameter "
            "another name"
        )
    stop, builder, slots = Stop(step), Builder(), {slot.name: slot for slot in step.slots}
    old: dict[object, Value] = {
        row: builder.op("load", type=slots[row.slot].type, attribute=row) for row in stop.ends
    }
    befores = {}
    for array in stop.arrays if stop.crossings else ():
        if array.slot:
            befores[array] = _new_array(builder, "old", array)
            copy_array(builder, slots[array.slot], array, befores[array])
    copier = Copier(builder)
    stores, rest = (
        dict(zip(step.stores, copier.inline(step.body), strict=True)),
        Term(builder, _END),
    )

    if stop.crossings:
        whole = [_END, *(stores[row] for row in stop.ends)]

        def cut_short() -> list[Value]:
            arrays = _arrays(builder, stop, befores, old, copier.value)
            moments = Moments(builder, stop, copier.value, old, arrays)
            return _Search(moments, step.name).state(whole)

        sides = builder.region(cut_short), builder.region(lambda: whole)
        left, *ends = builder.branch(copier.value(stop.mask), *sides)
        stores |= zip(stop.ends, ends, strict=True)
        rest = Term(builder, left)
    count = builder.op("convert", (builder.term("step") + 1).value, type=Type.FLOAT)
    stores[STOP_STEPS.rows[0]] = (Term(builder, count) - rest).value
    body = builder.block.region([*stores.values()])
    program = replace(step, slots=(*step.slots, STOP_STEPS), body=body, stores=(*stores,))
    refuse_missing(program := drop_dead_code(program))
    return program


def _new_array(builder: Builder, age: str, like: Scratch) -> Scratch:
    builder.effect("scratch_new", attribute=(array := Scratch(f"{age} {like.name}", like.size)))
    return array


def _arrays(
    builder: Builder,
    stop: Stop,
    befores: Mapping[Scratch, Scratch],
    old: Mapping[object, Value],
    made: Callable[[Value], Value],
) -> dict[object, tuple[Scratch, Scratch]]:
    """Gives each array of the state as it was and as it is. A work array's are made of its rows."""
    arrays: dict[object, tuple[Scratch, Scratch]] = {a: (old, a) for a, old in befores.items()}
    for array, (rows, _) in stop.arrays.items():
        if rows:
            arrays[array] = ages = (
                _new_array(builder, "old", array),
                _new_array(builder, "new", array),
            )
            for index, row in enumerate(rows):
                for own, item in zip(ages, (old[row], made(stop.ends[row])), strict=True):
                    builder.effect("scratch_store", Const(Type.I64, index), item, attribute=own)
    return arrays


class _Search:
    """Looks for the stop among the moments of a step that has set the mask."""

    def __init__(self, moments: Moments, name: str) -> None:
        self.moments, self.stop, self.builder, self.name = (
            moments,
            moments.stop,
            moments.builder,
            name,
        )
        self.term = partial(Term, self.builder)

    def _stops(self, rest: Value) -> Term:
        return self.term(self.moments.at(rest).value(self.stop.mask))

    def _bracket(self) -> Sequence[Value]:
        """Gives two neighbouring moments: the last that goes on, and the first that stops."""

        def halved(_: Value, early: Value, late: Value) -> list[Value]:
            middle = (self.term(early) + self.term(late)) / 2
            stops = self._stops(middle.value)
            ends = stops.select(self.term(early), middle), stops.select(middle, self.term(late))
            return [TRUE, *(end.value for end in ends)]

        return self.builder.repeat(Const(Type.I64, _HALVINGS), [_START, _END], halved)[1:]

    def _truths(self, rest: Value, comparisons: Sequence[Op]) -> dict[Value, Value]:
        moment = self.moments.at(rest)
        return {op.results[0]: moment.value(op.results[0]) for op in comparisons}

    def _newton(self, truths: Mapping[Value, Value]) -> Callable[[Value], list[tuple[Term, Term]]]:
        """Gives the function from a moment to the gap of each crossing there, with its slope."""
        builder, crossings = self.builder, self.stop.crossings
        with builder.inside(Block()) as block:
            moment = self.moments.at(rest := builder.variable(Type.FLOAT), truths)
            gaps = [builder.op("sub", *map(moment.value, op.operands)) for op in crossings]
        x, y = (
            Part.of_numbers(".rest", Role.INPUT, 1),
            Part.of_numbers(".gap", Role.RESULT, len(gaps)),
        )
        outer = [array for ages in self.moments.arrays.values() for array in ages if not array.slot]
        trace = Trace(self.name, block.region(gaps), y.slots, {rest: x.slots[0]}, {}, (), outer)
        function = outlined(trace, [x], [y])
        dots = ({slot.name: f"{slot.name}'" for slot in part.slots} for part in (x, y))
        request = Request(self.name, next(dots), next(dots))
        program = with_tangents(function.program, request)
        arrays = {a: outer_array(a) or a for a in scratch_in(program.body, "scratch_load")}
        source = x.slots[0].name

        def at(rest: Value) -> list[tuple[Term, Term]]:
            rows = {Row(source, 0): rest, Row(request.inputs[source], 0): _START}
            found = Inliner(builder, rows | function.captured, arrays=arrays).stores(program)
            pairs = request.outputs.items()
            return [(self.term(found[Row(a, 0)]), self.term(found[Row(b, 0)])) for a, b in pairs]

        return at

    def _root(
        self, late: Value, before: Mapping[Value, Value], after: Mapping[Value, Value]
    ) -> tuple[Term, Term]:
        """Gives whether a comparison that changes passes through equality there, and where."""
        newton, rest, is_found, winners = (
            self._newton(before),
            self.term(late),
            self.term(FALSE),
            [],
        )
        first = newton(late)
        for op, (gap, slope) in zip(self.stop.crossings, first, strict=True):
            changes = self.term(
                self.builder.op("xor", *(one[op.results[0]] for one in (before, after)))
            )
            winners.append(changes & (gap / slope).abs().lt(_NEAR) & ~is_found)
            is_found |= winners[-1]
        for pairs in first, None:
            change = self.term(_END)
            for wins, (gap, slope) in zip(winners, pairs or newton(rest.value), strict=True):
                change = wins.select(gap / slope, change)
            rest -= change
        # Rounding must not take it out of the step, nor take its derivative away.
        inside = rest.lt(0).select(0, rest.lt(1).select(rest, 1))
        return is_found, inside.surrogate(rest)

    def state(self, whole: Sequence[Value]) -> list[Value]:
        """Gives the step's rest at the stop and each row there, or with no crossing `whole`."""
        builder, stop, moments = self.builder, self.stop, self.moments
        is_beyond = self._stops(_START)
        early, late = (builder.select(is_beyond.value, _START, end) for end in self._bracket())
        soon = self.term(late).lt(_SOON).select(self.term(_END), self.term(late) - _SOON)
        before = self._truths(early, stop.orderings)
        after = self._truths(soon.value, stop.orderings) | self._truths(late, stop.crossings)
        has_crossed, rest = self._root(late, before, after)
        is_cut = has_crossed & self._stops(late)
        if stop.can_start_beyond:  # such a sample stays where it is
            is_cut |= is_beyond & builder.term("step").eq(0)
        rest = is_cut.select(rest, self.term(_END))

        going, stopped = moments.at(rest.value, before), moments.at(rest.value, after)
        ends = [self._row(row, going, stopped) for row in stop.ends]
        ends = [builder.select(is_cut.value, *pair) for pair in zip(ends, whole[1:], strict=True)]
        for array in stop.arrays:
            if array.slot:
                builder.for_each(Const(Type.I64, array.size), partial(self._move, array, rest))
        return [rest.value, *ends]

    def _row(self, row: Row, going: Evaluation, stopped: Evaluation) -> Value:
        """Gives a row at the stop. If that skips its advance, it keeps what it has reached."""
        end, old = self.stop.ends[row], self.stop.loads.get(row)
        advances = any(advance.row == row for advance in self.stop.advances.values())
        is_skipped = stopped.chooses(end, old) if advances and old else FALSE
        return self.builder.select(is_skipped, going.value(end), stopped.value(end))

    def _move(self, array: Scratch, rest: Term, index: Value) -> None:
        item = self.moments.item(array, index, rest)
        self.builder.effect("scratch_store", index, item, attribute=array)
