"""A plan bound to its arrays, for many launches."""

import copy
import os
import threading
import weakref
from collections.abc import Mapping
from typing import Any, NoReturn, Self

import numpy as np

from hawk.errors import BadType, BadValue
from hawk.ir.nodes import Role
from hawk.ir.types import Array
from hawk.running.checker import Use, check_param
from hawk.running.deployment import Deployment
from hawk.running.elements import as_array, is_literal


class Bound:
    """A plan and its arguments. Threads that launch the same one take turns."""

    def __init__(
        self, deployment: Deployment, given: Mapping[str, object], options: Mapping[str, object]
    ) -> None:
        signature = deployment.kernel.signature
        self._deployment, self._name = deployment, signature.name
        self._params = {slot.name: slot for slot in signature.slots if slot.role is Role.PARAM}
        self._launch = deployment.launch(given, options, Use.HOLD)
        self._given, self._options = self._frozen(given), options
        self._launches = np.zeros(1, np.int64)  # graphs count here too
        self._pins: weakref.WeakSet[Pinned] = weakref.WeakSet()
        self._turn = threading.Lock()
        _living.add(self)

    def launch(self) -> Any:
        """Run once, and return what a call would: the same arrays each time.

        `step_index()` counts the earlier launches.
        """
        with self._turn:
            self._launches[0] = (step := self._launches.item()) + 1
            self._launch.run(step)
            return self._deployment.answer(self._launch)

    def rebind(self, /, **named: object) -> Self:
        """Replace some arguments and keep the rest. If any is refused, nothing changes.

        While it is part of a graph, only `Param`s may change. They act from its next launch.
        """
        matched, options = self._deployment.match((), named)
        changed = {name: matched[name] for name in named if name not in options}
        with self._turn:
            if others := [*options, *(name for name in changed if name not in self._params)]:
                if self._pins:
                    raise BadValue(
                        f"{self._name}: {others[0]!r} cannot change, because this is a node of a "
                        "graph, whose edges come from its arrays; rebind only Params, write new "
                        "values into the array, or bind again for a new graph"
                    )
                self._replace_launch(changed, {**self._options, **options})
            else:
                self._set_params(changed)
            self._given.update(self._frozen(changed))
        return self

    def _set_params(self, changed: Mapping[str, object]) -> None:
        values = {
            name: check_param(self._name, self._params[name], value, self._launch.precision)
            for name, value in changed.items()
        }
        try:
            for name, value in values.items():
                self._launch.arrays[name][...] = value
        finally:
            for pinned in self._pins:
                pinned.outdate()

    def _replace_launch(self, changed: Mapping[str, object], options: Mapping[str, object]) -> None:
        given, old = {**self._given, **changed}, self._launch
        new = self._deployment.launch(given, options, Use.HOLD)
        # A mask that was not passed as an array is ours, and finished samples stay finished.
        for name in self._deployment.written - changed.keys():
            is_ours = is_literal(given.get(name, False))
            if is_ours and new.arguments.samples == old.arguments.samples:
                new.arrays[name][...] = old.arrays[name]
        self._launch, self._options = new, options

    def _frozen(self, given: Mapping[str, object]) -> dict[str, object]:
        """Copies of what is read only once, so that a later `rebind` sees no change in it."""
        frozen = dict(given)
        for name, value in given.items():
            if is_literal(value):
                frozen[name] = copy.deepcopy(value)
            elif name in self._params:
                frozen[name] = as_array(self._name, self._params[name], value).copy()
        return frozen

    def __repr__(self) -> str:
        return f"<eagle.Bound {self._name} on {self._launch.arguments.samples} samples>"

    def __reduce__(self) -> NoReturn:
        raise BadType(
            f"{self!r} holds this process's memory, so it cannot be pickled or copied; "
            "send the plan, and bind it there"
        )


class Pinned:
    """A node's hold on a bound kernel, whose planes stay as they are while this lives."""

    def __init__(self, bound: Bound) -> None:
        with bound._turn:
            bound._pins.add(self)
        self._bound, self.launch, self.launches = bound, bound._launch, bound._launches
        self.kernel, self.cache = bound._deployment.kernel.program, bound._deployment.settings.cache
        self._copies: weakref.WeakKeyDictionary[Stale, dict[str, Array]] = (
            weakref.WeakKeyDictionary()
        )

    def arrays_for(self, graph: "Stale") -> dict[str, Array]:
        """Its arrays, with a graph's own copies of the params: none may change in mid-launch."""
        with self._bound._turn:
            copies = {name: self.launch.arrays[name].copy() for name in self._bound._params}
            return self.launch.arrays | self._copies.setdefault(graph, copies)

    def outdate(self) -> None:
        for graph, copies in self._copies.items():
            graph.copies[self] = [
                (old, self.launch.arrays[name].copy()) for name, old in copies.items()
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


def _end_turns() -> None:
    """A child of `fork` has none of the threads that were launching, so it waits for none."""
    for bound in _living:
        if bound._turn.locked():
            bound._turn = threading.Lock()
            bound._launch.abandon()


_living: weakref.WeakSet[Bound] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_end_turns)
