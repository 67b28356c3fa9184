"""The reverse of a solve, along steps that are right for its gradient too.

A first run carries two tangents in random directions, which its step control sees, and tapes the
error of each attempt. The reverse is that of a run which takes its errors from the tape.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from eagle.ode import slots
from eagle.ode.checks import per_item
from eagle.plans.reversing import Reversal
from hawk.arrays import on_host, transfers
from hawk.autodiff import tangents
from hawk.ir import Array, Slot
from hawk.running import Checked, Deployment, Job, run_job, schedule

# A tape holds so many errors. More samples than fit take turns.
_TAPE = 1 << 25
# Irrational turns, which give each item of an input a weight that no other cancels.
_TURNS = (math.sqrt(5) - 1) / 2, math.sqrt(2)
_STEPS = schedule.RECORDED_STEPS.name


def probes_of(
    inputs: Mapping[str, tuple[Slot, Array]], checked: Checked
) -> Iterator[tuple[str, Array]]:
    """Yields two tangents, which move each input by about its own size, and by about 1.

    So neither a small input nor a large one is lost in both.
    """
    first = 1
    for name, (slot, array) in inputs.items():
        sizes = np.abs(per_item(slot, array))
        sizes = np.where((sizes > 0) & (sizes < np.inf), sizes, 1)
        turns = (first + np.arange(len(sizes))[:, None]) * _TURNS % 1
        weights = np.where(turns < 0.5, turns - 1.25, turns + 0.25)
        first += len(sizes)
        for i, probe in enumerate([weights[:, :1] * sizes, weights[:, 1:]]):
            shape = array.shape if slot.role.is_shared else (*array.shape[:-1], probe.shape[-1])
            probe = probe.astype(array.dtype).reshape(shape)
            yield tangents.dot_of(name, i), np.broadcast_to(probe, array.shape)
    ones = np.broadcast_to(np.ones((), checked.precision.dtype), (checked.samples,))
    yield from ((tangents.dot_of(slots.UNIT, i), ones) for i in range(len(_TURNS)))


class RefinedReversal(NamedTuple):
    """Does what a `Reversal` of the `replay` does. `checked` has the probes of the `inputs`."""

    replay: Deployment
    checked: Checked
    taping: Deployment
    inputs: Sequence[str]

    def _reversal(self, checked: Checked) -> Reversal:
        return Reversal(self.replay, self.replay.program, slots.WHO, checked, is_signed=True)

    def weights(self, shared: Collection[str]) -> frozenset[str]:
        return self._reversal(self.checked).weights(shared)

    def run(
        self,
        inputs: Collection[str],
        outputs: Collection[str],
        bars: Mapping[str, Array],
        weights: frozenset[str],
    ) -> dict[str, Array]:
        tables = {s.name for s in self.replay.program.slots if s.axes and s.role.is_shared}
        guess = 2 * int(on_host(self.checked.arrays[_STEPS]).max(initial=0)) + 256
        # A seed of 0 must add nothing, though its sample's derivative be NaN.
        bars = {**bars, **{name: -(0.0 - on_host(bars[name])) for name in outputs}}
        sums: dict[str, Array] = {}
        for part, checked in self._taped(slice(0, self.checked.samples), guess):
            own = {name: bar if name in tables else bar[..., part] for name, bar in bars.items()}
            for name, total in self._reversal(checked).run(inputs, outputs, own, weights).items():
                sums[name] = sums[name] + total if name in sums else total
        return sums

    def _taped(self, samples: slice, length: int) -> Iterator[tuple[slice, Checked]]:
        """Yields the samples in parts, each with its arguments and a tape at least this long."""
        names, whole = (*self.inputs, slots.UNIT), self.checked
        program = self.taping.once(
            tangents.probed, self.taping.program, (names, names), (slots.TAPE, slots.ATTEMPTS)
        )
        declared = (*self.replay.program.slots, *program.slots, schedule.RECORDED_STEPS)
        moved = {slot.name for slot in declared if not slot.role.is_shared}
        count = max(_TAPE // length, 1)
        for start in range(samples.start, max(samples.stop, 1), count):
            part = slice(start, stop := min(start + count, samples.stop))
            arrays = {n: x[..., part] if n in moved else x for n, x in whole.arrays.items()}
            arrays[slots.TAPE] = transfers.empty(
                whole.device, (length, stop - start), np.dtype("i4")
            )
            first = whole.first_sample + start
            checked = whole._replace(arrays=arrays, samples=stop - start, first_sample=first)
            run_job(job := Job.of(self.taping.compiled(program, checked), checked))
            arrays[_STEPS] = job.arguments.arrays[slots.ATTEMPTS]
            if (most := int(on_host(arrays[_STEPS]).max(initial=0))) > length:
                yield from self._taped(part, most)
            else:
                yield part, checked
