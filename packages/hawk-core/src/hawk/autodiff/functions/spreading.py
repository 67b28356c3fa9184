"""Runs a derivative for many directions, and all that does not depend on the direction only once.

Each stretch of statements that do depend on it becomes a loop over the directions. What passes from
one such loop to another lies in an array, and a work array gets an item for each direction.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from hawk.autodiff.lives import arrays_of
from hawk.autodiff.scratch import ScratchArrays
from hawk.ir import If, Loop, Op, Program, Region, Scratch, Statement, Value, walk
from hawk.ir.builder import Block
from hawk.ir.copier import Copier
from hawk.ir.dataflow import downstream, joins
from hawk.ir.extents import LEAST_ROOM, Size, applied
from hawk.ir.memory import Extent
from hawk.ir.nodes import free_variables, operands_of, regions_of
from hawk.passes.scopes import with_scopes
from hawk.passes.simplify import drop_dead_code

#: Variables that branches and loops define, each with the value that it is to get.
_Moves = Iterable[tuple[Value, Value]]


def spread(program: Program, direction: Value, count: Value, room: Size) -> Program:
    """Gives the program for each value of the free variable `direction` that is below `count`.

    `room` is the most that the count can be. What the program stores must not depend on it.
    """
    spreader = _Spreader(program, direction, count, room)
    body = spreader.builder.block.region(spreader.stretches(program.body, program.body.yields))
    return with_scopes(drop_dead_code(replace(program, body=body)), [*spreader.cells.values()])


def _controls(statement: Statement) -> tuple[Value, ...]:
    """Gives the values that decide what a statement does."""
    if isinstance(statement, Loop):
        return statement.limit, statement.body.yields[0]
    return operands_of(statement)


def _dependences(body: Region) -> Iterator[tuple[Hashable, Hashable]]:
    """Yields what depends on what. A statement stands there as its id."""
    for statement in walk(body):
        key = id(statement)
        yield from joins(statement)
        yield from ((value, key) for value in _controls(statement))
        yield from ((key, value) for value in statement.results)
        yield from ((key, value) for value in getattr(statement, "arguments", ()))
        yield from ((key, id(s)) for region in regions_of(statement) for s in region.statements)
        if isinstance(statement, Op) and isinstance(statement.attribute, Scratch):
            yield statement.attribute, key
            if statement.name == "scratch_store":
                yield key, statement.attribute


class _Spreader(Copier):
    """Copies a program. `varying` has the values, arrays and statements with a direction."""

    def __init__(self, program: Program, direction: Value, count: Value, room: Size) -> None:
        super().__init__()
        self.direction, self.count, self.room = direction, count, room
        self.varying = downstream([direction], _dependences(program.body))
        self.arrays = ScratchArrays(program)
        #: The array that holds a value for each direction, between the loops over those.
        self.cells: dict[Value, Scratch] = {}

    def stretches(self, region: Region, receivers: Sequence[Value]) -> list[Value]:
        """Copies a region. Gives what it yields to those of its `receivers` that do not vary."""
        pending: list[Statement] = []
        for statement in region.statements:
            is_varying = id(statement) in self.varying
            if is_varying and not (isinstance(statement, Op) and statement.name == "scratch_new"):
                pending.append(statement)
                # A later statement may change an array that this one has yet to read.
                if not self.varying.issuperset(arrays_of([statement], "scratch_load")):
                    self._sweep(pending)
            elif isinstance(statement, Op) or not self._has_varying(statement):
                if is_varying:
                    self._sweep(pending)
                self.inline(Region((statement,), ()))
            elif isinstance(statement, If):
                self._sweep(pending)
                self._branch(statement)
            else:
                self._loop(statement, pending)
        return self._handed(pending, zip(receivers, region.yields, strict=True))

    def _has_varying(self, statement: Statement) -> bool:
        inside = walk(Region((statement,), ()))
        return any(id(s) in self.varying or not self.varying.isdisjoint(s.results) for s in inside)

    def _steady(self, values: Iterable[Value]) -> list[Value]:
        return [value for value in values if value not in self.varying]

    def _handed(self, pending: list[Statement], moves: _Moves) -> list[Value]:
        """Ends a stretch with the moves to variables that vary. Gives the values of the others."""
        moves = [*moves]
        self._sweep(pending, [(target, value) for target, value in moves if target in self.varying])
        return [self.value(value) for target, value in moves if target not in self.varying]

    def _branch(self, branch: If) -> None:
        sides = []
        for region in regions_of(branch):
            with self.builder.inside(Block()) as block:
                sides.append(block.region(self.stretches(region, branch.results)))
        results = self.builder.branch(self.value(branch.condition), *sides, rare=branch.rare)
        self.values.update(zip(self._steady(branch.results), results, strict=True))

    def _loop(self, loop: Loop, pending: list[Statement]) -> None:
        initial = self._handed(pending, zip(loop.arguments[1:], loop.initial, strict=True))

        def iteration(*arguments: Value) -> list[Value]:
            self.values.update(zip(self._steady(loop.arguments), arguments, strict=True))
            return self.stretches(loop.body, loop.arguments)

        results = self.builder.repeat(self.value(loop.limit), initial, iteration)
        self.values.update(zip(self._steady(loop.results), results, strict=True))
        for argument, result in zip(loop.arguments, loop.results, strict=True):
            if argument in self.varying:
                self.cells[result] = self.cells[argument]

    def _sweep(self, pending: list[Statement], moves: Sequence[tuple[Value, Value]] = ()) -> None:
        """Writes the pending statements and some moves, as a loop over the directions."""
        if not pending and not moves:
            return
        made = [result for statement in pending for result in statement.results]
        stretch = Region((*pending,), (*made, *(value for _, value in moves)))
        builder, targets = self.builder, [*made, *(target for target, _ in moves)]
        pending.clear()

        def iteration(direction: Value) -> None:
            for value in free_variables(stretch):
                if cell := self.cells.get(value):
                    item = builder.op("scratch_load", direction, type=value.type, attribute=cell)
                    self.values[value] = item
            self.values[self.direction] = direction
            # Most of these stores are dead code.
            for target, item in zip(targets, self.inline(stretch), strict=True):
                if target not in self.cells:
                    self.cells[target] = self._widened(self.arrays.new(target.type, 1))
                builder.effect("scratch_store", direction, item, attribute=self.cells[target])

        builder.for_each(self.value(self.count), iteration)

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if isinstance(op.attribute, Scratch) and op.attribute in self.varying:
            op = op._replace(attribute=self._widened(op.attribute))
            if operands:
                first = self.builder.op("mul", operands[0], self.value(self.count))
                operands[0] = self.builder.op("add", first, self.value(self.direction))
        return super().op(op, operands)

    def _widened(self, array: Scratch) -> Scratch:
        """Gives an array with room for all the directions of each item."""
        if isinstance(self.room, int):
            return array._replace(size=array.size * self.room)
        if array.per is None:
            return array._replace(per=self.room)
        # Indices may use the whole room for `per`, which is its value rounded up.
        per = applied("mul", applied("add", applied("mul", array.per, 2), LEAST_ROOM), self.room)
        assert isinstance(per, Extent)
        return array._replace(per=per)
