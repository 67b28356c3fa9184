"""The seeds of a bound kernel, as far as its arguments tell them before it runs."""

from collections.abc import Collection
from typing import NamedTuple

from hawk.backend.device import on_host
from hawk.backend.tasks import Arguments
from hawk.ir.types import Array
from hawk.passes.seeds import Seeding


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

    def meet(self, other: "Seeds") -> bool:
        """Whether some sample may have one seed in both."""
        a, b = self.samples, other.samples
        both = range(max(a.start, b.start), min(a.stop, b.stop))
        if not both or self.values is None or other.values is None:
            return bool(both)
        return any((x == y).any() for x in self._of(both) for y in other._of(both))

    def _of(self, samples: range) -> list[Array]:
        part = slice(samples.start - self.samples.start, samples.stop - self.samples.start)
        return [value if value.size == 1 else value[part] for value in self.values or ()]


def seeds_of(seeding: Seeding, arguments: Arguments, changing: Collection[str]) -> Seeds:
    """Gives a bound kernel's seeds. `changing` names the arrays that the graph writes."""
    samples = range(arguments.first_sample, arguments.first_sample + arguments.samples)
    if not seeding.slots.isdisjoint(changing):
        return Seeds(None, samples)
    return Seeds(seeding.seeds(lambda name: on_host(arguments.arrays[name]), samples), samples)
