"""LU with its pivots and its fill fixed beforehand, as chemical kinetics has it in KPP."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np

from eagle.ode.linear.pencils import Assembly, Pencil, Span, Terms
from hawk.generating import unset
from hawk.ir import Array


@dataclass(frozen=True, eq=False)
class SparseLU:
    """The factors lie row after row, each divided by its pivot, whose place holds the inverse.

    Rows and unknowns are numbered in the order of their elimination.
    """

    span: Span
    assembly: Assembly
    #: The equation of each row, and the unknown of each column.
    rows: Array
    unknowns: Array
    #: The places at which each row starts and has its pivot, and the column at each place.
    starts: Array
    pivots: Array
    columns: Array
    #: For each term of the two substitutions in turn: its place, its unknown and the other one.
    substitutions: Array

    @classmethod
    def of(cls, pencil: Pencil, unknowns: Array, filled: Array, span: Span) -> Self:
        """Plans it for an order of the unknowns, in which the factors have the `filled` pattern."""
        rows, places = pencil.rows[unknowns], filled.cumsum().reshape(filled.shape) - 1
        assembly = Assembly.of(pencil, places[np.ix_(np.argsort(rows), np.argsort(unknowns))], span)
        forward, back = (np.argwhere(part.T) for part in (np.tril(filled, -1), np.triu(filled, 1)))
        known, changed = np.concatenate([_interleaved(forward), _interleaved(back[::-1])]).T
        substitutions = np.stack([places[changed, known], unknowns[changed], unknowns[known]])
        starts, columns = np.append(0, filled.sum(axis=1).cumsum()), np.nonzero(filled)[1]
        return cls(
            span, assembly, rows, unknowns, starts, places.diagonal(), columns, substitutions
        )

    def room(self) -> Array:
        factors: Array = unset(len(self.columns))
        return factors

    def factor(self, a: Array, terms: Terms, most: float) -> bool:
        """Factors the pencil, and tells whether no row has grown more than `most` times.

        That bounds the rounding of the factors by as many times that of the matrix itself.
        """
        span, size, columns = self.span, len(self.rows), self.columns
        self.assembly.fill(a, terms)
        row, scale, reach, is_sound = unset(size), unset(size), unset(size), True
        for j in span(size):
            scale[j] = terms.scale[self.unknowns[j] % len(terms.scale)]
        for i in span(size):
            start, pivot, stop = self.starts[i], self.pivots[i], self.starts[i + 1]
            before = grown = 0.0
            for place in span(start, stop):
                row[columns[place]] = a[place]
                before += abs(a[place]) * scale[columns[place]]
            for place in span(start, pivot):
                k = columns[place]
                multiple = row[k]
                grown += abs(multiple) * reach[k]
                for other in span(self.pivots[k] + 1, self.starts[k + 1]):
                    row[columns[other]] -= multiple * a[other]
            inverse, own = 1 / row[i], scale[i]
            for place in span(start, pivot):
                a[place] = row[columns[place]] * inverse
            for place in span(pivot + 1, stop):
                a[place] = entry = row[columns[place]] * inverse
                own += abs(entry) * scale[columns[place]]
            a[pivot], reach[i] = inverse, own
            is_sound &= (grown <= most * before) & (row[i] != 0)
        return is_sound

    def solve(self, a: Array, b: Array, x: Array) -> None:
        places, changed, known = self.substitutions
        for i in self.span(len(self.rows)):
            x[self.unknowns[i]] = b[self.rows[i]] * a[self.pivots[i]]
        for term in self.span(len(places)):
            x[changed[term]] -= a[places[term]] * x[known[term]]


def _interleaved(terms: Array) -> Array:
    """Sorts a substitution's terms by how soon each could be made, so that few must wait."""
    ready, turns = defaultdict[int, int](int), []
    for known, changed in terms.tolist():
        ready[changed] = 1 + max(ready[known], ready[changed])
        turns.append(ready[changed])
    return terms[np.argsort(turns, kind="stable")]
