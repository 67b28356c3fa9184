"""How a table or a series is described to native code: as a few 64-bit words."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from hawk.ir.nodes import Slot
from hawk.ir.types import Array

_Word = TypeVar("_Word")


class Layout(NamedTuple, Generic[_Word]):
    """The words, or whatever stands for each in generated code."""

    address: _Word
    lengths: Sequence[_Word]
    #: In bytes: of the axes, of the slot's shape, and for a series of the samples.
    strides: Sequence[_Word]

    @classmethod
    def of(cls, slot: Slot, words: Sequence[_Word]) -> "Layout[_Word]":
        return cls(words[0], words[1 : 1 + slot.axes], words[1 + slot.axes :])


def word_count(slot: Slot) -> int:
    return 1 + 2 * slot.axes + len(slot.shape) + (not slot.role.is_shared)


def words(slot: Slot, array: Array, address: int, spare: int) -> list[int]:
    """`spare` is the address of eight zero bytes, which stand in for an empty array's items."""
    if not array.size:
        return [spare, *array.shape[: slot.axes], *[0] * array.ndim]
    return [address, *array.shape[: slot.axes], *array.strides]


def position(slot: Slot, component: int) -> list[int]:
    """A component's index along each axis of the slot's shape."""
    return [int(index) for index in np.unravel_index(component, slot.shape)]
