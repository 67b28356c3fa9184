"""Turns an outline into a backend's commands, and runs them."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from eagle.binding import Stale
from eagle.graph.conditionals import Conditional
from eagle.graph.outline import Outline
from eagle.graph.steps import KernelNode
from hawk.backend import Arguments, Backend, Cache, ControlBlock
from hawk.backend.commands import Command, If, Launch, While
from hawk.errors import BadValue
from hawk.ir.types import Array
from hawk.running.launch import Compiled, drive

_Path = tuple[int, ...]
_NO_FAULT = ControlBlock.NO_FAULT


class Lowering:
    """A built graph."""

    def __init__(self, outline: Outline) -> None:
        self.backend, self.cache = _backend(outline)
        self.control = ControlBlock()
        self.stale = Stale()
        self._origins: dict[int, tuple[str, Compiled]] = {}
        # A loop may be in several graphs that run at once, so each counts for itself.
        self._tallies: dict[Conditional, Array] = {}
        self.commands = self._commands(outline)
        self.prepare()

    def prepare(self) -> None:
        self._replay = self.backend.replay(self.commands, self.control, self.cache)

    def run(self, times: int) -> None:
        if self.stale.copies:
            self.stale.refresh()
        for loop in self._tallies:
            loop._tally = self._tallies[loop]
        drive(self._replay, times, self.control)
        if self.control.fault != _NO_FAULT:
            culprit, fault = self._replay.culprit(), self.control.first_fault()
            assert culprit and fault
            name, compiled = self._origins[id(culprit.arguments)]
            raise compiled.fault(*fault, culprit.arguments.first_sample, f"node {name!r}: ")

    def launch(
        self, name: str, compiled: Compiled, arguments: Arguments, launches: Array
    ) -> Launch:
        self._origins[id(arguments)] = name, compiled
        return Launch(compiled.executable, arguments, launches)

    def _commands(self, outline: Outline) -> list[Command]:
        waits: dict[_Path, set[_Path]] = defaultdict(set)
        for src, dst in _orderings(outline):
            # Two leaves are ordered by the nodes that hold them in the innermost list they share.
            a, b = outline.places[src].path, outline.places[dst].path
            depth = 1 + next(i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
            waits[b[:depth]].add(a[:depth])

        lists: dict[_Path, list[Command]] = {(): []}
        spans: dict[_Path, range] = {}

        def append(path: _Path, commands: list[Command]) -> None:
            after = tuple(sorted(index for other in waits.get(path, ()) for index in spans[other]))
            siblings = lists[path[:-1]]
            spans[path] = range(len(siblings), len(siblings) + len(commands))
            siblings += [command._replace(after=after) for command in commands]

        for place, name in zip(outline.places, outline.leaf_names, strict=True):
            for depth, frame in enumerate(place.frames, 1):
                if (path := place.path[:depth]) not in lists:
                    node, body = outline.frames[frame], lists.setdefault(path, [])
                    if node._limit is None:
                        append(path, [If(node._guard, body)])
                    else:
                        tally = self._tallies.setdefault(node, np.zeros(2, np.int64))
                        append(path, [While(node._guard, body, node._limit, tally)])
            append(place.path, [*place.leaf.commands(name, self)])
        return lists[()]


def _orderings(outline: Outline) -> Iterator[tuple[int, int]]:
    """Pairs of leaves that must keep their order: by edges, and around opaque ones."""
    yield from ((edge.src, edge.dst) for edge in outline.hazards)
    barrier = opaque = None
    for i, place in enumerate(outline.places):
        if barrier is not None:
            yield barrier, i
        if place.leaf.is_opaque:
            if opaque is not None:
                yield opaque, i
            opaque = i
        if place.leaf.is_barrier:
            yield from ((earlier, i) for earlier in range(barrier or 0, i))
            barrier = i


def _backend(outline: Outline) -> tuple[Backend, Cache]:
    """The one backend that the kernels were bound for, or else the one that the arrays choose."""
    from hawk.backend.discovery import choose

    found: dict[str, tuple[str, Cache]] = {}
    arrays: dict[str, object] = {}
    for place, name in zip(outline.places, outline.leaf_names, strict=True):
        if isinstance(place.leaf, KernelNode):
            pinned = place.leaf.pinned
            found.setdefault(pinned.launch.compiled.backend.target, (name, pinned.cache))
        else:
            arrays |= {f"{name}.{access.plane}": access.array for access in place.leaf.accesses()}
    if len(found) > 1:
        (a, (first, _)), (b, (second, _)), *_ = found.items()
        raise BadValue(
            f"eagle.Graph.build: {first!r} is bound for the target {a!r} and {second!r} for {b!r}; "
            "deploy all the kernels of a graph for one target"
        )
    cache = next((cache for _, cache in found.values()), Cache())
    return choose("eagle.Graph.build", [*found] or None, arrays), cache
