"""Gives each node of a graph random numbers of its own, and a derivative those of its value."""

from collections import defaultdict
from collections.abc import Sequence

from eagle.graph.outline import Outline
from eagle.graph.pins import Pinned, Stale
from eagle.graph.seeds import Seeds, seeds_of
from eagle.graph.steps import KernelNode
from hawk.arrays import memory
from hawk.errors import BadValue
from hawk.ir.types import Array
from hawk.passes.draws import POSITION, require_distinct_steps
from hawk.passes.seeds import Seeding

_WHO = "eagle.Graph"


class _Drawer:
    """A bound kernel that draws, at all its places in a graph. `number` counts the kernel nodes."""

    def __init__(
        self, name: str, number: int, pinned: Pinned, stale: Stale, writes: Sequence[Array]
    ) -> None:
        self.name, self.number = name, number
        self.launches, self.is_common = pinned.launches, pinned.draws_in_common
        self.arguments = pinned.job.arguments._replace(arrays=pinned.arrays_for(stale))
        self.seeding = pinned.deployment.once(Seeding, pinned.deployment.kernel)
        self.changing = {
            name
            for name in self.seeding.memory
            if any(memory.overlap(self.arguments.arrays[name], array) for array in writes)
        }
        #: The param of each of its places, and the conditionals around that.
        self.cells: list[Array] = []
        self.frames: list[tuple[int, ...]] = []
        self.position = 0
        self.seeds = Seeds(None, range(0))


class Positions:
    """A node whose seed is an earlier node's gets the position that it would have in a list."""

    def __init__(self, outline: Outline, stale: Stale) -> None:
        self._all = _drawers(outline, stale)
        self._drawers = self._all if len(self._all) > 1 else []
        #: Each derivative that repeats the draws of a node, and that node.
        self._pairs: list[tuple[_Drawer, _Drawer]] = []
        self._derivatives = [d for d in self._drawers if d.seeding.repeats_draws]
        self._reads_memory = any(d.seeding.memory - d.changing for d in self._drawers)
        self._is_settled = False
        self.prepare()

    @property
    def need_checking(self) -> bool:
        """Whether more than a `rebind` can make them wrong."""
        return self._reads_memory or bool(self._pairs)

    def outdate(self) -> None:
        self._is_settled = False

    def prepare(self) -> None:
        """Sets the positions for the next launch, or refuses that."""
        if self._reads_memory or not self._is_settled:
            self._is_settled = False
            self._assign()
            self._is_settled = True
        for derivative, value in self._pairs:
            if derivative.launches[0] != value.launches[0]:
                raise BadValue(
                    f"{_WHO}: {derivative.name!r} must draw what {value.name!r} does, but one has "
                    "been launched more often than the other; bind both again, for a new graph"
                )

    def require_distinct_steps(self) -> None:
        for drawer in self._all:
            require_distinct_steps(f"node {drawer.name!r}", drawer.launches.item())

    def _assign(self) -> None:
        for drawer in self._drawers:
            drawer.seeds = seeds_of(drawer.seeding, drawer.arguments, drawer.changing)
        values = {drawer: found for drawer in self._derivatives if (found := self._values(drawer))}
        earlier = _Earlier()
        for drawer in self._drawers:
            if drawer not in values:
                is_taken = not drawer.is_common and earlier.meet(drawer.seeds)
                drawer.position = drawer.number if is_taken else 0
                earlier.add(drawer.seeds)
        self._pairs = []
        for derivative, found in values.items():
            self._follow(derivative, found)
        for drawer in self._drawers:
            for cell in drawer.cells:
                cell[...] = drawer.position

    def _values(self, derivative: _Drawer) -> list[_Drawer]:
        kin = [
            other
            for other in self._drawers
            if derivative.seeds.meet(other.seeds) and derivative.seeding.may_repeat(other.seeding)
        ]
        lowest = min((other.seeding.order for other in kin), default=0)
        return [other for other in kin if other.seeding.order == lowest]

    def _follow(self, derivative: _Drawer, values: Sequence[_Drawer]) -> None:
        value = values[0]
        if derivative.is_common and not any(other.position for other in values):
            derivative.position = 0
            return
        if len(values) > 1 or not derivative.seeding.is_derivative_of(value.seeding):
            names = " or ".join(repr(other.name) for other in values)
            raise BadValue(
                f"{_WHO}: {derivative.name!r} holds a derivative of code that draws, and it is not "
                f"clear whether it should repeat the draws of {names}; use one seed only for a "
                "kernel and its own derivatives, or add common_draws() to each of these nodes"
            )
        if sorted(derivative.frames) != sorted(value.frames):
            raise BadValue(
                f"{_WHO}: {derivative.name!r} must draw what {value.name!r} does, but may not run "
                "as often; put each into the graph once, inside the same conditionals"
            )
        derivative.position = value.position
        self._pairs.append((derivative, value))


def _drawers(outline: Outline, stale: Stale) -> list[_Drawer]:
    """A bound kernel that comes again goes on to its next step, and so needs no other position."""
    found: dict[object, _Drawer] = {}
    writes = [a.array for place in outline.places for a in place.leaf.accesses() if a.writes]
    number = 0
    for (leaf, _, frames, _), name in zip(outline.places, outline.leaf_names, strict=True):
        if not isinstance(leaf, KernelNode):
            continue
        if (pinned := leaf.pinned).job.draws:
            key = pinned.binding, pinned.draws_in_common
            if key not in found:
                found[key] = _Drawer(name, number, pinned, stale, writes)
            found[key].cells.append(pinned.arrays_for(stale)[POSITION.name])
            found[key].frames.append(frames)
        number += 1
    return [*found.values()]


class _Earlier:
    """The seeds of the nodes so far. Plain numbers are looked up, for the sake of large graphs."""

    def __init__(self) -> None:
        self._all: list[Seeds] = []
        self._by_number: dict[int | None, list[Seeds]] = defaultdict(list)

    def add(self, seeds: Seeds) -> None:
        self._all.append(seeds)
        for number in seeds.numbers or [None]:
            self._by_number[number].append(seeds)

    def meet(self, seeds: Seeds) -> bool:
        if (numbers := seeds.numbers) is None:
            return any(map(seeds.meet, self._all))
        return any(seeds.meet(other) for n in (*numbers, None) for other in self._by_number[n])
