"""Describes an array to native code as a few 64-bit words, and finds an item by those words."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hawk.codegen.function import Function
from hawk.ir import Array, Slot

__all__ = ["Layout", "advanced", "in_bounds", "position", "word_count", "words"]


class Layout(NamedTuple):
    """The LLVM values that hold an array's words."""

    address: str
    lengths: Sequence[str]
    #: In bytes: of the axes, of the slot's shape, and of the samples unless they share the array.
    strides: Sequence[str]

    @classmethod
    def of(cls, slot: Slot, words: Sequence[str]) -> "Layout":
        return cls(words[0], words[1 : 1 + slot.axes], words[1 + slot.axes :])


def word_count(slot: Slot) -> int:
    """How many words describe the array of a slot."""
    strides = slot.axes + len(slot.shape) + (0 if slot.role.is_shared else 1)
    return 1 + slot.axes + strides


def words(slot: Slot, array: Array, address: int, spare: int) -> list[int]:
    """The words that describe an array at `address`.

    `spare` is the address of eight zero bytes, which stand in for an empty array's items.
    """
    if not array.size:
        return [spare, *array.shape[: slot.axes], *[0] * array.ndim]
    return [address, *array.shape[: slot.axes], *array.strides]


def position(slot: Slot, component: int) -> list[int]:
    """A component's index along each axis of the slot's shape."""
    return [int(index) for index in np.unravel_index(component, slot.shape)]


def in_bounds(out: Function, index: str, length: str) -> str:
    """Writes the code that gives an index if it lies below `length`, and else 0."""
    return out.select(out.op("icmp ult", index, length), index, 0)


def advanced(out: Function, address: str, steps: Iterable[tuple[object, str]]) -> str:
    """Writes the code that adds to an address each step's index times its stride."""
    for index, stride in steps:
        address = out.op("add", address, out.op("mul", index, stride))
    return address
