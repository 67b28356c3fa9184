"""A graph laid flat: its leaves in order, their names, and the edges between them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from eagle.drawing import Arrow, Box, Diagram, Frame
from eagle.graph.conditionals import Conditional
from eagle.graph.hazards import Access, Edge, hazards
from eagle.graph.node import Leaf, Node
from hawk.errors import BadValue


class Entry(NamedTuple):
    """A node of a graph. `name` is the one that the user gave it, if any."""

    node: Node
    name: str | None
    stage: int
    branch: int
    in_group: bool


class Place(NamedTuple):
    """A leaf, and its way from the top: an index into the graph, and then into each body."""

    leaf: Leaf
    path: tuple[int, ...]
    frames: tuple[int, ...]


class Outline:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self.frames: list[Conditional] = []
        self.places = list(self._flatten())
        self.node_names = _unique([(e.name or e.node._name, e.name is not None) for e in entries])
        self.leaf_names = self._leaf_names()
        #: The edges between leaves. Edges, commands and pictures all come from these.
        self.hazards = self._hazards()

    def _flatten(self) -> Iterator[Place]:
        pending: list[tuple[Node, tuple[int, ...], tuple[int, ...]]]
        pending = [(entry.node, (i,), ()) for i, entry in [*enumerate(self.entries)][::-1]]
        while pending:
            node, path, frames = pending.pop()
            if isinstance(node, Leaf):
                yield Place(node, path, frames)
                continue
            assert isinstance(node, Conditional)
            frames += (len(self.frames),)
            self.frames.append(node)
            pending += [(inner, (*path, i), frames) for i, inner in enumerate(node._body)][::-1]

    def _leaf_names(self) -> list[str]:
        """A node's only leaf has the node's name. Any other leaf has its own."""
        counts = Counter(place.path[0] for place in self.places)
        wishes = [(name, True) for name in self.node_names]
        inner = [place.leaf._name for place in self.places if counts[place.path[0]] > 1]
        others = iter(_unique(wishes + [(name, False) for name in inner])[len(wishes) :])
        nodes = (place.path[0] for place in self.places)
        return [self.node_names[node] if counts[node] == 1 else next(others) for node in nodes]

    def _hazards(self) -> dict[Edge, str]:
        """A guard counts as read by the first leaf of its frame, and has no edge into the frame."""
        accesses: list[Sequence[Access]] = []
        owners: list[tuple[int, int | None]] = []  # a leaf, and the frame if this is its guard
        opened = 0
        for i, place in enumerate(self.places):
            while opened in place.frames:
                accesses.append([Access("guard", self.frames[opened]._guard, writes=False)])
                owners.append((i, opened))
                opened += 1
            accesses.append(place.leaf.accesses())
            owners.append((i, None))
        edges = {}
        for edge, other_plane in hazards(accesses).items():
            (src, frame), (dst, _) = owners[edge.src], owners[edge.dst]
            if frame not in self.places[dst].frames:
                edges[edge._replace(src=src, dst=dst)] = other_plane
        return edges

    def edges(self) -> list[Edge]:
        nodes = [place.path[0] for place in self.places]
        edges = {edge._replace(src=nodes[edge.src], dst=nodes[edge.dst]) for edge in self.hazards}
        return sorted((e for e in edges if e.src != e.dst), key=lambda e: (e.dst, e))

    def check_siblings(self) -> None:
        """Branches that overlap at all have an edge between them, whatever else lies in between."""
        for (src, dst, plane, kind), other_plane in self.hazards.items():
            i, j = self.places[src].path[0], self.places[dst].path[0]
            a, b = self.entries[i], self.entries[j]
            if a.stage == b.stage and a.branch != b.branch:
                first, second = self.node_names[i], self.node_names[j]
                raise BadValue(
                    f"eagle.Graph.build: {first!r} (node {i}) and {second!r} (node {j}) are "
                    f"siblings in a group, so they may run at once, but they overlap ({kind}): "
                    f"{self.leaf_names[src]!r} plane {plane!r} and {self.leaf_names[dst]!r} plane "
                    f"{other_plane!r} share memory; use separate arrays, or put the two in one "
                    "branch as a list"
                )

    def diagram(self, backend: str | None, schedule: tuple[str, ...]) -> Diagram:
        boxes = []
        labels = [
            "skip if guard" if frame._limit is None else f"repeat ≤ {frame._limit}"
            for frame in self.frames
        ]
        for place, name in zip(self.places, self.leaf_names, strict=True):
            node, *inside = place.path
            entry = self.entries[node]
            boxes.append(Box(name, entry.stage, entry.branch, place.leaf.is_opaque, place.frames))
            # A node of several boxes shows a name that it was given on its frame.
            if not any(inside) and entry.name and name != entry.name:
                labels[place.frames[0]] = f"{entry.name}: {labels[place.frames[0]]}"
        return Diagram(
            tuple(boxes),
            tuple(map(Frame, labels)),
            tuple(Arrow(*edge) for edge in self.hazards),
            len(self.entries),
            tuple(dict.fromkeys(entry.stage for entry in self.entries if entry.in_group)),
            backend,
            schedule,
        )


def _unique(wishes: Sequence[tuple[str, bool]]) -> list[str]:
    """Distinct names. Those marked as firm are distinct already; the rest give way by a suffix."""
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
