"""Under `simulate` a jvp advances the state with its tangents, and a vjp is refused."""

import pickle

import numpy as np
import pytest

import eagle
import hawk
from hawk import Index, Mutable, Param, Scalar, Series, Table, Terminated, Vector
from hawk.diff import jvp, vjp
from hawk.math import exp, rng, sin, step_index


@hawk.kernel
def square(a: Param, x: Mutable[Scalar]):
    x = a * x * x


@hawk.kernel
def noisy(s: Param, x: Mutable[Scalar]):
    x *= exp(s * rng(1).normal())


@hawk.kernel
def swing(k: Scalar, y: Mutable[Vector[2]], turns: Mutable[Index], done: Terminated):
    y = (y[0] + 0.1 * y[1], y[1] - 0.1 * k * sin(y[0]))
    turns += 1
    done = y[0] < 0


def test_the_state_and_its_tangent_advance_together(backend):
    result = backend.simulate(jvp(square), a=1.0, x=[0.9], dot_a=0.0, dot_x=1.0, max_steps=3)
    assert result.dot_x == pytest.approx([3.8263752], rel=1e-14)
    assert result.x.tolist() == backend.simulate(square, 1.0, [0.9], max_steps=3).x.tolist()


def test_the_state_has_a_tangent_that_wrt_does_not_name(backend):
    result = backend.simulate(jvp(square, "a"), a=1.0, x=[0.9], dot_a=1.0, max_steps=3)
    assert result.dot_x == pytest.approx([7 * 0.9**8], rel=1e-14)


def test_a_tangent_follows_the_draws_of_its_state(backend):
    result = backend.simulate(jvp(noisy, "s"), s=0.3, x=np.ones(9), dot_s=1.0, max_steps=5)
    assert result.x.tolist() == backend.simulate(noisy, 0.3, np.ones(9), max_steps=5).x.tolist()
    assert result.dot_x == pytest.approx(result.x * np.log(result.x) / 0.3)


def test_each_sample_stops_as_it_does_alone_and_agrees_with_reverse(backend):
    given = {"k": np.array([1.0, 2, 5]), "y": np.array([[1.0] * 3, [0.0] * 3]), "max_steps": 40}
    alone = backend.simulate(swing, record=True, **given)
    result = backend.simulate(jvp(swing, "k"), dot_k=1.0, **given)
    assert result.sample_steps.tolist() == result.turns.tolist() == alone.turns.tolist()
    assert result.finished.all() and np.array_equal(result.y, alone.y)
    for row, seed in enumerate(np.eye(2)[:, :, None] * np.ones(3)):
        assert result.dot_y[row] == pytest.approx(
            eagle.diff.reverse(alone.record, {"y": seed})["k"]
        )


def test_second_derivatives_advance_too(backend):
    twice = jvp(jvp(square, "x"), "x", prefix="d_")
    result = backend.simulate(twice, a=1.0, x=[0.9], dot_x=1.0, d_x=1.0, max_steps=3)
    assert result.d_dot_x == pytest.approx([56 * 0.9**6])


def test_tables_and_series_have_their_tangents(backend):
    @hawk.kernel
    def trace(
        a: Param, x: Mutable[Scalar], path: Mutable[Series[Scalar]], t: Mutable[Table[Scalar]]
    ):
        i = step_index()
        path[i] = x + (path[i - 1] if i else 0.0)
        t[0] = t[0] + x * x
        x *= a

    given = {"x": [1.0, 3.0], "path": np.zeros((3, 2)), "t": np.zeros(1), "max_steps": 3}
    result = backend.simulate(jvp(trace, "a"), a=2.0, dot_a=1.0, **given)
    assert result.path.T.tolist() == [[1, 3, 7], [3, 9, 21]]
    assert result.dot_path.T.tolist() == [[0, 1, 5], [0, 3, 15]]
    assert (result.t.tolist(), result.dot_t.tolist()) == ([210], [10 * (4 + 32)])


@hawk.kernel
def pull(a: Param, x: Scalar, force: Mutable[Scalar]):
    force = -a * x


@hawk.kernel
def move(force: Scalar, x: Mutable[Scalar]):
    x += force


@pytest.mark.parametrize("second", [move, jvp(move)], ids=["plain", "jvp"])
def test_tangents_pass_through_a_list(backend, second):
    result = backend.simulate([jvp(pull, "a"), second], a=0.5, x=[1.0], dot_a=1.0, max_steps=3)
    assert (result.x.tolist(), result.dot_x.tolist()) == ([0.125], [-0.75])


def test_a_kernel_of_the_list_may_manage_a_tangent(backend):
    @hawk.kernel
    def rescale(dot_x: Mutable[Scalar], growth: Mutable[Scalar]):
        growth += np.log(abs(dot_x))
        dot_x = 1.0

    result = backend.simulate([jvp(square, "x"), rescale], a=1.0, x=[0.9], dot_x=1.0, max_steps=3)
    assert np.exp(result.growth) == pytest.approx([3.8263752])


def test_the_gradient_of_a_potential_is_an_ordinary_member_of_a_list(backend):
    @hawk.kernel
    def energy(x: Scalar, e: Mutable[Scalar]):
        e = x * x

    @hawk.kernel
    def descend(bar_x: Scalar, x: Mutable[Scalar]):
        x -= 0.25 * bar_x

    result = backend.simulate([vjp(energy), descend], x=[8.0], bar_e=1.0, max_steps=3)
    assert result.x.tolist() == [1]


@pytest.mark.parametrize(
    "model", [vjp(square), [vjp(square), square], jvp(vjp(square)), vjp(jvp(square))]
)
def test_a_vjp_is_refused(model):
    with pytest.raises(TypeError, match=r"is a vjp.*eagle\.diff\.reverse"):
        eagle.simulate(model, a=1.0, x=[0.9], bar_x=1.0, max_steps=3)


def test_a_jvp_and_then_its_original_are_one_step(backend):
    result = backend.simulate([jvp(square), square], a=1.0, x=[0.9], dot_a=0, dot_x=1, max_steps=3)
    assert (result.x, result.dot_x) == (pytest.approx([0.9**8]), pytest.approx([3.8263752]))
    result = backend.simulate([jvp(noisy, "s"), noisy], s=0.3, x=np.ones(9), dot_s=1, max_steps=5)
    assert result.dot_x == pytest.approx(result.x * np.log(result.x) / 0.3)


def test_any_other_kernel_that_advances_its_state_is_refused():
    with pytest.raises(ValueError, match="leave 'square' out of the list"):
        eagle.simulate([square, jvp(square)], x=[0.9], max_steps=3)


def test_lists_that_would_lose_a_tangent_are_refused():
    @hawk.kernel
    def careless(dot_x: Scalar, x: Mutable[Scalar]):
        x += dot_x

    with pytest.raises(ValueError, match="changes 'x', but not 'dot_x'"):
        eagle.simulate([jvp(square), careless], x=[0.9], max_steps=3)
    with pytest.raises(ValueError, match="their prefix"):
        eagle.simulate([jvp(pull), jvp(move, prefix="d_")], x=[0.9], max_steps=3)


def test_a_stored_jvp_advances_too(tmp_path):
    hawk.artifact.build(jvp(square, "x"), tmp_path)
    for kernel in (hawk.load(tmp_path, "square_jvp"), pickle.loads(pickle.dumps(jvp(square, "x")))):
        result = eagle.simulate(kernel, a=1.0, x=[0.9], dot_x=1.0, max_steps=3)
        assert result.dot_x == pytest.approx([3.8263752])


def test_a_run_with_tangents_resumes():
    given = {"s": 0.3, "dot_s": 1.0}
    whole = eagle.simulate(jvp(noisy, "s"), x=np.ones(4), max_steps=5, **given)
    part = eagle.simulate(jvp(noisy, "s"), x=np.ones(4), max_steps=2, **given)
    rest = eagle.simulate(jvp(noisy, "s"), resume=part, max_steps=3, **given)
    assert rest.dot_x.tolist() == whole.dot_x.tolist()


def test_the_tangent_of_an_observer_needs_that_of_the_step():
    step = hawk.kernel("def step(s: Param, x: Mutable[Scalar]): x = s * x")
    look = hawk.kernel("def look(s: Param, x: Scalar, y: Mutable[Scalar]): y = s * x")
    given = {"s": 2.0, "x": [1.0], "dot_s": 1.0, "max_steps": 3}
    with pytest.raises(ValueError, match="pass the jvp of 'step' too"):
        eagle.simulate([step, jvp(look, "s")], **given)
    assert eagle.simulate([jvp(step, "s"), jvp(look, "s")], **given).dot_y == 32
