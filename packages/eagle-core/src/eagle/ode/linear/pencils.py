"""The matrix of a stiff step, `mass - h * jacobian`, and how its entries get into an array."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hawk.generating import indexable
from hawk.ir import Array

#: `looped` or `flattened`. The second keeps small arrays in registers, and needs no table.
Span = Callable[..., range]


class Terms(NamedTuple):
    """What a sample puts into a pencil."""

    jacobian: Array
    h: float
    #: The error that each unknown may have, which makes the entries of a row comparable.
    scale: Array

    def indexable(self) -> "Terms":
        return Terms(indexable(self.jacobian), self.h, indexable(self.scale))


@dataclass(frozen=True, eq=False)
class Pencil:
    """A row with no mass is a constraint. It takes 1 for `h`, so that it outlasts a step of 0."""

    mass: Array
    #: Where each entry of the Jacobian lies in its array, or -1 for a zero.
    sources: Array
    #: The row that is to hold each unknown's pivot.
    rows: Array

    @property
    def pattern(self) -> Array:
        """Which entries may be other than 0, with the pivots on the diagonal."""
        pattern: Array = ((self.mass != 0) | (self.sources >= 0))[self.rows]
        return pattern

    @property
    def is_constraint(self) -> Array:
        return np.logical_not(self.mass.any(axis=1))

    def coupled(self, blocks: Array) -> "Pencil":
        """Gives the pencil of several stages in a row, whose masses mix by the `blocks`."""
        size, count = len(self.mass), len(blocks)
        sources = np.kron(np.eye(count, dtype=np.int64), self.sources + 1) - 1
        rows = (size * np.arange(count)[:, None] + self.rows).ravel()
        return Pencil(np.kron(blocks, self.mass), sources, rows)


@dataclass(frozen=True, eq=False)
class Assembly:
    """Fills an array with a pencil's entries. Those of the Jacobian go in unbroken runs."""

    span: Span
    mass_places: Array
    masses: Array
    #: For each run: its place, its source, its length, and whether it is in a constraint.
    runs: Array
    has_constraints: bool

    @classmethod
    def of(cls, pencil: Pencil, places: Array, span: Span) -> Self:
        """Plans it for an array in which each entry has one of these `places`."""
        rows, columns = np.nonzero(pencil.sources >= 0)
        targets, sources = places[rows, columns], pencil.sources[rows, columns]
        goes_on = (np.diff(targets) == 1) & (np.diff(sources) == 1) & (np.diff(rows) == 0)
        starts = np.flatnonzero(np.append(True, ~goes_on)[: len(rows)])
        lengths, is_constraint = np.diff(starts, append=len(rows)), pencil.is_constraint
        runs = np.stack([targets[starts], sources[starts], lengths, is_constraint[rows[starts]]])
        has_mass = pencil.mass != 0
        return cls(span, places[has_mass], pencil.mass[has_mass], runs, bool(is_constraint.any()))

    def fill(self, a: Array, terms: Terms) -> None:
        span, (places, sources, lengths, is_constraint) = self.span, self.runs
        for place in span(len(a)):
            a[place] = 0.0
        for i in span(len(self.masses)):
            a[self.mass_places[i]] = self.masses[i]
        for run in span(len(places)):
            h = 1.0 if self.has_constraints and is_constraint[run] else terms.h
            place, source = places[run], sources[run]
            for i in span(lengths[run]):
                a[place + i] -= h * terms.jacobian[source + i]
