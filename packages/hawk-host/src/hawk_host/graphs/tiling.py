"""Which launches may share a sweep, so that what they pass on crosses memory once.

A sweep takes each tile of samples through all its launches before the next tile. That gives the
bits of separate launches as long as no sample touches the bytes of another.
"""

from collections.abc import Sequence
from typing import NamedTuple

from numpy.lib.array_utils import byte_bounds

from hawk.backend.commands import Jump, Launch, Pass, Step
from hawk_host.runtime.executable import HostExecutable
from hawk_host.runtime.sweep import Member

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
        self.members: list[Member] = []
        self._is_written: dict[_Row, bool] = {}

    def take(self, launch: Launch, member: Member) -> bool:
        """Add the next launch, unless a result or an error could show that."""
        rows = _rows(member)
        is_limited = any(one.limit is not None for one in (launch, *self.launches[:1]))
        if self.members and (is_limited or not self._admits(member, rows)):
            return False
        self.launches.append(launch)
        self.members.append(member)
        self._is_written |= {row: w or self._is_written.get(row, False) for row, w in rows.items()}
        return True

    def _admits(self, member: Member, rows: dict[_Row, bool]) -> bool:
        latest = self.members[-1]
        # After a fault nothing later may have run, and refilled lanes finish out of order.
        if latest.executable.may_fault or any(m.executable.job.refills for m in (latest, member)):
            return False
        if member.arguments.samples != latest.arguments.samples:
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
        member = step.executable.member(step.arguments)
        if group is None or i in targets or not group.take(step, member):
            starts[i] = group = Group()
            group.take(step, member)
    return starts


def _rows(member: Member) -> dict[_Row, bool]:
    """Whether each row of its planes is written. The written ones come last, and so prevail."""
    rows, reads = {}, member.executable.job.reads
    for i, place in enumerate(member.places):
        if place.size:
            reach = place.stride * max(member.arguments.samples - 1, 0)
            start, end = place.address + min(reach, 0), place.address + max(reach, 0) + place.size
            rows[_Row(start, end, place.stride, place.size)] = i >= reads
    for name in member.layouts:
        table = _Row(*byte_bounds(member.arguments.arrays[name]), 0, 0)
        rows[table] = member.executable.slots[name].role.is_written
    return rows
