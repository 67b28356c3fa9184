"""Launches and compiles leave nothing behind. `HAWK_TEST_LEAKS=full` makes the `FULL` counts."""

import gc
import json
import linecache
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

import hawk

FULL = {"launches": 100_000, "compiles": 1000}
IS_FULL = os.environ.get("HAWK_TEST_LEAKS") == "full"


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it reads /proc and glibc's heap")
@pytest.mark.parametrize(
    ("what", "times", "ways"),
    [
        ("launches", 100_000, "call launch graph"),
        ("launches", 1000, "run bind workers rebind opaque node simulate fault solve"),
        ("launches", 300, "reverse"),
        ("compiles", 120, "compile"),
    ],
)
@pytest.mark.slow
def test_the_process_gains_nothing(what, times, ways):
    times = FULL[what] if IS_FULL else times
    command = [sys.executable, Path(__file__).with_name("leaks.py"), what, str(times)]
    environment = {**os.environ, "HAWK_NUM_THREADS": "2"}
    gains = json.loads(subprocess.check_output([*command, *ways.split()], env=environment))
    assert [*gains] == ways.split()
    for way, gain in gains.items():
        assert gain["threads"] <= 0 and gain["files"] <= 0 and gain["code"] <= 0, (way, gain)
        # Room for the tables and free lists of Python and the allocator, whatever the count.
        assert gain["objects"] < 100 and gain["heap"] < 100_000, (way, gain)
        assert gain["mappings"] < 8 and gain["resident"] < 4_000_000, (way, gain)


def test_a_kernels_text_lasts_as_long_as_what_may_quote_it():
    def make_others(name):  # more than the front end remembers
        for i in range(40):
            hawk.kernel(f"def {name}(x: Scalar): return x + {i}")
        gc.collect()

    def is_kept():
        return any("x > 0.8125" in "".join(entry[2]) for entry in texts())

    def texts():
        return [entry for file, entry in linecache.cache.items() if file.startswith("<kernel")]

    derived = hawk.diff.jvp(hawk.kernel("def f(x: Scalar):\n assert x > 0.8125\n return x * x"))
    make_others("first")
    with pytest.raises(hawk.Fault, match=r"assert x > 0\.8125"):
        derived(x=[0.0], dot_x=[1.0])
    assert is_kept()
    del derived
    make_others("second")
    assert not is_kept()
