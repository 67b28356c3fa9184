"""`refine_stop` ends the last step where the stopping comparison becomes true."""

import pickle
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose

import eagle
import hawk
from eagle.diff import forward, jacobian, reverse
from hawk import Mutable, Param, Scalar, Terminated, Vector
from hawk.diff import jvp
from hawk.errors import BadValue
from hawk.math import norm

HEADER = """
def step(
    h: Mutable[Scalar], x: Mutable[Scalar], y: Mutable[Scalar], k: Mutable[Index], done: Terminated
):
"""


def step_of(body):
    return hawk.kernel(HEADER + textwrap.indent(textwrap.dedent(body), "    "))


def dropped(body, h=10.0, **options):
    """A drop at 3 a step, which moves on by 2 a step."""
    model = step_of("h -= 3\nx += 2\n" + textwrap.dedent(body))
    options = {"max_steps": 20, "refine_stop": True, "record": True} | options
    return eagle.simulate(model, h=np.atleast_1d(h), **options)


@pytest.mark.parametrize(
    "body",
    [
        "done = h <= 0",
        "done = 0 > h",
        "done = not h >= 0",
        "if h < 0: done = True",
        "done = 2 * h + 1 < 1",
        "done = h < 0 or x > 100",
        "done = x > 7.5 or h < 0",
        "done = (x > 7.5) | (h < 0)",
        "done = h < 0 or step_index() >= 3",
        "done = k >= 3 or h < 0\nk += 1",
        "done = h < 0 and x > 6.2",
        "k += 1\ndone = k > 1 and h < 0",
        "done = h < 0 or isnan(x)",
        "done = h < 0 or rng(1).random() < 1e-9",
        "done = any(vec(h, 9 - x) < 0)",
        "done = min(h, 20 - x) < 0",
        "y = h\ndone = y < 0",
        "done = (step_index() + 1) * 0.3 >= 1",
        "if x > 7.5:\n    done = True\n    return\nif h < 0:\n    done = True",
        "h = max(h, 0)\ndone = h <= 0",
        "if h < 0: h = 0.0\ndone = h <= 0",
        "done = h <= 0\nh = max(h, 0)",
        "if h <= 0: y = 1.0\ndone = y > 0",
        "y = 1.0 if h < 0 else 0.0\ndone = y > 0.5",
        "done = sign(h) < 0",
        "if h <= 0: k = 1\nelif step_index() >= 3: k = 2\ndone = k != 0",
        "done = min(h, 100 * (7.5 - x)) <= 0",
        "done = abs(h - 5) >= 5",
        "done = h * abs(h) * (1 + x) + h < 0",
    ],
)
def test_the_earliest_crossing_is_found_however_the_stop_is_written(body):
    result = dropped(body)
    assert (result.sample_steps[0], result.finished[0]) == (4, True)
    assert_allclose(
        [result.stop_steps[0], result.x[0], result.h[0]], [10 / 3, 20 / 3, 0], atol=1e-14
    )
    slope = 0 if "0.3" in body else 1
    assert_allclose(reverse(result.record, {"x": [1.0]})["h"], slope * 2 / 3)
    assert_allclose(forward(result.record, {"h": [1.0]})["stop_steps"], slope / 3)


def test_a_guard_on_the_old_state_holds_for_the_whole_step():
    model = step_of("before = h\nh -= 3\ndone = before > 0 and h <= 0")
    result = eagle.simulate(model, h=[10.0, -1.0], max_steps=6, refine_stop=True)
    assert_allclose(result.stop_steps, [10 / 3, 6])


def test_what_the_stop_assigns_is_computed_from_the_state_there():
    result = dropped("if h < 0:\n    h, y, k, done = 0.0, x * x, 7, True")
    assert (result.h[0], result.k[0]) == (0, 7)
    assert_allclose(result.y, (20 / 3) ** 2)
    assert_allclose(reverse(result.record, {"y": [1.0]})["h"], 2 * 20 / 3 * 2 / 3)
    assert dropped("done = h < 0\ny = float(done)").y[0] == 1


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ("if h < 0: y = x", 20 / 3),
        ("if h < 0: y += 1", 1),
        ("if h > 0: y += 1", 10 / 3),
        ("y = 100 + h * h", 100),
        ("y = (step_index() + 1) * 0.5", 5 / 3),
        ("y += 1\nif h < 0: y = -y", -10 / 3),
        ("y += 1 if x > 7 else 2", 6 + 1 / 3),
        ("y += 2\nif k == 0: y *= 0.5", 1.75 + 0.125 / 3),
    ],
)
def test_what_a_step_records_beside_its_stop(record, expected):
    assert_allclose(dropped(f"{record}\ndone = h <= 0").y, expected)


def test_an_output_needs_no_value_to_start_from():
    for body in "y = h\ndone = h <= 0", "y = 5 + h\ndone = y <= 5":
        result = dropped(body, 2.0)
        assert_allclose([result.stop_steps, result.h], [[2 / 3], [0]], atol=1e-15)
    change = step_of("new = h / 2\ny = abs(new - h)\nh = new\ndone = y < 1.5")
    result = eagle.simulate(change, h=[1.0], max_steps=9, refine_stop=True)
    assert (result.stop_steps, result.h, result.y) == (1, 0.5, 0.5)


@pytest.mark.parametrize("first", ["h", "x"])
def test_work_that_the_stop_skips_is_done_up_to_it(first):
    steps = {"h": step_of("h -= 3\ndone = h <= 0"), "x": step_of("x += 2\ndone = x > 6.2")}
    model = [steps.pop(first), *steps.values(), step_of("y += 1 + 0 * sqrt(h + x / 1e20)")]
    result = eagle.simulate(model, h=[10.0, 9.15], max_steps=9, refine_stop=True)
    assert_allclose([result.stop_steps, result.x / 2, result.y], [[3.1, 3.05]] * 3)
    assert_allclose(result.h, [0.7, 0], atol=1e-14)


def test_a_change_of_sign():
    model = step_of("old = h\nh -= 3\ndone = (old > 0) != (h > 0)")
    result = eagle.simulate(model, h=[10.0, 2.0], max_steps=9, refine_stop=True)
    assert_allclose(result.stop_steps, [10 / 3, 2 / 3])


def test_a_curved_boundary_is_met_exactly_and_so_are_its_slopes():
    model = step_of("x += 2\ndone = hypot(h, x) > 5")
    result = eagle.simulate(model, h=[3.0, 4.0], max_steps=9, refine_stop=True, record=True)
    assert_allclose(result.x, [4, 3], rtol=1e-15)
    assert_allclose(jacobian(result.record, "x", "h"), [-3 / 4, -4 / 3], rtol=1e-14)


def test_a_primitives_rule_counts_once():
    twice = hawk.ext.primitive("twice", jvp=lambda x, dot: 2 * dot, vjp=lambda x, bar: 2 * bar)(
        lambda x: 2 * x
    )

    @hawk.kernel
    def step(rate: Param, h: Mutable[Scalar], y: Mutable[Scalar], done: Terminated):
        h = twice(h / 2 - rate)
        y = twice(h + rate)
        done = twice(h) < 0

    record = eagle.simulate(step, 1.5, [10.0], max_steps=9, refine_stop=True, record=True).record
    assert_allclose([*forward(record, {"rate": 1.0}).values()], [[0], [2], [-20 / 9]], atol=1e-14)
    assert_allclose(reverse(record, {"stop_steps": [1.0]})["rate"], -20 / 9)


def test_only_the_winner_acts():
    body = """
        if x > 7.5:
            y, done = 1.0, True
        elif h < 0:
            y, done = 2.0, True
    """
    result = dropped(body, [10.0, 11.9])
    assert result.y.tolist() == [2, 1]
    apart = dropped(
        "if h <= 0: k = 1\nelif x >= 6.2: k = 2\ndone = h <= 0 or x >= 6.2", [10.0, 9.1]
    )
    assert apart.k.tolist() == [2, 1]
    assert_allclose(result.stop_steps, [10 / 3, 3.75])


def test_the_first_step_a_start_beyond_the_stop_and_no_stop():
    result = dropped("done = h <= 0", [1.0, -1.0, 6.0, 100.0, np.nan, -np.inf], max_steps=5)
    assert_allclose(result.stop_steps, [1 / 3, 0, 2, 5, 5, 0])
    assert_allclose(result.x, [2 / 3, 0, 4, 10, 10, 0], atol=1e-15)
    slopes = jacobian(result.record, "x", "h")
    assert_allclose(slopes, [2 / 3, 0, 2 / 3, 0, 0, 0])


@pytest.mark.parametrize(
    "body",
    ["k += 1\ndone = k >= 4", "done = int(h) < 0", "done = h == -2", "done = h < 0 and k > 9"],
)
def test_a_stop_with_no_crossing_is_not_refined(body):
    refined, plain = (dropped(body, refine_stop=is_refined) for is_refined in (True, False))
    assert refined.stop_steps == plain.sample_steps
    assert all(refined.state[name] == array for name, array in plain.state.items())


def test_a_later_jump_decides_a_conjunction():
    assert dropped("done = h < 0 and step_index() >= 3").stop_steps == 4


@pytest.mark.parametrize("size", [3, 20, 100])
def test_a_vector_in_registers_or_in_memory(size):
    @hawk.kernel
    def cool(rate: Param, u: Mutable[Vector[size]], done: Terminated):
        for i in range(size):
            u[i] -= rate * (i + 1)
        done = u.sum() < 0

    drop = np.arange(1, size + 1)
    u = np.outer(np.ones(size), [2.2, 7.7]) * drop.mean()
    result = eagle.simulate(cool, 1.0, u, max_steps=20, refine_stop=True, record=True)
    assert_allclose(result.stop_steps, [2.2, 7.7])
    assert_allclose(result.u, u - np.outer(drop, [2.2, 7.7]), atol=1e-11)
    assert_allclose(reverse(result.record, {"stop_steps": [1.0, 1.0]})["rate"], -9.9)


@hawk.kernel
def push(drag: Param, dt: Param, v: Mutable[Vector[2]]):
    v += dt * (np.array([0, -9.81]) - drag * norm(v) * v + 0.1 * hawk.math.rng(5).normal())


@hawk.kernel
def move(dt: Param, v: Vector[2], r: Mutable[Vector[2]], done: Terminated):
    r += dt * v
    done = r[1] < 0


def thrown(model=(push, move), drag=0.01, **options):
    given = {"drag": drag, "dt": 0.01, "v": np.array([[10.0, 20, 30], [10, 5, 15]]), "r": [0, 1]}
    return eagle.simulate([*model], **given, **{"max_steps": 1000, "refine_stop": True} | options)


def test_a_list_has_the_slopes_of_differences_in_every_mode():
    result = thrown(record=True)
    assert np.array_equal(result.sample_steps, thrown(refine_stop=False).sample_steps)
    ahead, behind = thrown(drag=0.01 + 1e-8), thrown(drag=0.01 - 1e-8)
    stepped = thrown([jvp(push), jvp(move)], dot_drag=1.0, dot_dt=0.0)
    for name in "stop_steps", "r", "v":
        expected = (ahead.state[name] - behind.state[name]) / 2e-8
        assert_allclose(forward(result.record, {"drag": 1.0})[name], expected, 1e-5, 1e-6)
        assert_allclose(stepped.state[f"dot_{name}"], expected, 1e-5, 1e-6)
        found = reverse(result.record, {name: np.ones_like(expected)})
        assert_allclose(found["drag"], expected.sum(), 1e-5)
        assert "stop_steps" not in found


def test_frames_saving_and_resuming_keep_the_bits(tmp_path):
    whole = thrown(save_every=100)
    assert whole.saved.keys() == {"r", "v"} and np.array_equal(whole.saved["r"][-1], whole.r)
    thrown(max_steps=150).save(tmp_path / "run.npz")
    earlier = pickle.loads(pickle.dumps(eagle.SimResult.load(tmp_path / "run.npz")))
    assert 0 < earlier.finished.sum() < 3
    for name, array in thrown(resume=earlier).state.items():
        assert np.array_equal(array, whole.state[name])
    with pytest.raises(BadValue, match="with the same refine_stop"):
        thrown(resume=earlier, refine_stop=False)


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_the_interpreter_has_the_same_bits(precision):
    host, judge = (
        thrown(eagle.deploy([push, move], t, None, precision)) for t in (None, ["numpy"])
    )
    assert all(host.state[name].tobytes() == x.tobytes() for name, x in judge.state.items())


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("done = h < 0\nh -= 3", "reads a value from before the step's end"),
        ("new = h / 2\ndone = abs(new - h) < 1e-3 or x > 9\nh = new", "from before the step's end"),
        (
            "for _ in range(3):\n    h -= 1\n    if h < 0:\n        done = True\n        break",
            "end",
        ),
        (
            "for _ in range(k):\n    h -= 3\n    if h < 0:\n        done = True\n        break",
            "lies in a loop, or in a branch with one",
        ),
    ],
)
def test_a_stop_that_cannot_be_refined_is_refused_at_its_line(body, words):
    with pytest.raises(BadValue, match=f"kernel text.*{words}; assign what it compares"):
        eagle.simulate(step_of(body), h=[10.0], max_steps=5, refine_stop=True)


def test_the_remedy_works():
    model = step_of("new = h / 2\ny = abs(new - h)\nh = new\ndone = y < 1.5")
    assert eagle.simulate(model, h=[16.0], max_steps=9, refine_stop=True).stop_steps == 3.5


def test_a_stop_that_changes_a_long_vector_is_refused():
    @hawk.kernel
    def wipe(h: Mutable[Scalar], u: Mutable[Vector[100]], done: Terminated):
        h -= 3
        if h < 0:
            u, done = u * 0, True

    with pytest.raises(BadValue, match="the stop decides what the long vector 'u' holds"):
        eagle.simulate(wipe, h=[10.0], max_steps=5, refine_stop=True)


def test_the_name_stop_steps():
    own = hawk.kernel("def own(stop_steps: Mutable[Scalar]): stop_steps += 2")
    assert eagle.simulate(own, [0.0], max_steps=2).stop_steps == 4
    with pytest.raises(BadValue, match="give that parameter another name"):
        eagle.simulate(own, [0.0], max_steps=2, refine_stop=True)
    with pytest.raises(AttributeError, match="simulate with refine_stop=True"):
        _ = dropped("done = h < 0", refine_stop=False).stop_steps
