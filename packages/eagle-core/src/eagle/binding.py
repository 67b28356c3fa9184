"""A plan bound to its arrays, for many launches."""

import copy
import os
import threading
import weakref
from collections.abc import Mapping
from typing import Any, NoReturn, Self

from hawk.errors import BadType
from hawk.ir.nodes import Role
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
        self._launches = 0
        self._turn = threading.Lock()
        _living.add(self)

    def launch(self) -> Any:
        """Run once, and return what a call would: the same arrays each time.

        `step_index()` counts the earlier launches.
        """
        with self._turn:
            self._launches += 1
            self._launch.run(self._launches - 1)
            return self._deployment.answer(self._launch)

    def rebind(self, /, **named: object) -> Self:
        """Replace some arguments and keep the rest. If any is refused, nothing changes."""
        matched, options = self._deployment.match((), named)
        changed = {name: matched[name] for name in named if name not in options}
        with self._turn:
            if options or changed.keys() - self._params.keys():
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
        for name, value in values.items():
            self._launch.arrays[name][...] = value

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


def _end_turns() -> None:
    """A child of `fork` has none of the threads that were launching, so it waits for none."""
    for bound in _living:
        if bound._turn.locked():
            bound._turn = threading.Lock()
            bound._launch.abandon()


_living: weakref.WeakSet[Bound] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_end_turns)
