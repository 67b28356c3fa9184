"""Lays a sample's scratch arrays out in one block, in which the dead make room for the living."""

import bisect
import heapq
from collections.abc import Iterable

from hawk.ir import Scratch
from hawk.ir.lifetimes import Life

_ALIGNMENT = 8


def room_of(life: Life) -> int:
    """The bytes that one sample's array takes."""
    return -(-life.array.size * life.item_bytes // _ALIGNMENT) * _ALIGNMENT


class Storage:
    """The `offsets` of some arrays in a block of `size` bytes. Each array has one life."""

    def __init__(self, lives: Iterable[Life]) -> None:
        self.offsets: dict[Scratch, int] = {}
        self.size = 0
        #: The start and the end of each gap below `_top`, in order. No two touch.
        self._gaps: list[tuple[int, int]] = []
        self._top = 0
        held: list[tuple[int, int, int]] = []
        # Of those that begin together, the longest lives go lowest, and leave one gap above them.
        for life in sorted(lives, key=lambda life: (life.span.start, -life.span.stop)):
            while held and held[0][0] <= life.span.start:
                self._free(*heapq.heappop(held)[1:])
            start = self.offsets[life.array] = self._take(room_of(life))
            heapq.heappush(held, (life.span.stop, start, start + room_of(life)))

    def _take(self, room: int) -> int:
        """Takes the start of the smallest gap that is large enough, or else room at the top."""
        fitting = [(end - start, i) for i, (start, end) in enumerate(self._gaps)]
        if best := min((pair for pair in fitting if pair[0] >= room), default=None):
            start, end = self._gaps.pop(best[1])
            if start + room < end:
                self._gaps.insert(best[1], (start + room, end))
            return start
        self._top += room
        self.size = max(self.size, self._top)
        return self._top - room

    def _free(self, start: int, end: int) -> None:
        gaps, place = self._gaps, bisect.bisect(self._gaps, (start, end))
        if place < len(gaps) and gaps[place][0] == end:
            end = gaps.pop(place)[1]
        if place and gaps[place - 1][1] == start:
            place -= 1
            start = gaps.pop(place)[0]
        if end == self._top:
            self._top = start
        else:
            gaps.insert(place, (start, end))
