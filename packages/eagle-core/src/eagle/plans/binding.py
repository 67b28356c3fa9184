"""A plan bound to its arrays, for many launches."""

import copy
import threading
import weakref
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, Self

import numpy as np

from eagle.plans.cells import count_cell
from eagle.plugins import taping_wrapper
from eagle.wrapping import Wrapper
from hawk.arrays import Loans, as_array, is_literal, on_host, transfers
from hawk.errors import BadType, BadValue, Uncallable, missing_attribute
from hawk.groups import PARTS
from hawk.ir import Array, Role
from hawk.running import Deployment, Job, Use, check_param, run_job
from hawk.system import forks, untraced


class Bound(Uncallable):
    """A plan and its arguments, as `plan.bind` gives them. Threads that launch one take turns.

    Examples:
        >>> import eagle, hawk
        >>> grow = eagle.deploy(hawk.kernel("def grow(x: Mutable[Scalar]): x *= 2"))
        >>> grow.bind(np.ones(3))
        <eagle.Bound grow on 3 samples>
    """

    _instead = "bound.launch(), or rebind(...) first"

    def __init__(
        self, binding: "Binding", limit: Array | None = None, *, draws_in_common: bool = False
    ) -> None:
        self._binding, self._limit, self._draws_in_common = binding, limit, draws_in_common
        self._loans = Loans([] if limit is None else [limit])

    @untraced
    def launch(self) -> Any:
        """Runs the kernel once. `step_index()` counts the earlier launches.

        Returns:
            What a call would: the same arrays each time.

        Examples:
            >>> import eagle, hawk
            >>> grow = eagle.deploy(hawk.kernel("def grow(x: Mutable[Scalar]): x *= 2"))
            >>> grow.bind(np.ones(3)).launch()
            array([2., 2., 2.])
        """
        self._loans.require_unmoved("call limit again")
        if self._binding.wrapper and self._limit is None:
            return self._binding.run_on_tape(self._binding.wrapper)
        return self._binding.run(self._limit)

    def rebind(self, /, **named: object) -> Self:
        """Replaces some arguments and keeps the rest. If any is refused, nothing changes.

        While it is part of a graph, only `Param`s may change. They act from its next launch.

        Args:
            **named: The new arguments.

        Returns:
            This bound kernel.

        Examples:
            >>> import eagle, hawk
            >>> grow = eagle.deploy(hawk.kernel("def grow(x: Mutable[Scalar]): x *= 2"))
            >>> grow.bind(np.ones(3)).rebind(x=np.full(2, 5.0)).launch()
            array([10., 10.])
        """
        self._binding.rebind(named)
        return self

    def reset(self) -> Self:
        """Sets its count of launches back to 0, so that it draws the same numbers again.

        No array changes, so a sample that has finished stays so.

        Returns:
            This bound kernel.

        Examples:
            >>> import eagle, hawk
            >>> step = eagle.deploy(hawk.kernel("def step(): return step_index()")).bind(samples=1)
            >>> step.launch().item(), step.launch().item(), step.reset().launch().item()
            (0, 1, 0)
        """
        self._binding.reset()
        return self

    def limit(self, cell: object) -> "Bound":
        """Gives a view of it that covers only the first samples.

        Args:
            cell: A `(1,)` array of integers that says how many. Each launch reads it.

        Returns:
            A bound kernel that shares this one's arguments and its count of launches.

        Examples:
            >>> import eagle, hawk
            >>> grow = eagle.deploy(hawk.kernel("def grow(x: Mutable[Scalar]): x *= 2"))
            >>> grow.bind(np.ones(3)).limit(np.array([2])).launch()
            array([2., 2., 1.])
        """
        limit = count_cell(f"{self._binding.name}: the limit", cell)
        return Bound(self._binding, limit, draws_in_common=self._draws_in_common)

    def common_draws(self) -> "Bound":
        """Gives a view of it that draws in a graph what it would draw alone.

        So nodes with one seed see the same random numbers, as when two scenarios are compared.
        Otherwise a graph gives each its own.

        Returns:
            A bound kernel that shares this one's arguments and its count of launches.

        Examples:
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
        bound = "" if self._limit is None else "up to "
        samples = self._binding.job.arguments.samples
        return f"<eagle.Bound {self._binding.name} on {bound}{samples} samples>"

    def __reduce__(self) -> NoReturn:
        raise BadType(
            f"{self!r} holds this process's memory, so it cannot be pickled or copied; "
            "send the plan, and bind it there"
        )


class Pin(Protocol):
    """A graph's hold on a binding, whose planes cannot change while it lives."""

    def outdate(self) -> None:
        """Is told that the params have changed."""


class Binding:
    """What a `Bound` and its limited views share."""

    def __init__(
        self, deployment: Deployment, given: Mapping[str, object], options: Mapping[str, object]
    ) -> None:
        signature = deployment.signature
        self.deployment, self.name = deployment, signature.name
        self.params = {slot.name: slot for slot in signature.slots if slot.role is Role.PARAM}
        self.job = self._job_for(given, options)
        self._loans = Loans(self.job.arguments.arrays.values())
        self.given, self._options = self._frozen(given), options
        self.launches = np.zeros(1, np.int64)  # graphs count here too
        self.pins: weakref.WeakSet[Pin] = weakref.WeakSet()
        self.lock = threading.Lock()
        #: Whether its task belongs to a thread that a `fork` has left behind.
        self.is_orphaned = False
        _living.add(self)

    def _job_for(self, given: Mapping[str, object], options: Mapping[str, object]) -> Job:
        wrapper = taping_wrapper(given.values())
        with _paused_tape(wrapper):
            checked = self.deployment.check(given, options, Use.HOLD)
        #: That of its arrays, if their library may record its launches.
        self.wrapper = wrapper
        job = Job.of(self.deployment.compiled(self.deployment.program, checked), checked)
        for slot in job.compiled.results:
            if checked.device and slot.name.endswith(PARTS):
                raise BadValue(
                    f"{self.name}: on a device, a complex result would be a new array after each "
                    "launch; assign it to a Mutable[Complex]"
                )
            # A limit may skip some.
            transfers.assign(job.arguments.arrays[slot.name], np.array(False))
        return job

    def run(self, limit: Array | None) -> Any:
        with self.lock:
            self._loans.require_unmoved("pass it to rebind, or bind again")
            if self.is_orphaned:
                self.job, self.is_orphaned = self.job.with_new_tasks(), False
            self.launches[0] = (step := self.launches.item()) + 1
            run_job(self.job, step, limit)
            return self.deployment.answer(self.job.output)

    def reset(self) -> None:
        with self.lock:
            self.job.forget_steps()
            self.launches[0] = 0

    def run_on_tape(self, wrapper: Wrapper) -> Any:
        """Launches it as a call that the wrapper records, if a tape is recording."""
        with _paused_tape(wrapper) as tape:
            if tape is None:
                return self.run(None)
        from eagle.plans.taping import BoundCall

        step, launch = self.launches.item(), partial(self.run, None)
        return wrapper.wrap(BoundCall(self.deployment, self.job, self.given, step, launch))

    def rebind(self, named: Mapping[str, object]) -> None:
        changed, options = self.deployment.passed((), named, Use.HOLD)
        with self.lock:
            if others := [*options, *(name for name in changed if name not in self.params)]:
                if self.pins:
                    raise BadValue(
                        f"{self.name}: {others[0]!r} cannot change, because this is a node of a "
                        "graph, whose edges come from its arrays; rebind only Params, write new "
                        "values into the array, or bind again for a new graph"
                    )
                self._replace_job(changed, {**self._options, **options})
            else:
                self._set_params(changed)
            self.given.update(self._frozen(changed))

    def _set_params(self, changed: Mapping[str, object]) -> None:
        values = {
            name: check_param(self.name, self.params[name], value, self.job.precision)
            for name, value in changed.items()
        }
        if self._outgrows(values):
            if self.pins:
                raise BadValue(
                    f"{self.name}: with this {' and '.join(map(repr, values))} its arrays outgrow "
                    "the room that its graph has compiled; bind with the greatest value first, or "
                    "bind again for a new graph"
                )
            self._replace_job(changed, self._options)
            return
        try:
            for name, value in values.items():
                self.job.arguments.arrays[name][...] = value
        finally:
            for pin in self.pins:
                pin.outdate()

    def _outgrows(self, params: Mapping[str, Array]) -> bool:
        """Tells whether some params would make an array larger than the job has room for."""
        return self.job.compiled.is_outgrown(
            {**self.job.arguments.arrays, **params}, self.job.precision
        )

    def _replace_job(self, changed: Mapping[str, object], options: Mapping[str, object]) -> None:
        given = {**self.given, **changed}
        job = self._job_for(given, options)
        old, new = self.job.arguments, job.arguments
        # A mask that was not passed as an array is ours, and finished samples stay finished.
        for name in self.deployment.written - changed.keys():
            if is_literal(given.get(name, False)) and new.samples == old.samples:
                mask = old.arrays[name] if new.device is old.device else on_host(old.arrays[name])
                transfers.assign(new.arrays[name], mask)
        self.job, self._options, self._loans = job, options, Loans(new.arrays.values())

    def _frozen(self, given: Mapping[str, object]) -> dict[str, object]:
        """Copies what is read only once, so that a later `rebind` sees no change in it."""
        frozen = dict(given)
        for name, value in given.items():
            if is_literal(value) and not isinstance(value, np.ndarray):
                frozen[name] = copy.deepcopy(value)
            elif name in self.params:
                frozen[name] = on_host(as_array(self.name, self.params[name], value)).copy()
        return frozen


def _paused_tape(wrapper: Wrapper | None) -> AbstractContextManager[object]:
    return wrapper.paused_tape() if wrapper and wrapper.paused_tape else nullcontext()


def _unlock_all() -> None:
    """Frees the bindings in a child of `fork`, which has none of the threads that held them."""
    for binding in _living:
        if binding.lock.locked():
            binding.lock, binding.is_orphaned = threading.Lock(), True


_living: weakref.WeakSet[Binding] = weakref.WeakSet()
forks.in_child(_unlock_all)
