"""Keeps the words of one task or replay on the device, and their mirror in main memory.

The control words come first, then the counters that the device changes, then the launches' blocks.
"""

from collections.abc import Sequence

import numpy as np

from hawk.arrays import address
from hawk.backend import Arguments, ControlBlock
from hawk.codegen import layout
from hawk.ir import Array, Role
from hawk_cuda.codegen.block import BlockLayout, Control, Header
from hawk_cuda.runtime import driver
from hawk_cuda.runtime.gpu import Gpu
from hawk_cuda.runtime.resources import Stream


class Arena:
    """One allocation for some `counters`, which are int64 arrays, and `block_words` of blocks."""

    def __init__(self, gpu: Gpu, counters: Sequence[Array], block_words: int) -> None:
        self.counters = {id(counter): counter for counter in counters}
        self._head = Control.SIZE + sum(map(len, self.counters.values()))
        self.words = np.zeros(self._head + block_words, np.int64)
        self._memory = gpu.memory(self.words.nbytes, is_private=True)
        self.control, self._end = self._memory.handle, int(Control.SIZE)
        self._shift = self.control - address(self.words)
        self._mirrors = {key: self._take(len(counter)) for key, counter in self.counters.items()}
        self._params: list[tuple[Array, Array]] = []

    def _take(self, count: int) -> Array:
        self._end += count
        return self.words[self._end - count : self._end]

    def address(self, mirror: Array) -> int:
        """Where some of its words lie on the device."""
        return address(mirror) + self._shift

    def counter(self, counter: Array) -> int:
        """Where a counter lies on the device."""
        return self.address(self._mirrors[id(counter)])

    def add_block(self, block_layout: BlockLayout, arguments: Arguments) -> Array:
        """Fills in the next block for a launch, and gives its mirror."""
        block = self._take(block_layout.size)
        block[Header.CONTROL], block[Header.FIRST_SAMPLE] = self.control, arguments.first_sample
        start = self.address(block)
        block[Header.COUNT_AT], spare = start + 8 * Header.COUNT, start + 8 * Header.SPARE
        block[Header.SAMPLES] = block[Header.COUNT] = arguments.samples
        for slot in block_layout.slots:
            array, place = arguments.arrays[slot.name], block_layout.places[slot.name]
            own = block[place.start : place.stop]
            if slot.role is Role.PARAM:
                values = own.view(array.dtype)[:: 8 // array.itemsize]
                self._params.append((values.reshape(slot.shape), array))
            else:
                own[:] = layout.words(slot, array, address(array), spare)
        return block

    def push(self, stream: Stream, *, whole: bool) -> None:
        """Sends the counters, and for a new run, all else too."""
        for key, counter in self.counters.items():
            self._mirrors[key][:] = counter
        if whole:
            self.words[: Control.SIZE] = 0
            self.words[Control.FAULT] = ControlBlock.NO_FAULT
            for mirror, param in self._params:
                mirror[...] = param
        part = self.words if whole else self.words[Control.SIZE : self._head]
        if part.size:
            driver.upload(self.address(part), part, stream.handle)

    def pull(self, stream: Stream, control: ControlBlock) -> None:
        """Fetches the control words and the counters, once the stream is idle."""
        driver.download(self.words[: self._head], self.control, stream.handle)
        control.fault = int(self.words[Control.FAULT])
        for key, counter in self.counters.items():
            counter[:] = self._mirrors[key]

    def cancel(self, stream: Stream) -> None:
        """Sets the cancel flag while a stream runs."""
        side = stream.side.handle
        driver.upload(self.control + 8 * Control.CANCEL, np.ones(1, np.int64), side)
        driver.synchronize(side)

    def progress(self, stream: Stream) -> int:
        """Reads the count of finished samples while a stream runs."""
        done = np.zeros(1, np.int64)
        driver.download(done, self.control + 8 * Control.PROGRESS, stream.side.handle)
        return int(done[0])
