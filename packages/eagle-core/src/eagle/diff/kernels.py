"""Takes back one launch of a bound kernel, by its derivative."""

import weakref
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from eagle.diff.reversals import Keep, Plane, Reversal
from eagle.diff.shadows import Shadows
from eagle.graph.pins import Pinned
from eagle.records import Rule, Shape
from eagle.records.gradients import accumulate, nothing, total, unbroadcast
from hawk.arrays import memory
from hawk.autodiff.adjoints import TableItem, adjoint, bar_of, with_table_items_as_inputs
from hawk.backend.commands import covered
from hawk.errors import NotDifferentiable
from hawk.ir.nodes import Program, Role, Slot
from hawk.ir.types import Array
from hawk.passes.draws import POSITION
from hawk.running.checker import Checked
from hawk.running.compiling import Compiled
from hawk.running.job import Job, run_job


class _Noted(NamedTuple):
    #: The arguments as they were, cut to the samples that the launch covered.
    arrays: dict[str, Array]
    step: int
    samples: int


class KernelReversal(Reversal[_Noted]):
    def __init__(self, name: str, pinned: Pinned, arrays: dict[str, Array]) -> None:
        """`arrays` have the graph's own copies of the params."""
        job, self._deployment = pinned.job, pinned.deployment
        # Only a launch needs it. A record that outlives its graph must leave `rebind` free.
        self._pinned: Pinned = weakref.proxy(pinned)
        _, samples, first_sample, _, device = job.arguments
        self._slots = {slot.name: slot for slot in pinned.kernel.slots}
        own = {name: arrays[name] for name in self._slots}
        self._checked = Checked(
            job.compiled.backend, own, samples, first_sample, job.precision, device
        )
        self._position = arrays.get(POSITION.name, np.zeros((), np.int64))
        kernel = pinned.kernel

        planes = [_as_given(pinned, slot) for slot in self._slots.values()]
        read = kernel.slots_read() | {slot.name for slot in kernel.slots_of(Role.MASK)}
        self._needed = {plane.name: plane.array for plane in planes if plane.name in read}
        writes = {p.name: p.array for p in planes if self._slots[p.name].role.is_written}
        super().__init__(name, planes, self._needed, writes)

    def shape(self, plane: Plane) -> Shape:
        """`rebind` may give a vector param a number, or the other way round."""
        slot = self._slots[plane.name]
        return (self._pinned.given(slot) if slot.role is Role.PARAM else plane.array).shape

    def note(self, keep: Keep) -> _Noted:
        """Of an array that it only writes, the derivative reads no more than the shape."""
        arrays = dict(self._checked.arrays)
        for name, given in self._needed.items():
            array = arrays[name]
            if self._slots[name].role is Role.PARAM:
                arrays[name] = array.copy()
            elif given.ndim < array.ndim:
                arrays[name] = np.broadcast_to(keep(given)[..., None], array.shape)
            else:
                arrays[name] = keep(given)
        samples = covered(self._checked.samples, self._pinned.limit)
        arrays = self._cut(arrays, samples) | {POSITION.name: self._position.copy()}
        return _Noted(arrays, int(self._pinned.launches[0]), samples)

    def undo(
        self, noted: _Noted, varied: Collection[str], shadows: Shadows, vjps: Mapping[str, Rule]
    ) -> None:
        """The gradients of what it wrote change in place.

        The others are made apart and then added, since their arrays may overlap anything.
        """
        written = {name: shadows[array] for name, array in self.writes.items() if array in shadows}
        in_place = self._cut(written, noted.samples)
        sources: dict[str, TableItem] = {
            name: (name, ()) for name in varied if name not in in_place
        }
        sources |= {name: item for name, item in self._cells.items() if item[0] in varied}
        cells = {name: self._cell_plane(noted, item) for name, item in self._cells.items()}
        arrays = noted.arrays | cells
        apart = {name: self._blank(name, arrays[name], noted.samples) for name in sources}

        arrays |= {bar_of(name): bar for name, bar in (in_place | apart).items()}
        checked = self._checked._replace(arrays=arrays, samples=noted.samples)
        run_job(Job.of(self._compiled((*in_place,), (*apart,)), checked), noted.step)

        for name, (plane, place) in sources.items():
            if (target := _item(shadows[self.reads[plane]], place)) is not None:
                _collect(target, apart[name])

    def _cut(self, arrays: Mapping[str, Array], samples: int) -> dict[str, Array]:
        return {
            name: array if self._slots[name].role.is_shared else array[..., :samples]
            for name, array in arrays.items()
        }

    def _cell_plane(self, noted: _Noted, item: TableItem) -> Array:
        value = _item(noted.arrays[item[0]], item[1])
        return np.broadcast_to(self._nothing(()) if value is None else value, (noted.samples,))

    def _blank(self, name: str, array: Array, samples: int) -> Array:
        """Room for an argument's gradient. Even a param has one for each sample."""
        is_param = name in self._slots and self._slots[name].role is Role.PARAM
        return self._nothing((*array.shape, samples) if is_param else array.shape)

    def _nothing(self, shape: Shape) -> Array:
        return nothing(self._checked.device, shape, self._checked.precision.dtype)

    @property
    def _cells(self) -> dict[str, TableItem]:
        return self._with_cells[1]

    @property
    def _with_cells(self) -> tuple[Program, dict[str, TableItem]]:
        return self._deployment.once(with_table_items_as_inputs, self._deployment.program)

    def _compiled(self, in_place: tuple[str, ...], apart: tuple[str, ...]) -> Compiled:
        original = self._with_cells[0]
        try:
            program = self._deployment.once(_adjoint, original, in_place, apart)
            return self._deployment.compiled(program, self._checked)
        except NotDifferentiable as error:
            raise NotDifferentiable(f"node {self.name!r}: {error}") from None


def _adjoint(program: Program, in_place: tuple[str, ...], apart: tuple[str, ...]) -> Program:
    return adjoint(program, program.name, in_place + apart, in_place, is_signed=True)


def _as_given(pinned: Pinned, slot: Slot) -> Plane:
    """An argument as it was before it was spread over the samples."""
    array, given = pinned.job.arguments.arrays[slot.name], pinned.given(slot)
    is_spread = given.ndim < array.ndim and slot.name not in pinned.deployment.written
    if slot.role.is_shared or not is_spread:
        return Plane(slot.name, array, is_value=slot.role is Role.PARAM, slot=slot)
    first: Any = (..., *[0] * (array.ndim - given.ndim))
    one = array[first] if array.size else np.zeros(given.shape, array.dtype)
    return Plane(slot.name, one, is_value=not memory.overlap(one, given))


def _item(table: Array, place: tuple[int, ...]) -> Array | None:
    """None for a place beyond the table, which no sample can have read."""
    is_inside = all(index < size for index, size in zip(place, table.shape, strict=False))
    index: Any = (*place, ...)
    return table[index] if is_inside else None


def _collect(target: Array, bar: Array) -> None:
    """Add a launch's gradients to a shadow. What the samples share gets their sum."""
    if target.ndim < bar.ndim:
        accumulate(target, unbroadcast(total(bar), target.shape))
    else:
        accumulate(target[..., : bar.shape[-1]], bar)
