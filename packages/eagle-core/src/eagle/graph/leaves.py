"""The leaves that users' own things become: bound kernels, and Python callables."""

import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from eagle.graph.hazards import Access, accesses_of
from eagle.graph.leaf import Context, Draws, Leaf, Placement
from eagle.plans.binding import Bound
from hawk.backend.commands import Command, Foreign, Launch
from hawk.errors import node_error
from hawk.ir import Array, Element, Op, Program, Role, Row, ops_named, walk
from hawk.running import slot_arrays

if TYPE_CHECKING:
    from eagle.graph.autodiff.derivative import Derivative

# Whether an operation on a table writes. The others, which are atomic, both read and write.
_TABLE_USES = {"read": (False,), "peek": (False,), "write": (True,)}


class KernelLeaf(Leaf):
    """A bound kernel. While this lives, `rebind` changes only its params, and tells it so."""

    def __init__(self, bound: Bound) -> None:
        self._binding = binding = bound._binding
        self._limit, self._is_common = bound._limit, bound._draws_in_common
        #: Each graph's own copies of the params, which must not change in mid-launch.
        self._params = weakref.WeakKeyDictionary[Context, dict[str, Array]]()
        with binding.lock:
            binding.pins.add(self)
        self._job = job = binding.job
        kernel, cache = binding.deployment.kernel.program, binding.deployment.settings.cache
        super().__init__(kernel.name, [*_accesses(kernel, job.arguments.arrays, self._limit)])
        self.is_barrier = bool(job.compiled.sites)
        self.placement = Placement(job.compiled.backend, cache, job.arguments.device)

    def commands(self, name: str, context: Context) -> Sequence[Command]:
        job, control = self._job, context.control
        prepasses = [
            command._replace(arguments=command.arguments._replace(control=control))
            for command, _ in job.prepasses
        ]
        arguments = job.arguments._replace(arrays=self._arrays_in(context), control=control)
        context.origins[id(arguments)] = name, job.compiled
        launches, after = self._binding.launches, tuple(range(len(prepasses)))
        own = Launch(job.compiled.executable, arguments, launches, self._limit, after)
        return [*prepasses, own]

    def derivative(self, name: str, context: Context) -> "Derivative[Any]":
        from eagle.graph.autodiff.kernels import KernelDerivative

        return KernelDerivative(name, self._binding, self._arrays_in(context), self._limit)

    def arrays(self) -> Iterable[Array]:
        return *super().arrays(), *self._job.arguments.arrays.values()

    def draws(self, context: Context) -> Draws:
        return Draws(self._binding, self._arrays_in(context), self._is_common)

    def reset(self) -> None:
        self._binding.reset()

    def outdate(self) -> None:
        """Leaves the params' new values with each graph, for its next launch."""
        arrays = self._job.arguments.arrays
        for context, params in self._params.items():
            context.updates[self] = [(old, arrays[name].copy()) for name, old in params.items()]

    def _arrays_in(self, context: Context) -> dict[str, Array]:
        """Gives its arrays, with that graph's copies of the params."""
        arrays, params = self._job.arguments.arrays, self._job.compiled.program.slots_of(Role.PARAM)
        with self._binding.lock:
            copies = {slot.name: arrays[slot.name].copy() for slot in params}
            return {**arrays, **self._params.setdefault(context, copies)}


def _accesses(
    kernel: Program, arrays: Mapping[str, Array], limit: Array | None
) -> Iterator[Access]:
    """Finds what a launch touches. It reads a row only if it uses the row's first value."""
    if limit is not None:
        yield Access("limit", limit, writes=False)
    tables = {
        (op.attribute.slot, writes)
        for op in walk(kernel.body)
        if isinstance(op, Op) and isinstance(op.attribute, Element)
        for writes in _TABLE_USES.get(op.name, (False, True))
    }
    yield from (Access(name, arrays[name], writes) for name, writes in sorted(tables))
    for name, writes in slot_arrays.accesses(kernel):
        yield Access(name, arrays[name], writes)
    loaded = {op.attribute for op in ops_named(kernel.body, "load")}
    loaded |= {Row(mask.name, 0) for mask in kernel.slots_of(Role.MASK)}
    for writes, touched in ((False, loaded), (True, set(kernel.stores))):
        names = {row.slot for row in touched if isinstance(row, Row)}
        for slot in kernel.slots:
            if slot.role is Role.PARAM or slot.name not in names:
                continue
            rows = [row.component for row in slot.rows if row in touched]
            parts = [arrays[slot.name]]
            if len(rows) < len(slot.rows):
                parts = [parts[0][np.unravel_index(row, slot.shape)] for row in rows]
            yield from (Access(slot.name, part, writes) for part in parts)


class OpaqueLeaf(Leaf):
    """Foreign work, and the arrays that it declares. If both are None, it is a barrier."""

    is_opaque = True

    def __init__(
        self,
        work: Foreign,
        reads: Mapping[str, Array] | None = None,
        writes: Mapping[str, Array] | None = None,
        name: str | None = None,
    ) -> None:
        self._work, self._reads, self._writes = work, reads or {}, writes or {}
        accesses = accesses_of(self._reads, self._writes)
        super().__init__(name or work.name, accesses, is_named=name is not None)
        self.is_barrier = reads is None and writes is None

    def commands(self, name: str, context: Context) -> Sequence[Command]:
        def call() -> None:
            try:
                self._work.call()
            except Exception as error:
                raise node_error(name, error) from error
            context.require_unmoved()  # it may have moved an array that later nodes use

        return [self._work._replace(call=call, name=name, arrays=[*self.arrays()])]

    def derivative(self, name: str, context: Context) -> "Derivative[Any]":
        from eagle.graph.autodiff.opaques import OpaqueDerivative

        return OpaqueDerivative(name, self._reads, self._writes, is_undeclared=self.is_barrier)
