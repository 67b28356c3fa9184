"""A plan bound to its arrays, for many launches."""

import copy
import threading
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from eagle.plans.cells import limit_cell
from hawk.arrays.elements import as_array
from hawk.arrays.loans import movable, require_unmoved
from hawk.arrays.reading import is_literal
from hawk.arrays.transfers import assign
from hawk.backend.device import on_host
from hawk.errors import BadType, BadValue, missing_attribute
from hawk.ir.nodes import Role
from hawk.ir.types import Array
from hawk.running.checker import Use, check_param
from hawk.running.deployment import Deployment
from hawk.running.launch import Launch
from hawk.system import forks

if TYPE_CHECKING:
    from eagle.graph.pins import Pinned


class Bound:
    """A plan and its arguments. Threads that launch the same one take turns."""

    def __init__(
        self, binding: "Binding", limit: Array | None = None, *, draws_in_common: bool = False
    ) -> None:
        self._binding, self._limit, self._draws_in_common = binding, limit, draws_in_common
        self._loans = movable([] if limit is None else [limit])

    def launch(self) -> Any:
        """Run once, and return what a call would: the same arrays each time.

        `step_index()` counts the earlier launches.
        """
        require_unmoved(self._loans, "call limit again")
        return self._binding.run(self._limit)

    def rebind(self, /, **named: object) -> Self:
        """Replace some arguments and keep the rest. If any is refused, nothing changes.

        While it is part of a graph, only `Param`s may change. They act from its next launch.
        """
        self._binding.rebind(named)
        return self

    def limit(self, cell: object) -> "Bound":
        """A view of it that covers only the first `cell[0]` samples, as read at each launch.

        The two share their arguments and their count of launches.
        """
        limit = limit_cell(self._binding.name, cell)
        return Bound(self._binding, limit, draws_in_common=self._draws_in_common)

    def common_draws(self) -> "Bound":
        """Gives a view of it that draws in a graph what it would draw alone.

        So nodes with one seed see the same random numbers, as when two scenarios are compared.
        Otherwise a graph gives each its own. The view shares the arguments and the launches.

        >>> import eagle, hawk
        >>> noise = eagle.deploy(hawk.kernel("def f(u: Mutable[Scalar]): u = rng(1).random()"))
        >>> a, b = np.zeros(3), np.zeros(3)
        >>> _ = eagle.Graph().add(noise.bind(a)).add(noise.bind(b).common_draws()).launch()
        >>> np.array_equal(a, b)
        True
        """
        return Bound(self._binding, self._limit, draws_in_common=True)

    if not TYPE_CHECKING:  # a checker would then take any name

        def __getattr__(self, name: str) -> NoReturn:
            remedy = "use its launch(), rebind(...) or limit(cell), and read the arrays you bound"
            raise missing_attribute("a bound kernel", name, (), remedy)

    def __repr__(self) -> str:
        samples = f"{'up to ' * (self._limit is not None)}{self._binding.launch.arguments.samples}"
        return f"<eagle.Bound {self._binding.name} on {samples} samples>"

    def __reduce__(self) -> NoReturn:
        raise BadType(
            f"{self!r} holds this process's memory, so it cannot be pickled or copied; "
            "send the plan, and bind it there"
        )


class Binding:
    """What a `Bound` and its limited views share."""

    def __init__(
        self, deployment: Deployment, given: Mapping[str, object], options: Mapping[str, object]
    ) -> None:
        signature = deployment.signature
        self.deployment, self.name = deployment, signature.name
        self.params = {slot.name: slot for slot in signature.slots if slot.role is Role.PARAM}
        self.launch = self._launch_for(given, options)
        self._loans = movable(self.launch.arrays.values())
        self.given, self._options = self._frozen(given), options
        self.launches = np.zeros(1, np.int64)  # graphs count here too
        self.pins: weakref.WeakSet[Pinned] = weakref.WeakSet()
        self.turn = threading.Lock()
        _living.add(self)

    def _launch_for(self, given: Mapping[str, object], options: Mapping[str, object]) -> Launch:
        launch = self.deployment.launch(given, options, Use.HOLD)
        for slot in launch.compiled.program.slots_of(Role.RESULT):
            assign(launch.arrays[slot.name], np.array(False))  # a limit may leave some unwritten
        return launch

    def run(self, limit: Array | None) -> Any:
        with self.turn:
            require_unmoved(self._loans, "pass it to rebind, or bind again")
            self.launches[0] = (step := self.launches.item()) + 1
            self.launch.run(step, limit)
            return self.deployment.answer(self.launch)

    def rebind(self, named: Mapping[str, object]) -> None:
        matched, options = self.deployment.match((), named)
        changed = {name: matched[name] for name in named if name not in options}
        with self.turn:
            if others := [*options, *(name for name in changed if name not in self.params)]:
                if self.pins:
                    raise BadValue(
                        f"{self.name}: {others[0]!r} cannot change, because this is a node of a "
                        "graph, whose edges come from its arrays; rebind only Params, write new "
                        "values into the array, or bind again for a new graph"
                    )
                self._replace_launch(changed, {**self._options, **options})
            else:
                self._set_params(changed)
            self.given.update(self._frozen(changed))

    def _set_params(self, changed: Mapping[str, object]) -> None:
        values = {
            name: check_param(self.name, self.params[name], value, self.launch.precision)
            for name, value in changed.items()
        }
        try:
            for name, value in values.items():
                self.launch.arrays[name][...] = value
        finally:
            for pinned in self.pins:
                pinned.outdate()

    def _replace_launch(self, changed: Mapping[str, object], options: Mapping[str, object]) -> None:
        given, old = {**self.given, **changed}, self.launch
        new = self._launch_for(given, options)
        is_near = new.arguments.device is old.arguments.device
        # A mask that was not passed as an array is ours, and finished samples stay finished.
        for name in self.deployment.written - changed.keys():
            is_ours = is_literal(given.get(name, False))
            if is_ours and new.arguments.samples == old.arguments.samples:
                assign(new.arrays[name], old.arrays[name] if is_near else on_host(old.arrays[name]))
        self.launch, self._options, self._loans = new, options, movable(new.arrays.values())

    def _frozen(self, given: Mapping[str, object]) -> dict[str, object]:
        """Copies of what is read only once, so that a later `rebind` sees no change in it."""
        frozen = dict(given)
        for name, value in given.items():
            if is_literal(value) and not isinstance(value, np.ndarray):
                frozen[name] = copy.deepcopy(value)
            elif name in self.params:
                frozen[name] = on_host(as_array(self.name, self.params[name], value)).copy()
        return frozen


def _end_turns() -> None:
    """A child of `fork` has none of the threads that were launching, so it waits for none."""
    for binding in _living:
        if binding.turn.locked():
            binding.turn = threading.Lock()
            binding.launch.abandon()


_living: weakref.WeakSet[Binding] = weakref.WeakSet()
forks.in_child(_end_turns)
