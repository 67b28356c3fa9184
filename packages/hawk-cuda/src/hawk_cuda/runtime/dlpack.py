"""Reads and writes DLPack's capsules in place."""

import ctypes
from typing import Any, NamedTuple

import numpy as np

from hawk.ir import Array

#: Its number for a GPU's memory.
CUDA = 2
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_NAME, _VERSIONED = b"dltensor", b"dltensor_versioned"
_READ_ONLY, _COPIED = 1, 2

_TAKES = ctypes.py_object, ctypes.c_char_p
_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, *_TAKES)(("PyCapsule_GetPointer", ctypes.pythonapi))
_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, *_TAKES)(("PyCapsule_IsValid", ctypes.pythonapi))


class _Tensor(ctypes.Structure):
    """DLPack's `DLTensor`."""

    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    """DLPack's `DLManagedTensorVersioned`."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


class Description(NamedTuple):
    """Where an array's elements lie. `strides` are in bytes, or None for C's order."""

    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    strides: tuple[int, ...] | None
    read_only: bool


def capsule_of(array: Any, stream: int) -> object:
    """Exports an array: in version 1 if it can, since only that can say that it is read-only."""
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        return array.__dlpack__(stream=stream)


def _opened(capsule: object) -> tuple[_Tensor, int]:
    """A capsule's tensor, and its flags."""
    if not _is_named(capsule, _VERSIONED):
        return _Tensor.from_address(_contents(capsule, _NAME)), 0
    versioned = _Versioned.from_address(_contents(capsule, _VERSIONED))
    if versioned.major != 1:
        raise BufferError(f"it speaks DLPack {versioned.major}, and we speak 1")
    return versioned.tensor, versioned.flags


def read(capsule: object) -> Description:
    """Describes a capsule's array. The capsule stays unconsumed, so it still frees that array."""
    tensor, flags = _opened(capsule)
    if tensor.code not in _KINDS or tensor.lanes != 1:
        raise TypeError(f"NumPy has no type for its elements (DLPack's code {tensor.code})")
    dtype = np.dtype(f"{_KINDS[tensor.code]}{tensor.bits // 8}")
    axes = range(tensor.ndim)
    strides = tuple(tensor.strides[i] * dtype.itemsize for i in axes) if tensor.strides else None
    shape = tuple(tensor.shape[i] for i in axes)
    # What is written to a copy would be lost.
    read_only = bool(flags & (_READ_ONLY | _COPIED))
    return Description(tensor.data + tensor.byte_offset, shape, dtype, strides, read_only)


def write(layout: Array, device: int) -> object:
    """Exports an array on a GPU. NumPy makes the capsule, which keeps `layout` alive."""
    capsule = layout.__dlpack__()
    tensor, _ = _opened(capsule)
    tensor.device_type, tensor.device_id = CUDA, device
    if not layout.size:
        tensor.data = 0
    return capsule
