"""Takes tangents forward through a finished launch: one direction, or all those of a Jacobian."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eagle.plans.calls import require_memory
from eagle.records import JACOBIAN, Shape
from hawk.arrays import on_host, transfers
from hawk.autodiff import tangents
from hawk.ir import Array, Program
from hawk.running import Checked, Deployment, Job, run_job

# So many directions are written out side by side. More are loops, whose code does not grow.
_MOST_WRITTEN = 16


class Forward(NamedTuple):
    """A finished launch of a program, to take tangents through."""

    deployment: Deployment
    program: Program
    who: str
    checked: Checked
    step: int = 0
    #: Whether to try the quickest tangents first. Each output must be a sample's own, and no input.
    is_hasty: bool = False

    def run(
        self,
        inputs: Collection[str],
        outputs: Collection[str],
        dots: Mapping[str, Array],
        *,
        is_signed: bool = False,
    ) -> None:
        """Makes the `dots` of the outputs from those of the inputs."""
        sides = (tuple(sorted(inputs)),), tuple(sorted(outputs))
        named = {tangents.dot_of(name): dot for name, dot in dots.items()}
        self._launch(named, tangents.tangent, *sides, is_signed=is_signed)

    def jacobians(
        self, outputs: Mapping[str, Shape], inputs: Mapping[str, Shape], extra: Mapping[str, Array]
    ) -> dict[tuple[str, str], Array]:
        """Gives each sample's slopes of each output by each input. The shapes are one sample's.

        Each direction also has its row of the `extra` tangents.
        """
        owners = [name for name, shape in inputs.items() for _ in range(math.prod(shape))]
        dots = self._seeded(outputs, inputs, owners) | {**extra}
        if len(owners) > _MOST_WRITTEN:
            sides = (*inputs, *extra), (*outputs,), len(owners)
            planes = {
                slot.name: math.prod(slot.shape) for slot in self.program.slots if not slot.axes
            }
            flat = {
                name: transfers.reshaped(dot, (len(dot), planes[name], dot.shape[-1]))
                for name, dot in dots.items()
                if name in planes
            }
            named = {tangents.dot_of(name): dot for name, dot in (dots | flat).items()}
            self._launch(named, tangents.in_all_directions, *sides)
        elif owners:
            directions = tuple((owner, *extra) for owner in owners)
            named = {tangents.dot_of(n, i): dots[n][i] for n in dots for i in range(len(owners))}
            self._launch(named, tangents.tangent, directions, (*outputs,))

        blocks, first = {}, 0
        for name, shape in inputs.items():
            for output in outputs:
                part = dots[output][first : first + math.prod(shape)]
                axes = range(len(shape))
                places = [len(outputs[output]) + axis for axis in axes]
                blocks[output, name] = np.moveaxis(
                    transfers.reshaped(part, (*shape, *part.shape[1:])), axes, places
                )
            first += math.prod(shape)
        return blocks

    def _seeded(
        self, outputs: Mapping[str, Shape], inputs: Mapping[str, Shape], owners: list[str]
    ) -> dict[str, Array]:
        """Gives each slot's tangents, with the directions first. Each changes one number."""
        checked, count = self.checked, len(owners)
        dtypes = {s.name: checked.dtype_of(s) for s in self.program.slots}
        shapes = {name: (count, *shape, checked.samples) for name, shape in outputs.items()}
        what, remedy = f"{count:,} directions", "name less in of or wrt, or use eagle.diff.reverse"
        sizes = [(*shape, 2 * dtypes[name].itemsize) for name, shape in shapes.items()]
        require_memory(JACOBIAN, what, sizes, remedy)
        device = None if checked.like is None else checked.device
        dots = {
            name: transfers.zeros(device, shape, dtypes[name]) for name, shape in shapes.items()
        }

        spike, first = np.arange(2 * count + 1) == count, 0
        tables = {slot.name for slot in self.program.slots if slot.axes and slot.role.is_shared}
        for name, shape in inputs.items():
            identity = sliding_window_view(spike.astype(dtypes[name]), count)[count:0:-1]
            seeds = identity[:, first : first + math.prod(shape)].reshape(count, *shape)
            first += math.prod(shape)
            if name not in tables:
                seeds = np.broadcast_to(seeds[..., None], (*seeds.shape, checked.samples))
            if name in dots:
                transfers.assign(dots[name], seeds)
            else:
                dots[name] = seeds
        return dots

    def _launch(
        self,
        dots: Mapping[str, Array],
        derive: Callable[..., Program],
        *sides: Hashable,
        **options: bool,
    ) -> None:
        """Runs a derivative of the program. A sample that haste leaves NaN gets the careful one."""
        deployment = self.deployment
        checked = self.checked._replace(arrays={**self.checked.arrays, **dots})

        def written(is_hasty: bool) -> list[Array]:
            program = deployment.once(
                derive, self.program, self.who, *sides, is_hasty=is_hasty, **options
            )
            run_job(Job.of(deployment.compiled(program, checked), checked), self.step)
            names = (slot.name for slot in program.slots if slot.role.is_written)
            return [dots[name] for name in names if name in dots]

        outputs = written(self.is_hasty)
        if not self.is_hasty:
            return
        hasty, is_lost = [*map(on_host, outputs)], np.zeros(checked.samples, bool)
        for dot in hasty:
            is_lost |= np.isnan(dot).any(axis=(*range(dot.ndim - 1),))
        if is_lost.any():
            hasty = [dot.copy() for dot in hasty]
            for dot, earlier in zip(written(is_hasty=False), hasty, strict=True):
                transfers.assign(dot, np.where(is_lost, on_host(dot), earlier))
