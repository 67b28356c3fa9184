"""Turns an outline into a backend's commands, and runs them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from eagle.graph.conditionals import Conditional
from eagle.graph.hazards import Access
from eagle.graph.outline import Outline, Spot
from eagle.graph.pins import Stale
from eagle.graph.positions import Positions
from eagle.graph.steps import KernelNode
from hawk.arrays.loans import Loans
from hawk.backend import Arguments, Backend, Cache, ControlBlock, Device, Replay
from hawk.backend.commands import Command, If, Launch, While
from hawk.backend.device import device_of
from hawk.backend.driving import drive
from hawk.errors import BadValue, Fault, note_fault
from hawk.ir.types import Array
from hawk.running.compiling import Compiled

if TYPE_CHECKING:
    from eagle.records import Record

_NO_FAULT = ControlBlock.NO_FAULT


class Lowering:
    """A built graph."""

    is_recording = False
    #: What its latest launch left for `eagle.diff.reverse`.
    record: "Record | None" = None
    #: Makes a launch with no Python around it, while no param is stale.
    at_once: Callable[[], object] | None = None

    def __init__(self, outline: Outline) -> None:
        self.device = _device(outline)
        self.backend, self.cache = _backend(outline, self.device)
        self.control = ControlBlock()
        self.stale = Stale()
        self._origins: dict[int, tuple[str, Compiled]] = {}
        # A loop may be in several graphs that run at once, so each counts for itself.
        self._tallies: dict[Conditional, Array] = {}
        self._labels: dict[int, set[str]] = defaultdict(set)
        self._loans = Loans(_arrays(outline))
        #: Refuses to go on if another library has moved one of the arrays.
        self.require_unmoved = partial(
            self._loans.require_unmoved, "bind it again, and make a new graph"
        )
        self._positions = Positions(outline, self.stale)
        self.commands = self._commands(outline)
        accesses = (access for place in outline.places for access in place.leaf.accesses())
        self._written = Loans(access.array for access in accesses if access.writes)
        #: How each stage runs.
        self.schedule = tuple(
            max(own, key=self.backend.schedules.index) for own in self._labels.values()
        )
        self.prepare()

    def prepare(self) -> None:
        self.at_once = None  # it points into the replay that this replaces
        self._replay = self.backend.replay(self.commands, self.control, self.cache, self.device)

    def run(self, times: int) -> None:
        self.at_once = None  # an interrupted run leaves the control block cancelled
        self.require_unmoved()
        if self.stale.copies:
            self._positions.outdate()
            self.stale.refresh()
        self._positions.prepare()
        for loop in self._tallies:
            loop._latest[0] = self._tallies[loop]
        try:
            self._play(self._replay, times)
        finally:
            self._written.note_write()
        self._positions.require_distinct_steps()
        if not (self._written.notices or self._loans.movable or self._positions.need_checking):
            self.at_once = getattr(self._replay, "at_once", None)

    def _play(self, replay: Replay, times: int) -> None:
        try:
            drive(replay, (times,), self.control)
        except KeyboardInterrupt as interrupt:
            if self.control.fault != _NO_FAULT and replay.culprit():
                note_fault(interrupt, self._fault(replay))
            raise
        if self.control.fault != _NO_FAULT:
            raise self._fault(replay)

    def _fault(self, replay: Replay) -> Fault:
        culprit, fault = replay.culprit(), self.control.first_fault()
        assert culprit and fault
        name, compiled = self._origins[id(culprit.arguments)]
        return compiled.fault(*fault, culprit.arguments.first_sample, f"node {name!r}: ")

    def launch(
        self,
        name: str,
        compiled: Compiled,
        arguments: Arguments,
        launches: Array,
        limit: Array | None,
    ) -> Launch:
        self._origins[id(arguments)] = name, compiled
        return Launch(compiled.executable, arguments, launches, limit)

    def _commands(self, outline: Outline) -> list[Command]:
        waits: dict[Spot, set[Spot]] = defaultdict(set)
        for src, dst in _orderings(outline):
            earlier, later = outline.places[src].apart_from(outline.places[dst])
            waits[later].add(earlier)

        bodies: dict[int | None, list[Command]] = {None: []}
        spans: dict[Spot, range] = {}

        def append(spot: Spot, commands: Sequence[Command]) -> None:
            after = tuple(sorted(index for other in waits.get(spot, ()) for index in spans[other]))
            siblings = bodies[spot.frame]
            spans[spot] = own = range(len(siblings), len(siblings) + len(commands))
            siblings += [
                c._replace(after=tuple(own[i] for i in c.after) or after) for c in commands
            ]

        for i, place in enumerate(outline.places):
            for depth in range(place.opens, len(place.frames)):
                node, body = outline.frames[place.frames[depth]], list[Command]()
                bodies[place.frames[depth]] = body
                append(place.spot(depth), [self._conditional(node, body)])
            commands = place.leaf.commands(outline.full_name(i), self)
            stage = outline.entries[place.path[0]].stage
            self._labels[stage].update(map(self.backend.schedule, commands))
            append(place.spot(len(place.frames)), self._of_leaf(i, commands))
        return bodies[None]

    def _of_leaf(self, leaf: int, commands: Sequence[Command]) -> Sequence[Command]:
        return commands

    def _conditional(self, node: Conditional, body: list[Command]) -> Command:
        if node._limit is None:
            return If(node._guard, body)
        tally = self._tallies.setdefault(node, np.zeros(2, np.int64))
        return While(node._guard, body, node._limit, tally)


def _arrays(outline: Outline) -> Iterator[Array]:
    yield from (frame._guard for frame in outline.frames)
    for place in outline.places:
        yield from (access.array for access in place.leaf.accesses())
        if isinstance(place.leaf, KernelNode):
            yield from place.leaf.pinned.job.arguments.arrays.values()


def _orderings(outline: Outline) -> Iterator[tuple[int, int]]:
    """Pairs of leaves that must keep their order: by edges, among opaque ones, and at barriers."""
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


def _backend(outline: Outline, device: Device | None) -> tuple[Backend, Cache]:
    """The one backend that the kernels were bound for, or else the one that the arrays choose."""
    from hawk.backend.discovery import choose

    found: dict[Backend, tuple[str, Cache]] = {}
    for place, name in zip(outline.places, outline.leaf_names, strict=True):
        if isinstance(place.leaf, KernelNode):
            pinned = place.leaf.pinned
            found.setdefault(pinned.job.compiled.backend, (name, pinned.cache))
    if len(found) > 1:
        (a, (first, _)), (b, (second, _)), *_ = found.items()
        raise BadValue(
            f"eagle.Graph.build: {first!r} is bound for the target {a.target!r} and {second!r} for "
            f"{b.target!r}; deploy all the kernels of a graph for one target"
        )
    for backend, (_, cache) in found.items():
        return backend, cache
    backend = device.backend if device else choose("eagle.Graph.build", None, {"": np.zeros(1)})
    return backend, Cache()


def _device(outline: Outline) -> Device | None:
    """The one device on which all the nodes work, or None for the host."""
    found: dict[Device | None, str] = {}
    unsure: dict[Device | None, str] = {}  # an empty array has no address to say which device
    for place, name in zip(outline.places, outline.leaf_names, strict=True):
        guards = [
            Access("guard", outline.frames[f]._guard, False) for f in place.frames[place.opens :]
        ]
        for plane, array, _ in (*guards, *place.leaf.accesses()):
            what = f"{plane!r} of node {name!r}"
            (found if array.size else unsure).setdefault(device_of(array), what)
        if isinstance(place.leaf, KernelNode):
            found.setdefault(place.leaf.pinned.job.arguments.device, f"node {name!r}")
    for device, what in unsure.items():
        if device is None or not any(found):
            found.setdefault(device, what)
    if len(found) > 1:
        first, second, *_ = (
            f"{what} is on {device or 'the host'}" for device, what in found.items()
        )
        raise BadValue(
            f"eagle.Graph.build: {first} and {second}; move all the arrays of a graph to one "
            "device. An eager opaque node may use others that it does not declare"
        )
    return next(iter(found), None)
