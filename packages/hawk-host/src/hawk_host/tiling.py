"""Which launches may share a sweep, so that what they pass on crosses memory once.

A sweep takes each tile of samples through all its launches before the next tile. That gives the
bits of separate launches as long as no sample touches the bytes of another.
"""

from collections.abc import Sequence

from hawk.backend.commands import Jump, Launch, Pass, Step
from hawk_host.executable import HostExecutable
from hawk_host.sweep import Member

# Beyond this many rows a tile would leave the cache, and comparing them would slow the build.
_MOST_ROWS = 64

_Row = tuple[int, int, int]  # its address, its stride and the size of an element


def grouped(steps: Sequence[Step]) -> dict[int, "Group | None"]:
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
        if group is None or i in targets or not group.admits(member):
            starts[i] = group = Group(member.arguments.samples)
        group.add(step, member)
    return starts


class Group:
    """Consecutive launches that share a sweep."""

    def __init__(self, samples: int) -> None:
        self.samples = samples
        self.launches: list[Launch] = []
        self.members: list[Member] = []
        self._written: dict[_Row, bool] = {}

    def add(self, launch: Launch, member: Member) -> None:
        self.launches.append(launch)
        self.members.append(member)
        for row, writes in _rows(member).items():
            self._written[row] = writes or self._written.get(row, False)

    def admits(self, member: Member) -> bool:
        """Whether the next launch can join with no result or error showing it."""
        latest, rows = self.members[-1].executable, _rows(member)
        # After a fault nothing later may have run, and refilled lanes finish out of order.
        if latest.may_fault or latest.job.refills or member.executable.job.refills:
            return False
        if member.arguments.samples != self.samples or len(self._written | rows) > _MOST_ROWS:
            return False
        for row, writes in rows.items():
            for other, other_writes in self._written.items():
                if (writes or other_writes) and row != other and self._may_overlap(row, other):
                    return False
        return True

    def _may_overlap(self, a: _Row, b: _Row) -> bool:
        (a_start, a_end), (b_start, b_end) = self._extent(a), self._extent(b)
        if a_end <= b_start or b_end <= a_start:
            return False
        (_, stride, a_size), (_, b_stride, b_size) = a, b
        if stride == 0 or stride != b_stride:
            return True
        # Rows that interleave, as the columns of an (n, 3) array do.
        return not a_size <= (b_start - a_start) % abs(stride) <= abs(stride) - b_size

    def _extent(self, row: _Row) -> tuple[int, int]:
        address, stride, size = row
        last = address + stride * max(self.samples - 1, 0)
        return min(address, last), max(address, last) + size


def _rows(member: Member) -> dict[_Row, bool]:
    """Whether each row of its planes is written. The written ones come last, and so prevail."""
    reads = member.executable.job.reads
    return {
        (place.address, place.stride, place.size): i >= reads
        for i, place in enumerate(member.places)
        if place.size
    }
