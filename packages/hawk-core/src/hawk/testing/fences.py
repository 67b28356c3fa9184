"""Copies an array to where a backend runs, strides and all, amid bytes that must not change."""

import numpy as np
from numpy.lib.array_utils import byte_bounds

from hawk.arrays import address, on_host
from hawk.backend import Device
from hawk.ir import Array

_MARGIN, _PAINT = 64, 0xA5


class Fenced:
    """A copy of `like` on a device, or in main memory, with marked bytes around its items."""

    def __init__(self, device: Device | None, like: Array) -> None:
        start = address(like)
        low, high = byte_bounds(like) if like.size else (start, start)
        self._like, self._offset = like, _MARGIN + low % 8 + start - low
        self._block: Array = np.full(high - low + 2 * _MARGIN + 8, _PAINT, np.uint8)
        bits = np.dtype(f"u{like.itemsize}")  # a bool's byte may be any number
        self._within(self._block).view(bits)[...] = like.view(bits)
        #: The copy.
        self.array = self._within(self._block)
        if device:
            block = device.empty(self._block.shape, self._block.dtype)
            device.upload(block, self._block)
            self._block, start = block, address(block) + self._offset
            self.array = block.at(
                start, like.shape, like.dtype, like.strides, device=device, keeper=block
            )

    def _within(self, block: Array) -> Array:
        like = self._like
        return np.ndarray(like.shape, like.dtype, block, self._offset, like.strides)

    def is_intact(self) -> bool:
        """Whether all the bytes around and between the items are as they were."""
        block = on_host(self._block).copy()
        size = self._like.itemsize
        self._within(block).view(f"u{size}")[...] = int.from_bytes(bytes([_PAINT] * size))
        return bool((block == _PAINT).all())
