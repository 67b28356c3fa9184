"""The record of a simulation, or of any other call that is one launch: its arguments alone.

Its reverse is one more kernel, which recomputes each sample from checkpoints in scratch.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from eagle.plans.launching import Launching
from eagle.records import Label, Quantity, Record, Rule, Shape
from eagle.records.gradients import handed_over, total, unbroadcast
from hawk.arrays import transfers
from hawk.autodiff.adjoints import FIRST, ORDER, adjoint, bar_of, reordered
from hawk.backend.device import on_host
from hawk.definition import Like
from hawk.ir.nodes import Program, Role, Slot
from hawk.ir.types import Array
from hawk.passes.schedule import RECORDED_STEPS
from hawk.passes.workspaces import workspaces
from hawk.running.checker import Checked
from hawk.running.launch import Compiled, Launch

# A launch covers as many samples as keep the workspaces of a series within these bytes.
_WORKSPACE = 1 << 28


class LaunchRecord(Record):
    """Made before the run, which may change the arrays."""

    def __init__(self, call: Launching, compiled: Compiled, checked: Checked) -> None:
        self._call, self._backend = call.replace(arguments={}), compiled.backend
        self._labelled = call.labels()
        self._slots = {
            slot.name: slot
            for slot in (*compiled.program.slots, *call.signature.slots, RECORDED_STEPS)
        }
        needed = {name for kernel in call.kernels for name in kernel.slots_read()}
        arrays = {
            name: transfers.frozen(array)
            if name in needed or not self._slots[name].axes
            else np.broadcast_to(np.zeros((), array.dtype), array.shape)  # only its lengths count
            for name, array in checked.arrays.items()
        }
        self._checked = checked._replace(arrays=arrays, in_place=())
        self._unread = {name for name in arrays if self._slots[name].axes} - needed

        #: The slot of each quantity, and its name as an output.
        self._places: dict[Quantity, tuple[str, str]] = {}
        outputs = {slot: name for name, slot in call.outputs(again=True).items()}
        labels = []
        for name in dict.fromkeys([*call.slots, *outputs]):
            label, shape = outputs.get(name, name), self._shape(name)
            seed = call.shown(label, np.broadcast_to(0, shape)).shape if name in outputs else None
            given = None
            if name in call.slots and name not in call.constants:
                is_omitted = name not in call.arguments or isinstance(call.arguments[name], Like)
                given = shape if is_omitted else call.shape(name)
            slot = self._slots[name]
            quantity = Quantity(slot.type.is_float, seed, given, name in call.minor, slot)
            self._places[quantity] = name, label
            owners = [k.name for k in call.kernels if any(own.name == name for own in k.slots)]
            labels += [Label(owner, label, quantity) for owner in owners or [call.name]]
        super().__init__(f"{call.name}, {checked.samples:,} samples", labels)

    def _shape(self, name: str) -> Shape:
        """Of a slot's derivative, which even for a param has an axis of samples."""
        slot = self._slots[name]
        return (
            self._checked.arrays[name].shape if slot.axes else (*slot.shape, self._checked.samples)
        )

    def note_lengths(self, steps: Array) -> None:
        self._checked.arrays[RECORDED_STEPS.name] = transfers.frozen(steps)

    def _gradients(
        self,
        seeds: Sequence[tuple[Quantity, Array]],
        wanted: Collection[Quantity],
        vjps: Mapping[str, Rule],
    ) -> dict[Quantity, Any]:
        like, dtype = self._checked.like, self._checked.precision.dtype
        device = None if like is None else self._checked.device
        inputs = frozenset(self._places[quantity][0] for quantity in wanted)
        outputs = frozenset(self._places[quantity][0] for quantity, _ in seeds)
        bars = {
            name: transfers.empty(device, self._shape(name), dtype) for name in inputs | outputs
        }
        for bar in bars.values():
            transfers.assign(bar, np.array(0.0))
        for quantity, seed in seeds:
            name, label = self._places[quantity]
            transfers.assign(self._call.shown(label, bars[name]), seed, adding=True)

        # What a table held at first reaches nothing, unless it is read or has a seed itself.
        self._run(self._compiled(inputs - (self._unread - outputs), outputs), bars)
        found = {}
        for quantity in wanted:
            name, shape = self._places[quantity][0], quantity.gradient_shape or ()
            bar = bars.pop(name)
            bar = bar if bar.ndim == len(shape) else unbroadcast(total(bar), shape)
            if shape and self._slots[name].role is not Role.PARAM:  # a sum is made in main memory
                bar = transfers.placed(device, bar)
            found[quantity] = handed_over(bar, dtype, like)
        return found

    def _compiled(self, inputs: frozenset[str], outputs: frozenset[str]) -> Compiled:
        call = self._call

        def program() -> Program:
            forwards = call.program(again=True)
            backwards = adjoint(forwards, call.name, sorted(inputs), sorted(outputs))
            return reordered(backwards) if call.lengths else backwards

        way = call.way(), inputs, outputs
        return call.deployment.compiled(self._backend, self._checked.precision, way, program)

    def _run(self, compiled: Compiled, bars: Mapping[str, Array]) -> None:
        checked = self._checked
        arrays = checked.arrays | {bar_of(name): bar for name, bar in bars.items()}
        if not self._call.lengths:
            Launch(compiled, checked._replace(arrays=arrays)).run()
            return
        # Samples of like length share a vector, and the longest go first.
        order = np.argsort(-on_host(arrays[RECORDED_STEPS.name]), kind="stable")
        slots: dict[str, Slot] = self._slots | {
            bar_of(name): slot._replace(role=Role.INPUT) if slot.role is Role.PARAM else slot
            for name, slot in self._slots.items()
        }
        for name, array in arrays.items():
            if not slots[name].role.is_shared:
                arrays[name] = np.moveaxis(array, -1, slots[name].axes)
        arrays[FIRST.name] = np.array(checked.first_sample, np.int64)
        each = sum(8 * size * len(arrays[per]) for _, size, per in workspaces(compiled.program))
        length = max(_WORKSPACE // max(each, 1), 1)
        for start in range(0, checked.samples, length):
            arrays[ORDER.name] = part = order[start : start + length]
            Launch(compiled, checked._replace(arrays=arrays, samples=len(part))).run()
