"""A few trials of each subject, the same ones in every run."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import rig

from differential import arrays, graphs, kernels
from differential.search import search

pytestmark = pytest.mark.skipif(bool(rig.UNAVAILABLE), reason=rig.UNAVAILABLE or "")


def counted(subject, count):
    labels = Counter()
    search(subject.trials(), lambda trial: labels.update(trial.check()), count)
    return labels


def test_random_kernels_give_the_same_bits_by_every_route():
    labels = counted(kernels, 160)
    assert labels["plain Python"] > 120
    assert labels.keys() > {"CUDA rig", "simulated", "contracted float32", "with a faulty sample"}
    assert labels.keys() > {"with a derivative that draws", "with an update of a shared item"}


@pytest.mark.parametrize("count", [25, pytest.param(250, marks=pytest.mark.slow)])
def test_random_kernels_with_arrays_mean_what_numpy_does(count):
    labels = counted(arrays, count)
    assert labels["plain Python"] > count * 0.9
    assert labels.keys() > {"rows of up to 64", "rows of more than 64", "with a helper"}
    assert "simulated" in labels and any(label.startswith("host") for label in labels)


def test_random_graphs_do_what_their_nodes_do_one_by_one():
    assert counted(graphs, 120).keys() > {"CUDA rig", "interpreter", "stopped by a fault"}


@pytest.mark.slow
def test_random_views_are_right_and_in_bounds_in_a_long_run_that_can_be_resumed(tmp_path):
    def run(count):
        options = ["views", str(count), "--batch=120", f"--journal={tmp_path}"]
        done = subprocess.run(
            [sys.executable, "-m", "differential", *options],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            cwd=Path(__file__).parent.parent,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    first = run(100)
    assert "CUDA rig" in first and " 0 wrong, crashed or hung" in first
    assert first == "0 so far; seed 1\n" + run(100)
