"""`backend` runs a test on the host, the interpreter and the rig's GPU.

eagle and the rig are imported on use, since a package that is tested alone may lack them.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest


class Backend(NamedTuple):
    """`array` puts a copy where the backend binds it, and `get` brings one back."""

    target: str
    array: Callable
    get: Callable

    def deploy(self, kernels, **options):
        import eagle

        return eagle.deploy(kernels, targets=(self.target,), **options)

    def run(self, kernel, /, *args, **named):
        return self.deploy(kernel).run(*args, **named)

    def simulate(self, kernels, /, *args, **named):
        import eagle

        return eagle.simulate(self.deploy(kernels), *args, **named)


@pytest.fixture(params=["host", "numpy", "cuda"])
def backend(request, monkeypatch):
    if request.param != "cuda":
        yield Backend(request.param, np.array, np.array)
        return
    import rig

    if rig.UNAVAILABLE:
        pytest.skip(rig.UNAVAILABLE)
    with rig.machine(devices=1):
        if rig.IS_REAL:
            import cupy
        else:
            from rig import cupy

            cupy.reset()
            monkeypatch.setitem(sys.modules, "cupy", cupy)
        yield Backend("cuda", cupy.asarray, cupy.asnumpy)
