"""Adds to the sums of large weights once for several iterations, and not at each.

The reverse of `w @ x` adds an outer product to an array that is too large for the nearest cache,
so it waits on memory. Its factors are small. They are kept for a few iterations of the loop around
it, and then one sweep adds all those products.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from hawk.autodiff.checkpoints import BATCH
from hawk.autodiff.lives import arrays_of
from hawk.autodiff.scratch import ZERO, ScratchArrays, begin, copy_items
from hawk.ir import FALSE, TRUE, Const, If, Loop, Op, Program, Region, Scratch, Type, Value, walk
from hawk.ir.copier import Copier
from hawk.ir.operations import OPERATIONS
from hawk.ir.terms import Term
from hawk.passes.bounds import drop_needless_checks
from hawk.passes.simplify import drop_dead_code, simplify

#: A nest is worth it if it makes this many additions, and so many for each number that it keeps.
_FEWEST, _PER_KEPT = 1024, 8


def with_batched_sums(program: Program, sums: Collection[Scratch]) -> Program:
    """Gives a reverse with its additions to `sums` in batches. It must only add to those."""
    if not sums:
        return program
    program = simplify(drop_needless_checks(program))  # a constant loop's reverse then has no test
    return drop_dead_code(_Batcher(program, sums).program(program))


class _Ring(NamedTuple):
    """An array with `size` items for each iteration of a batch."""

    array: Scratch
    size: int


class _Nest:
    """A nest of constant loops, and what its additions depend on."""

    def __init__(self, loop: Loop, sums: Collection[Scratch]) -> None:
        self.loop, self._changed = loop, arrays_of([loop], "scratch_store")
        #: The loops around each operation, by its result.
        self.around: dict[Value, Sequence[Loop]] = {}
        self._origins: dict[Value, Op] = {}
        #: What is the same in each run of the nest, such as an index into the sums.
        self.common: set[Value] = set()
        #: What each store to a sum adds, by the store's id.
        self.added: dict[int, Value] = {}
        #: The values to compute again, those to keep, and the arrays to keep whole.
        self.needed: set[Value] = set()
        self.taped: dict[Value, int] = {}
        self.copied: dict[Scratch, Type] = {}
        self._additions, self.is_regular = 0, True
        self._visit(loop, (), sums)

    @property
    def is_worth_it(self) -> bool:
        kept = sum(self.taped.values()) + sum(array.size for array in self.copied)
        return self.is_regular and self._additions >= max(_FEWEST, _PER_KEPT * kept)

    def _visit(self, loop: Loop, outer: Sequence[Loop], sums: Collection[Scratch]) -> None:
        loops = *outer, loop
        self.is_regular &= isinstance(loop.limit, Const) and loop.body.yields == (TRUE,)
        self.common.add(loop.arguments[0])
        for statement in loop.body.statements if self.is_regular else ():
            if isinstance(statement, Loop):
                self._visit(statement, loops, sums)
            elif isinstance(statement, If):
                self.is_regular = False
            elif statement.results:
                self.around[statement.results[0]], self._origins[statement.results[0]] = (
                    loops,
                    statement,
                )
                if OPERATIONS[statement.name].meaning and all(
                    map(self._is_common, statement.operands)
                ):
                    self.common.update(statement.results)
            elif statement.attribute in sums:
                self._note_addition(statement, loops)

    def _is_common(self, value: Value) -> bool:
        return isinstance(value, Const) or value in self.common

    def _note_addition(self, store: Op, loops: Sequence[Loop]) -> None:
        index, total = store.operands
        add = self._origins.get(total)
        terms = add.operands if add and add.name == "add" else ()
        others = [
            v
            for v in terms
            if v not in self._origins or self._origins[v].attribute != store.attribute
        ]
        if len(others) != 1 or not self._is_common(index):
            self.is_regular = False
            return
        self.added[id(store)] = others[0]
        self._additions += _iterations(loops)
        self._need(others[0])

    def _need(self, value: Value) -> None:
        if self._is_common(value) or value in self.needed or value in self.taped:
            return
        op = self._origins.get(value)
        array = op.attribute if op else None
        is_steady = isinstance(array, Scratch) and array not in self._changed and not array.per
        if op is None or not (is_steady or OPERATIONS[op.name].meaning):
            self.taped[value] = _iterations(self.around.get(value, ()))
            self.is_regular &= op is not None or not any(
                value in s.results for s in walk(self.loop.body)
            )
            return
        if isinstance(array, Scratch) and not array.slot:
            self.copied[array] = value.type
        self.needed.add(value)
        for operand in op.operands:
            self._need(operand)


def _iterations(loops: Sequence[Loop]) -> int:
    return math.prod(int(loop.limit.value) for loop in loops if isinstance(loop.limit, Const))


class _Batch(NamedTuple):
    """A nest, with the rings of its values and arrays, and under None of whether it has run."""

    nest: _Nest
    rings: dict[object, _Ring]

    def place(self, copier: Copier, key: object, turn: Value | int, index: Value) -> Value:
        """Writes an index into a ring, for one iteration of the batch."""
        first = Term(copier.builder, Const(Type.I64, turn) if isinstance(turn, int) else turn)
        return (first * self.rings[key].size + Term(copier.builder, index)).value

    def position(self, copier: Copier, value: Value) -> Value:
        """Writes how many iterations of the loops around a value have gone before."""
        position = Term(copier.builder, ZERO)
        for loop in self.nest.around.get(value, ()):
            position = position * _iterations([loop]) + Term(
                copier.builder, copier.value(loop.arguments[0])
            )
        return position.value


class _Batcher(Copier):
    """Copies a program. `turns` has the place in its batch of each loop's present iteration."""

    def __init__(self, program: Program, sums: Collection[Scratch]) -> None:
        super().__init__()
        self.sums, self.arrays = sums, ScratchArrays(program)
        self.batches: dict[Value, tuple[_Batch, Value]] = {}
        self.open: tuple[_Batch, Value] | None = None

    def loop(self, loop: Loop) -> Sequence[Value]:
        if found := self.batches.get(loop.arguments[0]):
            return self._keeping(loop, *found)
        inner = _loops_in(loop.body) if loop.body.yields[0] == TRUE else ()
        nests = [nest for one in inner if (nest := _Nest(one, self.sums)).is_worth_it]
        if not nests:
            return super().loop(loop)
        builder, batches = self.builder, [*map(self._batch, nests)]
        limit = self.value(loop.limit)

        def iteration(*arguments: Value) -> list[Value]:
            self.values.update(zip(loop.arguments, arguments, strict=True))
            number = Term(builder, arguments[0])
            turn = number & BATCH - 1
            for batch in batches:
                self.batches[batch.nest.loop.arguments[0]] = batch, turn.value
                builder.effect(
                    "scratch_store", turn.value, FALSE, attribute=batch.rings[None].array
                )
            yields = self.inline(loop.body)
            is_due = turn.eq(BATCH - 1) | (number + 1).eq(Term(builder, limit))
            builder.when(is_due.value, lambda: [v for b in batches for v in _add(self, b, turn)])
            return yields

        return builder.repeat(limit, [*map(self.value, loop.initial)], iteration)

    def _batch(self, nest: _Nest) -> _Batch:
        kept: dict[object, tuple[Type, int]] = {None: (Type.BOOL, 1)}
        kept |= {value: (value.type, count) for value, count in nest.taped.items()}
        kept |= {array: (type, array.size) for array, type in nest.copied.items()}
        rings = {
            key: _Ring(begin(self.builder.block, self.arrays.new(type, BATCH * size)), size)
            for key, (type, size) in kept.items()
        }
        return _Batch(nest, rings)

    def _keeping(self, loop: Loop, batch: _Batch, turn: Value) -> Sequence[Value]:
        """Copies a nest that keeps the factors of its additions, and makes none of those."""
        builder, nest = self.builder, batch.nest
        builder.effect("scratch_store", turn, TRUE, attribute=batch.rings[None].array)
        for array, type in nest.copied.items():
            target = batch.rings[array].array, batch.place(self, array, turn, ZERO)
            copy_items(builder, type, Const(Type.I64, array.size), (array, ZERO), target)
        self.open = batch, turn
        for value in nest.taped:
            if value not in nest.around:
                self._keep(value, self.value(value))
        results = super().loop(loop)
        self.open = None
        return results

    def _keep(self, original: Value, value: Value) -> None:
        assert self.open is not None
        batch, turn = self.open
        place = batch.place(self, original, turn, batch.position(self, original))
        self.builder.effect("scratch_store", place, value, attribute=batch.rings[original].array)

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if self.open and id(op) in self.open[0].nest.added:
            return ()
        results = super().op(op, operands)
        if self.open and results and op.results[0] in self.open[0].nest.taped:
            self._keep(op.results[0], results[0])
        return results


def _loops_in(region: Region) -> Iterator[Loop]:
    """Yields the loops of a region and of its branches, but not those inside them."""
    for statement in region.statements:
        if isinstance(statement, Loop):
            yield statement
        elif isinstance(statement, If):
            yield from (*_loops_in(statement.then), *_loops_in(statement.otherwise))


def _add(outer: Copier, batch: _Batch, last: Term) -> Sequence[Value]:
    """Writes a nest's additions for the iterations of a batch up to the `last`, in one sweep."""
    builder, (nest, rings) = outer.builder, batch
    copiers = [Copier(builder) for _ in range(BATCH)]

    def kept(turn: int, key: object, index: Value, type: Type) -> Value:
        place = batch.place(copiers[turn], key, turn, index)
        return builder.op("scratch_load", place, type=type, attribute=rings[key].array)

    def compute(op: Op, turn: int, copier: Copier) -> Value:
        result = op.results[0]
        if result in nest.taped:
            return kept(turn, result, batch.position(copier, result), result.type)
        operands = [*map(copier.value, op.operands)]
        if op.attribute in nest.copied:
            return kept(turn, op.attribute, operands[0], result.type)
        return builder.copy(op, operands)[0]

    def add(store: Op) -> None:
        index, term = copiers[0].value(store.operands[0]), nest.added[id(store)]
        total = builder.op("scratch_load", index, type=term.type, attribute=store.attribute)
        for flag, copier in zip(has_run, copiers, strict=True):
            total = builder.select(flag, builder.op("add", total, copier.value(term)), total)
        builder.effect("scratch_store", index, total, attribute=store.attribute)

    def sweep(loop: Loop, number: Value) -> None:
        for copier in copiers:
            copier.values[loop.arguments[0]] = number
        for statement in loop.body.statements:
            if isinstance(statement, Loop):
                builder.for_each(statement.limit, partial(sweep, statement))
            elif isinstance(statement, Op) and id(statement) in nest.added:
                add(statement)
            elif isinstance(statement, Op) and not wanted.isdisjoint(statement.results):
                for turn, copier in enumerate(copiers):
                    copier.values[statement.results[0]] = compute(statement, turn, copier)

    wanted = {*nest.common, *nest.needed, *nest.taped}
    flags = (Term(builder, kept(turn, None, ZERO, Type.BOOL)) for turn in range(BATCH))
    has_run = [(flag & ~last.lt(turn)).value for turn, flag in enumerate(flags)]
    for turn, copier in enumerate(copiers):
        outside = (value for value in nest.taped if value not in nest.around)
        copier.values |= {value: kept(turn, value, ZERO, value.type) for value in outside}
    builder.for_each(nest.loop.limit, partial(sweep, nest.loop))
    return ()
