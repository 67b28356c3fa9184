"""Each of the rig's own tests gets a fresh model, with device 0's context current."""

import contextlib

import pytest

import rig

if rig.UNAVAILABLE:
    pytest.skip(rig.UNAVAILABLE, allow_module_level=True)

from rig.calls import DriverError, current, retain

#: How the model reports what CUDA leaves undefined.
UNDEFINED = "LAUNCH_FAILED", "LAUNCH_TIMEOUT"

# At collection, so before any test: what tests find then depends neither on their order nor on a
# real driver, which would keep the stand-in out once it had been loaded.
rig.install(devices=0)


@pytest.fixture
def driver():
    model = rig.install(devices=2)
    with current(retain(0)):
        yield model
    rig.install(devices=0)
    model.check()


@pytest.fixture
def violation(driver):
    """The block must fail with this status, and be recorded as breaking a rule for this reason."""

    @contextlib.contextmanager
    def expect(status: str, reason: str = ""):
        if rig.IS_REAL and status in UNDEFINED:
            pytest.skip("a GPU may do anything here")
        with pytest.raises(DriverError, match=f"^CUDA_ERROR_{status}$"):
            yield
        if rig.IS_REAL:
            return
        with pytest.raises(AssertionError, match=f"{status}.*{reason}"):
            driver.check()

    return expect
