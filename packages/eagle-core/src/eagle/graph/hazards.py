"""The edges between things that run in a given order, from the bytes that each reads and writes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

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


def hazards(accesses: Sequence[Sequence[Access]]) -> dict[Edge, str]:
    """The edges from the last writer of each byte and from its readers since.

    Each maps to what its `dst` calls the plane. They are sorted by `dst`, then by `src`.
    """
    viewed = [[(a, View.of(a.array)) for a in own if a.array.nbytes] for own in accesses]
    atoms_of = atoms([view for own in viewed for _, view in own])
    writers: dict[int, list[tuple[int, str]]] = {}
    readers: dict[int, list[tuple[int, str]]] = defaultdict(list)

    edges: dict[Edge, str] = {}
    for dst, own in enumerate(viewed):
        found: dict[Edge, str] = {}
        for (name, _, writes), view in own:
            for kind, earlier in (
                [("WAR", readers), ("WAW", writers)] if writes else [("RAW", writers)]
            ):
                for src, plane in {
                    user for atom in atoms_of[view] for user in earlier.get(atom, ())
                }:
                    found.setdefault(Edge(src, dst, plane, kind), name)
        edges.update(sorted(found.items()))

        # Its reads precede its writes, so what it overwrites has no reader left.
        written: dict[int, list[tuple[int, str]]] = defaultdict(list)
        for (name, _, writes), view in own:
            for atom in atoms_of[view]:
                (written if writes else readers)[atom].append((dst, name))
        writers.update(written)
        for atom in written:
            readers.pop(atom, None)
    return edges
