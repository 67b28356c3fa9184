"""`driver` gives a test a fresh pretended machine with two GPUs, and `cp` a CuPy for it."""

import sys

import pytest


@pytest.fixture
def driver():
    """The rig's model, whose fields a test may change. It must have seen no rule broken."""
    import rig  # needs the CUDA bindings, which test_ptx.py runs without

    if rig.UNAVAILABLE:
        pytest.skip(rig.UNAVAILABLE)
    with rig.machine(devices=2) as model:
        yield model


@pytest.fixture
def cp(driver, monkeypatch):
    """The stand-in for CuPy, imported under CuPy's name."""
    from rig import cupy

    cupy.reset()
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    return cupy


@pytest.fixture
def violations(driver):
    """Gives the rules that have been broken so far, for a test that means to break some."""

    def taken():
        broken, driver.violations = driver.violations, []
        return broken

    return taken
