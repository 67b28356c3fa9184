"""Random programs over work arrays have the right derivatives, however their loops are reversed.

`HAWK_DERIVATIVES` picks the seeds: a count such as `2000`, or a range such as `731:732`.
"""

import os
import random

import numpy as np
import pytest
from gradients.derivative_checks import assert_same_bits
from gradients.derivative_programs import assert_backend_agrees
from gradients.scratch_programs import program

from hawk.autodiff import checkpoints, tapes

SEEDS = range(*map(int, os.environ.get("HAWK_DERIVATIVES", "7:9").split(":")))


def shrink(monkeypatch, choices):
    """Makes the small arrays here take the ways of large ones: blocks, and deep checkpoints."""
    monkeypatch.setattr(tapes, "_SMALL", choices.choice([0, 8, 30]))
    monkeypatch.setattr(tapes, "_PER_ITEM", choices.choice([0, 1, 4]))
    monkeypatch.setattr(tapes, "_SHORTEST_BLOCK", choices.choice([1, 2]))
    monkeypatch.setattr(checkpoints, "_SMALL_STACK", 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_both_modes_are_right_and_no_plan_or_backend_changes_a_bit(seed, monkeypatch):
    launcher, choices = program(seed), random.Random(seed)
    forward, reverse = launcher.check(has_jumps=True)
    shrink(monkeypatch, choices)
    _, other, *_ = launcher.derivatives(np.random.default_rng(len(launcher.slots)))
    assert_same_bits(other.run(), reverse.run())
    monkeypatch.setenv("HAWK_HOST_VECTORS", choices.choice(["1x1", "2x3", "4x1"]))
    assert_backend_agrees(choices.choice([forward, reverse, other, other]), "host")


@pytest.mark.parametrize("seed", SEEDS[::6])
def test_so_are_all_four_compositions(seed, monkeypatch):
    if seed % 4 == 3:
        shrink(monkeypatch, random.Random(seed))
    program(seed, n=4).check(order=2, has_jumps=True)
