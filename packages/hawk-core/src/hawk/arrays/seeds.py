"""Reads what NumPy's users have as a seed: a generator, a seed sequence, or any uint64."""

from typing import Any

import numpy as np

_HALF = 2**63


def seed_of(value: Any) -> Any:
    """Gives the int64 that has a seed's bits. Anything else stays as it is."""
    if type(value).__module__.startswith("numpy.random"):  # which is slow to import
        if isinstance(value, np.random.Generator):
            value = value.integers(2**64, dtype=np.uint64)
        elif isinstance(value, np.random.SeedSequence):
            value = value.generate_state(1, np.uint64)[0]
    if type(value) is np.uint64 or (
        type(value) is np.ndarray and value.dtype == np.uint64 and not value.ndim
    ):
        value = int(value)
    return value - 2 * _HALF if type(value) is int and _HALF <= value < 2 * _HALF else value
