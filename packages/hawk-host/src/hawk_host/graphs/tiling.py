"""Groups the launches that may share a sweep, so that what they pass on crosses memory once.

A sweep takes each tile of samples through all its launches before the next tile. That gives the
bits of separate launches as long as no sample touches the bytes of another.
"""

from collections.abc import Sequence
from typing import NamedTuple

from numpy.lib.array_utils import byte_bounds

from hawk.backend.commands import Launch
from hawk.codegen import Jump, Pass, Step
from hawk_host.runtime.executable import HostExecutable
from hawk_host.runtime.kernels import BoundKernel

# Beyond this many rows a tile would leave the second-level cache, and comparing them is slow.
_MOST_ROWS = 128


class _Row(NamedTuple):
    """The bytes that a row spans, its stride, and the size of an element.

    Of a table or a series, any sample may touch any byte. Its size is 0.
    """

    start: int
    end: int
    stride: int
    size: int

    def may_overlap(self, other: "_Row") -> bool:
        if self.end <= other.start or other.end <= self.start:
            return False
        if self.stride == 0 or self.stride != other.stride:
            return True
        # Rows that interleave, as the columns of an (n, 3) array do.
        period = abs(self.stride)
        return not self.size <= (other.start - self.start) % period <= period - other.size


class Group:
    """Consecutive launches that share a sweep."""

    def __init__(self) -> None:
        self.launches: list[Launch] = []
        self.kernels: list[BoundKernel] = []
        self._is_written: dict[_Row, bool] = {}

    def take(self, launch: Launch, kernel: BoundKernel) -> bool:
        """Adds the next launch, unless a result or an error could show that."""
        rows = _rows(kernel)
        if self.launches and not self._admits(launch, kernel, rows):
            return False
        self.launches.append(launch)
        self.kernels.append(kernel)
        self._is_written |= {row: w or self._is_written.get(row, False) for row, w in rows.items()}
        return True

    def _admits(self, launch: Launch, kernel: BoundKernel, rows: dict[_Row, bool]) -> bool:
        latest = self.kernels[-1]
        if launch.limit is not None or self.launches[0].limit is not None:
            return False
        # After a fault nothing later may have run, and refilled lanes finish out of order.
        if latest.compiled.may_fault or any(m.compiled.dispatch.refills for m in (latest, kernel)):
            return False
        if kernel.arguments.samples != latest.arguments.samples:
            return False
        return len(self._is_written) + len(rows) <= _MOST_ROWS and not any(
            (writes or other_writes) and row.may_overlap(other) and (row != other or not row.size)
            for row, writes in rows.items()
            for other, other_writes in self._is_written.items()
        )


def grouped(steps: Sequence[Step]) -> dict[int, Group | None]:
    """The steps that begin an instruction, by index. A launch begins its group."""
    targets = {step.target for step in steps if isinstance(step, Jump | Pass)}
    starts: dict[int, Group | None] = {}
    group = None
    for i, step in enumerate(steps):
        if not isinstance(step, Launch):
            starts[i] = group = None
            continue
        assert isinstance(step.executable, HostExecutable)
        kernel = step.executable.kernel.bind(step.arguments)
        if group is None or i in targets or not group.take(step, kernel):
            starts[i] = group = Group()
            group.take(step, kernel)
    return starts


def _rows(kernel: BoundKernel) -> dict[_Row, bool]:
    """Whether each row of its planes is written. The written ones come last, and so prevail."""
    rows, reads = {}, kernel.compiled.dispatch.reads
    for i, place in enumerate(kernel.places):
        if place.size:
            reach = place.stride * max(kernel.arguments.samples - 1, 0)
            start, end = place.address + min(reach, 0), place.address + max(reach, 0) + place.size
            rows[_Row(start, end, place.stride, place.size)] = i >= reads
    for name in kernel.layouts:
        table = _Row(*byte_bounds(kernel.arguments.arrays[name]), 0, 0)
        rows[table] = kernel.compiled.slots[name].role.is_written
    return rows
