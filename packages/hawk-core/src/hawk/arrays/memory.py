"""Exact questions about the bytes that strided arrays cover."""

from typing import Any

import numpy as np

from hawk.backend.device import address, device_of, layout_of
from hawk.ir import Array

# The exact answer is NP-complete. Only contrived strides need more work than this.
# NumPy takes any number here, though its stubs allow only 0 and -1.
_MAX_WORK: Any = 1_000_000


def overlap(a: Array, b: Array) -> bool:
    """Whether two arrays share a byte."""
    try:
        return device_of(a) is device_of(b) and np.shares_memory(
            layout_of(a), layout_of(b), max_work=_MAX_WORK
        )
    except np.exceptions.TooHardError:
        return True


def overlaps_itself(array: Array) -> bool:
    """Whether two elements of an array share a byte."""
    if array.flags.forc or not array.size:
        return False
    # Strides are even, so if any two slices overlap then the first overlaps a later one.
    return overlap(array[:1], array[1:]) or (array.ndim > 1 and overlaps_itself(array[0]))


def same_view(a: Array, b: Array) -> bool:
    """Whether each element of one array is the same element of the other."""
    if (a.shape, a.dtype, address(a)) != (b.shape, b.dtype, address(b)):
        return False
    return all(n == 1 or s == t for n, s, t in zip(a.shape, a.strides, b.strides, strict=True))
