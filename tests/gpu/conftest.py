"""These tests need a real GPU, with CuPy, torch, JAX and Numba built for it."""

import pytest
from libraries import library_models

from hawk_cuda.runtime import driver


@pytest.fixture(autouse=True)
def _places_for_any_device(monkeypatch):
    monkeypatch.setattr(library_models, "PLACES", library_models.PLACES.tolist())


@pytest.fixture(params=["on the GPU", "from the host"])
def loops(request, monkeypatch):
    """Who drives a graph's conditionals. The host does so for a driver before CUDA 12.4."""
    if request.param == "from the host":
        monkeypatch.setattr(driver, "version", lambda: driver.OLDEST)
