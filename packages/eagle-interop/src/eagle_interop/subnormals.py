"""Carries a thread's floating-point mode into callbacks, whose threads may flush subnormals.

Native kernels set the mode themselves, but NumPy's sums and the compiler's constants follow it.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

_C = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)
_FENV_T = 128  # bytes, and more than any system needs


def current_mode() -> bytes:
    """Reads this thread's floating-point environment."""
    mode = ctypes.create_string_buffer(_FENV_T)
    _C.fegetenv(mode)
    return mode.raw


@contextmanager
def in_mode(mode: bytes) -> Iterator[None]:
    """Gives this thread that environment for the length of a `with` block."""
    before = current_mode()
    _C.fesetenv(mode)
    try:
        yield
    finally:
        _C.fesetenv(before)
