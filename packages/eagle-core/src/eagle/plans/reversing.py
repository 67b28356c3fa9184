"""Runs the adjoint of a program, and sums the gradients of the weights that all samples share.

A large weight has no gradient for each sample. A fixed number of workers each take some of the
samples in turn, and add to a copy of their own. That number follows only from the sizes and the
steps, so the sum has the same bits on any backend and at any thread count.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from eagle.records.gradients import STRONG_ZERO, pairwise_sum
from hawk.arrays import on_host, transfers
from hawk.autodiff import adjoints
from hawk.codegen import Analysis
from hawk.ir import Array, Element, Loop, Program, Role, Slot, ops_named, walk
from hawk.running import Checked, Deployment, Job, run_job, schedule

# A job covers as many samples as keep the workspaces of a series within these bytes.
_WORKSPACE = 1 << 28
# The workers' sums hold this many numbers, unless there would then be too few workers.
_SUMS, _FEWEST_WORKERS = 1 << 22, 64
# To clear a copy and to sum it costs as much as some dozens of steps do.
_FEWEST_STEPS = 256
# A larger table is added to by atomics.
_LARGEST_TABLE = 1 << 18


class Reversal(NamedTuple):
    """A finished launch of a program, to take gradients back through."""

    deployment: Deployment
    program: Program
    who: str
    checked: Checked
    step: int = 0
    #: Whether -0.0 stands for a gradient that no seed has reached.
    is_signed: bool = False

    def weights(self, shared: Collection[str]) -> frozenset[str]:
        """Picks from some arguments that all samples share those whose gradients `run` sums."""
        in_memory, tables = self.deployment.once(_weights, self.program)
        small = {name for name in tables if self.checked.arrays[name].size <= _LARGEST_TABLE}
        return frozenset(shared) & (in_memory | small)

    def run(
        self,
        inputs: Collection[str],
        outputs: Collection[str],
        bars: Mapping[str, Array],
        weights: frozenset[str],
    ) -> dict[str, Array]:
        """Moves the `bars` of the outputs to those of the inputs, and gives those of `weights`."""
        deployment, checked = self.deployment, self.checked
        sides = tuple(sorted({*inputs, *weights})), tuple(sorted(outputs))
        program = deployment.once(
            adjoints.adjoint,
            self.program,
            self.who,
            *sides,
            is_signed=self.is_signed,
            summed=weights,
        )
        arrays = checked.arrays | {adjoints.bar_of(name): bar for name, bar in bars.items()}
        if not weights and schedule.RECORDED_STEPS.name not in arrays:
            self._launch(program, arrays, checked.samples)
            return {}

        moved = {slot.name for slot in program.slots if not slot.role.is_shared} & arrays.keys()
        program = deployment.once(
            adjoints.reordered, program, frozenset(map(adjoints.bar_of, weights))
        )
        sums = self._blank_sums(weights)
        for slot in program.slots:
            if slot.name in moved:
                arrays[slot.name] = np.moveaxis(arrays[slot.name], -1, slot.axes - 1)
        self._launch_in_order(program, arrays, {adjoints.bar_of(n): s for n, s in sums.items()})
        return {name: pairwise_sum(copies) for name, copies in sums.items()}

    def _blank_sums(self, weights: Collection[str]) -> dict[str, Array]:
        """Makes each worker's copy of each weight's gradient."""
        checked, slots = self.checked, {slot.name: slot for slot in self.program.slots}
        shapes = {name: _shared_shape(slots[name], checked.arrays[name]) for name in weights}
        fitting = _SUMS // max(sum(map(math.prod, shapes.values())), 1) // _FEWEST_WORKERS
        steps = checked.arrays.get(schedule.RECORDED_STEPS.name)
        work = checked.samples if steps is None else int(on_host(steps).sum())
        groups = min(fitting, work // _FEWEST_STEPS // _FEWEST_WORKERS)
        workers = min(checked.samples, max(groups, 1) * _FEWEST_WORKERS)
        sums = {
            name: transfers.empty(checked.device, (*shape, workers), checked.precision.dtype)
            for name, shape in shapes.items()
        }
        for copies in sums.values():
            transfers.assign(copies, STRONG_ZERO.astype(copies.dtype))
        return sums

    def _launch_in_order(
        self, program: Program, arrays: dict[str, Array], sums: Mapping[str, Array]
    ) -> None:
        checked = self.checked
        order = np.arange(checked.samples)
        if (steps := checked.arrays.get(schedule.RECORDED_STEPS.name)) is not None:
            # Samples of like length share a vector, and the longest go first.
            order = np.argsort(-on_host(steps), kind="stable")
        arrays[adjoints.FIRST.name] = np.array(checked.first_sample, np.int64)
        compiled = self.deployment.compiled(program, checked._replace(arrays=arrays))
        longest = max(_WORKSPACE // max(8 * compiled.workspace_items(arrays), 1), 1)
        workers = next((copies.shape[-1] for copies in sums.values()), checked.samples)
        for rounds in _rounds(order, workers):
            arrays[adjoints.ROUNDS.name] = np.array(len(rounds), np.int64)
            for start in range(0, rounds.shape[1], longest):
                arrays[adjoints.ORDER.name] = part = rounds[:, start : start + longest]
                own = {name: sums[name][..., start : start + part.shape[1]] for name in sums}
                self._launch(program, arrays | own, part.shape[1])

    def _launch(self, program: Program, arrays: dict[str, Array], samples: int) -> None:
        checked = self.checked._replace(arrays=arrays, samples=samples)
        run_job(Job.of(self.deployment.compiled(program, checked), checked), self.step)


def _rounds(order: Array, workers: int) -> Iterator[Array]:
    """Deals samples out to workers: the rounds in which each has one, and then the rest."""
    whole = len(order) - len(order) % max(workers, 1)
    if whole:
        yield order[:whole].reshape(-1, workers)
    if whole < len(order):
        yield order[None, whole:]


def _shared_shape(slot: Slot, array: Array) -> tuple[int, ...]:
    return array.shape if slot.axes else slot.shape


def _weights(program: Program) -> tuple[set[str], set[str]]:
    """Gives the slots in memory that are only read, and the tables that are read as weights are.

    That is in loops, and only at places that the samples of a vector share.
    """
    loops = [loop for loop in walk(program.body) if isinstance(loop, Loop)]
    tables = {slot.name for slot in program.slots_of(Role.TABLE)}
    tables &= {_table(op.attribute) for loop in loops for op in ops_named(loop.body, "read")}
    if tables:
        varying = Analysis(program, refills=False).varying
        reads = ops_named(program.body, "read")
        tables -= {_table(op.attribute) for op in reads if not varying.isdisjoint(op.operands)}
    return adjoints.read_in_memory(program), tables


def _table(place: object) -> str:
    assert isinstance(place, Element)
    return place.slot
