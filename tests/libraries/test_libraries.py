"""Runs each file `test_with_*.py` in a process of its own.

Warp would load the stand-in CUDA driver of other tests, and JAX's threads would spoil their forks.
"""

import subprocess
import sys
from pathlib import Path

import pytest

# These take up to a minute each. The manual's page on libraries tries them in the quick run.
SLOW = "test_with_dask", "test_with_jax", "test_with_torch"
FILES = [
    pytest.param(path, id=path.stem, marks=[pytest.mark.slow] * (path.stem in SLOW))
    for path in sorted(Path(__file__).parent.glob("test_with_*.py"))
]


@pytest.mark.parametrize("path", FILES)
def test_a_library(path):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
