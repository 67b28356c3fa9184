"""Gives each node of a graph random numbers of its own, and a derivative those of its primal.

A kernel's random numbers follow from its seed and its position, which is a hidden param.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from eagle.graph.flattening import FlatGraph
from eagle.graph.leaf import Context, Draws
from hawk.arrays import on_host, overlap
from hawk.errors import BadValue
from hawk.ir import Array
from hawk.running import draws

_WHO = "eagle.Graph"


class Seeds(NamedTuple):
    """Each of the `values` has one seed, or one for each sample. They are None if unknown."""

    values: list[Array] | None
    samples: range

    @property
    def numbers(self) -> set[int] | None:
        """The seeds, if all its samples have the same."""
        if self.values is None or any(value.size != 1 for value in self.values):
            return None
        return {value.item() for value in self.values}

    def collide(self, other: "Seeds") -> bool:
        """Tells whether some sample may have one seed in both."""
        a, b = self.samples, other.samples
        both = range(max(a.start, b.start), min(a.stop, b.stop))
        if not both or self.values is None or other.values is None:
            return bool(both)
        return any((x == y).any() for x in self._of(both) for y in other._of(both))

    def _of(self, samples: range) -> list[Array]:
        part = slice(samples.start - self.samples.start, samples.stop - self.samples.start)
        return [value if value.size == 1 else value[part] for value in self.values or ()]


class SeedIndex:
    """The seeds of many nodes. Plain numbers are looked up, for the sake of large graphs."""

    def __init__(self) -> None:
        self._all: list[Seeds] = []
        self._by_number: dict[int | None, list[Seeds]] = defaultdict(list)

    def add(self, seeds: Seeds) -> None:
        self._all.append(seeds)
        for number in seeds.numbers or [None]:
            self._by_number[number].append(seeds)

    def collide(self, seeds: Seeds) -> bool:
        if (numbers := seeds.numbers) is None:
            return any(map(seeds.collide, self._all))
        return any(seeds.collide(other) for n in (*numbers, None) for other in self._by_number[n])


class _RandomKernel:
    """A bound kernel that draws, wherever it is in a graph. `number` counts the bound kernels."""

    def __init__(self, name: str, number: int, own: Draws, writes: Sequence[Array]) -> None:
        binding, self._arrays, self.is_common = own
        self.name, self.number, self.launches = name, number, binding.launches
        first = binding.job.arguments.first_sample
        self.seeds = Seeds(None, range(first, first + binding.job.arguments.samples))
        self.seeding = binding.deployment.seeding
        #: The arrays that its seeds come from, and that the graph writes.
        self.changing = {
            name
            for name in self.seeding.memory
            if any(overlap(self._arrays[name], array) for array in writes)
        }
        #: For each time that it is in the graph: its param, and the conditionals around it.
        self.cells: list[Array] = []
        self.scopes: list[tuple[int, ...]] = []
        self.position = 0

    def read_seeds(self) -> None:
        if not self.changing:
            samples = self.seeds.samples
            values = self.seeding.seeds(lambda name: on_host(self._arrays[name]), samples)
            self.seeds = Seeds(values, samples)


class Positions:
    """Sets the positions. A node whose seed is an earlier node's gets its `number`, any other 0."""

    def __init__(self, flat: FlatGraph, context: Context) -> None:
        self._all = _random_kernels(flat, context)
        self._kernels = self._all if len(self._all) > 1 else []
        #: Each derivative that repeats the draws of a node, and that node.
        self._pairs: list[tuple[_RandomKernel, _RandomKernel]] = []
        self._reads_memory = any(k.seeding.memory - k.changing for k in self._kernels)
        #: Whether they still hold. Whoever changes a param clears it.
        self.is_settled = False
        self.prepare()

    @property
    def need_checking(self) -> bool:
        """Whether more than a `rebind` can make them wrong."""
        return self._reads_memory or bool(self._pairs)

    def prepare(self) -> None:
        """Sets the positions for the next launch, or refuses that."""
        if not self.is_settled:
            self._assign()
            self.is_settled = not self._reads_memory
        for derivative, primal in self._pairs:
            if derivative.launches[0] != primal.launches[0]:
                raise BadValue(
                    f"{_WHO}: {derivative.name!r} must draw what {primal.name!r} does, but one has "
                    "been launched more often than the other; bind both again, for a new graph"
                )

    def require_distinct_steps(self) -> None:
        for kernel in self._all:
            draws.require_distinct_steps(f"node {kernel.name!r}", kernel.launches.item())

    def _assign(self) -> None:
        for kernel in self._kernels:
            kernel.read_seeds()
        primals = {kernel: found for kernel in self._kernels if (found := self._primals(kernel))}
        earlier = SeedIndex()
        for kernel in self._kernels:
            if kernel not in primals:
                is_taken = not kernel.is_common and earlier.collide(kernel.seeds)
                kernel.position = kernel.number if is_taken else 0
                earlier.add(kernel.seeds)
        self._pairs = []
        for derivative, found in primals.items():
            self._follow(derivative, found)
        for kernel in self._kernels:
            for cell in kernel.cells:
                cell[...] = kernel.position

    def _primals(self, kernel: _RandomKernel) -> list[_RandomKernel]:
        """Finds the least differentiated of the kernels whose draws this one may repeat."""
        if not kernel.seeding.repeats_draws:
            return []
        related = [
            other
            for other in self._kernels
            if kernel.seeds.collide(other.seeds) and kernel.seeding.may_repeat(other.seeding)
        ]
        lowest = min((other.seeding.order for other in related), default=0)
        return [other for other in related if other.seeding.order == lowest]

    def _follow(self, derivative: _RandomKernel, primals: Sequence[_RandomKernel]) -> None:
        """Gives a derivative the position of its primal, if it is clear which that is."""
        primal = primals[0]
        if derivative.is_common and not any(other.position for other in primals):
            derivative.position = 0
            return
        if len(primals) > 1 or not derivative.seeding.is_derivative_of(primal.seeding):
            names = " or ".join(repr(other.name) for other in primals)
            raise BadValue(
                f"{_WHO}: {derivative.name!r} holds a derivative of code that draws, and it is not "
                f"clear whether it should repeat the draws of {names}; use one seed only for a "
                "kernel and its own derivatives, or add common_draws() to each of these nodes"
            )
        if sorted(derivative.scopes) != sorted(primal.scopes):
            raise BadValue(
                f"{_WHO}: {derivative.name!r} must draw what {primal.name!r} does, but may not run "
                "as often; put each into the graph once, inside the same conditionals"
            )
        derivative.position = primal.position
        self._pairs.append((derivative, primal))


def _random_kernels(flat: FlatGraph, context: Context) -> list[_RandomKernel]:
    """Lists each once: one that comes again goes on to its next step, and keeps its position."""
    found: dict[object, _RandomKernel] = {}
    writes = [access.array for leaf in flat.leaves for access in leaf.accesses if access.writes]
    bound = ((i, own) for i, leaf in enumerate(flat.leaves) if (own := leaf.draws(context)))
    for number, (i, own) in enumerate(bound):
        if own.binding.job.draws:
            key = own.binding, own.is_common
            if key not in found:
                found[key] = _RandomKernel(flat.names[i], number, own, writes)
            found[key].cells.append(own.arrays[draws.POSITION.name])
            found[key].scopes.append(flat.paths[i].scopes)
    return [*found.values()]
