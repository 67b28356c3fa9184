"""The forward sweep of reverse mode: it keeps in reach all values but those inside loops."""

from collections.abc import Collection, Iterator, Sequence

from hawk.autodiff.checkpoints import Checkpoints
from hawk.autodiff.effects import Recomputer
from hawk.autodiff.scratch import ScratchArrays
from hawk.ir import Const, If, Loop, Region, Value
from hawk.ir.builder import Builder
from hawk.ir.nodes import regions_of


class Recorder(Recomputer):
    """Recomputes a region for its reverse. `modes` are the conditions of the users' rules."""

    def __init__(self, builder: Builder, arrays: ScratchArrays, modes: Collection[Value]) -> None:
        super().__init__(builder, {}, checks=False)
        self.arrays, self.modes = arrays, modes
        #: By the loop's first result.
        self.checkpoints: dict[Value, Checkpoints] = {}

    def record(self, region: Region, *, checks: bool = False) -> None:
        """Copies a region, and keeps its values and the checkpoints of its loops."""
        self.checks = checks
        self.inline(region)

    def plain(self, *, checks: bool) -> Recomputer:
        """Gives a copier that keeps nothing for a reverse."""
        return Recomputer(self.builder, self.values, checks=checks)

    def loop(self, loop: Loop) -> Sequence[Value]:
        self.checkpoints[loop.results[0]] = Checkpoints(self.builder, self.arrays, loop)
        return self.plain(checks=self.checks).loop(loop)

    def branch(self, branch: If) -> Sequence[Value]:
        """Copies a branch so that it yields all that it makes. Most of that is dead code."""
        if branch.condition in self.modes:
            return self.plain(checks=True).branch(branch)
        made = {value: side for side in regions_of(branch) for value in self._made_in(side)}

        def values_of(side: Region) -> Iterator[Value]:
            for value, home in made.items():
                yield self.values[value] if home is side else Const(value.type, undefined=True)

        results = self.widened(branch, values_of)
        self.values.update(zip(made, results[len(branch.results) :], strict=True))
        return results[: len(branch.results)]

    def _made_in(self, region: Region) -> Iterator[Value]:
        """Yields the values that a region defines outside its loops and its users' rules."""
        for statement in region.statements:
            yield from statement.results
            if isinstance(statement, If) and statement.condition not in self.modes:
                yield from self._made_in(statement.then)
                yield from self._made_in(statement.otherwise)
