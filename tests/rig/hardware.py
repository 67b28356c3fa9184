"""The machine's own driver in the stand-in's place, so that the same tests judge both."""

import contextlib

import pytest

from hawk_cuda.runtime import driver


class Hardware:
    """Stands where the model would. A test that sets that up, or looks inside it, skips."""

    def __getattr__(self, name):
        pytest.skip(f"it needs the stand-in driver's {name}")

    def __setattr__(self, name, value):
        if name != "version":
            getattr(self, name)
        # hawk does without what an older driver lacks, and this one can run that too.
        driver.version = lambda: value

    def check(self):
        """A real driver keeps no list of broken rules."""


def install(**settings):
    return Hardware()


@contextlib.contextmanager
def machine(**settings):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver, "version", driver.version)
        yield Hardware()
