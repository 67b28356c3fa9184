"""Gradients of whole simulations: against finite differences, and bit for bit across backends."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import eagle
import hawk
from eagle.diff import reverse
from eagle.plans import reversing
from hawk import Index, Mutable, Param, Scalar, Series, Table, Terminated, Vector
from hawk import math as m

N = 11
GOALS = np.array([1, 70, 3, 9, 2, 66, 5, 130, 4, 1, 17])


@hawk.kernel
def fall(
    goal: Index,
    drag: Scalar,
    g: Vector[2],
    dt: Param,
    r: Mutable[Vector[2]],
    v: Mutable[Vector[2]],
    done: Terminated,
):
    v += dt * (g - drag * m.norm(v) * v)
    r += dt * v
    done = m.step_index() + 1 >= goal


@hawk.kernel
def jolt(goal: Index, noise: Param, x: Mutable[Scalar], done: Terminated):
    x += noise * x * m.rng(3).normal()
    done = m.step_index() + 1 >= goal


@hawk.kernel
def relax(rates: Table[Scalar], x: Mutable[Scalar], done: Terminated):
    x -= 0.1 * rates[m.step_index() % 3] * x * x


@hawk.kernel
def log(
    obs: Series[Scalar], x: Scalar, path: Mutable[Series[Scalar]], sums: Mutable[Table[Scalar]]
):
    path[m.step_index() % 4] = x * obs[m.step_index() % 5]
    sums[m.step_index() % 2] += x * x


@hawk.kernel
def delay(goal: Index, a: Param, past: Mutable[Series[Scalar]], done: Terminated):
    k = m.step_index()
    past[k % 3] = 0.5 * past[(k + 1) % 3] + a * past[(k + 2) % 3] ** 2
    done = k + 1 >= goal


def uniform(*shape):
    return np.random.default_rng(shape).uniform(0.2, 1, shape)


def falling():
    return {"drag": uniform(N), "g": (0.3, -1.0), "dt": 0.05, "r": 2.0, "v": uniform(2, N)}


def logged():
    given = {"noise": 0.1, "x": uniform(N), "rates": uniform(3), "obs": uniform(5, N)}
    return given | {"path": uniform(4, N), "sums": uniform(2)}


MODELS = {
    "uneven steps": ([fall], falling),
    "a list with draws, tables and series": ([jolt, relax, log], logged),
    "a series read after it is written": ([delay], lambda: {"a": 0.3, "past": uniform(3, N)}),
}


def run(model, given, max_steps=100, goal=GOALS, **options):
    return eagle.simulate(model, goal=goal, max_steps=max_steps, **given, **options)


def seeds_for(result):
    return {name: uniform(*plane.shape) for name, plane in result.state.items()}


def assert_as_differences(model, given, seeded=None, **options):
    """Along a random direction in each argument."""
    result = run(model, given, record=True, **options)
    seeds = {name: seed for name, seed in seeds_for(result).items() if name in (seeded or [name])}
    found = reverse(result.record, seeds)

    def loss(name, change):
        state = run(model, given | {name: given[name] + change}, **options).state
        return sum(np.vdot(seed, state[plane]) for plane, seed in seeds.items())

    for name, value in given.items():
        assert np.shape(found[name]) == np.shape(value)
        way = np.random.default_rng(0).normal(size=np.shape(value))
        slope = (loss(name, 1e-6 * way) - loss(name, -1e-6 * way)) / 2e-6
        assert_allclose(np.vdot(found[name], way), slope, rtol=1e-6, atol=1e-7, err_msg=name)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("max_steps", [0, 1, 100])
def test_gradients_match_finite_differences(name, max_steps):
    model, given = MODELS[name]
    assert_as_differences(model, given(), max_steps=max_steps, first_sample=2**35)


@pytest.mark.parametrize("seeded", [["path"], ["sums"]])
def test_an_omitted_seed_is_zero(seeded):
    assert_as_differences([jolt, relax, log], logged(), seeded)


def test_a_series_that_all_samples_share_gets_their_sum():
    assert_as_differences([jolt, relax, log], logged() | {"obs": uniform(5)})


@pytest.mark.parametrize("name", MODELS)
def test_the_interpreter_and_the_host_give_the_same_bits(name):
    model, given = MODELS[name]

    def gradients(model):
        result = run(model, given(), max_steps=6, record=True)
        found = reverse(result.record, seeds_for(result))
        return {name: bar.tobytes() for name, bar in found.items() if name != "rates"}

    assert gradients(model) == gradients([*eagle.deploy(model, targets=("numpy",))])


def test_a_params_gradient_has_the_same_bits_at_any_thread_count():
    n, found = 20_001, set()
    given = falling() | {"drag": uniform(n), "v": uniform(2, n)}
    record = run([fall], given, goal=np.resize(GOALS, n), record=True).record
    try:
        for threads in (1, 2, 5):
            hawk.set_num_threads(threads)
            bars = reverse(record, {"r": uniform(2, n), "v": uniform(2, n)})
            found.add(bars["dt"].tobytes() + bars["g"].tobytes())
    finally:
        hawk.set_num_threads(None)
    assert len(found) == 1


def test_a_shard_has_the_gradients_of_its_samples():
    x, seed = uniform(N), uniform(N) + 1

    def gradient(part):
        given = {"noise": 0.1, "x": x[part]}
        record = run(jolt, given, goal=GOALS[part], first_sample=part.start, record=True).record
        return reverse(record, {"x": seed[part]}, wrt="x")["x"]

    assert_array_equal(gradient(slice(4, N)), gradient(slice(0, N))[4:])


def test_workspaces_in_several_launches_change_nothing(monkeypatch):
    result = run([delay], {"a": 0.3, "past": uniform(3, N)}, record=True)
    whole = reverse(result.record, seeds_for(result))
    monkeypatch.setattr(reversing, "_WORKSPACE", 1)
    np.testing.assert_equal(dict(reverse(result.record, seeds_for(result))), dict(whole))


@pytest.mark.parametrize("inplace", [False, True])
def test_nothing_spoils_a_record_and_reversing_changes_nothing(inplace):
    model, given = [jolt, relax, log], logged()
    plain = run(model, logged(), record=True)
    seeds = seeds_for(plain)
    wanted = reverse(plain.record, seeds)
    result = run(model, given, record=True, inplace=inplace)
    arrays = [*result.state.values(), result.sample_steps, *filter(np.ndim, given.values())]
    for _ in range(2):
        for array in arrays:
            array[...] = 7
        for name, bar in reverse(result.record, seeds).items():
            assert_allclose(bar, wanted[name], rtol=1e-13)
        assert all((array == 7).all() for array in arrays)
    np.testing.assert_equal(seeds, seeds_for(plain))


def test_omitted_state_has_a_gradient_for_each_sample():
    given = falling()
    del given["r"]
    result = run([fall], given, record=True)
    seeds = seeds_for(result)
    assert_array_equal(reverse(result.record, seeds)["r"], seeds["r"])


def test_no_samples_give_zeros_of_the_shapes_given():
    given = falling() | {"drag": np.zeros(0), "v": np.zeros((2, 0))}
    result = run([fall], given, goal=GOALS[:0], record=True)
    found = reverse(result.record, seeds_for(result))
    np.testing.assert_equal(dict(found), {name: 0 * np.array(v) for name, v in given.items()})


def test_float32_gives_float32():
    grow = hawk.kernel("def grow(x: Mutable[Scalar], rate: Param): x *= rate")
    result = eagle.simulate(grow, np.float32([1, 5]), 2, max_steps=3, record=True)
    found = reverse(result.record, {"grow.x": [1, 1]})
    assert (found["x"].tolist(), found["rate"]) == ([8, 8], 72)
    assert found["x"].dtype == found["rate"].dtype == np.float32


def test_state_that_no_seed_reaches_adds_nothing():
    step = hawk.kernel("def step(x: Mutable[Scalar], y: Mutable[Scalar]): x, y = 2 * x, x**0.5")
    result = eagle.simulate(step, [0.0], max_steps=3, record=True)
    assert reverse(result.record, {"x": [1]})["x"] == 8


def test_a_derivative_with_omitted_arguments_can_be_recorded():
    step = hawk.kernel("def step(a: Scalar, s: Mutable[Series[Scalar]]): s[0] = a * a")
    result = eagle.simulate(
        hawk.diff.jvp(step), a=[3.0], s=np.zeros((1, 1)), dot_a=1.0, max_steps=1, record=True
    )
    assert reverse(result.record, {"dot_s": [[1.0]]})["a"] == 2


@pytest.mark.parametrize(
    ("seeds", "wrt", "message"),
    [
        ({"rr": 1.0}, None, r"nothing for the seed 'rr'; did you mean 'r'"),
        ({"drag": np.ones(N)}, None, r"nothing for the seed 'drag'; give one of r, v"),
        ({"r": np.ones(N)}, None, r"'r' has the shape \(11,\); give it the shape \(2, 11\)"),
        ({}, "goal", r"the gradient of 'goal' holds integers"),
        ({}, ["dt", "drg"], r"'drg'; did you mean 'drag'"),
    ],
)
def test_a_bad_name_or_shape_is_refused(seeds, wrt, message):
    with pytest.raises(ValueError, match=message) as caught:
        reverse(run([fall], falling(), record=True).record, seeds, wrt)
    assert isinstance(caught.value, hawk.HawkError)


def test_a_run_without_a_record_says_how_to_make_one():
    result = run([fall], falling())
    with pytest.raises(TypeError, match="None is no record; simulate with record=True"):
        reverse(result.record, {})
    with pytest.raises(TypeError, match=r"pass its \.record"):
        reverse(result, {})


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak as Linux counts it")
def test_memory_does_not_grow_with_the_steps(run_script):
    """To keep each step would take 1,500 MB, and 16 MB for even one sample at a time."""
    growth = run_script("""
        import numpy as np
        import eagle, hawk

        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])

        turn = hawk.kernel('''
        def turn(a: Param, x: Mutable[Scalar], v: Mutable[Scalar]):
            v -= a * x
            x += a * v
        ''')
        peaks = []
        for steps in (10, 1_000_000):
            result = eagle.simulate(turn, 1e-6, np.ones(96), max_steps=steps, record=True)
            bar = eagle.diff.reverse(result.record, {"x": np.ones(96)})["x"]
            assert np.allclose(bar, np.cos(1e-6 * steps), rtol=1e-5)
            peaks.append(peak())
        print(peaks[1] - peaks[0])
    """)
    assert int(growth) < 10_000  # kilobytes
