"""The derivatives of a finished solve. Each solves again, with steps that are right for it too.

The kernel's step control sees any tangents that it carries. So forward mode needs only their sizes,
by which to scale `atol`. A gradient by a few numbers is made of their tangents. One by many is a
true reverse (`refining.py`).
"""

import contextlib
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import numpy as np

from eagle.ode import slots
from eagle.ode.checks import per_item
from eagle.ode.refining import RefinedReversal, probes_of
from eagle.ode.series import blank_series, series_output
from eagle.ode.solvers import Solver, Tangents, Variant
from eagle.plans.forwarding import Forward
from eagle.plans.recording import JobRecord, Rerun
from eagle.records import Quantity, Shape
from eagle.wrapping import Call
from hawk.arrays import transfers
from hawk.autodiff import adjoints
from hawk.errors import NotDifferentiable, out_of_memory
from hawk.ir import Array, Program, Role, Slot
from hawk.running import Checked, Deployment, Job

# The tangents of so many numbers cost about what a reverse does.
_FEW = 8


class Finished:
    """A solve that has run. `lengths` are those of its series, and `ends` has its results."""

    def __init__(
        self,
        solver: Solver,
        checked: Checked,
        ends: Mapping[str, Array],
        lengths: Mapping[str, int],
    ) -> None:
        self.solver, self.steps = solver, ends["return.steps"]
        self.lengths = {**lengths, slots.TAPE: 0}
        arrays = {name: x for name, x in checked.arrays.items() if name not in lengths}
        arrays[slots.ENDED], arrays[slots.STATUS] = ends["return.t_final"], ends["return.status"]
        # A tangent may be stiff where its state was not, as at rest.
        self.variant = Variant.of(checked, has_both=len(solver.methods) > 1)
        arrays[slots.UNIT] = np.broadcast_to(
            np.zeros((), checked.precision.dtype), self.steps.shape
        )
        self.checked = checked._replace(arrays=arrays)

    def _arguments(
        self, program: Program, layers: Sequence[Tangents], blank: Callable[[Slot], Array]
    ) -> Checked:
        """Gives all the arrays of a kernel with these tangents. `blank` makes one to write."""
        arrays, declared = dict(self.checked.arrays), {slot.name: slot for slot in program.slots}
        for names, suffix in layers:
            given = [(declared[name], arrays[name], arrays[name + suffix]) for name in names]
            arrays[slots.UNIT + suffix] = _size_of(given, self.checked)
        arrays |= {slot.name: blank(slot) for slot in program.slots if slot.role.is_mutable}
        return self.checked._replace(arrays=arrays)

    def _length(self, slot: Slot) -> int:
        return self.lengths[slot.name.partition("'")[0]]

    def tangents(
        self, layers: Sequence[Tangents], launch: Callable[[Job], None]
    ) -> dict[str, object]:
        """Solves with the tangents, and gives those of the outputs."""
        checked = self.checked
        deployment = self.solver.deployment(self.variant, len(layers), layers)

        def blank(slot: Slot) -> Array:
            if slot.axes:
                return blank_series(slot, self._length(slot), checked)
            shape, dtype = (*slot.shape, checked.samples), checked.dtype_of(slot)
            return transfers.empty(checked.device, shape, dtype, checked.like)

        with out_of_memory(slots.WHO):
            checked = self._arguments(deployment.program, layers, blank)
        launch(job := Job.of(deployment.compiled(deployment.program, checked), checked))
        return {
            output: series_output(job, slot.name, self._length(slot))
            if slot.axes
            else job.output(slot.name)
            for output, slot in _outputs(deployment.program).items()
            if "'" in output
        }

    def record(self, call: Call, layers: Sequence[Tangents]) -> JobRecord:
        checked = self.checked
        kernel = self.variant, len(layers) + 1, layers
        deployment = self.solver.deployment(*kernel)
        program, outputs = deployment.program, _outputs(deployment.program)

        def blank(slot: Slot) -> Array:
            shape = *[self._length(slot) for _ in range(slot.axes)], *slot.shape, checked.samples
            return np.broadcast_to(np.zeros((), checked.dtype_of(slot)), shape)

        names = {output: slot.name for output, slot in outputs.items()}
        transposed = [slot.name for slot in outputs.values() if slot.axes and slot.shape]
        functions = self.solver.functions
        states = filter(slots.holds_state, names) if functions.state.is_complex else ()
        halves = {names[output]: functions.state.names(output) for output in states}
        rerun = Rerun(deployment, program, [program], names, slots.OPTIONAL, transposed)
        rerun = rerun._replace(halves=halves, groups=functions.parameters.groups)
        record = SolveRecord(call, self._arguments(program, layers, blank), rerun)
        record.inputs = [
            name
            for name, slot in self.solver.slots.items()
            if slot.type.is_float and name not in (*slots.CONSTANTS, *slots.OPTIONAL)
        ]
        record.replay = partial(self.solver.deployment, *kernel, replays=True)
        record.note_steps(self.steps)
        return record


def _outputs(program: Program) -> dict[str, Slot]:
    """Gives the slots that a solver's kernel writes, by the names of the call's outputs."""
    written = (slot for slot in program.slots if slot.role.is_written)
    return {
        slots.output_of(slot.name): slot
        for slot in written
        if slot.name not in (slots.TAPE, slots.ATTEMPTS)
    }


class SolveRecord(JobRecord):
    """The record of a solve."""

    #: `y0`, and the float arguments of `f` and of the schedules.
    inputs: Sequence[str]
    #: Gives the kernel that makes the steps of a tape again.
    replay: Callable[[], Deployment]

    def _given(self, name: str) -> tuple[Slot, Array]:
        return self._slots[name], self._checked.arrays[name]

    def _forward(self) -> Forward:
        return super()._forward()._replace(is_hasty=True)

    def _beside_tangents(self, dots: Mapping[str, Array]) -> dict[str, Array]:
        given = [(*self._given(name), dot) for name, dot in dots.items()]
        return {slots.UNIT: _size_of(given, self._checked)}

    def _beside_directions(self, shapes: Mapping[str, Shape]) -> dict[str, Array]:
        parts = [1 / _scale(*self._given(name)) for name in shapes]
        samples = max((part.shape[-1] for part in parts), default=1)
        rows = [np.broadcast_to(part, (len(part), samples)) for part in parts]
        sizes = np.concatenate(rows or [np.zeros((0, 1))]).astype(self._checked.precision.dtype)
        return {slots.UNIT: np.broadcast_to(sizes, (len(sizes), self._checked.samples))}

    def _pulled_back(
        self, bars: dict[str, Array], wanted: Collection[Quantity]
    ) -> dict[str, Array]:
        # All the small inputs take part, so that no gradient depends on which others are wanted.
        names = {self._names[quantity] for quantity in wanted}
        names.update(name for name in self.inputs if not self._slots[name].axes)
        shapes = {name: self._own_shape(name) for name in self._slots if name in names}
        if sum(map(math.prod, shapes.values())) <= _FEW:
            with contextlib.suppress(NotDifferentiable):  # a primitive may have only a vjp
                return self._by_tangents(bars, shapes)
        return super()._pulled_back(bars, wanted)

    def _by_tangents(
        self, bars: Mapping[str, Array], shapes: Mapping[str, Shape]
    ) -> dict[str, Array]:
        """Gives the gradients as the slopes of the sum of the outputs times their seeds."""
        deployment, total = self._rerun.deployment, adjoints.TOTAL.name
        program = deployment.once(adjoints.weighed, self._rerun.program, frozenset(bars))
        seeds = {adjoints.bar_of(name): bar for name, bar in bars.items()}
        checked = self._checked._replace(arrays=self._checked.arrays | seeds)
        forward = Forward(deployment, program, self._who, checked, is_hasty=True)
        blocks = forward.jacobians({total: ()}, shapes, self._beside_directions(shapes))
        return {name: blocks[total, name] for name in shapes}

    def _reversal(self) -> RefinedReversal:
        replay, probing = self.replay(), self._rerun.deployment
        with out_of_memory(self._who):
            probes = dict(
                probes_of({name: self._given(name) for name in self.inputs}, self._checked)
            )
        checked = self._checked._replace(arrays=self._checked.arrays | probes)
        return RefinedReversal(replay, checked, probing, self.inputs)


def _scale(slot: Slot, array: Array) -> Array:
    """Gives a large change of each item of an argument: its own size, and at least 1."""
    sizes = np.abs(per_item(slot, array))
    return np.where((sizes > 1) & (sizes < np.inf), sizes, 1)


def _size_of(given: Sequence[tuple[Slot, Array, Array]], checked: Checked) -> Array:
    """Gives the size of each sample's tangent, from each slot with its array and its tangent."""
    size = np.zeros(1)
    for slot, array, dot in given:
        own = slot._replace(role=Role.INPUT) if dot.ndim > array.ndim else slot
        shares = np.abs(per_item(own, dot)) / _scale(slot, array)
        size = np.fmax(size, np.fmax.reduce(shares, initial=0))
    return np.broadcast_to(size.astype(checked.precision.dtype), (checked.samples,))
