"""Lays a graph flat: its leaves in order, their names, and the edges between them."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from eagle.drawing import Arrow, Box, Diagram, Frame
from eagle.graph.hazards import Access, Edge, hazards
from eagle.graph.leaf import Leaf
from eagle.graph.tree import Conditional, Tree, checked_size
from hawk.errors import BadValue

#: A scope, or None for the graph itself, and an index into its body.
Index = tuple[int | None, int]


class Entry(NamedTuple):
    """A node of a graph. `name` is the one that the user gave it, if any."""

    tree: Tree
    name: str | None
    stage: int
    branch: int
    in_group: bool


class Path(NamedTuple):
    """The way to a leaf from the top: an index into the graph, and then one into each scope."""

    indices: tuple[int, ...]
    #: The conditionals around the leaf, outermost first, by their numbers in `FlatGraph.scopes`.
    scopes: tuple[int, ...]
    #: The depth from which on it is the first leaf of its scopes.
    opens: int

    def at(self, depth: int) -> Index:
        return self.scopes[depth - 1] if depth else None, self.indices[depth]

    def fork(self, other: "Path") -> tuple[Index, Index]:
        """Tells where the two paths part, in the innermost body that holds both."""
        depths = range(min(len(self.indices), len(other.indices)))
        depth = bisect_left(depths, True, key=lambda d: self.at(d) != other.at(d))
        return self.at(depth), other.at(depth)


class FlatGraph:
    """A graph as lists with an item for each leaf: `leaves`, `paths`, `owners` and `names`."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        checked_size("eagle.Graph", [entry.tree for entry in entries])
        self.entries = entries
        self.scopes: list[Conditional] = []
        self.leaves: list[Leaf] = []
        self.paths = list(self._flatten())
        #: The number of the entry that each leaf belongs to.
        self.owners = [path.indices[0] for path in self.paths]
        self.entry_names, self.names = self._names()
        #: The edges between leaves. Edges, commands and pictures all come from these.
        self.hazards = self._hazards()

    def _flatten(self) -> Iterator[Path]:
        """Fills in `scopes` and `leaves`. It does not recurse, since conditionals nest deeply."""
        pending: list[tuple[Tree, tuple[int, ...], tuple[int, ...]]]
        pending = [(entry.tree, (i,), ()) for i, entry in [*enumerate(self.entries)][::-1]]
        opened = 0  # since the last leaf
        while pending:
            tree, indices, scopes = pending.pop()
            if tree.is_leaf:
                self.leaves.append(tree)
                yield Path(indices, scopes, len(scopes) - opened)
                opened = 0
            else:
                scopes += (len(self.scopes),)
                self.scopes.append(tree)
                opened += 1
                pending += [(one, (*indices, i), scopes) for i, one in enumerate(tree.body)][::-1]

    def _names(self) -> tuple[list[str], list[str]]:
        """Names the entries and the leaves. An entry's only leaf has the entry's name."""
        counts = Counter(self.owners)
        inner = [leaf for leaf, i in zip(self.leaves, self.owners, strict=True) if counts[i] > 1]
        wishes = [(entry.name or entry.tree.name, bool(entry.name)) for entry in self.entries]
        names = _unique(wishes + [(leaf.name, leaf.is_named) for leaf in inner])
        outer, others = names[: len(wishes)], iter(names[len(wishes) :])
        return outer, [outer[i] if counts[i] == 1 else next(others) for i in self.owners]

    def full_name(self, leaf: int) -> str:
        """Gives a leaf's name for errors: behind that of its entry, if that differs."""
        owner, name = self.entry_names[self.owners[leaf]], self.names[leaf]
        return name if owner == name else f"{owner} > {name}"

    def guards(self, leaf: int) -> dict[int, Access]:
        """Gives the guards that are read just before a leaf, by their scopes."""
        _, scopes, opens = self.paths[leaf]
        return {i: Access("guard", self.scopes[i].guard, writes=False) for i in scopes[opens:]}

    def _hazards(self) -> dict[Edge, str]:
        """Finds the edges. A guard counts for the first leaf of its scope, and has none into it."""
        accesses: list[Sequence[Access]] = []
        readers: list[tuple[int, int | None]] = []  # a leaf, and the scope if this is its guard
        for i, leaf in enumerate(self.leaves):
            for scope, guard in self.guards(i).items():
                accesses.append([guard])
                readers.append((i, scope))
            accesses.append(leaf.accesses)
            readers.append((i, None))
        edges = {}
        for edge, other_plane in hazards(accesses).items():
            (src, guarded), (dst, _) = readers[edge.src], readers[edge.dst]
            if guarded is None or guarded not in self.paths[dst].scopes:
                edges[edge._replace(src=src, dst=dst)] = other_plane
        return edges

    def edges(self) -> list[Edge]:
        """Gives the edges between entries."""
        edges = {e._replace(src=self.owners[e.src], dst=self.owners[e.dst]) for e in self.hazards}
        return sorted((e for e in edges if e.src != e.dst), key=lambda e: (e.dst, e))

    def check_siblings(self) -> None:
        """Refuses two branches of one group that overlap."""
        # If they overlap at all, some edge joins two branches, whatever else lies in between.
        for (src, dst, plane, kind), other_plane in self.hazards.items():
            i, j = self.owners[src], self.owners[dst]
            a, b = self.entries[i], self.entries[j]
            if a.stage == b.stage and a.branch != b.branch:
                first, second = self.entry_names[i], self.entry_names[j]
                raise BadValue(
                    f"eagle.Graph.build: {first!r} (node {i}) and {second!r} (node {j}) are "
                    f"siblings in a group, so they may run at once, but they overlap ({kind}): "
                    f"{self.names[src]!r} plane {plane!r} and {self.names[dst]!r} plane "
                    f"{other_plane!r} share memory; use separate arrays, or put the two in one "
                    "branch as a list"
                )

    def diagram(self, backend: str | None, schedule: tuple[str, ...]) -> Diagram:
        """Describes it for a renderer."""
        boxes = []
        labels = [
            "skip if guard" if scope.limit is None else f"repeat ≤ {scope.limit}"
            for scope in self.scopes
        ]
        for i, ((owner, *inside), scopes, _) in enumerate(self.paths):
            entry, name = self.entries[owner], self.names[i]
            boxes.append(Box(name, entry.stage, entry.branch, self.leaves[i].is_opaque, scopes))
            # A node of several boxes shows a name that it was given on its frame.
            if not any(inside) and entry.name and name != entry.name:
                labels[scopes[0]] = f"{entry.name}: {labels[scopes[0]]}"
        frames, arrows = tuple(map(Frame, labels)), tuple(Arrow(*edge) for edge in self.hazards)
        groups = tuple(dict.fromkeys(entry.stage for entry in self.entries if entry.in_group))
        return Diagram(tuple(boxes), frames, arrows, len(self.entries), groups, backend, schedule)


def _unique(wishes: Sequence[tuple[str, bool]]) -> list[str]:
    """Makes names distinct. Those marked as firm are so already; the rest give way by a suffix."""
    taken = {name for name, is_firm in wishes if is_firm}
    suffixes: Counter[str] = Counter()
    names = []
    for wish, is_firm in wishes:
        name = wish
        while not is_firm and name in taken:
            suffixes[wish] += 1
            name = f"{wish}_{suffixes[wish] + 1}"
        taken.add(name)
        names.append(name)
    return names
