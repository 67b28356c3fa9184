"""Chooses how to factor a pencil, and gives a sample the pivoting that it turns out to need."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from eagle.ode.linear import orderings
from eagle.ode.linear.banded import BandFactors, BandLU
from eagle.ode.linear.pencils import Pencil, Terms
from eagle.ode.linear.sparse import SparseLU
from hawk.generating import SMALL, flattened, indexable, looped, rarely, unset
from hawk.ir import Array, Type

# So few unknowns are pivoted in registers, for less than a check and a fallback would cost.
_TINY = 6
# Sparse factors are written out up to so many products, and have at most so many entries.
_MOST_WRITTEN, _MOST_ENTRIES = 500, 200_000


class Factors(NamedTuple):
    """The room for a sample's factors. The band is in use if `is_pivoted[0]`."""

    sparse: Array | None
    band: BandFactors
    is_pivoted: Array


@dataclass(frozen=True, eq=False)
class Factoring:
    """A sparse factorisation, if one would pay, and the pivoted one that stands behind it."""

    sparse: SparseLU | None
    band: BandLU

    @classmethod
    def of(cls, pencil: Pencil, *, may_be_sparse: bool = True) -> Self:
        size = len(pencil.rows)
        if size <= _TINY:
            return cls(None, BandLU.of(pencil, flattened))
        most = min(max(size * size // 2, _MOST_WRITTEN // 3), _MOST_ENTRIES)
        if not (may_be_sparse and (found := orderings.least_fill(pencil.pattern, most))):
            return cls(None, BandLU.of(pencil, looped))
        unknowns, filled = found
        products = np.tril(filled, -1).sum(axis=0) @ np.triu(filled, 1).sum(axis=1)
        span = flattened if products + filled.sum() <= _MOST_WRITTEN and size <= SMALL else looped
        return cls(SparseLU.of(pencil, unknowns, filled, span), BandLU.of(pencil, looped))

    def room(self) -> Factors:
        sparse = self.sparse.room() if self.sparse else None
        return Factors(sparse, self.band.room(), unset(1, type=Type.BOOL))

    def factor(self, factors: Factors, terms: Terms, eps: float, noise: float = 0.0) -> bool:
        """Factors the pencil, and tells whether it is singular. `noise` is that of `BandLU`."""
        if not self.sparse or factors.sparse is None:
            return self.band.factor(factors.band, terms.indexable(), noise)
        # Growth may cost a third of the digits, which the errors of a step never show.
        is_sound = self.sparse.factor(factors.sparse, terms.indexable(), eps ** (-1 / 3))
        factors.is_pivoted[0], is_singular = not is_sound, False
        if rarely(factors.is_pivoted[0]):
            is_singular = self.band.factor(factors.band, terms.indexable(), noise)
        return is_singular

    def solved(self, factors: Factors, b: Array) -> Array:
        """Gives the array `x` for which the pencil times `x` is `b`."""
        x: Array = unset(len(b))
        if not self.sparse or factors.sparse is None:
            self.band.solve(factors.band, indexable(b), x)
            return x
        self.sparse.solve(factors.sparse, indexable(b), x)
        if rarely(factors.is_pivoted[0]):
            self.band.solve(factors.band, indexable(b), pivoted := unset(len(b)))
            for i in self.sparse.span(len(b)):
                x[i] = pivoted[i]
        return x
