"""Memory apart from the host's, and arrays in it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
from numpy.lib.array_utils import byte_bounds

from hawk.errors import BadType
from hawk.ir import Array

if TYPE_CHECKING:
    # Whatever asks only where elements lie takes either kind of array.
    _Strided = np.ndarray[Any, np.dtype[Any]]
else:
    _Strided = object

_FACTS = "shape", "dtype", "strides", "ndim", "size", "itemsize", "nbytes", "flags"
_VIEWS = np.broadcast_to, np.moveaxis
# NumPy takes a null pointer, which an empty array may have, as a request to allocate.
_NOT_NULL = 256


class Device(ABC):
    """One device of a backend that runs off the host. Its `str` names it in errors.

    Attributes:
        backend: The `Backend` that it belongs to.

    >>> import ctypes
    >>> class Mapped(Device):  # its memory is the host's, for the example's sake
    ...     def empty(self, shape, dtype, like=None):
    ...         kept = np.empty(shape, dtype)
    ...         return DeviceArray.at(address(kept), shape, dtype, None, device=self, keeper=kept)
    ...     def upload(self, target, source):
    ...         ctypes.memmove(address(target), address(source), source.nbytes)
    ...     download = upload
    >>> device = Mapped()
    >>> array = device.empty((3,), np.dtype("f8"))
    >>> device.upload(array, np.array([1.0, 2.0, 3.0]))
    >>> array[::-1].get()
    array([3., 2., 1.])
    """

    backend: Any

    @abstractmethod
    def empty(self, shape: Sequence[int], dtype: np.dtype[Any], like: object = None) -> DeviceArray:
        """Allocates an array.

        Args:
            shape: Its shape.
            dtype: The type of its elements.
            like: If a caller will get the array, one that they gave.

        Returns:
            A contiguous array whose elements may hold anything.
        """

    @abstractmethod
    def upload(self, target: DeviceArray, source: Array) -> None:
        """Copies to the device, and waits.

        Args:
            target: A contiguous array on the device.
            source: A contiguous array of as many bytes, in main memory.
        """

    @abstractmethod
    def download(self, target: Array, source: DeviceArray) -> None:
        """Copies from the device, and waits.

        Args:
            target: A contiguous array in main memory.
            source: A contiguous array of as many bytes, on the device.
        """

    def export(self, array: DeviceArray, like: object) -> object:
        """Hands a result to the caller, with no copy.

        Args:
            array: An array from `empty`.
            like: The array that `empty` was given.

        Returns:
            The same memory as the caller's kind of array. By default that is `array` itself.

        >>> class Plain(Device):
        ...     empty = upload = download = None
        >>> array = DeviceArray.at(4096, (3,), np.dtype("f8"), None, device=Plain(), keeper=None)
        >>> Plain().export(array, like=None) is array
        True
        """
        return array


class DeviceArray(_Strided):
    """A strided array on a device. It has NumPy's views and facts, but no access to elements.

    Attributes:
        keeper: What keeps the memory alive.
        source: The other library's array, if this views one.

    Examples:
        >>> array = DeviceArray.at(4096, (2, 3), np.dtype("f8"), None, device=None, keeper=None)
        >>> array[:, 1].shape, array[:, 1].strides
        ((2,), (24,))
    """

    def __init__(
        self, layout: Array, device: Device, keeper: object, source: object = None
    ) -> None:
        #: A NumPy array at the device's addresses. To read it would end the process.
        self._layout = layout
        self._device, self.keeper, self.source = device, keeper, source

    @classmethod
    def at(
        cls,
        address: int,
        shape: Sequence[int],
        dtype: np.dtype[Any],
        strides: Sequence[int] | None,
        *,
        device: Device,
        keeper: object,
        source: object = None,
        read_only: bool = False,
    ) -> Self:
        """Describes some memory on a device, without touching it.

        Args:
            address: Where the first element lies.
            shape: The array's shape.
            dtype: The type of its elements.
            strides: Its strides in bytes, or None for C's order.
            device: The device that holds it.
            keeper: What keeps the memory alive.
            source: The other library's array, if this is to view one.
            read_only: Whether it must not be written.

        Returns:
            The array.

        Examples:
            >>> DeviceArray.at(4096, (2, 3), np.dtype("f8"), None, device=None, keeper=None).strides
            (24, 8)
        """
        interface = {
            "version": 3,
            "data": (address or _NOT_NULL, read_only),
            "shape": tuple(shape),
            "typestr": dtype.str,
            "strides": None if strides is None else tuple(strides),
        }
        layout = np.asarray(SimpleNamespace(__array_interface__=interface, keeper=keeper))
        return cls(layout, device, keeper, source)

    def __getattr__(self, name: str) -> Any:
        if name not in _FACTS:
            raise AttributeError(f"an array on a device has no {name!r}")
        return getattr(self._layout, name)

    def __len__(self) -> int:
        return len(self._layout)

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        if not all(p is None or p is ... or type(p) in (int, np.intp, slice) for p in parts):
            raise BadType(f"{self!r} takes only integers and slices; copy it to the host first")
        # With an ellipsis even one element is a view.
        return viewed(self, self._layout[parts if ... in parts else (*parts, ...)])

    def __array_function__(
        self, function: Callable[..., Any], _: Any, args: Any, named: Any
    ) -> Any:
        if function not in _VIEWS:
            return NotImplemented
        return viewed(self, function(self._layout, *args[1:], **named))

    def __array__(self, *args: object, **named: object) -> NoReturn:
        raise BadType(f"{self!r} is not in main memory; call its get() for a copy that is")

    def get(self) -> Array:
        """Copies the array to main memory.

        Returns:
            A NumPy array with the same elements.

        Examples:
            >>> class Zeros(Device):  # it reads all its memory as zeros
            ...     empty = upload = None
            ...     def download(self, target, source):
            ...         target[:] = 0
            >>> DeviceArray.at(4096, (3,), np.dtype("f8"), None, device=Zeros(), keeper=None).get()
            array([0., 0., 0.])
        """
        return on_host(self)

    def __repr__(self) -> str:
        return f"<array of {self.dtype}, shape {self.shape}, on {self._device}>"

    def __reduce__(self) -> NoReturn:
        raise BadType(f"{self!r} cannot be pickled or copied; send what its get() gives")


def device_of(array: object) -> Device | None:
    """The device that holds one of our arrays, or None for anything else."""
    return array._device if isinstance(array, DeviceArray) else None


def layout_of(array: Array) -> Array:
    """An array with the same addresses, for NumPy to answer questions on. Never read it."""
    return array._layout if isinstance(array, DeviceArray) else array


def address(array: Array) -> int:
    """Where an array's first element lies, in main memory or on its device."""
    return int(layout_of(array).__array_interface__["data"][0])


def viewed(array: Array, layout: Array) -> Array:
    """The view of `array` that lies as `layout`, a view of its own layout, does."""
    if not isinstance(array, DeviceArray):
        return layout
    return type(array)(layout, array._device, array.keeper, array.source)


def on_host(array: Array) -> Array:
    """The array if it is in main memory, and else a copy that is."""
    if not isinstance(array, DeviceArray):
        return array
    if not array.size:
        return np.empty(array.shape, array.dtype)
    low, high = byte_bounds(array._layout)
    span = np.empty(high - low, np.uint8)
    device, keeper, source = array._device, array.keeper, array.source
    whole = array.at(low, span.shape, span.dtype, None, device=device, keeper=keeper, source=source)
    device.download(span, whole)
    return np.ndarray(array.shape, array.dtype, span, address(array) - low, array.strides)


def is_in_main_memory(array: object) -> bool:
    """Whether any library's array lies in main memory."""
    if isinstance(array, np.ndarray | DeviceArray):
        return not isinstance(array, DeviceArray)
    if device := getattr(type(array), "__dlpack_device__", None):
        return bool(device(array)[0] in (1, 3))  # DLPack's CPU, and memory pinned there
    # An object's own `__dir__` may compute, and fail, as that of a pandas column does.
    interfaces = [name for name in object.__dir__(array) if name.endswith("_array_interface__")]
    return all(name == "__array_interface__" for name in interfaces)
