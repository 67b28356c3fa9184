"""Builds a flat graph: places it, turns it into a backend's commands, and runs them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from eagle.graph.flattening import FlatGraph, Index
from eagle.graph.leaf import Context, Placement
from eagle.graph.positions import Positions
from eagle.graph.tree import Conditional
from hawk.arrays import Loans, device_of
from hawk.backend import Backend, Cache, ControlBlock, Device, Replay
from hawk.backend.commands import Command, If, While
from hawk.errors import BadValue, Fault, note_fault
from hawk.ir import Array
from hawk.running import discovery, drive

if TYPE_CHECKING:
    from eagle.records import Record

_NO_FAULT = ControlBlock.NO_FAULT


class BuiltGraph:
    """A graph's commands, and the backend's replay of them."""

    is_recording = False
    #: What its latest launch left for `eagle.diff.reverse`.
    record: "Record | None" = None
    #: Makes a launch with no Python around it. It is right only while there are no `updates`.
    at_once: Callable[[], object] | None = None

    def __init__(self, flat: FlatGraph) -> None:
        placement = _placement(flat)
        arrays = [array for leaf in flat.leaves for array in leaf.arrays()]
        self._loans = Loans([*(scope.guard for scope in flat.scopes), *arrays])
        self._written = Loans(a.array for leaf in flat.leaves for a in leaf.accesses if a.writes)
        check = partial(self._loans.require_unmoved, "bind it again, and make a new graph")
        self.context = context = Context(placement, check)
        self.control, self.updates = context.control, context.updates
        self._positions = Positions(flat, context)
        # A loop may be in several graphs that run at once, so each counts for itself.
        self._tallies: dict[Conditional, Array] = {}
        work = [leaf.commands(flat.full_name(i), context) for i, leaf in enumerate(flat.leaves)]
        #: How each stage runs.
        self.schedule = _schedule(flat, work, context.backend)
        self.commands = self._nested(flat, self._wrapped(work))
        self.prepare()

    def prepare(self) -> None:
        """Makes the replay, or a new one if a run of the old one will never end."""
        self.at_once = None  # it points into the replay that this replaces
        self._replay = self._replay_of(self.commands)

    def _replay_of(self, commands: Sequence[Command]) -> Replay:
        context = self.context
        return context.backend.replay(commands, self.control, context.cache, context.device)

    def run(self, times: int) -> None:
        """Launches it with every check, and sets `at_once` if the next launch needs none."""
        self.at_once = None  # an interrupted run leaves the control block cancelled
        self.context.require_unmoved()
        if self.updates:
            self._positions.is_settled = False
            self._update_params()
        self._positions.prepare()
        for loop, tally in self._tallies.items():
            loop.tally = tally
        try:
            self._play(self._replay, times)
        finally:
            self._written.note_write()
        self._positions.require_distinct_steps()
        if not (self._written.notices or self._loans.movable or self._positions.need_checking):
            self.at_once = getattr(self._replay, "at_once", None)

    def _update_params(self) -> None:
        for leaf, updates in list(self.updates.items()):
            for old, new in updates:
                old[...] = new
            # Only now, and only if no newer one came: an update must not get lost.
            if self.updates[leaf] is updates:
                del self.updates[leaf]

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
        name, compiled = self.context.origins[id(culprit.arguments)]
        return compiled.fault(*fault, culprit.arguments.first_sample, f"node {name!r}: ")

    def _wrapped(self, work: list[Sequence[Command]]) -> list[Sequence[Command]]:
        """Gives the commands that stand in the graph for each leaf's own."""
        return work

    def _nested(self, flat: FlatGraph, work: list[Sequence[Command]]) -> list[Command]:
        """Puts each leaf's commands into the body of its scope, with what they must wait for."""
        waits: dict[Index, set[Index]] = defaultdict(set)
        for src, dst in _orderings(flat):
            earlier, later = flat.paths[src].fork(flat.paths[dst])
            waits[later].add(earlier)

        bodies: dict[int | None, list[Command]] = defaultdict(list)
        spans: dict[Index, range] = {}

        def append(index: Index, commands: Sequence[Command]) -> None:
            after = tuple(sorted(i for other in waits.get(index, ()) for i in spans[other]))
            body = bodies[index[0]]
            spans[index] = own = range(len(body), len(body) + len(commands))
            body += [c._replace(after=tuple(own[i] for i in c.after) or after) for c in commands]

        for path, commands in zip(flat.paths, work, strict=True):
            for depth, scope in enumerate(path.scopes[path.opens :], path.opens):
                append(path.at(depth), [self._conditional(flat.scopes[scope], bodies[scope])])
            append(path.at(len(path.scopes)), commands)
        return bodies[None]

    def _conditional(self, scope: Conditional, body: list[Command]) -> Command:
        if scope.limit is None:
            return If(scope.guard, body)
        tally = self._tallies.setdefault(scope, np.zeros(2, np.int64))
        return While(scope.guard, body, scope.limit, tally)


def _schedule(flat: FlatGraph, work: list[Sequence[Command]], backend: Backend) -> tuple[str, ...]:
    """Labels each stage by the least usual way in which one of its commands runs."""
    labels: dict[int, set[str]] = defaultdict(set)
    for owner, commands in zip(flat.owners, work, strict=True):
        labels[flat.entries[owner].stage].update(map(backend.schedule, commands))
    return tuple(max(own, key=backend.schedules.index) for own in labels.values())


def _orderings(flat: FlatGraph) -> Iterator[tuple[int, int]]:
    """Pairs the leaves that must keep their order: by edges, among opaque ones, and at barriers."""
    yield from ((edge.src, edge.dst) for edge in flat.hazards)
    barrier = opaque = None
    for i, leaf in enumerate(flat.leaves):
        if barrier is not None:
            yield barrier, i
        if leaf.is_opaque:
            if opaque is not None:
                yield opaque, i
            opaque = i
        if leaf.is_barrier:
            yield from ((earlier, i) for earlier in range(barrier or 0, i))
            barrier = i


def _placement(flat: FlatGraph) -> Placement:
    """Finds the one backend that the leaves are bound for, or else the one for their arrays."""
    device = _device(flat)
    found: dict[Backend, tuple[str, Cache]] = {}
    for leaf, name in zip(flat.leaves, flat.names, strict=True):
        if leaf.placement:
            found.setdefault(leaf.placement.backend, (name, leaf.placement.cache))
    if not found:
        if device:
            return Placement(device.backend, Cache(), device)
        host = discovery.choose("eagle.Graph.build", None, {"": np.zeros(1)})
        return Placement(host, Cache(), None)
    (backend, (first, cache)), *others = found.items()
    if others:
        other, (second, _) = others[0]
        raise BadValue(
            f"eagle.Graph.build: {first!r} is bound for the target {backend.target!r} and "
            f"{second!r} for {other.target!r}; deploy all the kernels of a graph for one target"
        )
    return Placement(backend, cache, device)


def _device(flat: FlatGraph) -> Device | None:
    """Finds the one device on which all the leaves work, or None for the host."""
    found: dict[Device | None, str] = {}
    unsure: dict[Device | None, str] = {}  # an empty array has no address to say which device
    for i, (leaf, name) in enumerate(zip(flat.leaves, flat.names, strict=True)):
        for plane, array, _ in (*flat.guards(i).values(), *leaf.accesses):
            what = f"{plane!r} of node {name!r}"
            (found if array.size else unsure).setdefault(device_of(array), what)
        if leaf.placement:
            found.setdefault(leaf.placement.device, f"node {name!r}")
    for device, what in unsure.items():
        if device is None or not any(found):
            found.setdefault(device, what)
    if len(found) > 1:
        first, second, *_ = (f"{what} is on {on or 'the host'}" for on, what in found.items())
        raise BadValue(
            f"eagle.Graph.build: {first} and {second}; move all the arrays of a graph to one "
            "device. An eager opaque node may use others that it does not declare"
        )
    return next(iter(found), None)
