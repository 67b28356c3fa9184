"""Derivatives have the interpreter's bits on the rig. The conformance suite has more of them."""

import os

import numpy as np
import pytest
from gradients.derivative_checks import Launcher, drawn
from gradients.derivative_programs import assert_backend_agrees, program
from numpy.testing import assert_array_equal

import eagle
import hawk
from hawk.diff import vjp

SEEDS = range(*map(int, os.environ.get("HAWK_DERIVATIVES", "4").split(":")))
DECAY = """
    def decay(x: Mutable[Scalar], k: Index):
        for _ in range(k):
            x -= 1e-3 * x * x
"""


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernels(driver, seed):
    for derivative in program(seed).derivatives(np.random.default_rng(seed))[:2]:
        assert_backend_agrees(derivative, "cuda", np.float32 if seed % 3 == 2 else np.float64)
    assert driver.counts["kernel"]


def test_three_levels_of_checkpoints(driver):
    gradient, k = vjp(hawk.kernel(DECAY)), [0, 64, 65, 4096, 4097]
    found, expected = (
        eagle.deploy(gradient, targets=(target,)).run(0.7, k, np.ones(5))
        for target in ("cuda", "host")
    )
    assert_array_equal(found, expected)


def test_all_four_compositions(driver):
    kernel = hawk.kernel(DECAY)
    for derivative in Launcher(kernel, drawn(kernel)).check(order=2)[2:]:
        assert_backend_agrees(derivative, "cuda")
