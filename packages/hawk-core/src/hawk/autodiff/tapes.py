"""Plans how the reverse of each loop gets the values that the loop loaded from scratch.

| The array | The reverse |
|---|---|
| Lives within one iteration | Makes it again |
| Is changed neither by the loop nor later | Reads it |
| Is loaded few times for its size | Reads a tape of each load's values |
| Any other | Has a copy from the loop's start, and checkpoints of that if the loop changes it |

A checkpoint costs as much as its arrays are long. So a long loop of short iterations is cut into
blocks: each has tapes, and only its start has a checkpoint. Tapes and copies are dead code unless
the reverse needs their values, so a sum or a linear sweep keeps nothing.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from hawk.autodiff.bounds import Bounds
from hawk.autodiff.lives import arrays_of
from hawk.ir import TRUE, Const, Loop, Op, Program, Region, Scratch, Type, Value, Var, walk
from hawk.ir.copier import Copier
from hawk.ir.nodes import regions_of
from hawk.ir.terms import Term

#: Tapes may always hold this many numbers, and else so many for each item of their arrays.
_SMALL, _PER_ITEM = 2048, 8
#: A block of fewer iterations does not pay for its tapes.
_SHORTEST_BLOCK = 4

#: The loops around a load, from the outermost: each one's iteration number and its bound.
Nest = tuple[tuple[Value, int], ...]


class Load(NamedTuple):
    """A load in a loop. It runs at most so many `times` in one iteration of that."""

    result: Value
    array: Scratch
    times: int
    inner: Nest


class Plan(NamedTuple):
    """What a loop keeps for its reverse: tapes of some loads, and copies of some arrays."""

    #: The most iterations that it makes.
    bound: int
    taped: list[Load]
    copied: list[Scratch]
    #: The copied arrays that it changes.
    checkpointed: list[Scratch]


class Planner:
    """Plans the loops of `program`, which is the given one with its long sweeps in blocks."""

    def __init__(self, program: Program) -> None:
        #: For the loops over blocks and in them: whether to tape, by the iteration's number.
        self._tapes: dict[Value, bool] = {}
        self._later: dict[Value, set[Scratch]] = {}
        self.program = program
        if arrays_of(program.body.statements, "scratch_load"):
            self._bounds = Bounds(program)
            loops = (loop for loop in walk(program.body) if isinstance(loop, Loop))
            blocks = {loop.arguments[0]: self._block(loop) for loop in loops}
            blocker = _Blocker(blocks, self._bounds)
            self.program, self._tapes = blocker.program(program), blocker.tapes
            self._bounds = Bounds(self.program)
            self._note_later(self.program.body, set())

    def plan(self, loop: Loop, taped: Collection[Value]) -> Plan | None:
        """Plans a loop, if it reads older arrays. The loops around it have `taped` some loads."""
        loads = [load for load in self._loads(loop) if load.result not in taped]
        if not loads:
            return None
        bound, counts = self._bounds.iterations(loop), _counts(loads)
        changed, later = arrays_of([loop], "scratch_store"), self._later[loop.arguments[0]]
        tapes = {a for a in counts if a in later and bound * counts[a] <= a.size}
        tapes |= {a for a in counts if a in changed and _fits(bound * counts[a], a.size)}
        rest = _sweeps(counts, changed, bound)
        is_short = _fits(bound * rest.total(), sum(array.size for array in rest))
        if self._tapes.get(loop.arguments[0], is_short):
            tapes |= rest.keys()
        copied = [a for a in counts if a not in tapes and (a in changed or a in later)]
        taped_loads = [load for load in loads if load.array in tapes]
        return Plan(bound, taped_loads, copied, [a for a in copied if a in changed])

    def _block(self, loop: Loop) -> int | None:
        """Gives the iterations in each block of a loop, if that should be cut."""
        bound, changed = self._bounds.iterations(loop), arrays_of([loop], "scratch_store")
        rest = _sweeps(_counts(self._loads(loop)), changed, bound)
        if not rest:
            return None
        block = _room(sum(array.size for array in rest)) // rest.total()
        return block if _SHORTEST_BLOCK <= block < bound else None

    def _loads(self, loop: Loop) -> list[Load]:
        """Gives a loop's loads from the arrays that live longer than an iteration."""
        local = arrays_of([loop], "scratch_new")
        return [load for load in self._loads_in(loop.body, 1, ()) if load.array not in local]

    def _loads_in(self, region: Region, times: int, nest: Nest) -> Iterator[Load]:
        for statement in region.statements:
            match statement:
                case Op("scratch_load", _, (result,), Scratch(slot=None) as array):
                    yield Load(result, array, times, nest)
                case Loop(_, _, (number, *_), body) if arrays_of([statement], "scratch_load"):
                    bound = self._bounds.iterations(statement)
                    yield from self._loads_in(body, times * bound, (*nest, (number, bound)))
                case Loop():
                    pass
                case _:
                    for side in regions_of(statement):
                        yield from self._loads_in(side, times, nest)

    def _note_later(self, region: Region, later: set[Scratch]) -> None:
        """Notes for each loop the arrays that are changed between its end and its reverse."""
        later = set(later)
        for statement in reversed(region.statements):
            if isinstance(statement, Loop):
                self._later[statement.arguments[0]] = set(later)
                self._note_later(statement.body, set())
            else:
                for side in regions_of(statement):
                    self._note_later(side, later)
            later.update(arrays_of([statement], "scratch_store"))


def _counts(loads: Sequence[Load]) -> Counter[Scratch]:
    """Gives how often one iteration may load from each array."""
    counts: Counter[Scratch] = Counter()
    for load in loads:
        counts[load.array] += load.times
    return counts


def _room(size: int) -> int:
    """Gives the numbers that the tapes of arrays with so many items may hold."""
    return max(_SMALL, _PER_ITEM * size)


def _fits(loads: int, size: int) -> bool:
    return loads <= _room(size)


def _sweeps(counts: Counter[Scratch], changed: Collection[Scratch], bound: int) -> Counter[Scratch]:
    """Gives the counts of the changed arrays whose tapes have room for a block, but not for all."""
    return Counter(
        {
            array: count
            for array, count in counts.items()
            if array in changed
            and _fits(_SHORTEST_BLOCK * count, array.size)
            and not _fits(bound * count, array.size)
        }
    )


class _Blocker(Copier):
    """Copies a program, and cuts loops into blocks of the lengths given by their numbers."""

    def __init__(self, blocks: dict[Var, int | None], bounds: Bounds) -> None:
        super().__init__()
        self.blocks, self.bounds = blocks, bounds
        self.tapes: dict[Value, bool] = {}

    def loop(self, loop: Loop) -> Sequence[Value]:
        block = self.blocks[loop.arguments[0]]
        if block is None:
            return super().loop(loop)
        builder, may_break = self.builder, loop.body.yields[0] != TRUE
        limit = Term(builder, self.value(loop.limit))
        bound = self.bounds.iterations(loop)  # it may come from a check, which blocks would hide
        limit = limit.lt(0).select(0, limit.lt(bound).select(limit, bound))

        def each_block(number: Value, _count: Value, *state: Value) -> list[Value]:
            first = Term(builder, number) * block

            def iteration(number: Value, _again: Value, *state: Value) -> list[Value]:
                self.tapes[number] = True
                arguments = [(first + Term(builder, number)).value, *state]
                self.values.update(zip(loop.arguments, arguments, strict=True))
                again, *following = self.inline(loop.body)
                builder.location = loop.location or builder.location
                return [again, again, *following]

            self.tapes[number] = False
            left = limit - first
            length = left.lt(block).select(left, block).value
            count, again, *ends = builder.repeat(length, [TRUE, *state], iteration)
            return [again if may_break else TRUE, (first + Term(builder, count)).value, *ends]

        blocks = limit.lt(1).select(0, (limit - 1).quotient(block) + 1)
        initial = [Const(Type.I64, 0), *map(self.value, loop.initial)]
        _, count, *ends = builder.repeat(blocks.value, initial, each_block)
        return [count if may_break else limit.value, *ends]
