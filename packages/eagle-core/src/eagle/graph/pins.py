"""A graph's hold on a bound kernel, and how a `rebind` of its params reaches the graph."""

import weakref

from eagle.plans.binding import Bound
from hawk.arrays.elements import as_array
from hawk.definition import Like
from hawk.ir.nodes import Role, Slot
from hawk.ir.types import Array


class Pinned:
    """A node's hold on a bound kernel, whose planes stay as they are while this lives."""

    def __init__(self, bound: Bound) -> None:
        self.binding = binding = bound._binding
        self.limit, self.draws_in_common = bound._limit, bound._draws_in_common
        with binding.lock:
            binding.pins.add(self)
        self.job, self.launches = binding.job, binding.launches
        self.deployment, self.kernel = binding.deployment, binding.deployment.kernel.program
        self.cache = binding.deployment.settings.cache
        self._copies: weakref.WeakKeyDictionary[Stale, dict[str, Array]] = (
            weakref.WeakKeyDictionary()
        )

    def given(self, slot: Slot) -> Array:
        """An argument as it was given, or if it was omitted, as it was made."""
        value = self.binding.given.get(slot.name)
        if value is None or isinstance(value, Like):
            return self.job.arguments.arrays[slot.name]
        return as_array(self.binding.name, slot, value)

    def arrays_for(self, graph: "Stale") -> dict[str, Array]:
        """Its arrays, with a graph's own copies of the params: none may change in mid-launch."""
        with self.binding.lock:
            params = self.job.compiled.program.slots_of(Role.PARAM)
            copies = {slot.name: self.job.arguments.arrays[slot.name].copy() for slot in params}
            return {**self.job.arguments.arrays, **self._copies.setdefault(graph, copies)}

    def outdate(self) -> None:
        for graph, copies in self._copies.items():
            graph.copies[self] = [
                (old, self.job.arguments.arrays[name].copy()) for name, old in copies.items()
            ]


class Stale:
    """The copies of params in one graph that `rebind` has outdated, with their new values."""

    def __init__(self) -> None:
        self.copies: dict[Pinned, list[tuple[Array, Array]]] = {}

    def refresh(self) -> None:
        for pinned, updates in list(self.copies.items()):
            for old, new in updates:
                old[...] = new
            # Only now, and only if no newer one came: an update must not get lost.
            if self.copies[pinned] is updates:
                del self.copies[pinned]
