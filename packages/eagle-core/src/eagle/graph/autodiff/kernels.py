"""The derivative of a bound kernel: in either mode it is one launch of a derived program."""

import weakref
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from eagle.graph.autodiff.derivative import Derivative, Plane, Snapshot
from eagle.graph.autodiff.shadows import Shadows
from eagle.plans.binding import Binding
from eagle.plans.forwarding import Forward
from eagle.plans.reversing import Reversal
from eagle.records import Rule, Shape
from eagle.records.gradients import accumulate, pairwise_sum, strong_zeros, unbroadcast
from hawk.arrays import as_array, overlap, transfers
from hawk.autodiff import adjoints
from hawk.errors import NotDifferentiable
from hawk.ir import Array, Role, Slot
from hawk.running import Checked, Like, covered, draws


class _Saved(NamedTuple):
    #: The arguments as they were, cut to the samples that the launch covered.
    arrays: dict[str, Array]
    step: int
    samples: int


class KernelDerivative(Derivative[_Saved]):
    """The derivative of a bound kernel. `arrays` has the graph's own copies of the params."""

    def __init__(
        self, name: str, binding: Binding, arrays: dict[str, Array], limit: Array | None
    ) -> None:
        job, kernel = binding.job, binding.deployment.kernel.program
        # Only a launch needs it. A record that outlives its graph must not keep it alive.
        self._binding: Binding = weakref.proxy(binding)
        self._deployment, self._limit = binding.deployment, limit
        self._slots = {slot.name: slot for slot in kernel.slots}
        self._position = arrays.get(draws.POSITION.name, np.zeros((), np.int64))
        _, samples, first, _, device = job.arguments
        own = {name: arrays[name] for name in self._slots}
        self._checked = Checked(job.compiled.backend, own, samples, first, job.precision, device)

        planes = [_plane(binding, slot) for slot in kernel.slots]
        read = kernel.slots_read() | {slot.name for slot in kernel.slots_of(Role.MASK)}
        self._needed = {plane.name: plane.array for plane in planes if plane.name in read}
        writes = {p.name: p.array for p in planes if self._slots[p.name].role.is_written}
        super().__init__(name, self._needed, writes, planes)

    def shape(self, plane: Plane) -> Shape:
        # `rebind` may give a vector param a number, or the other way round.
        slot = self._slots[plane.name]
        return (_given(self._binding, slot) if slot.role is Role.PARAM else plane.array).shape

    def save(self, snapshot: Snapshot) -> _Saved:
        arrays = dict(self._checked.arrays)  # of one that is only written, just the shape counts
        for name, given in self._needed.items():
            array = arrays[name]
            if self._slots[name].role is Role.PARAM:
                arrays[name] = array.copy()
            elif given.ndim < array.ndim:
                arrays[name] = np.broadcast_to(snapshot(given)[..., None], array.shape)
            else:
                arrays[name] = snapshot(given)
        samples = covered(self._checked.samples, self._limit)
        arrays = self._cut(arrays, samples) | {draws.POSITION.name: self._position.copy()}
        return _Saved(arrays, int(self._binding.launches[0]), samples)

    def pull_back(
        self, saved: _Saved, varied: Collection[str], shadows: Shadows, vjps: Mapping[str, Rule]
    ) -> None:
        # The gradients of what it wrote change in place. The others are made apart and then
        # added, since their arrays may overlap anything.
        deployment, (arrays, step, samples) = self._deployment, saved
        program, items = deployment.once(adjoints.with_table_items_as_inputs, deployment.program)
        written = {name: shadows[array] for name, array in self.writes.items() if array in shadows}
        in_place = self._cut(written, samples)
        sources = {name: (name, tuple[int, ...]()) for name in varied if name not in in_place}
        sources |= {name: item for name, item in items.items() if item[0] in varied}
        arrays = arrays | {name: self._item_plane(saved, *item) for name, item in items.items()}
        checked = self._checked._replace(arrays=arrays, samples=samples)
        reversal = Reversal(deployment, program, program.name, checked, step, is_signed=True)
        weights = reversal.weights([name for name in sources if self._is_shared(name)])
        saved = saved._replace(arrays=arrays)
        apart = {n: self._zeros(self._shape(n, saved)) for n in sources if n not in weights}
        try:
            sums = reversal.run([*in_place, *apart], in_place, in_place | apart, weights)
        except NotDifferentiable as error:
            raise NotDifferentiable(f"node {self.name!r}: {error}") from None

        for name, (plane, index) in sources.items():
            if (target := _item(shadows[self.reads[plane]], index)) is not None:
                if name in sums:
                    accumulate(target, unbroadcast(sums[name], target.shape))
                else:
                    _collect(target, apart[name])

    def push_forward(
        self, saved: _Saved, varied: Collection[str], shadows: Shadows, jvps: Mapping[str, Rule]
    ) -> None:
        # The tangents of what it wrote change in place, and may overlap those of what it read.
        deployment, (arrays, step, samples) = self._deployment, saved
        dots = self._cut({name: shadows[array] for name, array in self.writes.items()}, samples)
        outputs = [*dots]
        for name in {*varied} - dots.keys():
            dot, shape = transfers.copied(shadows[self.reads[name]]), self._shape(name, saved)
            dots[name] = np.broadcast_to(
                dot[..., None] if dot.ndim < len(shape) else dot[..., : shape[-1]], shape
            )
        inputs = [name for name in dots if self._slots[name].role is not Role.RESULT]
        checked = self._checked._replace(arrays=arrays, samples=samples)
        launch = Forward(deployment, deployment.program, deployment.program.name, checked, step)
        try:
            launch.run(inputs, outputs, dots, is_signed=True)
        except NotDifferentiable as error:
            raise NotDifferentiable(f"node {self.name!r}: {error}") from None

    def _shape(self, name: str, saved: _Saved) -> Shape:
        """Gives the shape of an argument's derivative. Even a param has one for each sample."""
        is_param = name in self._slots and self._slots[name].role is Role.PARAM
        return (*saved.arrays[name].shape, saved.samples) if is_param else saved.arrays[name].shape

    def _is_shared(self, name: str) -> bool:
        """Tells whether an argument is only read, and is the same for all samples."""
        slot = self._slots.get(name)
        if slot is None or slot.role.is_written:
            return False
        return slot.role.is_shared or (not slot.axes and self.reads[name].ndim <= len(slot.shape))

    def _cut(self, arrays: Mapping[str, Array], samples: int) -> dict[str, Array]:
        return {
            name: array if self._slots[name].role.is_shared else array[..., :samples]
            for name, array in arrays.items()
        }

    def _item_plane(self, saved: _Saved, table: str, index: tuple[int, ...]) -> Array:
        """Gives one item of a table as a plane, with the same value for each sample."""
        value = _item(saved.arrays[table], index)
        return np.broadcast_to(self._zeros(()) if value is None else value, (saved.samples,))

    def _zeros(self, shape: Shape) -> Array:
        return strong_zeros(self._checked.device, shape, self._checked.precision.dtype)


def _given(binding: Binding, slot: Slot) -> Array:
    """Gives an argument as it was given, or if it was omitted, as it was made."""
    value = binding.given.get(slot.name)
    if value is None or isinstance(value, Like):
        return binding.job.arguments.arrays[slot.name]
    return as_array(binding.name, slot, value)


def _plane(binding: Binding, slot: Slot) -> Plane:
    """Gives an argument as it was before it was spread over the samples."""
    array, given = binding.job.arguments.arrays[slot.name], _given(binding, slot)
    is_spread = given.ndim < array.ndim and slot.name not in binding.deployment.written
    if slot.role.is_shared or not is_spread:
        return Plane(slot.name, array, is_value=slot.role is Role.PARAM, slot=slot)
    first: Any = (..., *[0] * (array.ndim - given.ndim))
    one = array[first] if array.size else np.zeros(given.shape, array.dtype)
    return Plane(slot.name, one, is_value=not overlap(one, given))


def _item(table: Array, index: tuple[int, ...]) -> Array | None:
    """Gives a view of a table's item, or None beyond the table, where no sample can have read."""
    is_inside = all(i < size for i, size in zip(index, table.shape, strict=False))
    view: Any = (*index, ...)
    return table[view] if is_inside else None


def _collect(target: Array, bar: Array) -> None:
    """Adds a launch's gradients to a shadow. What the samples share gets their sum."""
    if target.ndim < bar.ndim:
        accumulate(target, unbroadcast(pairwise_sum(bar), target.shape))
    else:
        accumulate(target[..., : bar.shape[-1]], bar)
