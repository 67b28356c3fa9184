"""A copier that threads variables of its own through the program's branches and loops."""

from collections.abc import Hashable, Mapping, Sequence

from hawk.ir.builder import Block, Builder
from hawk.ir.copier import Copier
from hawk.ir.nodes import If, Loop, Region, Value


class Threader(Copier):
    """Keeps `state` in SSA form. A subclass assigns its items as it copies, and adds no key."""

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
