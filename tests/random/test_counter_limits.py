"""Rotations take any quaternion, and no draw repeats unnoticed."""

import numpy as np
import pytest

import eagle
import hawk
from hawk import Index, Mutable, Scalar, Vector
from hawk.math import quat_rotate, quat_to_matrix, rng
from hawk.passes import draws


def test_a_quaternion_rotates_whatever_its_length(backend):
    @hawk.kernel
    def turned(q: Vector[4]):
        return quat_rotate(q, (1, 0, 0)), quat_to_matrix(q)[:, 0]

    for found in backend.run(turned, np.outer([1, 0, 0, 1], [1, 4])):
        assert found.T.tolist() == [[0, 1, 0]] * 2


@hawk.kernel
def wander(x: Mutable[Scalar]):
    x += rng(1).random()


def test_a_simulation_that_outruns_the_counter_is_refused(backend):
    late = backend.simulate(wander, np.zeros(2), max_steps=1)
    late.sample_steps[:] = 2**40 - 2
    assert backend.simulate(wander, resume=late, max_steps=2).steps == 2**40
    with pytest.raises(ValueError, match=r"2\*\*40 steps"):
        backend.simulate(wander, resume=late, max_steps=3)


def test_so_are_launches(backend):
    bound = backend.deploy(wander).bind(backend.array(np.zeros(2)))
    graph = eagle.Graph().add(bound)
    bound._binding.launches[0] = 2**40 - 2
    for launch in (lambda: graph.launch(3), bound.launch):
        with pytest.raises(ValueError, match=r"2\*\*40 steps"):
            launch()


def test_and_the_draws_of_one_step(backend, monkeypatch):
    monkeypatch.setattr(draws, "MAX_COUNT", 8)

    @hawk.kernel
    def many(turns: Index):
        total = 0.0
        for _ in range(turns):
            total += rng(1).random()
        return total

    assert backend.run(many, [8]) > 0
    with pytest.raises(ValueError, match=r"in sample 1 .* 2\*\*41 draws"):
        backend.run(many, [8, 9])
