"""Makes a span one indivisible step, by a compare-and-swap loop.

    old = t[i]
    repeat: try the span on `old`, with no effects, and swap in what it would store
    until no other sample has changed the item; else `old` is what that one left
    run the span on `old`, with its other effects

No sample waits for another: a swap fails only where another has succeeded.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import partial

from hawk.ir.builder import Builder
from hawk.ir.copier import Copier
from hawk.ir.nodes import (
    FALSE,
    NO_LIMIT,
    TRUE,
    Const,
    Element,
    Loop,
    Op,
    Program,
    Region,
    Value,
)
from hawk.ir.threader import Threader
from hawk.ir.types import Type
from hawk.passes.sharing.items import Item, is_effect, item_of
from hawk.passes.sharing.spans import Span


def with_retries(program: Program, spans: Sequence[Span]) -> Program:
    """The `spans` are of this very program, in its order."""
    return _Retrier(program, spans).program(program)


class _Retrier(Copier):
    def __init__(self, program: Program, spans: Sequence[Span]) -> None:
        super().__init__()
        self.types = {slot.name: slot.type for slot in program.slots}
        self.spans: dict[int, list[Span]] = defaultdict(list)
        for span in spans:
            self.spans[id(span.region)].append(span)

    def inline(self, region: Region) -> list[Value]:
        done = 0
        for span in self.spans.get(id(region), ()):
            super().inline(Region(region.statements[done : span.places.start], ()))
            self._update(span)
            done = span.places.stop
        return super().inline(Region(region.statements[done:], region.yields))

    def _update(self, span: Span) -> None:
        builder = self.builder
        super().inline(span.prelude)
        held = {item: Item(item.element, (*map(self.value, item.indices),)) for item in span.items}
        first = [
            builder.op("peek", *indices, type=self.types[element.slot], attribute=element)
            for element, indices in held.values()
        ]
        settled = [result for statement in span.settled for result in statement.results]
        blanks = [Const(result.type, undefined=True) for result in settled]

        def attempt(_: Value, *carried: Value) -> list[Value]:
            olds = _Held(self, held, carried)
            state = dict(olds.state)
            state.update(zip(settled, blanks, strict=True))
            trial = _Try(self, span, held, state)
            trial.inline(span.body)
            failed: Value = FALSE
            for item, old in [*olds.state.items()]:
                assert isinstance(item, Item)
                new = trial.state[item]
                is_due = builder.op("and", trial.state[_stored(item)], _differ(builder, old, new))
                (found,) = builder.when(is_due, partial(_swap, builder, held[item], old, new))
                lost = builder.op("and", is_due, _differ(builder, old, found))
                olds.store(item, found, where=lost)
                failed = builder.op("or", failed, lost)
            return [failed, *olds.state.values(), *(trial.state[value] for value in settled)]

        _, *ends = builder.repeat(NO_LIMIT, [*first, *blanks], attempt)
        results = dict[Value, Value](zip(settled, ends[len(held) :], strict=True))
        _Replay(self, held, ends, results).inline(span.body)


def _stored(item: Item) -> Hashable:
    """The key of the flag that tells whether a try has stored to an item."""
    return "stored", item


def _differ(builder: Builder, a: Value, b: Value) -> Value:
    """Whether their bits differ."""
    if a.type.is_float:
        bits = Type.U64 if a.type is Type.F64 else Type.U32
        a, b = (builder.op("bitcast", value, type=bits) for value in (a, b))
    return builder.op("xor" if a.type is Type.BOOL else "ne", a, b)


def _swap(builder: Builder, item: Item, old: Value, new: Value) -> list[Value]:
    """Gives what the item held. That is `old` if it now holds `new`, and else it is unchanged."""
    # Any byte but 0 is true, so bits do not compare. But a bool that is not `old` is `new` already.
    name, *values = ("atomic_exchange", new) if old.type is Type.BOOL else ("atomic_cas", old, new)
    return [builder.op(name, *item.indices, *values, type=old.type, attribute=item.element)]


class _Held(Threader):
    """Copies a span with its items in variables. `held` has their copied indices."""

    def __init__(self, outer: Copier, held: dict[Item, Item], values: Sequence[Value]) -> None:
        super().__init__(outer.builder, dict(zip(held, values, strict=False)))
        self.values, self.held = outer.values, held
        for item in held:  # two of them may be one, and were read apart
            self.store(item, self.state[item])

    def _is_same(self, a: Item, b: Item) -> Value:
        same: Value = TRUE if a.may_be(b) else FALSE
        for i, j in zip(a.indices, b.indices, strict=True) if same == TRUE else ():
            same = same if i == j else self.builder.op("and", same, self.builder.op("eq", i, j))
        return same

    def store(self, item: Item, value: Value, where: Value = TRUE) -> None:
        for other, place in self.held.items():
            is_meant = self.builder.op("and", where, self._is_same(self.held[item], place))
            if is_meant != FALSE:
                self.state[other] = self.builder.select(is_meant, value, self.state[other])

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if op.name in ("peek", "write") and item_of(op) in self.held:
            if op.name == "peek":
                return [self.state[item_of(op)]]
            self.store(item_of(op), operands[-1])
            return ()
        results = super().op(op, operands)
        if op.name == "peek" and isinstance(op.attribute, Element):
            for item, place in self.held.items():
                if (is_it := self._is_same(Item(op.attribute, (*operands,)), place)) != FALSE:
                    results = [self.builder.select(is_it, self.state[item], results[0])]
        return results


class _Try(_Held):
    """Leaves out the effects, and keeps in its state the results that are to be settled."""

    def __init__(
        self, outer: Copier, span: Span, held: dict[Item, Item], state: dict[Hashable, Value]
    ) -> None:
        super().__init__(outer, held, [state[item] for item in held])
        self.state = state | {_stored(item): FALSE for item in held}
        self.untried = span.untried

    def _noted(self, statement: Op | Loop, results: Sequence[Value]) -> Sequence[Value]:
        for original, result in zip(statement.results, results, strict=True):
            if original in self.state:
                self.state[original] = result
        return results

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if op.name == "write" and item_of(op) in self.held:
            self.state[_stored(item_of(op))] = TRUE
        elif is_effect(op) or (op.name == "check" and id(op) in self.untried):
            return [Const(result.type) for result in op.results]
        return self._noted(op, super().op(op, operands))

    def loop(self, loop: Loop) -> Sequence[Value]:
        return self._noted(loop, super().loop(loop))


class _Replay(_Held):
    """Runs the span for its results and its other effects, on what the last try saw."""

    def __init__(
        self,
        outer: Copier,
        held: dict[Item, Item],
        olds: Sequence[Value],
        settled: dict[Value, Value],
    ) -> None:
        super().__init__(outer, held, olds)
        self.settled = settled

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if op.results and op.results[0] in self.settled:
            return [self.settled[op.results[0]]]
        return super().op(op, operands)

    def loop(self, loop: Loop) -> Sequence[Value]:
        if loop.results[0] in self.settled:
            return [self.settled[result] for result in loop.results]
        return super().loop(loop)
