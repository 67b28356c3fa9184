"""Recomputes the regions of a program for its reverse, and keeps what that will read."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from hawk.autodiff.checkpoints import Checkpoints
from hawk.autodiff.effects import Recomputer
from hawk.autodiff.lives import arrays_of
from hawk.autodiff.scratch import ZERO, ScratchArrays, begin, copy_items, length
from hawk.autodiff.tapes import Nest, Plan, Planner
from hawk.ir import Const, If, Loop, Op, Region, Scratch, Value
from hawk.ir.builder import Builder
from hawk.ir.nodes import regions_of
from hawk.ir.terms import Term


class Tape(NamedTuple):
    """An array with the value of one load in each iteration of the loops around it."""

    array: Scratch
    nest: Nest


class Sources(NamedTuple):
    """Where a recomputation finds the original's scratch. A taped array has only its tapes."""

    arrays: dict[Scratch, Scratch | None]
    #: By the loads' results.
    tapes: dict[Value, Tape]


class Replayer(Recomputer):
    """Recomputes values from `sources`, and keeps none but the loads in `taping`.

    It changes only arrays that it has made or is given, so no reverse spoils those of another.
    """

    def __init__(
        self,
        builder: Builder,
        values: dict[Value, Value],
        arrays: ScratchArrays,
        sources: Sources,
    ) -> None:
        super().__init__(builder, values, checks=False)
        self.arrays, self.sources = arrays, sources
        self.taping: dict[Value, Tape] = {}

    def op(self, op: Op, operands: list[Value]) -> Sequence[Value]:
        array, builder = op.attribute, self.builder
        if not isinstance(array, Scratch) or array.slot:
            return super().op(op, operands)
        if op.name == "scratch_new":
            if array in self.arrays.own:
                self.sources.arrays[array] = begin(builder.block, self.arrays.like(array))
            return ()
        result = op.results[0] if op.results else None
        if result and (tape := self.sources.tapes.get(result)):
            return [builder.op(op.name, self._place(tape), type=result.type, attribute=tape.array)]
        source = self.sources.arrays.get(array, array)
        if source is None:
            return [Const(value.type, undefined=True) for value in op.results]
        results = builder.copy(op._replace(attribute=source), operands)
        if result and (tape := self.taping.get(result)):
            builder.effect("scratch_store", self._place(tape), *results, attribute=tape.array)
        return results

    def _place(self, tape: Tape) -> Value:
        """Writes the index in a tape for the present iterations."""
        place = Term(self.builder, ZERO)
        for number, bound in tape.nest:
            place = place * bound + Term(self.builder, self.value(number))
        return place.value


class Kept(NamedTuple):
    """What the reverse of a loop starts from."""

    checkpoints: Checkpoints
    sources: Sources


class Recorder(Replayer):
    """Recomputes a region for its reverse. `modes` are the conditions of the users' rules."""

    def __init__(
        self, builder: Builder, arrays: ScratchArrays, planner: Planner, modes: Collection[Value]
    ) -> None:
        super().__init__(builder, {}, arrays, Sources({}, {}))
        self.planner, self.modes = planner, modes
        #: The block of the region being recorded, which will hold its reverse too.
        self.home = builder.block
        #: By the loop's first result.
        self.kept: dict[Value, Kept] = {}

    def record(self, region: Region, sources: Sources, *, checks: bool = False) -> None:
        """Copies a region, and keeps its values and what the reverses of its loops need."""
        self.home, self.sources, self.checks = self.builder.block, sources, checks
        self.inline(region)

    def plain(self, sources: Sources) -> Replayer:
        """Gives a copier that keeps nothing for a reverse."""
        return Replayer(self.builder, self.values, self.arrays, sources)

    def loop(self, loop: Loop) -> Sequence[Value]:
        arrays, tapes = dict(self.sources.arrays), dict(self.sources.tapes)
        plain = self.plain(self.sources)
        plain.checks, plain.prints = self.checks, self.prints
        plan = self.planner.plan(loop, tapes)
        # What the loop does not load, or loads from tapes, its reverse need not store either.
        arrays |= dict.fromkeys(arrays_of([loop], "scratch_store"))
        if plan:
            arrays |= {array: self._copy(array) for array in plan.copied}
            plain.taping = dict(self._tapes(loop, plan))
        changed = {
            copy: self.arrays.own[array]
            for array in (plan.checkpointed if plan else ())
            if (copy := arrays[array])
        }
        bound = plan.bound if plan else None
        checkpoints = Checkpoints(self.builder, self.arrays, loop, changed, bound)
        self.kept[loop.results[0]] = Kept(checkpoints, Sources(arrays, tapes | plain.taping))
        return plain.loop(loop)

    def _copy(self, array: Scratch) -> Scratch:
        """Writes a copy of an array as it is now."""
        source = self.sources.arrays.get(array) or array
        copy, count = begin(self.home, self.arrays.like(array)), length(self.builder, array)
        copy_items(self.builder, self.arrays.own[array], count, (source, ZERO), (copy, ZERO))
        return copy

    def _tapes(self, loop: Loop, plan: Plan) -> Iterator[tuple[Value, Tape]]:
        for result, _, times, inner in plan.taped:
            array = begin(self.home, self.arrays.new(result.type, plan.bound * times))
            yield result, Tape(array, ((loop.arguments[0], plan.bound), *inner))

    def branch(self, branch: If) -> Sequence[Value]:
        """Copies a branch so that it yields all that it makes. Most of that is dead code."""
        if branch.condition in self.modes:
            return Recomputer(self.builder, self.values, checks=True).branch(branch)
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
