"""Products of a constant sparse matrix, such as the mass, with a sample's vectors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from eagle.ode.linear.pencils import Span
from hawk.generating import SMALL, as_vector, flattened, indexable, looped, unset
from hawk.ir import Array

# A product of so few terms is written out.
_MOST_WRITTEN = 100


@dataclass(frozen=True, eq=False)
class Product:
    """A matrix without its zeros."""

    #: The place at which each row starts, and the column and the value at each place.
    starts: Array
    columns: Array
    values: Array

    @classmethod
    def of(cls, matrix: Array) -> Self:
        rows, columns = np.nonzero(matrix)
        return cls(np.searchsorted(rows, range(len(matrix) + 1)), columns, matrix[rows, columns])

    def span(self, width: int) -> Span:
        """Gives the loops for its work on a vector."""
        return flattened if width <= SMALL and len(self.values) <= _MOST_WRITTEN else looped

    def times(self, v: Array) -> Array:
        if not len(self.values):
            return as_vector(np.zeros(len(v)))
        span, items = self.span(len(v)), indexable(v)
        product = unset(len(v))
        for i in span(len(v)):
            total = -0.0
            for place in span(self.starts[i], self.starts[i + 1]):
                total += self.values[place] * items[self.columns[place]]
            product[i] = total
        return as_vector(product)
