"""No draw repeats unnoticed: a run that would outgrow the random counter is refused."""

import numpy as np
import pytest

import eagle
import hawk
from hawk import Index, Mutable, Scalar
from hawk.math import rng
from hawk.passes import draws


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
