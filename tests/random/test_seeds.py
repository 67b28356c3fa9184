"""A seed may be a NumPy generator, a seed sequence or any uint64."""

import numpy as np
import pytest

import eagle
import hawk
from hawk import Index, Mutable, Param, Scalar, Terminated
from hawk.math import rng

LARGE = 2**63 + 5


@hawk.kernel
def walk(seed: Param[Index], count: Param[Index], x: Mutable[Scalar], done: Terminated):
    x += rng(seed + 1 if count > 3 else seed).normal() * count


def by_each_way(seed):
    plan = eagle.deploy(walk)
    yield walk(seed(), 1, samples=3)
    yield plan.run(seed(), 1, samples=3)
    yield plan.bind(seed(), 1, np.zeros(3)).launch()
    yield plan.bind(0, 1, np.zeros(3)).rebind(seed=seed()).launch()
    yield eagle.simulate(walk, seed(), 1, samples=3, max_steps=1).x
    yield eagle.simulate([walk], seed=seed(), count=1, samples=3, max_steps=1).x


@pytest.mark.parametrize(
    ("seed", "number"),
    [
        (lambda: LARGE, LARGE),
        (lambda: np.uint64(LARGE), LARGE),
        (lambda: np.array(LARGE), LARGE),
        (lambda: np.random.SeedSequence(4), np.random.SeedSequence(4).generate_state(1, "u8")[0]),
        (lambda: np.random.default_rng(4), np.random.default_rng(4).integers(2**64, dtype="u8")),
    ],
)
def test_every_way_to_run_takes_it_as_its_64_bits(seed, number):
    wanted = hawk.kernel(f"def constant(): return rng({number}).normal()")(samples=3)
    for found in by_each_way(seed):
        np.testing.assert_array_equal(found, wanted)
    assert rng(seed()).random() == rng(int(number)).random()


def test_a_generator_gives_each_call_a_seed_and_a_record_keeps_it():
    random = np.random.default_rng(1)
    assert not np.array_equal(walk(random, 1, samples=3), walk(random, 1, samples=3))
    scale = hawk.kernel("""
        def scale(seed: Param[Index], x: Mutable[Scalar], done: Terminated):
            x *= rng(seed).normal()
    """)
    result = eagle.simulate(scale, random, np.ones(3), max_steps=2, record=True)
    np.testing.assert_allclose(eagle.diff.reverse(result.record, {"x": np.ones(3)})["x"], result.x)


@pytest.mark.parametrize("value", [LARGE, np.random.default_rng(1)])
def test_an_integer_that_is_no_seed_takes_none_of_these(value):
    with pytest.raises(hawk.HawkError, match="'count'"):
        walk(1, value, samples=3)
