"""The seeds of a bound kernel, as far as its arguments tell them before it runs."""

from collections import defaultdict
from typing import NamedTuple

from hawk.ir import Array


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
