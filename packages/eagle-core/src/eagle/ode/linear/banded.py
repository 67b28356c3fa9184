"""LU with partial pivoting, within a band. A dense matrix is the widest band."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from eagle.ode.linear import orderings
from eagle.ode.linear.pencils import Assembly, Pencil, Span, Terms
from hawk.generating import flattened, unset
from hawk.ir import Array, Type


class BandFactors(NamedTuple):
    """L and U in the band, with the pivots inverted, and the row that each column swapped in."""

    entries: Array
    swaps: Array


@dataclass(frozen=True, eq=False)
class BandLU:
    """Row `i` is the equation `rows[i]`, and column `j` the unknown `unknowns[j]`."""

    span: Span
    assembly: Assembly
    rows: Array
    unknowns: Array
    #: How far the factors reach below the diagonal, and above it.
    lower: int
    upper: int
    #: The entry (i, j) lies at `i * stride + j`, in an array of this `length`.
    stride: int
    length: int

    @classmethod
    def of(cls, pencil: Pencil, span: Span) -> Self:
        pattern, size = pencil.pattern, len(pencil.rows)
        unknowns = orderings.narrowest(pattern)
        lower, upper = orderings.bandwidths(pattern[np.ix_(unknowns, unknowns)])
        upper = min(lower + upper, size - 1)  # a swap brings a lower row up
        rows, stride = pencil.rows[unknowns], min(lower + upper, size)
        places = np.argsort(rows)[:, None] * stride + np.argsort(unknowns)
        assembly, length = Assembly.of(pencil, places, span), (size - 1) * stride + size
        return cls(span, assembly, rows, unknowns, lower, upper, stride, length)

    def room(self) -> BandFactors:
        return BandFactors(unset(self.length), unset(len(self.rows), type=Type.I64))

    def factor(self, factors: BandFactors, terms: Terms, noise: float = 0.0) -> bool:
        """Factors the pencil, and tells whether it is singular.

        An entry that cancels to less than the share `noise` of itself counts as 0.
        """
        a, span, size, stride = factors.entries, self.span, len(self.rows), self.stride
        self.assembly.fill(a, terms)
        weights, is_singular = self._weights(a, terms.scale), False
        for k in span(size):
            below, right = min(k + self.lower + 1, size), min(k + self.upper + 1, size)
            top, best, largest = k * stride, k, abs(a[k * stride + k]) * weights[k]
            for i in span(k + 1, below):
                if (own := abs(a[i * stride + k]) * weights[i]) > largest:
                    best, largest = i, own
            for i in span(k + 1, below):
                if i == best:  # lanes share the row `i`, where `best` would need gathers
                    weights[i] = weights[k]
                    for j in span(k, right):
                        a[top + j], a[i * stride + j] = a[i * stride + j], a[top + j]
            factors.swaps[k], is_singular = best, is_singular | (largest == 0)
            a[top + k] = inverse = 1 / a[top + k]
            for i in span(k + 1, below):
                a[i * stride + k] = multiple = a[i * stride + k] * inverse
                if span is flattened or multiple != 0:
                    for j in span(k + 1, right):
                        old = a[i * stride + j]
                        new = old - multiple * a[top + j]
                        a[i * stride + j] = 0.0 if noise and abs(new) < noise * abs(old) else new
        return is_singular

    def _weights(self, a: Array, scale: Array) -> Array:
        """Weighs the rows for the choice of pivots. A constraint may be in any unit."""
        size = len(self.rows)
        weights: Array = unset(size)
        for i in self.span(size):
            total = 1.0
            if self.assembly.has_constraints:
                total = 0.0
                for j in self.span(max(i - self.lower, 0), min(i + self.upper + 1, size)):
                    total += abs(a[i * self.stride + j]) * scale[self.unknowns[j] % len(scale)]
            weights[i] = 1 / total if total > 0 else 1.0
        return weights

    def solve(self, factors: BandFactors, b: Array, out: Array) -> None:
        a, span, size, stride = factors.entries, self.span, len(self.rows), self.stride
        x = unset(size)
        for i in span(size):
            x[i] = b[self.rows[i]]
        for k in span(size):
            below, best, item = min(k + self.lower + 1, size), factors.swaps[k], x[k]
            for i in span(k + 1, below):
                other = x[i]
                item, x[i] = np.where(i == best, other, item), np.where(i == best, item, other)
            x[k] = item
            for i in span(k + 1, below):
                x[i] -= a[i * stride + k] * item
        for step in span(size):
            k = size - 1 - step
            item = x[k]
            for j in span(k + 1, min(k + self.upper + 1, size)):
                item -= a[k * stride + j] * x[j]
            x[k] = out[self.unknowns[k]] = item * a[k * stride + k]
