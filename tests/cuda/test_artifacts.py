"""A machine with no GPU, driver or bindings builds an artifact, and one with a GPU runs it."""

import numpy as np
import pytest

import eagle
import hawk
from hawk_cuda.codegen import ptx

BUILD = """
import sys
sys.modules["cuda"] = sys.modules["cupy"] = None  # to import either is now an error

import eagle, hawk
from hawk.testing import kernels

fall = hawk.kernel(kernels.fall)
plan = eagle.deploy(fall, targets=("cuda",))
hawk.artifact.build(fall, "shipped", targets=("cuda",))
try:
    plan.run([0.0], 0.1)
except hawk.HawkError as error:
    print(error)
"""


def test_an_artifact_from_a_machine_with_no_gpu_runs_with_no_compiling(
    driver, run_script, tmp_path, monkeypatch
):
    from rig.arrays import to_device

    refusal = run_script(BUILD, HAWK_CACHE_DIR=str(tmp_path / "theirs"))
    assert "'cuda' is unavailable" in refusal and "pip install" in refusal
    binaries = [path.read_bytes() for path in (tmp_path / "shipped").glob("*.hawk-bin")]
    assert len(binaries) == 4 and all(b".entry kernel" in binary for binary in binaries)

    monkeypatch.setenv("HAWK_CACHE_DIR", str(tmp_path / "ours"))
    monkeypatch.setattr(ptx, "translate", lambda text: pytest.fail("the artifact lacks a kernel"))
    fall = hawk.load(tmp_path / "shipped", "fall")
    for dtype in (np.float64, np.float32):
        drag = np.geomspace(1e-4, 1e-2, 70, dtype=dtype)
        planes = [drag, np.full((2, 70), 300, dtype), np.full((2, 70), 20, dtype)]
        far, near = (
            eagle.simulate(fall, drag, 0.5, r, v, max_steps=99)
            for drag, r, v in (map(to_device, planes), planes)
        )
        assert far.r.get().tobytes() == near.r.tobytes()
        assert np.array_equal(far.sample_steps.get(), near.sample_steps)
        drag, r, v = map(to_device, planes)
        fall(drag, 0.5, r, v, to_device(np.zeros(70, bool)))
        assert r.get().tobytes() == fall(planes[0], 0.5, *planes[1:])["r"].tobytes()
    assert all(any(text.encode() in binary for binary in binaries) for text in driver.ptx)
