"""Copies regions into a builder: the walk that most passes share."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from hawk.ir.builder import Block, Builder
from hawk.ir.memory import Slot
from hawk.ir.nodes import If, Loop, Op, Program, Region
from hawk.ir.types import Type
from hawk.ir.values import Const, Value

#: Takes an operation and the copies of its operands. It writes what is to stand in its place and
#: gives the results, or gives None to have the operation copied after whatever it wrote.
Rewriter = Callable[[Builder, Op, list[Value]], Sequence[Value] | None]


def rewrite(
    program: Program, rule: Rewriter, added: Iterable[Slot] = (), builder: Builder | None = None
) -> Program:
    """Gives the program with each operation as `rule` has it, and with the `added` slots.

    A `builder` may hold statements to put first.
    """
    return replace(Copier(builder, rule).program(program), slots=(*program.slots, *added))


class Copier:
    """Copies statements one by one, simplifying as the builder does.

    A pass overrides the methods for what it changes. One that only changes operations needs no
    subclass: see `rewrite`.
    """

    def __init__(self, builder: Builder | None = None, rule: Rewriter | None = None) -> None:
        self.builder, self._rule = builder or Builder(), rule
        #: The copy of each variable so far.
        self.values: dict[Value, Value] = {}

    def program(self, program: Program) -> Program:
        """Copies a whole program, after whatever the builder holds."""
        return replace(program, body=self.builder.block.region(self.inline(program.body)))

    def inline(self, region: Region) -> list[Value]:
        """Copies a region's statements into the current block, and gives what it yields."""
        for statement in region.statements:
            self.builder.location = statement.location or self.builder.location
            if isinstance(statement, Op):
                results = self.op(statement, [self.value(v) for v in statement.operands])
            elif isinstance(statement, If):
                results = self.branch(statement)
            else:
                results = self.loop(statement)
            self.values.update(zip(statement.results, results, strict=True))
        return [self.value(value) for value in region.yields]

    def region(self, region: Region) -> Region:
        """Copies a region as a region."""
        with self.builder.inside(Block()) as block:
            return block.region(self.inline(region))

    def value(self, value: Value) -> Value:
        """Gives the copy of a value."""
        return value if isinstance(value, Const) else self.values[value]

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        """Copies an operation on the copies of its operands, and gives its results."""
        if self._rule and (results := self._rule(self.builder, op, operands)) is not None:
            return results
        return self.builder.copy(op, operands)

    def branch(self, branch: If) -> Sequence[Value]:
        """Copies a branch, or only one side where its condition is constant."""
        condition = self.value(branch.condition)
        if isinstance(condition, Const):
            return self.inline(branch.then if condition.value else branch.otherwise)
        then, otherwise = self.region(branch.then), self.region(branch.otherwise)
        self.builder.location = branch.location or self.builder.location
        return self.builder.branch(condition, then, otherwise, rare=branch.rare)

    def widened(self, branch: If, extra: Callable[[Region], Iterable[Value]]) -> list[Value]:
        """Copies a branch with more results after its own: `extra`'s, at the end of each side."""
        sides = []
        for region in (branch.then, branch.otherwise):
            with self.builder.inside(Block()) as block:
                sides.append(block.region([*self.inline(region), *extra(region)]))
        return self.builder.branch(self.value(branch.condition), *sides, rare=branch.rare)

    def loop(self, loop: Loop) -> Sequence[Value]:
        """Copies a loop, unless its limit lets it make no iteration."""
        limit = self.value(loop.limit)
        start = [Const(Type.I64, 0), *(self.value(value) for value in loop.initial)]
        if isinstance(limit, Const) and limit.value <= 0:
            return start

        # A value that the body hands on unchanged need not be carried.
        kept = [i for i, v in enumerate(loop.arguments) if i == 0 or loop.body.yields[i] is not v]
        with self.builder.inside(Block()) as block:
            arguments = {i: self.builder.variable(start[i].type) for i in kept}
            for i, argument in enumerate(loop.arguments):
                self.values[argument] = arguments.get(i, start[i])
            yields = self.inline(loop.body)
        self.builder.location = loop.location or self.builder.location
        initial, body = [start[i] for i in kept[1:]], block.region([yields[i] for i in kept])
        results = self.builder.loop(limit, initial, [*arguments.values()], body)
        ends = dict(zip(kept, results, strict=True))
        return [ends.get(i, value) for i, value in enumerate(start)]


class Threader(Copier):
    """Threads variables of its own, the `state`, through the branches and loops that it copies.

    A subclass assigns the state's items as it copies, and adds no key.
    """

    def __init__(self, builder: Builder, state: Mapping[Hashable, Value]) -> None:
        super().__init__(builder)
        self.state = dict(state)

    def _assign(self, values: Sequence[Value]) -> None:
        self.state = dict(zip(self.state, values, strict=True))

    def branch(self, branch: If) -> Sequence[Value]:
        before, regions, own = [*self.state.values()], [], len(branch.results)
        for region in (branch.then, branch.otherwise):
            self._assign(before)
            copy = self.region(region)
            regions.append(Region(copy.statements, (*copy.yields, *self.state.values())))
        self.builder.location = branch.location or self.builder.location
        results = self.builder.branch(self.value(branch.condition), *regions, rare=branch.rare)
        self._assign(results[own:])
        return results[:own]

    def loop(self, loop: Loop) -> Sequence[Value]:
        builder, own, before = self.builder, len(loop.arguments), [*self.state.values()]
        initial = [*map(self.value, loop.initial), *before]
        with builder.inside(Block()) as block:
            arguments = [builder.variable(value.type) for value in (loop.limit, *initial)]
            self.values.update(zip(loop.arguments, arguments, strict=False))
            self._assign(arguments[own:])
            body = block.region([*self.inline(loop.body), *self.state.values()])
        builder.location = loop.location
        results = builder.loop(self.value(loop.limit), initial, arguments, body)
        # What the loop leaves alone stays the value that it was, which may be a constant.
        ends = zip(before, arguments[own:], body.yields[own:], results[own:], strict=True)
        self._assign([old if last is first else new for old, first, last, new in ends])
        return results[:own]
