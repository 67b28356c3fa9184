"""Finds the sums of the state that `f` conserves, such as the atoms of a mechanism, and keeps them.

A stiff step rounds by ulps of h J, which may be far more than ulps of the state. Fast reactions
damp that, but not in a conserved sum, where it stays while all else may decay below it.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from eagle.ode.linear.dependences import dependent_rows
from eagle.ode.linear.products import Product
from hawk.generating import as_vector, indexable, unset
from hawk.ir import Array, Const, If, Op, Program, Region, Value

#: The exact factor of each product of values. A value stands there as its id.
_Polynomial = dict[tuple[int, ...], Fraction]
# A product with more terms stays a value of its own. A sum's weights have no greater denominator.
_MOST_TERMS, _GREATEST_DENOMINATOR = 16, 1000


@dataclass(frozen=True, eq=False)
class Invariants:
    """Each row of `sums` has the weights of one."""

    sums: Product

    def kept(self, rise: Array, scale: Array) -> Array:
        """Takes what a step adds to each sum out of the components that notice it least."""
        starts, columns, weights = self.sums.starts, self.sums.columns, self.sums.values
        span, mended = self.sums.span(len(rise)), unset(len(rise))
        mended[:], scale = rise, indexable(scale)
        for row in span(len(starts) - 1):
            gain = room = 0.0
            for i in span(starts[row], starts[row + 1]):
                gain += weights[i] * mended[columns[i]]
                room += abs(weights[i]) * scale[columns[i]]
            share = gain / room
            for i in span(starts[row], starts[row + 1]):
                mended[columns[i]] -= np.sign(weights[i]) * scale[columns[i]] * share
        return as_vector(mended)


def invariants_of(slope: Program) -> Invariants | None:
    """Finds them in a slope that has no array. It may miss some, but it proves each."""
    found: dict[Value, _Polynomial] = {}
    stored = dict(zip(slope.stores, _expanded(slope.body, found), strict=True))
    slopes = [stored[row] for row in sorted(stored)]
    columns = {term: k for k, term in enumerate(dict.fromkeys(t for p in slopes for t in p))}
    matrix = np.zeros((len(slopes), len(columns)))
    for i, polynomial in enumerate(slopes):
        matrix[i, [columns[term] for term in polynomial]] = [*map(float, polynomial.values())]
    matrix /= np.abs(matrix).max(axis=0)
    mixtures = dependent_rows(matrix, float(np.finfo(float).eps))[1]
    # A component that is constant by itself needs nothing.
    proved = [w for w in _proved(mixtures, slopes) if np.count_nonzero(w) > 1]
    return Invariants(Product.of(np.array(proved))) if proved else None


def _proved(mixtures: Array, slopes: Sequence[_Polynomial]) -> Iterator[Array]:
    for mixture in mixtures:
        rows, weights = np.flatnonzero(mixture).tolist(), np.zeros(len(mixture))
        exact = [Fraction(mixture[i]).limit_denominator(_GREATEST_DENOMINATOR) for i in rows]
        if not _sum(*(_product({(): x}, slopes[i]) for x, i in zip(exact, rows, strict=True))):
            whole = math.lcm(*(x.denominator for x in exact))
            weights[rows] = [float(x * whole) for x in exact]
            yield weights


def _expanded(region: Region, found: dict[Value, _Polynomial]) -> list[_Polynomial]:
    """Writes a region's floats as polynomials in the values that are none. Gives its yields."""

    def of(value: Value) -> _Polynomial:
        if isinstance(value, Const) and 0 <= abs(value.value) < 1e100:
            return _sum({(): Fraction(value.value)})
        return found.get(value, _alone(value))

    def chosen(condition: Value, a: _Polynomial, b: _Polynomial) -> _Polynomial:
        return _sum(b, _product(of(condition), _sum(a, _negative(b))))

    for statement in region.statements:
        match statement:
            case If(condition, then, otherwise, results):
                sides = zip(
                    results, _expanded(then, found), _expanded(otherwise, found), strict=True
                )
                found |= {x: chosen(condition, a, b) for x, a, b in sides if x.type.is_float}
            case Op(name, operands, (result,)) if result.type.is_float:
                match name, [*map(of, operands)]:
                    case "select", [_, a, b]:
                        found[result] = chosen(operands[0], a, b)
                    case "neg", [a]:
                        found[result] = _negative(a)
                    case "add" | "sub", [a, b]:
                        found[result] = _sum(a, b if name == "add" else _negative(b))
                    case "mul" | "fma", [a, b, *rest]:
                        if len(a) * len(b) > _MOST_TERMS and [*a] != [()] != [*b]:
                            a, b = map(_alone, operands[:2])
                        found[result] = _sum(_product(a, b), *rest)
    return [*map(of, region.yields)]


def _alone(value: Value) -> _Polynomial:
    return {(id(value),): Fraction(1)}


def _sum(*parts: _Polynomial) -> _Polynomial:
    total: _Polynomial = defaultdict(Fraction, parts[0])
    for part in parts[1:]:
        for term, factor in part.items():
            total[term] += factor
    return {term: factor for term, factor in total.items() if factor}


def _negative(a: _Polynomial) -> _Polynomial:
    return {term: -factor for term, factor in a.items()}


def _product(a: _Polynomial, b: _Polynomial) -> _Polynomial:
    return _sum({}, *({(*sorted(s + t),): x * y for t, y in b.items()} for s, x in a.items()))
