"""Copies regions into a builder: the walk that most passes share."""

from collections.abc import Mapping, Sequence

from hawk.ir.builder import Block, Builder
from hawk.ir.nodes import Const, If, Loop, Op, Program, Region, Value
from hawk.ir.types import Type


class Copier:
    """Rewrites statements one by one. A pass overrides what it changes."""

    def __init__(self, builder: Builder | None = None) -> None:
        self.builder = builder or Builder()
        self.values: dict[Value, Value] = {}

    def program(self, program: Program) -> Program:
        body = self.builder.block.region(self.inline(program.body))
        return Program(program.name, program.slots, body, program.stores)

    def inline(self, region: Region) -> list[Value]:
        """Copy a region's statements into the current block, and return what it yields."""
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
        with self.builder.inside(Block()) as block:
            return block.region(self.inline(region))

    def type(self, type: Type) -> Type:
        return type

    def value(self, value: Value) -> Value:
        if not isinstance(value, Const):
            return self.values[value]
        type = self.type(value.type)
        return value if type is value.type else Const(type, value.value, undefined=value.undefined)

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        if not op.results:
            self.builder.effect(op.name, *operands, attribute=op.attribute)
            return ()
        type = self.type(op.results[0].type)
        return (self.builder.op(op.name, *operands, type=type, attribute=op.attribute),)

    def branch(self, branch: If) -> Sequence[Value]:
        condition = self.value(branch.condition)
        if isinstance(condition, Const):
            return self.inline(branch.then if condition.value else branch.otherwise)
        then, otherwise = self.region(branch.then), self.region(branch.otherwise)
        self.builder.location = branch.location or self.builder.location
        return self.builder.branch(condition, then, otherwise, rare=branch.rare)

    def loop(self, loop: Loop) -> Sequence[Value]:
        limit = self.value(loop.limit)
        start = [Const(Type.I64, 0), *(self.value(value) for value in loop.initial)]
        if isinstance(limit, Const) and limit.value <= 0:
            return start

        # A value that the body hands on unchanged need not be carried.
        kept = [i for i, v in enumerate(loop.arguments) if i == 0 or loop.body.yields[i] is not v]
        with self.builder.inside(Block()) as block:
            arguments = {i: self.builder.variable(start[i].type) for i in kept}
            self.values.update(zip(loop.arguments, _replaced(start, arguments), strict=True))
            yields = self.inline(loop.body)
        self.builder.location = loop.location or self.builder.location
        body = block.region([yields[i] for i in kept])
        results = self.builder.loop(
            limit, [start[i] for i in kept[1:]], [*arguments.values()], body
        )
        return _replaced(start, dict(zip(kept, results, strict=True)))


def _replaced(values: list[Value], replacements: Mapping[int, Value]) -> list[Value]:
    return [replacements.get(i, value) for i, value in enumerate(values)]
