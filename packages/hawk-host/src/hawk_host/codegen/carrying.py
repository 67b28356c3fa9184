"""Moves the arrays that live across a refilled loop, so that each follows its sample.

In the lanes, an array is interleaved as any other. In a queue each vector of samples has a block of
its own, interleaved likewise, in which the code before or after the loop works directly.
"""

from collections.abc import Iterable

from hawk.codegen import CarriedArray, carried_arrays
from hawk_host.codegen.emitter import Emitter, Interleaved


class CarriedArrays:
    """The places of those arrays: in the lanes, and in two queues of so many samples."""

    def __init__(self, emitter: Emitter, waiting: int, finished: int) -> None:
        self.emitter, self.out, self.shape = emitter, emitter.out, emitter.shape
        arrays = carried_arrays(emitter.analysis)
        self.lanes = self._reserve(arrays, self.shape.lanes)
        self.waiting = self._reserve((one for one in arrays if one.enters), waiting)
        self.finished = self._reserve((one for one in arrays if one.leaves), finished)

    def _reserve(self, arrays: Iterable[CarriedArray], samples: int) -> dict[CarriedArray, str]:
        reserve = self.emitter.module.reserve
        return {
            one: self.out.at("%state", reserve(object(), samples * _bytes(one))) for one in arrays
        }

    def use_lanes(self, emitter: Emitter) -> None:
        """Has an emitter work in the lanes."""
        places = self.lanes.items()
        emitter.carried = {one.life.array: Interleaved(at, self.shape.lanes) for one, at in places}

    def use_queue(self, emitter: Emitter, queue: dict[CarriedArray, str], entry: str) -> None:
        """Has an emitter of one vector work in a queue, on the vector that begins at `entry`."""
        emitter.carried = {one.life.array: self._in_queue(one, queue, entry) for one in queue}

    def take(self, lane: str, entry: str) -> None:
        """Gives a lane the arrays of an entry of the waiting queue."""
        for one in self.waiting:
            self._copy(one, self._in_queue(one, self.waiting, entry), self._in_lane(one, lane))

    def give(self, lane: str, entry: str) -> None:
        """Gives a lane's arrays to an entry of the finished queue."""
        for one in self.finished:
            self._copy(one, self._in_lane(one, lane), self._in_queue(one, self.finished, entry))

    def move(self, source: str, lane: str) -> None:
        """Gives a lane the arrays of another."""
        if self.lanes:
            with self.out.when(self.out.op("icmp ne", source, lane)):
                for one in self.lanes:
                    self._copy(one, self._in_lane(one, source), self._in_lane(one, lane))

    def _in_lane(self, one: CarriedArray, lane: str) -> Interleaved:
        return Interleaved(self.out.at(self.lanes[one], lane, _item(one)), self.shape.lanes)

    def _in_queue(
        self, one: CarriedArray, queue: dict[CarriedArray, str], entry: str
    ) -> Interleaved:
        out, width = self.out, self.shape.width
        block = out.op("mul", out.op("and", entry, -width), one.life.array.size)
        first = out.op("add", block, out.op("and", entry, width - 1))
        return Interleaved(out.at(queue[one], first, _item(one)), width)

    def _copy(self, one: CarriedArray, source: Interleaved, target: Interleaved) -> None:
        out, item = self.out, _item(one)
        with out.counting(str(one.life.array.size), 1) as i:
            here, there = (
                out.at(at, out.op("mul", i, step), item) for at, step in (source, target)
            )
            out.store(item, out.load(item, here), there)


def _item(one: CarriedArray) -> str:
    """An LLVM type as wide as an item."""
    return f"i{8 * one.life.item_bytes}"


def _bytes(one: CarriedArray) -> int:
    return one.life.array.size * one.life.item_bytes
