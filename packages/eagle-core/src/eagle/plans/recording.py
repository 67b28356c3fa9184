"""The record of a call that is one job, such as a simulation. It holds only the arguments.

Each derivative is one more job. A reverse recomputes each sample from checkpoints in scratch.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from eagle.plans.forwarding import Forward
from eagle.plans.reversing import Reversal
from eagle.records import JACOBIAN, Label, Quantity, Record, Rule, Shape
from eagle.records.gradients import exported, pairwise_sum, unbroadcast
from eagle.wrapping import Call
from hawk.arrays import device_of, on_host, transfers
from hawk.errors import NotDifferentiable, out_of_memory
from hawk.groups import NO_GROUPS, Groups
from hawk.ir import Array, Program, Role
from hawk.running import Checked, Deployment, Like, schedule


class Rerun(NamedTuple):
    """How to make a call's run again, with all its state in place."""

    deployment: Deployment
    program: Program
    #: The user's kernels in it, which give their names to their planes.
    kernels: Sequence[Program]
    #: The program's slot for each output of the call.
    outputs: Mapping[str, str]
    #: The arguments whose gradients are made only when they are named.
    optional: Collection[str] = ()
    #: The slots whose first two axes the call's outputs have the other way round.
    transposed: Collection[str] = ()
    #: What `step_index()` gives in a single launch.
    step: int = 0
    #: The slots that hold two outputs, as the halves of their first axis, with the names of those.
    halves: Mapping[str, Sequence[str]] = {}
    #: The classes of the call's objects.
    groups: Groups = NO_GROUPS


class Reversing(Protocol):
    """What a record needs of a `Reversal`."""

    def weights(self, shared: Collection[str]) -> frozenset[str]: ...

    def run(
        self,
        inputs: Collection[str],
        outputs: Collection[str],
        bars: Mapping[str, Array],
        weights: frozenset[str],
    ) -> dict[str, Array]: ...


class JobRecord(Record):
    """Copies the arguments of a call. Make it before the run, which may change them."""

    def __init__(self, call: Call, checked: Checked, rerun: Rerun) -> None:
        self._who, self._rerun, self._labelled = call.name, rerun, call.labels()
        self._slots = {slot.name: slot for slot in (*rerun.program.slots, schedule.RECORDED_STEPS)}
        self._slots |= call.slots
        read = {
            name
            for kernel in rerun.kernels
            for name in rerun.deployment.once(Program.slots_read, kernel)
        }
        arrays = {name: array for name, array in checked.arrays.items() if name in self._slots}
        self._unread = {name for name in arrays if self._slots[name].axes} - read
        with out_of_memory(call.name):
            for name, array in arrays.items():
                if name in self._unread:  # only its lengths count
                    arrays[name] = np.broadcast_to(np.zeros((), array.dtype), array.shape)
                else:
                    arrays[name] = transfers.frozen(array)
        self._checked = checked._replace(arrays=arrays, in_place=())
        self._device = None if checked.like is None else checked.device

        #: The slot of each quantity.
        self._names: dict[Quantity, str] = {}
        #: The rows of its slot, for an output that has only some.
        self._rows: dict[Quantity, slice] = {}
        outputs = {slot: output for output, slot in rerun.outputs.items()}
        labels = []
        for name in dict.fromkeys([*call.slots, *outputs]):
            quantity = self._quantity(call, name, is_output=name in outputs)
            owners = [k.name for k in rerun.kernels if any(own.name == name for own in k.slots)]
            for half, plane in enumerate(rerun.halves.get(name) or [outputs.get(name, name)]):
                own = self._half(quantity, half) if name in rerun.halves else quantity
                self._names[own] = name
                labels += [Label(owner, plane, own) for owner in owners or [call.name]]
        self._groups = rerun.groups
        super().__init__(f"{call.name}, {checked.samples:,} samples", labels)

    def note_steps(self, steps: Array, frames: Mapping[str, Array] = {}) -> None:
        """Keeps how many steps each sample made, and any `frames` that its reverse replays."""
        self._checked.arrays[schedule.RECORDED_STEPS.name] = transfers.frozen(steps)
        self._checked.arrays.update(frames)

    def _quantity(self, call: Call, name: str, *, is_output: bool) -> Quantity:
        slot, shape = self._slots[name], self._bar_shape(name)
        seed_shape = gradient_shape = None
        if is_output:
            seed_shape = self._as_output(name, np.broadcast_to(0, shape)).shape
        if name in call.slots and name not in call.constants:
            is_omitted = name not in call.arguments or isinstance(call.arguments[name], Like)
            gradient_shape = shape if is_omitted else call.shape(name)
        is_optional = name in self._rerun.optional
        return Quantity(slot.type.is_float, seed_shape, gradient_shape, is_optional, slot)

    def _half(self, whole: Quantity, number: int) -> Quantity:
        assert whole.seed_shape is not None
        rows, *rest = whole.seed_shape
        half = replace(whole, seed_shape=(rows // 2, *rest), slot=None)
        self._rows[half] = slice(number * rows // 2, (number + 1) * rows // 2)
        return half

    def _seen(self, output: Quantity, array: Array) -> Array:
        """Gives the view of its slot's array that an output is."""
        view = self._as_output(self._names[output], array)
        return view[self._rows[output]] if output in self._rows else view

    def _bar_shape(self, name: str) -> Shape:
        """Gives the shape of a slot's cotangent, which even for a param has an axis of samples."""
        slot, checked = self._slots[name], self._checked
        return checked.arrays[name].shape if slot.axes else (*slot.shape, checked.samples)

    def _is_shared(self, quantity: Quantity) -> bool:
        """Tells whether an argument is only read, and is the same for all samples."""
        slot = self._slots[self._names[quantity]]
        is_spread = len(quantity.gradient_shape or ()) <= len(slot.shape) and not slot.axes
        return not slot.role.is_written and (slot.role.is_shared or is_spread)

    def _dtype(self, name: str) -> np.dtype[Any]:
        return self._checked.dtype_of(self._slots[name])

    def _zeros(self, name: str) -> Array:
        """Makes an array for a slot's derivative."""
        return transfers.zeros(self._device, self._bar_shape(name), self._dtype(name))

    def _exported(self, name: str, derivative: Array) -> Any:
        return exported(derivative, self._dtype(name), self._checked.like)

    def _as_output(self, name: str, array: Array) -> Array:
        return np.moveaxis(array, 0, 1) if name in self._rerun.transposed else array

    def _gradients(
        self,
        seeds: Sequence[tuple[Quantity, Array]],
        wanted: Collection[Quantity],
        vjps: Mapping[str, Rule],
    ) -> dict[Quantity, Any]:
        bars: dict[str, Array] = {}
        for quantity, seed in seeds:
            if (name := self._names[quantity]) not in bars:
                bars[name] = self._zeros(name)
            transfers.assign(self._seen(quantity, bars[name]), seed, adding=True)
        bars, found = self._pulled_back(bars, wanted), {}
        for quantity in wanted:
            name, shape = self._names[quantity], quantity.gradient_shape or ()
            bar = bars.pop(name)
            bar = bar if bar.ndim == len(shape) else unbroadcast(pairwise_sum(bar), shape)
            if shape and self._slots[name].role is not Role.PARAM:  # a sum is made in main memory
                bar = transfers.placed(self._device, bar)
            found[quantity] = self._exported(name, bar)
        return found

    def _pulled_back(
        self, bars: dict[str, Array], wanted: Collection[Quantity]
    ) -> dict[str, Array]:
        """Gives the cotangents of some inputs, from those of some outputs. A weight's is summed."""
        reversal, outputs = self._reversal(), frozenset(bars)
        shapes = {self._names[quantity]: quantity.gradient_shape or () for quantity in wanted}
        weights = reversal.weights([self._names[one] for one in wanted if self._is_shared(one)])
        inputs = shapes.keys() - weights
        bars |= {name: self._zeros(name) for name in inputs - outputs}
        # What a table held at first reaches nothing, unless it is read or has a seed itself.
        sums = reversal.run(inputs - (self._unread - outputs), outputs, bars, weights)
        return bars | {name: unbroadcast(total, shapes[name]) for name, total in sums.items()}

    def _reversal(self) -> Reversing:
        rerun = self._rerun
        return Reversal(rerun.deployment, rerun.program, self._who, self._checked, rerun.step)

    def _forward(self) -> Forward:
        rerun = self._rerun
        return Forward(rerun.deployment, rerun.program, self._who, self._checked, rerun.step)

    def _beside_tangents(self, dots: Mapping[str, Array]) -> dict[str, Array]:
        """Gives the tangents of the program's own inputs, to go with those that a user gave."""
        return {}

    def _beside_directions(self, shapes: Mapping[str, Shape]) -> dict[str, Array]:
        """Gives those for each direction of a Jacobian by inputs of these shapes."""
        return {}

    def _tangents(
        self,
        tangents: Sequence[tuple[Quantity, Array]],
        wanted: Collection[Quantity],
        jvps: Mapping[str, Rule],
    ) -> dict[Quantity, Any]:
        totals: dict[str, Array] = {}
        for quantity, tangent in tangents:
            if (name := self._names[quantity]) not in totals:
                totals[name] = transfers.zeros(device_of(tangent), tangent.shape, self._dtype(name))
            transfers.assign(totals[name], tangent, adding=True)
        for name, total in totals.items():
            shape, total = self._bar_shape(name), total if self._device else on_host(total)
            total = total if total.ndim == len(shape) else total[..., None]
            totals[name] = np.broadcast_to(total, shape)
        totals |= self._beside_tangents(totals)

        outputs = dict.fromkeys(self._names[quantity] for quantity in wanted)
        dots = {name: self._zeros(name) for name in outputs}
        for name in dots.keys() & totals.keys():
            transfers.assign(dots[name], totals[name])
        self._forward().run(totals, outputs, totals | dots)
        names = self._names
        return {
            one: self._exported(names[one], self._seen(one, dots[names[one]])) for one in wanted
        }

    def _jacobians(
        self, outputs: Collection[Quantity], inputs: Collection[Quantity]
    ) -> dict[tuple[Quantity, Quantity], Any]:
        names = self._names
        for name in (names[quantity] for quantity in outputs):
            if self._slots[name].role.is_shared:
                raise NotDifferentiable(
                    f"{JACOBIAN}: all samples write to the table {name!r}, so none has a Jacobian "
                    "of it; use eagle.diff.forward or reverse"
                )
        made, given = ({names[q]: self._own_shape(names[q]) for q in s} for s in (outputs, inputs))
        blocks = self._forward().jacobians(made, given, self._beside_directions(given))
        return {
            (of, by): self._exported(names[of], self._seen(of, blocks[names[of], names[by]]))
            for of in outputs
            for by in inputs
        }

    def _own_shape(self, name: str) -> Shape:
        """Gives the shape that a slot has in one sample."""
        slot, shape = self._slots[name], self._bar_shape(name)
        return shape if slot.axes and slot.role.is_shared else shape[:-1]
