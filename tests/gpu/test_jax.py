"""JAX's arrays on a GPU, in both its modes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from libraries.library_models import SCALE, WAYS

import eagle
import hawk

GPU = jax.devices("cuda")[0]


@pytest.mark.parametrize("how", [lambda run: run, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("way", WAYS)
def test_the_answer_is_on_the_gpu_with_numpys_bits(way, how):
    jax.config.update("jax_enable_x64", True)
    run, arrays = WAYS[way]
    for found, expected in zip(how(run)(*map(jnp.asarray, arrays)), run(*arrays), strict=True):
        assert found.devices() == {GPU} and np.array_equal(found, expected)


@pytest.mark.parametrize("way", WAYS)
def test_a_gradient_is_the_hosts(way):
    jax.config.update("jax_enable_x64", True)
    run, arrays = WAYS[way]
    slope = jax.grad(lambda *x: run(*x)[0].sum())
    with jax.default_device(jax.devices("cpu")[0]):
        expected = slope(*map(jnp.asarray, arrays))
    found = jax.jit(slope)(*map(jnp.asarray, arrays))
    assert found.devices() == {GPU} and np.array_equal(found, expected)


def test_an_array_that_is_still_being_computed_is_waited_for():
    slowly = jax.jit(lambda x: jax.lax.fori_loop(0, 500, lambda _, x: x + 1, x))
    for i in range(3):
        x = slowly(jnp.full(10_000_000, float(i)))
        assert (SCALE.run(x, 2.0) == 2 * (500 + i)).all()


def test_outside_64_bit_mode_results_narrow_on_the_gpu_and_no_integer_wraps():
    plan = eagle.deploy(hawk.kernel("def square(i: Index): return i * i"))
    found = plan.run(jnp.array([3, 4]))
    assert (found.dtype, found.devices(), found.tolist()) == (np.int32, {GPU}, [9, 16])
    with pytest.raises(ValueError, match=r"JAX's int32 cannot hold.*jax_enable_x64"):
        plan.run(jnp.array([3, 100_000]))


def test_a_simulation_answers_in_32_bits():
    halve = hawk.kernel("def halve(x: Mutable[Scalar], small: Terminated): x /= 2; small = x < 1")
    result = eagle.simulate(halve, jnp.array([3.0, 100]), max_steps=50)
    assert (result.x.dtype, result.sample_steps.tolist(), result.steps) == (np.float32, [2, 7], 7)
    assert result.finished.all()
