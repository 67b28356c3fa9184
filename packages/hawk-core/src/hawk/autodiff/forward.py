"""Forward mode: each varied value has a tangent beside it, through the same control flow.

Several directions share one copy of the values. Each has tangents only for what varies with it.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial, reduce

from hawk.autodiff.activity import varied
from hawk.autodiff.derivatives import Arithmetic, Derivative
from hawk.autodiff.effects import Recomputer, isolated
from hawk.autodiff.kinks import with_smooth_squares
from hawk.autodiff.plateaus import with_plateaus
from hawk.autodiff.races import racing_reads, with_race_checks
from hawk.autodiff.refusals import COMPARING_ATOMICS, refuse_atomic, unordered
from hawk.autodiff.request import Request, assembled, check_lengths, derivative_slots, joint
from hawk.autodiff.rules import contributions, rule_modes
from hawk.autodiff.scratch import ScratchArrays
from hawk.ir import Const, Element, If, Loop, Op, Program, Row, Scratch, Value
from hawk.ir.builder import Builder
from hawk.ir.copier import Copier
from hawk.ir.nodes import slots_in_memory, slots_stored
from hawk.ir.operations import OPERATIONS, Category
from hawk.ir.terms import Term
from hawk.passes.slot_arrays import copy_array


def push_forward(program: Program, *requests: Request) -> Program:
    """Gives the program from the tangents of the inputs to those of the outputs.

    Each request is one direction. The original must have no draws. A table that it both writes and
    reads must be among the inputs and the outputs, unless nothing varied reaches it.
    """
    inputs = {name for request in requests for name in request.inputs}
    marked = with_smooth_squares if requests[0].is_hasty else with_plateaus
    program = marked(isolated(program, inputs), inputs)
    forward = _Forward(program, requests, has_effects=False)
    stores, slots = forward.stores(program), [one.slots for one in forward.directions]
    return assembled(requests[0].name, program, slots, forward.builder, stores)


def with_tangents(program: Program, *requests: Request) -> Program:
    """Gives the program with all that it does, which also makes the tangents of its outputs.

    Each request is one direction.
    """
    inputs = {name for request in requests for name in request.inputs}
    program = with_plateaus(with_race_checks(program, inputs), inputs)
    forward = _Forward(program, requests, has_effects=True)
    stores = forward.stores(program)
    stores |= zip(program.stores, map(forward.value, program.body.yields), strict=True)
    slots = [slot for direction in forward.directions for slot in direction.slots.values()]
    return joint(requests[0].name, program, slots, forward.builder, stores)


class _Forward(Recomputer):
    """Copies a program with its tangents. It keeps the original's effects if it `has_effects`."""

    def __init__(self, program: Program, requests: Sequence[Request], *, has_effects: bool) -> None:
        super().__init__(Builder(), {}, checks=requests[0].checks)
        self.has_effects = has_effects
        self.arithmetic, self.modes = Arithmetic(self.builder), rule_modes(program)
        arrays = ScratchArrays(program)
        self.directions = [_Direction(program, one, self.arithmetic, arrays) for one in requests]

    def stores(self, program: Program) -> dict[Row, Value]:
        """Copies the program, and gives the tangents to store."""
        for direction in self.directions if self.checks else ():
            check_lengths(self.builder, direction.slots)
        self.inline(program.body)
        return dict(pair for direction in self.directions for pair in direction.stores(program))

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if op.name == "tangent_error":
            return [self._tangent_error(op, operands)]
        is_kept = self.has_effects and op.name != "level"
        results = Copier.op(self, op, operands) if is_kept else super().op(op, operands)
        is_effect = OPERATIONS[op.name].category is Category.EFFECT
        for direction in self.directions:
            if op.name == "scratch_new":
                if isinstance(op.attribute, Scratch) and op.attribute in direction.shadows:
                    self.builder.effect(op.name, attribute=direction.shadows[op.attribute])
            elif is_effect:
                direction.change(op, operands)
            elif op.results[0] in direction.varied:
                direction.tangents[op.results[0]] = direction.tangent(op, [*operands, *results])
        return results

    def _tangent_error(self, op: Op, operands: list[Value]) -> Value:
        """Writes the mark, plus what each direction adds to it, and marks for their tangents."""
        builder, rtol = self.builder, Term(self.builder, operands[-1])
        total, zero = Term(builder, builder.op(op.name, *operands)), Const(rtol.value.type)
        for direction in self.directions:
            given = [direction.tangents.get(operand) for operand in op.operands[:-1]]
            if given[0]:
                dots = [self.arithmetic.clean(d) if d else zero for d in given]
                error, first, last, floor = (Term(builder, dot).abs() for dot in dots)
                size = error / rtol.fma(first.lt(last).select(last, first), floor)
                size = size.lt(math.inf).select(size * size, 0)  # no step can mend NaN or inf
                total += Term(builder, builder.op("detach", size.value, type=zero.type))
                total += Term(builder, builder.op(op.name, *dots, rtol.value))
        return total.value

    def _beside(self, values: Sequence[Value], like: Sequence[Value]) -> list[Value]:
        """Gives the flat tangents of those `values` whose counterpart in `like` is varied."""
        flat = []
        for direction in self.directions:
            own = [*itertools.compress(values, map(direction.varied.__contains__, like))]
            flat += self.arithmetic.flat(map(direction.tangents.get, own), own)
        return flat

    def _bind(self, originals: Sequence[Value], values: Sequence[Value]) -> Sequence[Value]:
        """Notes the tangents that follow the copies of `originals`, and gives those copies."""
        tangents = iter(self.arithmetic.paired(values[len(originals) :]))
        for direction in self.directions:
            direction.tangents |= {v: next(tangents) for v in originals if v in direction.varied}
        return values[: len(originals)]

    def branch(self, branch: If) -> Sequence[Value]:
        if branch.condition not in self.modes:
            results = self.widened(branch, lambda side: self._beside(side.yields, branch.results))
            return self._bind(branch.results, results)
        # The rule stays too, for the derivatives of this one.
        Recomputer(self.builder, self.values, checks=True).branch(branch)
        for direction in self.directions if self.modes[branch.condition] == "jvp" else ():
            tangents = direction.tangents
            for value, tangent in contributions(branch, self.arithmetic, self.values, tangents.get):
                tangents[value] = self.arithmetic.add(tangents.get(value), tangent)
        return ()

    def loop(self, loop: Loop) -> Sequence[Value]:
        carried = loop.arguments[1:]

        def iteration(*arguments: Value) -> list[Value]:
            copies = self._bind(loop.arguments, arguments)
            self.values.update(zip(loop.arguments, copies, strict=True))
            return [*self.inline(loop.body), *self._beside(loop.body.yields[1:], carried)]

        initial = [*map(self.value, loop.initial), *self._beside(loop.initial, carried)]
        results = self.builder.repeat(self.value(loop.limit), initial, iteration)
        return self._bind(loop.results, results)


class _Direction:
    """The tangents for one request, and the slots and the arrays that hold them."""

    def __init__(
        self, program: Program, request: Request, arithmetic: Arithmetic, arrays: ScratchArrays
    ) -> None:
        self.request, self.is_signed = request, request.is_signed
        self.arithmetic, self.builder = arithmetic, arithmetic.builder
        self.varied, self.racing_reads = varied(program, request.inputs), racing_reads(program)
        self.slots = derivative_slots(program, request.names, request.outputs)
        self.shadows = arrays.shadows(self.varied, self.slots)
        #: By the original's values.
        self.tangents: dict[Value, Derivative | None] = {}

    def stores(self, program: Program) -> Iterator[tuple[Row, Value]]:
        """Yields the rows of the outputs' tangents, once the program has been copied."""
        ends, inputs = (
            dict(zip(program.stores, program.body.yields, strict=True)),
            self.request.inputs,
        )
        in_memory, stored = slots_in_memory(program), slots_stored(program)
        packed = partial(self.arithmetic.stored, is_signed=self.is_signed)
        for name in self.request.outputs:
            slot = self.slots[name]
            if name in in_memory:
                if name not in stored and name not in inputs:
                    copy_array(self.builder, slot, packed(None, slot.type), slot.array)
                continue
            for row in slot.rows:
                own = row._replace(slot=name)
                if own in ends or name not in inputs:
                    yield (
                        row,
                        packed(self.tangents.get(ends[own]) if own in ends else None, slot.type),
                    )

    def tangent(self, op: Op, values: list[Value]) -> Derivative | None:
        """Writes the tangent of an operation's result. `values` are its operands, and then that."""
        builder, arithmetic, type = self.builder, self.arithmetic, op.results[0].type
        given = [self.tangents.get(operand) for operand in op.operands]
        match op.name, op.attribute:
            case _, Element(slot) if op.results[0] in self.racing_reads:
                return Derivative(unordered(builder, type, slot))
            case _, Row(slot) | Element(slot) as place:
                shadow = self.slots[slot]
                name = "peek" if shadow.axes and shadow.role.is_written else op.name
                place = place._replace(slot=shadow.name)
                kept = builder.op(name, *values[:-1], type=type, attribute=place)
                return arithmetic.loaded(kept, is_signed=self.is_signed)
            case _, Scratch() as array:
                kept = builder.op(op.name, values[0], type=type, attribute=self.shadows[array])
                return arithmetic.loaded(kept, is_signed=self._is_signed(array))
            case "select", _:
                flat = arithmetic.flat(given[1:], values[1:3])
                chosen = map(partial(builder.select, values[0]), flat[:2], flat[2:])
                return arithmetic.paired([*chosen])[0]
        terms = (arithmetic.chain(op, values, i, d, type) for i, d in enumerate(given) if d)
        return reduce(arithmetic.add, terms, None)

    def _is_signed(self, array: Scratch) -> bool:
        return self.is_signed or not (array.slot or self.request.is_hasty)

    def change(self, op: Op, operands: list[Value]) -> None:
        """Makes in the shadow of an array the change that an effect makes in the array."""
        builder, place = self.builder, op.attribute
        owner = place.slot if isinstance(place, Scratch | Element) else None
        if owner and owner not in self.request.outputs:
            return
        if isinstance(place, Scratch) and place in self.shadows:
            tangent = self.tangents.get(op.operands[1])
            is_signed = self._is_signed(place)
            kept = self.arithmetic.stored(tangent, operands[1].type, is_signed=is_signed)
            builder.effect(op.name, operands[0], kept, attribute=self.shadows[place])
        elif isinstance(place, Element):
            table = place.slot
            shadow, tangent = self.slots[table], self.tangents.get(op.operands[-1])
            place, indices = place._replace(slot=shadow.name), operands[: shadow.axes]
            kept = self.arithmetic.stored(tangent, shadow.type, is_signed=self.is_signed)
            if op.name in COMPARING_ATOMICS:
                refuse_atomic(builder, op)
            elif op.name == "write":
                builder.effect(op.name, *indices, kept, attribute=place)
            else:
                old = builder.op(op.name, *indices, kept, type=shadow.type, attribute=place)
                self.tangents[op.results[0]] = (
                    Derivative(unordered(builder, shadow.type, table))
                    if op.name == "atomic_add"
                    else self.arithmetic.loaded(old, is_signed=self.is_signed)
                )
