"""Finds the edges between things that run in a given order, from the bytes that they touch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from eagle.graph.bytesets import Atoms, View, atoms
from hawk.errors import BadValue
from hawk.groups import whole_of
from hawk.ir import Array

#: The most edges in one graph.
MAX_EDGES = 1_000_000


class Access(NamedTuple):
    """A plane, or a part of one, that is read or written."""

    plane: str
    array: Array
    writes: bool


def accesses_of(reads: Mapping[str, Array], writes: Mapping[str, Array]) -> list[Access]:
    sides = (reads, False), (writes, True)
    return [Access(*plane, is_write) for planes, is_write in sides for plane in planes.items()]


class Edge(NamedTuple):
    """Says that one node must wait for another, because both touch some memory.

    Args:
        src: The number of the earlier node.
        dst: The number of the node that waits.
        plane: What `src` calls that memory.
        kind: "RAW" (read after write), "WAR" (write after read) or "WAW" (write after write).

    Examples:
        >>> Edge(0, 1, "x", "RAW").dst
        1
    """

    src: int
    dst: int
    plane: str
    kind: str


class _Use(NamedTuple):
    """An access, by the number of its node and its atoms."""

    node: int
    plane: str
    atoms: Atoms


class _Writers:
    """For each atom, the writes of the node that was given it last."""

    def __init__(self, count: int) -> None:
        self._labels = np.zeros(count, np.int32)
        self._uses: list[tuple[_Use, ...]] = [()]

    def of(self, use: _Use) -> Iterator[_Use]:
        labels = {label for part in use.atoms for label in _distinct(self._labels[part])}
        return (other for label in labels for other in self._uses[label])

    def give(self, writes: Iterable[_Use]) -> None:
        """Makes one node the writer of all that it writes."""
        first = len(self._uses)
        for use in writes:
            # Atoms that the node has under other names too keep those.
            renamed: dict[int, int] = {}
            own = self._label((use,))
            for part in use.atoms:
                if own == first:
                    self._labels[part] = own
                    continue
                old = self._labels[part].copy()
                new = np.full_like(old, own)
                for label in _distinct(old):
                    if first <= label < own and label not in renamed:
                        renamed[label] = self._label((*self._uses[label], use))
                    if label >= first:
                        new[old == label] = renamed.get(label, label)
                self._labels[part] = new

    def _label(self, uses: tuple[_Use, ...]) -> int:
        self._uses.append(uses)
        return len(self._uses) - 1


def _distinct(labels: Array) -> set[int]:
    if len(labels) > 64:  # neighbours mostly agree, and NumPy is quick to skip those
        labels = np.append(labels[:-1][labels[1:] != labels[:-1]], labels[-1])
    return set(labels.tolist())


def hazards(accesses: Sequence[Sequence[Access]]) -> dict[Edge, str]:
    """Gives the edges from the last writer of each byte and from its readers since.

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
            edges.setdefault(
                Edge(src.node, dst.node, whole_of(src.plane), kind), whole_of(dst.plane)
            )
        if len(edges) > MAX_EDGES:
            raise BadValue(
                f"eagle.Graph: its nodes have over {MAX_EDGES:,} edges, as when many nodes each "
                f"read what many others wrote (here {dst.plane!r}); let one node write the whole "
                "array, or split the graph"
            )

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
