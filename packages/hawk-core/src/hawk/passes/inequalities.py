"""Bounds sums of unknown integers, from linear inequalities between those."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

# A query tries so many inequalities of each unknown, and so many in all. Then it takes intervals.
_LATEST, _MOST_TRIED = 4, 32


@dataclass(frozen=True, slots=True)
class Linear:
    """A constant plus some `terms`, each an unknown's number and its factor, in rising order."""

    constant: int
    terms: tuple[tuple[int, int], ...] = ()

    def __add__(self, other: Linear | int) -> Linear:
        if isinstance(other, int):
            return Linear(self.constant + other, self.terms)
        if not (self.terms and other.terms):
            return Linear(self.constant + other.constant, self.terms or other.terms)
        factors = dict(self.terms)
        for unknown, factor in other.terms:
            factors[unknown] = factors.get(unknown, 0) + factor
        terms = sorted(term for term in factors.items() if term[1])
        return Linear(self.constant + other.constant, tuple(terms))

    def __mul__(self, scale: int) -> Linear:
        terms = tuple((unknown, factor * scale) for unknown, factor in self.terms if scale)
        return Linear(self.constant * scale, terms)

    def __sub__(self, other: Linear | int) -> Linear:
        return self + other * -1


class _Ceilings(NamedTuple):
    """What an unknown, or its opposite, does not exceed: a number, and sums over their divisors."""

    most: int
    sums: tuple[tuple[Linear, int], ...]


class Inequalities:
    """What is known of some unknowns. Each is bounded by numbers, and by sums of earlier ones."""

    def __init__(self) -> None:
        #: By an unknown and a sign, the ceilings of their product.
        self._ceilings: dict[tuple[int, int], _Ceilings] = {}
        self._undo: list[tuple[tuple[int, int], _Ceilings]] = []
        self._tries = 0

    def unknown(
        self, low: int, high: int, floors: Iterable[Linear] = (), ceilings: Iterable[Linear] = ()
    ) -> Linear:
        """Makes an unknown that lies within two numbers, and within some sums."""
        number = len(self._ceilings)
        for sign, most, sums in ((1, high, ceilings), (-1, -low, floors)):
            signed = [bound * sign for bound in sums]
            most = min([most, *map(self.highest, signed)])
            self._ceilings[number, sign] = _Ceilings(most, tuple((b, 1) for b in signed if b.terms))
        return Linear(0, ((number, 1),))

    @contextmanager
    def supposing(self) -> Iterator[None]:
        """Forgets at its end what was required inside it."""
        depth = len(self._undo)
        yield
        while len(self._undo) > depth:
            key, before = self._undo.pop()
            self._ceilings[key] = before

    def require(self, lesser: Linear, greater: Linear) -> None:
        """Notes that one sum is at most another, as a bound on their latest unknown."""
        slack = greater - lesser
        if not slack.terms:
            return
        (unknown, factor), rest = slack.terms[-1], Linear(slack.constant, slack.terms[:-1])
        key = unknown, -1 if factor > 0 else 1
        most, sums = before = self._ceilings[key]
        self._undo.append((key, before))
        if rest.terms and (rest, abs(factor)) not in sums:
            sums = (*sums, (rest, abs(factor)))[-_LATEST:]
        self._ceilings[key] = _Ceilings(min(most, self.highest(rest) // abs(factor)), sums)

    def highest(self, total: Linear) -> int:
        """Gives a number that a sum does not exceed."""
        self._tries = _MOST_TRIED
        return self._highest(total)

    def lowest(self, total: Linear) -> int:
        """Gives a number that a sum is not below."""
        return -self.highest(total * -1)

    def proves(self, lesser: Linear, greater: Linear) -> bool:
        """Tells whether one sum is sure to be at most another."""
        return self.highest(lesser - greater) <= 0

    def _highest(self, total: Linear) -> int:
        if not total.terms:
            return total.constant
        (unknown, factor), rest = total.terms[-1], Linear(total.constant, total.terms[:-1])
        most, sums = self._ceilings[unknown, 1 if factor > 0 else -1]
        found = []
        for bound, divisor in reversed(sums):
            if self._tries and factor % divisor == 0:
                self._tries -= 1
                found.append(self._highest(rest + bound * (abs(factor) // divisor)))
        return min([self._highest(rest) + most * abs(factor), *found])
