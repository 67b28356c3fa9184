"""JAX's arrays in and out: eagerly, and under its transforms."""

import functools
import gc
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from libraries.library_models import (
    BLEND,
    COMPLEX_ARRAYS,
    COMPLEX_WAYS,
    CURVED,
    FLAG,
    GRAVITY,
    KICKS,
    SCALE,
    SMOOTH_WAYS,
    TALLY,
    WAYS,
    Drive,
    Wave,
    dropped,
    events_of,
    first_landings,
    logistic,
    pendulum,
    scale,
    sink,
    spin,
    wander,
)
from numpy.testing import assert_allclose, assert_array_equal

import eagle
import hawk

count = eagle.deploy(hawk.kernel("def count(by: Param[Index], k: Mutable[Index]): k += by"))
either = pytest.mark.parametrize("staged", [lambda f: f, jax.jit], ids=["eager", "jit"])


@pytest.fixture(autouse=True)
def wide():
    jax.config.update("jax_enable_x64", True)


@pytest.fixture
def narrow(wide):
    jax.config.update("jax_enable_x64", False)


@either
@pytest.mark.parametrize("way", WAYS)
def test_the_answer_is_jaxs_with_numpys_bits(way, staged):
    run, arrays = WAYS[way]
    for ours, expected in zip(staged(run)(*map(jnp.asarray, arrays)), run(*arrays), strict=True):
        assert isinstance(ours, jax.Array)
        assert_array_equal(ours, expected, strict=True)


@pytest.mark.parametrize("way", WAYS)
def test_check_grads(way):
    run, arrays = WAYS[way]
    check_grads(jax.jit(run), tuple(map(jnp.asarray, arrays)), order=1, modes=["rev"], eps=1e-6)


@pytest.mark.parametrize("way", SMOOTH_WAYS)
def test_check_grads_to_the_second_order_in_both_modes(way):
    run, arrays = SMOOTH_WAYS[way]
    check_grads(jax.jit(run), tuple(map(jnp.asarray, arrays)), order=2, eps=1e-6)


@either
def test_every_composition_of_modes_gives_the_derivatives_of_jaxs_own_code(staged):
    def ours(p):
        return (eagle.simulate(logistic, p[0], p[1:], max_steps=3).x ** 2).sum()

    def theirs(p):
        x = p[1:]
        for _ in range(3):
            x = p[0] * x * (1 - x)
        return (x**2).sum()

    p, forward, back = jnp.array([2.5, 0.2, 0.4]), jax.jacfwd, jax.jacrev
    for modes in [forward], [back, back], [back, forward], [forward, back], [back, forward, back]:
        derived = (functools.reduce(lambda f, mode: mode(f), modes, f) for f in (ours, theirs))
        assert_allclose(staged(next(derived))(p), next(derived)(p), rtol=1e-11)


@either
@pytest.mark.parametrize("way", WAYS)
def test_vmap_gives_the_bits_of_a_loop_whichever_argument_it_maps(way, staged):
    run, arrays = WAYS[way]
    for place, array in enumerate(arrays):

        def both(x, place=place):
            given = *arrays[:place], x, *arrays[place + 1 :]
            outputs, pull = jax.vjp(run, *map(jnp.asarray, given))
            return *outputs, *pull(outputs)

        stack = jnp.stack([array, 1.1 * array], -1)
        found = staged(jax.vmap(both, -1))(stack)
        for item in range(2):
            for ours, expected in zip(found, both(stack[..., item]), strict=True):
                assert_allclose(ours[item], expected, rtol=1e-15)


@pytest.fixture
def runs(monkeypatch):
    """The samples of each run of a simulation that has any."""
    counts, run_job = [], eagle.simulation.calls.run_job

    def counted(job, **options):
        counts.extend(filter(None, [job.arguments.samples]))
        run_job(job, **options)

    monkeypatch.setattr(eagle.simulation.calls, "run_job", counted)
    return counts


@either
def test_vmap_is_one_run_unless_the_samples_draw(runs, staged):
    def grown(rate, x):
        return eagle.simulate(logistic, rate, x, max_steps=3).x

    rates, x = jnp.linspace(2, 3, 5), jnp.full((4, 2), 0.25, np.float32)
    found = staged(jax.vmap(jax.vmap(grown, (0, None)), (None, 0)))(rates, x).block_until_ready()
    assert (found.shape, found.dtype, runs) == ((4, 5, 2), np.float32, [40])
    assert_array_equal(found[3, 1], grown(rates[1], x[3]))

    runs.clear()
    wandered = staged(jax.vmap(lambda r: eagle.simulate(wander, r, max_steps=3).r))(
        jnp.ones((3, 2))
    )
    assert_array_equal(wandered[0], wandered[2])
    assert runs == [2, 2, 2]
    assert jax.vmap(grown, (0, None))(rates[:0], x[0]).shape == (0, 2)


def test_a_fault_under_vmap_names_the_sample_of_its_own_item():
    run = jax.vmap(lambda i: BLEND.run(1.0, [1, 1], 1.0, [1, 2], [0, 1], i)[0])
    with pytest.raises(hawk.Fault, match="in sample 1 of 'blend'"):
        run(jnp.array([[0, 1], [0, 7]]))


def test_a_fault_is_raised_from_no_pure_callback():
    text = jax.jit(lambda x: SCALE.run(x, 1.0)).lower(jnp.ones(2)).as_text()
    assert "callback" in text and "has_side_effect = true" in text


def test_grad_without_jit_compiles_once_and_keeps_no_table(caplog):
    def slope(table):
        return jax.grad(lambda x: BLEND.run(x, [1, 1], 1.0, table, [0, 1], 0)[0].sum())(jnp.ones(2))

    slope(np.ones(1 << 18))
    tracemalloc.start()
    try:
        with jax.log_compiles():
            for _ in range(10):
                slope(np.ones(1 << 18))
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 8 << 18
    finally:
        tracemalloc.stop()
    assert not [record for record in caplog.records if "Compiling" in record.message]


def test_a_resumed_run_with_a_refined_stop_has_second_derivatives():
    def landing(height):
        options = {"gravity": 1.0, "refine_stop": True}
        half = eagle.simulate(sink, h=height, max_steps=3, **options)
        return eagle.simulate(sink, max_steps=20, resume=half, **options).stop_steps

    check_grads(landing, (jnp.array([2.5, 20.0]),), order=2, eps=1e-6)


def test_grad_composes_with_jit_vmap_and_scan():
    def loss(a, x):
        return (SCALE.run(x, a) ** 2).sum()

    x, a = jnp.array([1.0, 2.0]), jnp.array([1.0, 3.0])
    for slope in (jax.grad(loss), jax.jit(jax.grad(loss)), jax.grad(jax.jit(loss))):
        assert jax.vmap(slope, (0, None))(a, x).tolist() == [10, 30]

    def step(carry, _):
        y, _, i = BLEND.run(carry[0], [1, 1], 1.0, [1, 2, 3], [0, 1], carry[1])
        return (y[0], i), None

    slope = jax.grad(lambda x: jax.lax.scan(step, (x, jnp.zeros(2, int)), length=2)[0][0].sum())
    assert_allclose(slope(x), 2 * np.cos(np.sin(x)) * np.cos(x), rtol=1e-14)


def test_an_output_that_is_not_used_adds_nothing():
    def loss(x, which):
        return BLEND.run(x, [np.inf, 1], 1.0, [1], [0, 3], 0)[which].sum() * 1.0

    assert jax.grad(loss)(jnp.ones(2), 1).tolist() == [3, 3]
    assert jax.grad(loss)(jnp.ones(2), 2).tolist() == [0, 0]


@either
def test_without_x64_results_narrow_and_integers_never_wrap(narrow, staged):
    run, arrays = WAYS["simulate"]
    singles = [np.float32(x) for x in arrays]
    assert_array_equal(staged(run)(*map(jnp.asarray, singles))[0], run(*singles)[0], strict=True)
    slope = staged(jax.grad(lambda a: SCALE.run(np.arange(3.0), a).sum()))(2.0)
    assert (slope.dtype, slope) == (np.float32, 3)

    assert staged(lambda k: count.run(2, k))(jnp.arange(2)).tolist() == [2, 3]
    with pytest.raises(Exception, match="'k' ends with a value that JAX's int32 cannot hold"):
        staged(lambda k: count.run(2**31, k))(jnp.arange(2)).block_until_ready()


def test_x64_for_one_thread_only_is_right_or_refused(narrow):
    above = eagle.deploy(hawk.kernel("def above(x: Scalar): return x > 1"))
    # Work this large moves to JAX's own threads, which the context does not reach.
    run = jax.jit(lambda x: above.run((x @ jnp.eye(1000))[0]).all())
    with jax.enable_x64():
        try:
            assert run(jnp.full((1000, 1000), 1 + 1e-12))
        except jax.errors.JaxRuntimeError as error:
            assert "not in 64-bit mode" in str(error)


@either
def test_one_number_has_no_say_in_the_precision(staged):
    y = staged(lambda x, y: SCALE.run(x, 1.0, y))(jnp.float64(0.1), jnp.ones(2, np.float32))
    assert y.dtype == np.float32


@either
def test_nothing_of_jaxs_is_written_in_place(staged):
    x, y, bins = jnp.array([1.0, 2.0]), jnp.ones(2), jnp.zeros(2)
    assert staged(SCALE.run)(x, 2.0, y).tolist() == [3, 5]
    assert staged(lambda x, bins: TALLY.run([1, 1], x, bins))(x, bins).tolist() == [0, 3]
    with pytest.raises(ValueError, match="JAX is never written; leave inplace out"):
        staged(lambda y: eagle.simulate(scale, x, 1.0, y, max_steps=1, inplace=True))(y)
    with pytest.raises(ValueError, match="would write the mask 'done'"):
        staged(FLAG.run)(x, jnp.zeros(2, bool))
    with pytest.raises(ValueError, match="'y' is written, but is read-only"):
        scale(x, 1.0, y)
    assert (y.tolist(), bins.tolist()) == ([1, 1], [0, 0])


def test_eagerly_an_array_of_numpy_is_written_and_the_answer_is_apart_from_it():
    y, done = np.asarray(jnp.zeros(4096)).copy(), np.zeros(2, bool)
    answer = SCALE.run(jnp.ones(4096), 2.0, y)
    assert (y == 2).all()
    assert not np.shares_memory(np.asarray(answer), y)
    FLAG.run(jnp.array([-1.0, 1.0]), done)
    assert done.tolist() == [False, True]
    with pytest.raises(ValueError, match="'y' is written in place, but holds int64"):
        SCALE.run(jnp.ones(2), 2.0, np.zeros(2, int))


def test_a_trace_keeps_its_constants_and_no_tracer():
    x, y = [1.0, 2.0], np.ones(2)
    with jax.checking_leaks():
        run = jax.jit(lambda a: SCALE.run(x, a, y))
        assert run(1.0).tolist() == [2, 3]
    assert y.tolist() == [1, 1]
    x[0] = y[1] = 100
    assert run(1.0).tolist() == [2, 3]


def test_results_leave_and_enter_jit():
    rate = np.array([0.5, 3.0])
    start = jax.jit(lambda rate: eagle.simulate(wander, rate, max_steps=4, save_every=2))
    go_on = jax.jit(lambda earlier: eagle.simulate(wander, rate, max_steps=5, resume=earlier))
    assert repr(start(rate)) == repr(eagle.simulate(wander, rate, max_steps=4, save_every=2))
    whole, resumed = eagle.simulate(wander, rate, max_steps=9), go_on(start(rate))
    assert_array_equal(resumed.r, whole.r)
    assert_array_equal(resumed.sample_steps, whole.sample_steps)

    def solve(k):
        solution = eagle.ode.solve(pendulum, (0, 1), [1, 0], (k,), t_eval=[0.5])
        texts.append(repr(solution))
        return solution

    texts = []
    assert_array_equal(jax.jit(solve)(rate).y, solve(rate).y)
    assert ["not yet computed" in text for text in texts] == [True, False]


def test_subnormals_survive_in_values_constants_and_gradients():
    tiny = eagle.deploy(hawk.kernel("def tiny(x: Scalar, a: Param): return a * x * 1e-310"))
    x = np.array([1.0, 2.0])
    value, pull = jax.vjp(jax.jit(lambda x, a: tiny.run(x, a)), jnp.asarray(x), 1.0)
    assert_array_equal(value, x * 1e-310)
    bar_x, bar_a = jax.jit(pull)(jnp.ones(2))
    assert_array_equal(bar_x, [1e-310, 1e-310])
    assert_array_equal(bar_a, 1e-310 + 2 * 1e-310)
    mixed = jax.jit(lambda x: SCALE.run(x, 1.0, np.zeros(1)))(np.float32([1e-40]))
    assert_array_equal(mixed, np.float32([1e-40]))


def test_a_fault_names_its_sample():
    def run(i):
        return TALLY.run(i, 1.0, np.zeros(2))

    with pytest.raises(hawk.Fault, match="in sample 1 of 'tally'"):
        run(jnp.array([0, 2]))
    with pytest.raises(jax.errors.JaxRuntimeError, match="in sample 1 of 'tally'"):
        jax.jit(run)(jnp.array([0, 2])).block_until_ready()


@either
@pytest.mark.parametrize(
    ("run", "words"),
    [
        (lambda x: SCALE.run(x.astype(jnp.bfloat16), 1.0), "'x' holds bfloat16"),
        (lambda x: SCALE.run(x * 1j, 1.0), "'x' holds complex"),
        (lambda x: SCALE.run(x, jax.random.key(0)), "'a' (holds key|cannot be read|is a PRNG)"),
        (lambda x: SCALE.run(x, x), r"'a' has the shape \(2,\)"),
        (lambda x: SCALE.run(x, 1.0, np.ones(3)), "(?=.*'x' has 2).*'y' has 3"),
        (lambda x: SCALE.run(np.ma.ones(2), x[0]), "'x' is a masked array"),
        (lambda x: count.run(1, x), "'k' holds floats"),
    ],
    ids=["bfloat16", "complex", "key", "shape", "length", "masked", "float"],
)
def test_a_bad_argument_is_refused_by_name_at_once(run, words, staged):
    with pytest.raises(hawk.HawkError, match=words):
        staged(run)(jnp.ones(2))


def test_what_a_trace_cannot_do_is_refused():
    x = jnp.ones(2)
    with pytest.raises(ValueError, match=r"leaves no record; use jax\.grad"):
        jax.jit(lambda x: eagle.simulate(wander, x, max_steps=1, record=True))(x)
    with pytest.raises(TypeError, match=r"'rtol' has no gradient.*stop_gradient"):
        jax.grad(lambda e: eagle.ode.solve(pendulum, (0, 1), [1, 0], (x,), rtol=e).t_final[0])(1e-3)
    for transform in (jax.grad, jax.jit):
        with pytest.raises(hawk.HawkError, match=r"'x' is being traced.*plan\.run"):
            transform(lambda x: scale(x, 1.0).sum())(x)
    with pytest.raises(ValueError, match=r"events\[0\] has no keep"):
        jax.jit(lambda gravity: dropped(gravity, KICKS, keep=None).y_final)(x)


def test_events_and_schedules_pass_through_jit_vmap_and_grad():
    gravity, kicks = jnp.asarray(GRAVITY), jnp.asarray(KICKS)
    expected = events_of(dropped(GRAVITY, KICKS))
    for found, wanted in zip(events_of(dropped(gravity, kicks)), expected, strict=True):
        assert isinstance(found, jax.Array)
        assert_array_equal(found, wanted, strict=True)
    assert dropped(gravity, kicks, keep=None).t_events[0].shape == (expected[-2].max(), 3)

    staged = jax.jit(dropped)(gravity, kicks)
    assert_array_equal(staged.y_events[0], expected[3], strict=True)
    assert_array_equal(staged.t_events[1], [[0.25] * 3, [np.nan] * 3])

    def landings(gravity, kicks):
        return dropped(gravity, kicks).t_events[0][0]

    for transform in (
        lambda f: lambda g, k: [jax.vmap(f)(jnp.stack([g, 1.1 * g]), jnp.stack([k, k / 2]))],
        lambda f: jax.jit(jax.grad(lambda g, k: f(g, k).sum(), (0, 1))),
    ):
        ours, exact = (transform(f)(gravity, kicks) for f in (landings, first_landings))
        for found, wanted in zip(ours, exact, strict=True):
            assert_allclose(found, wanted, rtol=1e-7)


@pytest.mark.parametrize("name", CURVED)
def test_a_solve_has_tangents_and_second_derivatives(name):
    *functions, point = CURVED[name]
    for transform in jax.jacfwd, lambda f: jax.jit(jax.hessian(f)):
        found, expected = (transform(f)(jnp.array(point)) for f in functions)
        assert_allclose(found, expected, rtol=2e-5, atol=1e-7)


def test_a_traced_result_has_steps_and_no_status():
    halve = hawk.kernel("def halve(x: Mutable[Scalar], done: Terminated): x /= 2; done = x < 1")
    x = jnp.array([1.5, 100.0])
    assert jax.jit(lambda x: eagle.simulate(halve, x, max_steps=9).steps)(x) == 7
    for ask in (lambda result: result.status, lambda result: result.plot()):
        with pytest.raises(hawk.HawkError, match=r"no values yet.*finished\.all"):
            jax.jit(lambda x, ask=ask: ask(eagle.simulate(halve, x, max_steps=9)))(x)


def test_a_kernel_itself_takes_two_libraries_as_plain_memory():
    import torch

    add = hawk.kernel("def add(a: Scalar, b: Mutable[Scalar]): b += a")
    total = torch.ones(2, dtype=torch.float64)
    assert type(add(jnp.array([1.0, 2.0]), total)) is np.ndarray
    assert total.tolist() == [2, 3]
    with pytest.raises(hawk.HawkError, match="read-only"):
        add(total, jnp.ones(2))


def test_two_libraries_in_one_call_are_refused_by_name():
    import torch

    with pytest.raises(TypeError, match="'x' is an array of torch and 'y' of jax; use one"):
        SCALE.run(torch.ones(2), 1.0, jnp.ones(2))


def test_a_bound_array_that_is_deleted_is_refused():
    x = jnp.ones(2, jnp.float32)
    bound = SCALE.bind(x, 2.0, np.zeros(2, np.float32))
    assert bound.launch().tolist() == [2, 2]
    x.delete()
    with pytest.raises(ValueError, match="'x' has been moved"):
        bound.launch()


@pytest.mark.parametrize("way", COMPLEX_WAYS)
def test_complex_arrays_have_jaxs_derivatives(way):
    run, arrays = COMPLEX_WAYS[way], [*map(jnp.asarray, COMPLEX_ARRAYS)]
    assert_array_equal(jax.jit(run)(*arrays), run(*COMPLEX_ARRAYS), strict=True)
    check_grads(run, arrays, 1)


def test_a_result_with_objects_leaves_and_enters_jit():
    def advance(z, resume=None):
        return eagle.simulate(spin, Wave(z), Drive(1j, 0.5), max_steps=1, resume=resume)

    z = jnp.asarray(COMPLEX_ARRAYS[0])
    second = jax.jit(advance)(z, jax.jit(advance)(z))
    assert_array_equal(second.state["wave"].z, advance(advance(COMPLEX_ARRAYS[0]).wave.z).wave.z)
