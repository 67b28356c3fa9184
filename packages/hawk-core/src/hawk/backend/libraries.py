"""What an array library tells a backend about its arrays, streams, captures and graphs."""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np


class ArrayLibrary(NamedTuple):
    """Describes an array library. A plugin's hook `hawk_array_libraries()` returns these.

    None of the functions is called unless the user has imported `module`, and none may start a
    device that the library has not started. Streams and graphs are the driver's handles, as
    integers, and a device is its number. The last six fields hold on any device.

    Attributes:
        module: The module that defines its arrays, or a package around that.
        device: The `Backend.device` on which it speaks.
        empty: `empty(shape, dtype, device)` makes one of its arrays, for a result, or raises
            `MemoryError`.
        stream: Gives the stream to which this thread's work on a device now goes, where 0 is the
            default stream. If it gives None, each of its arrays is asked, by the array interface
            or DLPack.
        is_capturing: Says whether this thread is capturing on a device, where the driver cannot
            tell from `stream`.
        recording: `recording(stream, device)` is a context in which its work goes to a stream. A
            capture has begun there, and ends after it. The graph keeps alive what it gives, such
            as a pool for temporary arrays, or the code of the kernels that were captured.
        graph: Gives the graph behind an object, or None if that is no captured graph of its own.
            The graph must last as long as the object.
        refusal: Says why one of its arrays cannot be used as plain memory and what to do, or
            gives None if it can.
        plain: Gives what to read in place of an array or a value that it has not refused. An
            array's memory must stay the same.
        inner_axes: Gives how many of an array's last axes lie within one of its elements, as
            those of a vector do.
        written: Is told of each array that a run has written in place.
        place: Gives something quick to get that changes when an array comes to lie in other
            memory, or None if that one cannot. Without this, each launch of a bound kernel reads
            the array again.
        complex: `complex(real, imag)` gives the complex array of two of its own, for a result.

    Examples:
        >>> library = ArrayLibrary("flame", "cuda", stream=lambda device: 0)
        >>> library.is_imported
        False
    """

    module: str
    device: str
    empty: Callable[[Sequence[int], np.dtype[Any], int], object] | None = None
    stream: Callable[[int], int | None] = lambda device: None
    is_capturing: Callable[[int], bool] = lambda device: False
    recording: Callable[[int, int], AbstractContextManager[object]] = lambda *_: nullcontext()
    graph: Callable[[Any], int | None] = lambda captured: None
    refusal: Callable[[Any], str | None] = lambda array: None
    plain: Callable[[Any], object] = lambda array: array
    inner_axes: Callable[[Any], int] = lambda array: 0
    written: Callable[[Any], object] | None = None
    place: Callable[[Any], object] | None = None
    complex: Callable[[Any, Any], object] | None = None

    @property
    def is_imported(self) -> bool:
        """Whether the user has imported the library."""
        return self.module in sys.modules

    def owns(self, array: object) -> bool:
        """Tells whether an array is this library's.

        Args:
            array: Any object.

        Returns:
            Whether its class, or a base of that, is defined inside `module`.

        Examples:
            >>> ArrayLibrary("numpy", "cpu").owns(np.zeros(3))
            True
        """
        homes = (f"{kind.__module__}." for kind in type(array).__mro__)
        return any(home.startswith(f"{self.module}.") for home in homes)
