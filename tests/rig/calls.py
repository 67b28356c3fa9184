"""Calling the bindings as a library of someone else's would."""

import contextlib
from collections.abc import Iterator

import pytest
from cuda.bindings import driver as cu


class DriverError(RuntimeError):
    """The message is the name of the status."""


def checked(returned: tuple):
    """What a call of the bindings gave after its status: nothing, one value, or a list."""
    status, *values = returned
    if status != cu.CUresult.CUDA_SUCCESS:
        raise DriverError(status.name)
    return values[0] if len(values) == 1 else values or None


def retain(device: int) -> int:
    """The device's primary context. As in the runtime API, it is never released."""
    checked(cu.cuInit(0))
    if device >= checked(cu.cuDeviceGetCount()):
        pytest.skip("it needs a second GPU")
    return int(checked(cu.cuDevicePrimaryCtxRetain(checked(cu.cuDeviceGet(device)))))


@contextlib.contextmanager
def current(context: int) -> Iterator[None]:
    checked(cu.cuCtxPushCurrent(context))
    try:
        yield
    finally:
        checked(cu.cuCtxPopCurrent())
