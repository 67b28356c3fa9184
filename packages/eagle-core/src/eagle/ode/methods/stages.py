"""The stages of a step. A small system's are written out, and a large one's are a loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from eagle.ode.methods.steps import System
from hawk.generating import as_vector, looped, unset, written_out
from hawk.ir import Array
from hawk.math import stop_gradient

#: The weights of the first so many stages.
Row = tuple[float, ...]
#: Gives a stage, from its row's number and from that row's sum in each table.
Maker = Callable[..., Array]

_BLOCK_WITH_TANGENTS = 2


@dataclass(frozen=True, eq=False)
class Weights:
    """Rows of weights, without their zeros: where each row starts, and each weight's stage."""

    starts: Array
    stages: Array
    weights: Array

    @classmethod
    def of(cls, rows: Sequence[Row]) -> Self:
        terms = [(i, j, x) for i, row in enumerate(rows) for j, x in enumerate(row) if x]
        owners, stages, weights = (np.array([term[k] for term in terms]) for k in range(3))
        return cls(np.searchsorted(owners, range(len(rows) + 1)), stages, weights)

    def __len__(self) -> int:
        return len(self.starts) - 1


class Stages(Protocol):
    """The stages that a step has made so far."""

    def at(self, i: int) -> Array:
        """Gives one of them."""

    def weighed(self, table: Weights, row: int) -> Array:
        """Sums them by a row of weights."""

    def extended(
        self, make: Maker, tables: Sequence[Weights], start: int, stop: int
    ) -> tuple["Stages", Array]:
        """Adds a stage for each of some rows. Also gives the first table's last sum."""

    def from_first(self) -> "Stages":
        """Gives each less the first."""

    def detached(self) -> "Stages":
        """Gives them for work whose derivatives nothing needs."""


def first_stages(
    system: System, given: Sequence[Array], count: int, width: int, block: int
) -> Stages:
    """Gives the stages that are `given`, which will grow to `count`.

    A `block` of components is summed together. They share each weight, and hide latency.
    """
    if not system.is_large(count):
        return WrittenStages(tuple(given), width)
    items = unset(count, width)
    for i in written_out(len(given)):
        items[i] = given[i]
    return StoredStages(items, len(given), _BLOCK_WITH_TANGENTS if system.order else block)


class WrittenStages(NamedTuple):
    """Stages in registers, each with a copy of the code that makes it."""

    items: tuple[Array, ...]
    width: int

    def at(self, i: int) -> Array:
        return self.items[i]

    def weighed(self, table: Weights, row: int) -> Array:
        places = range(table.starts[row], table.starts[row + 1])
        terms = [(table.weights[place], self.items[table.stages[place]]) for place in places]
        if not terms:
            return as_vector(np.full(self.width, -0.0))
        total: Array = terms[0][0] * terms[0][1]
        for i in written_out(1, len(terms)):
            total += terms[i][0] * terms[i][1]
        return total

    def extended(
        self, make: Maker, tables: Sequence[Weights], start: int, stop: int
    ) -> tuple[Stages, Array]:
        stages = self
        for row in written_out(start, stop):
            sums = [stages.weighed(table, row) for table in tables]
            stages = stages._replace(items=(*stages.items, make(row, *sums)))
        return stages, sums[0]

    def from_first(self) -> Stages:
        first = self.items[0]
        return self._replace(items=(np.zeros(self.width), *[x - first for x in self.items[1:]]))

    def detached(self) -> Stages:
        return self._replace(items=stop_gradient(self.items))


class StoredStages(NamedTuple):
    """Stages in the first `filled` rows of an array, so that the code of one exists once."""

    items: Array
    filled: int
    block: int

    def at(self, i: int) -> Array:
        return as_vector(self.items[i])

    def weighed(self, table: Weights, row: int) -> Array:
        self._sum(table, row, total := unset(self.items.shape[1]))
        return as_vector(total)

    def _sum(self, table: Weights, row: int, out: Array) -> None:
        items = self.items.reshape(-1)

        def block(first: int, size: int) -> None:
            totals = as_vector(np.full(size, -0.0))
            for place in looped(table.starts[row], table.starts[row + 1]):
                at = table.stages[place] * len(out) + first
                totals += table.weights[place] * as_vector([items[at + j] for j in range(size)])
            for j in written_out(size):
                out[first + j] = totals[j]

        whole, rest = divmod(len(out), self.block)
        for number in looped(whole):
            block(number * self.block, self.block)
        if rest:
            block(whole * self.block, rest)

    def extended(
        self, make: Maker, tables: Sequence[Weights], start: int, stop: int
    ) -> tuple[Stages, Array]:
        sums = [unset(self.items.shape[1]) for _ in tables]
        for row in looped(start, stop):
            for i in written_out(len(tables)):
                self._sum(tables[i], row, sums[i])
            self.items[self.filled - start + row] = make(row, *[as_vector(one) for one in sums])
        return self._replace(filled=self.filled + stop - start), as_vector(sums[0])

    def from_first(self) -> Stages:
        differences = unset(*self.items.shape)
        for i in looped(self.filled):
            differences[i] = self.items[i] - self.items[0]
        return self._replace(items=differences)

    def detached(self) -> Stages:
        return self
