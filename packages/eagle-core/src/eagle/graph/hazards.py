"""The edges between things that run in a given order, from the bytes that each reads and writes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from eagle.graph.bytesets import View, atoms
from hawk.ir.types import Array


class Access(NamedTuple):
    """A plane, or a part of one, that is read or written."""

    plane: str
    array: Array
    writes: bool


class Edge(NamedTuple):
    """Node `dst` must wait for node `src`, because of the plane that `src` calls `plane`.

    `kind` is "RAW" (read after write), "WAR" (write after read) or "WAW" (write after write).
    """

    src: int
    dst: int
    plane: str
    kind: str


class _Use(NamedTuple):
    node: int
    plane: str
    atoms: Array


class _Writers:
    """For each atom, the writes of the node that was given it last."""

    def __init__(self, count: int) -> None:
        self._labels = np.zeros(count, np.int64)
        self._uses: list[tuple[_Use, ...]] = [()]

    def of(self, use: _Use) -> Iterator[_Use]:
        return (other for i in set(self._labels[use.atoms].tolist()) for other in self._uses[i])

    def give(self, writes: Iterable[_Use]) -> None:
        first = len(self._uses)
        for use in writes:
            old = self._labels[use.atoms]
            self._label(use.atoms, (use,))
            for label in set(old[old >= first].tolist()):  # it has another name for these too
                self._label(use.atoms[old == label], (*self._uses[label], use))

    def _label(self, atoms: Array, uses: tuple[_Use, ...]) -> None:
        self._labels[atoms] = len(self._uses)
        self._uses.append(uses)


def hazards(accesses: Sequence[Sequence[Access]]) -> dict[Edge, str]:
    """The edges from the last writer of each byte and from its readers since.

    Each maps to what its `dst` calls the plane. They are sorted by `dst`, then by `src`.
    """
    viewed = [[(a, View.of(a.array)) for a in own if a.array.nbytes] for own in accesses]
    atoms_of, count = atoms([view for own in viewed for _, view in own])
    nodes = [
        [[_Use(i, a.plane, atoms_of[view]) for a, view in own if a.writes == w] for w in (0, 1)]
        for i, own in enumerate(viewed)
    ]
    edges: dict[Edge, str] = {}

    def connect(src: _Use, dst: _Use, kind: str) -> None:
        if src.node != dst.node:
            edges.setdefault(Edge(src.node, dst.node, src.plane, kind), dst.plane)

    last = _Writers(count)
    for reads, writes in nodes:
        for uses, kind in ((reads, "RAW"), (writes, "WAW")):
            for use in uses:
                for writer in last.of(use):
                    connect(writer, use, kind)
        last.give(writes)

    # A byte's readers since a write all meet the same next writer, which may be the reader itself.
    following = _Writers(count)
    for reads, writes in reversed(nodes):
        following.give(writes)
        for use in reads:
            for writer in following.of(use):
                connect(use, writer, "WAR")
    return dict(sorted(edges.items(), key=lambda item: (item[0].dst, item[0])))
