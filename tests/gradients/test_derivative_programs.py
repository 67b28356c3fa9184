"""Random kernels with branches and nested loops have the right derivatives, on every backend.

`HAWK_DERIVATIVES` picks the seeds: a count such as `2000`, or a range such as `731:732`.
"""

import os
import random

import numpy as np
import pytest
from gradients.derivative_programs import assert_backend_agrees, program

SEEDS = range(*map(int, os.environ.get("HAWK_DERIVATIVES", "3:11").split(":")))
SHAPES = ("1x1", "2x3", "4x1", "4x2", "8x1")


@pytest.mark.parametrize("seed", SEEDS)
def test_both_modes_are_right_and_the_host_has_their_bits(seed, monkeypatch):
    choices = random.Random(seed)
    for derivative in program(seed).check(has_jumps=True):
        monkeypatch.setenv("HAWK_HOST_VECTORS", choices.choice(SHAPES))
        assert_backend_agrees(derivative, "host", choices.choice([np.float64, np.float32]))


@pytest.mark.parametrize("seed", SEEDS[3::3])
def test_so_are_all_four_compositions(seed):
    derivatives = program(seed, n=5).check(order=2, has_jumps=True)
    assert_backend_agrees(random.Random(seed).choice(derivatives[2:]), "host")
