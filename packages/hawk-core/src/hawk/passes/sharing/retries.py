"""Makes a critical section one indivisible step, by a compare-and-swap loop.

    old = t[i]
    repeat: try the section on `old`, with no effects, and swap in what it would store
    until no other sample has changed the item; else `old` is what that one left
    run the section on `old`, with its other effects

No sample waits for another: a swap fails only where another has succeeded.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import partial

from hawk.ir import FALSE, NO_LIMIT, TRUE, Const, Element, Loop, Op, Program, Region, Type, Value
from hawk.ir.builder import Builder
from hawk.ir.copier import Copier, Threader
from hawk.passes.sharing.items import Item, is_effect, item_of
from hawk.passes.sharing.sections import Section


def with_retries(program: Program, sections: Sequence[Section]) -> Program:
    """Puts each section in such a loop. The `sections` are of this very program, in its order."""
    return _Retrier(program, sections).program(program)


class _Retrier(Copier):
    """Copies a program with a retry loop in place of each section."""

    def __init__(self, program: Program, sections: Sequence[Section]) -> None:
        super().__init__()
        self.types = {slot.name: slot.type for slot in program.slots}
        self.sections: dict[int, list[Section]] = defaultdict(list)
        for section in sections:
            self.sections[id(section.region)].append(section)

    def inline(self, region: Region) -> list[Value]:
        done = 0
        for section in self.sections.get(id(region), ()):
            super().inline(Region(region.statements[done : section.places.start], ()))
            self._update(section)
            done = section.places.stop
        return super().inline(Region(region.statements[done:], region.yields))

    def _update(self, section: Section) -> None:
        """Writes the loop for one section, and then its replay."""
        builder = self.builder
        super().inline(section.prelude)
        held = {
            item: Item(item.element, (*map(self.value, item.indices),)) for item in section.items
        }
        first = [
            builder.op("peek", *indices, type=self.types[element.slot], attribute=element)
            for element, indices in held.values()
        ]
        settled = [result for statement in section.settled for result in statement.results]
        blanks = {result: Const(result.type, undefined=True) for result in settled}

        def attempt(_: Value, *carried: Value) -> list[Value]:
            olds = _Promoter(self, held, carried)
            trial = _Trial(self, section, held, olds.state | blanks)
            trial.inline(section.body)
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

        _, *ends = builder.repeat(NO_LIMIT, [*first, *blanks.values()], attempt)
        replay = _Replay(self, held, ends)
        replay.settled = dict(zip(settled, ends[len(held) :], strict=True))
        replay.inline(section.body)


def _stored(item: Item) -> Hashable:
    """Gives the key of the flag that tells whether a try has stored to an item."""
    return "stored", item


def _differ(builder: Builder, a: Value, b: Value) -> Value:
    """Writes whether the bits of two values differ."""
    if a.type.is_float:
        bits = Type.U64 if a.type is Type.F64 else Type.U32
        a, b = (builder.op("bitcast", value, type=bits) for value in (a, b))
    return builder.op("xor" if a.type is Type.BOOL else "ne", a, b)


def _swap(builder: Builder, item: Item, old: Value, new: Value) -> list[Value]:
    """Writes a compare-and-swap, and gives what the item held, which is `old` if it worked."""
    # Any byte but 0 is true, so bits do not compare. But a bool that is not `old` is `new` already.
    name, *values = ("atomic_exchange", new) if old.type is Type.BOOL else ("atomic_cas", old, new)
    return [builder.op(name, *item.indices, *values, type=old.type, attribute=item.element)]


class _Promoter(Threader):
    """Copies a section with its items in variables. `held` has their copied indices."""

    def __init__(self, outer: Copier, held: dict[Item, Item], values: Sequence[Value]) -> None:
        super().__init__(outer.builder, dict(zip(held, values, strict=False)))
        self.values, self.held = outer.values, held
        for item in held:  # two of them may be one, and were read apart
            self.store(item, self.state[item])

    def _is_same(self, a: Item, b: Item) -> Value:
        """Writes whether two items are the same at run time."""
        if not a.may_be(b):
            return FALSE
        same: Value = TRUE
        for i, j in zip(a.indices, b.indices, strict=True):
            if i != j:
                same = self.builder.op("and", same, self.builder.op("eq", i, j))
        return same

    def store(self, item: Item, value: Value, where: Value = TRUE) -> None:
        """Assigns to the variable of an item, and to those of all that turn out to be the same."""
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


class _Trial(_Promoter):
    """Copies a section without its effects, and keeps in its state the results to be settled."""

    def __init__(
        self, outer: Copier, section: Section, held: dict[Item, Item], state: dict[Hashable, Value]
    ) -> None:
        super().__init__(outer, held, [state[item] for item in held])
        self.state = state | {_stored(item): FALSE for item in held}
        self.untried = section.untried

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


class _Replay(_Promoter):
    """Runs the section for its results and its other effects, on what the last try saw."""

    #: The results that the last try has made for good.
    settled: dict[Value, Value]

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if op.results and op.results[0] in self.settled:
            return [self.settled[op.results[0]]]
        return super().op(op, operands)

    def loop(self, loop: Loop) -> Sequence[Value]:
        if loop.results[0] in self.settled:
            return [self.settled[result] for result in loop.results]
        return super().loop(loop)
