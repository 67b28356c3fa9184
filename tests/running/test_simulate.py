"""`simulate`, its result and its progress bar."""

import io
import pickle
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import eagle
import hawk
from eagle import simulate
from eagle.plans import calls
from hawk import HawkError, Index, Mutable, Param, Scalar, Terminated, Vector
from hawk.math import sample_index, step_index


@hawk.kernel
def climb(x: Mutable[Scalar], done: Terminated, goal: Scalar, rate: Param = 1.0):
    x += rate
    done = x >= goal


@hawk.kernel
def tally(x: Scalar, total: Mutable[Scalar], stopped: Terminated):
    total += x


def test_each_sample_stops_by_itself_and_its_last_step_counts():
    result = simulate(climb, 0, [0, 3, 5], max_steps=5)
    assert result.x.tolist() == result.sample_steps.tolist() == [1, 3, 5]
    assert (result.status, result.steps, result.n, result.record) == ("finished", 5, 3, None)
    assert (result.finished.dtype, result.sample_steps.dtype) == (np.bool_, np.int64)
    assert result.state == {"x": result.x}


def test_a_nan_sample_runs_to_the_cap_and_harms_no_neighbour():
    x = np.zeros(70)
    x[33] = np.nan
    result = simulate(climb, x, 3, max_steps=40)
    assert (result.status, result.steps) == ("max_steps", 40)
    assert np.flatnonzero(~result.finished).tolist() == [33]
    assert_array_equal(result.x, x + 3)
    assert_array_equal(result.sample_steps, np.where(np.isnan(x), 40, 3))


@pytest.mark.parametrize(
    ("cap", "steps"), [(np.int64(50), 50), (0, 0), (1, 1), (2**32, 60), (2**63, 60), (2**70, 60)]
)
def test_max_steps(cap, steps):
    result = simulate(climb, [0.5], 60, max_steps=cap)
    assert (result.steps, result.x.tolist()) == (steps, [0.5 + steps])
    assert result.status == ("finished" if steps == 60 else "max_steps")


def test_no_samples():
    result = simulate(climb, [], 1, max_steps=5)
    assert (result.n, result.steps, result.status, result.x.shape) == (0, 0, "finished", (0,))


def test_inputs_stay_unchanged_and_may_be_read_only_or_shared():
    x = np.zeros(2)
    x.flags.writeable = False
    for cap in (0, 3):
        result = simulate([climb, tally], x=x, total=x, goal=9, max_steps=cap)
        assert result.x.tolist() == [cap] * 2
        assert not np.shares_memory(result.x, x)
    assert not x.any()


def test_inplace_writes_the_arrays_given():
    x = np.zeros(4)
    result = simulate([climb, tally], x=x[::2], goal=[1, 2], max_steps=9, inplace=True)
    assert (x.tolist(), result.total.tolist()) == ([1, 0, 2, 0], [0, 1])
    assert np.shares_memory(result.x, x)
    with pytest.raises(HawkError, match="'x' is written in place"):
        simulate(climb, [0.0], 1, max_steps=1, inplace=True)


def test_inplace_reads_an_input_as_it_was_even_if_it_is_also_state():
    x = np.array([1.0, 2.0])
    kernel = hawk.kernel("def grow(start: Scalar, x: Mutable[Scalar]): x += start")
    assert simulate(kernel, x, x, max_steps=3, inplace=True).x.tolist() == [4, 8]


def test_state_starts_from_a_number_a_vector_or_zero():
    @hawk.kernel
    def drift(r: Mutable[Vector[2]], v: Mutable[Vector[2]], k: Mutable[Index]):
        r += v
        k += 1

    result = simulate(drift, 10, (1, 2), samples=3, max_steps=2)
    assert (result.r.tolist(), result.k.tolist()) == ([[12] * 3, [14] * 3], [2] * 3)
    assert result.status == "max_steps"
    assert result.v.flags.writeable and result.v.flags.c_contiguous


def test_precision_follows_the_arrays_or_the_plan():
    assert simulate(climb, np.zeros(1, "f4"), 2, max_steps=5).x.dtype == np.float32
    assert simulate(climb, np.zeros(1, int), 2, max_steps=5).x.dtype == np.float64
    plan = eagle.deploy(climb, scalar_type="float32")
    assert simulate(plan, np.zeros(1), 2, max_steps=5).x.dtype == np.float32
    assert simulate([tally, plan], goal=[2], max_steps=5).total.dtype == np.float32


def test_a_list_steps_in_order_and_only_guarded_kernels_skip_the_finishing_step():
    unguarded = hawk.kernel("def unguarded(x: Scalar, total: Mutable[Scalar]): total += x")
    models = [tally, climb], [climb, tally], (climb, unguarded)
    totals = [simulate(model, x=10, goal=[13], max_steps=9).total[0] for model in models]
    assert totals == [10 + 11 + 12, 11 + 12, 11 + 12 + 13]


def test_plans_in_a_list_may_differ_in_their_cache(tmp_path):
    plans = eagle.deploy(climb, cache_dir=tmp_path), eagle.deploy(tally, scalar_type="float32")
    assert simulate(plans, goal=[2], max_steps=9).x.dtype == np.float32


def test_the_step_and_sample_numbers_are_the_samples_own_in_any_shard():
    @hawk.kernel
    def note(last: Mutable[Index], done: Terminated):
        last = 100 * sample_index() + step_index()
        done = step_index() >= sample_index() % 3

    whole = simulate(note, samples=5, max_steps=9).last.tolist()
    assert whole == [0, 101, 202, 300, 401]
    assert simulate(note, samples=3, first_sample=2, max_steps=9).last.tolist() == whole[2:]


def test_a_parameter_wins_its_name_over_any_option_but_max_steps():
    @hawk.kernel
    def greedy(max_steps: Param, inplace: Param, progress: Param, model: Mutable[Scalar]):
        model += max_steps + inplace + progress

    model = np.zeros(1)
    result = simulate(greedy, 100, inplace=True, progress=10, model=model, max_steps=2)
    assert (result.model.tolist(), model.tolist()) == ([222], [0])
    with pytest.raises(TypeError, match="pass the kernel's 'max_steps' by position, or rename"):
        simulate(greedy, inplace=1, progress=1, model=model, max_steps=2)


def test_a_fault_names_the_lowest_sample_even_if_another_fails_sooner():
    @hawk.kernel
    def fragile(k: Mutable[Index]):
        k -= 1
        assert k > 0

    with pytest.raises(AssertionError, match="sample 1 of 'fragile'"):
        simulate(fragile, [99, 30, 2], max_steps=50)


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"max_steps": None}, "needs max_steps="),
        ({"max_steps": -1}, "max_steps is -1; give 0 or more"),
        ({"max_steps": 2.5}, "max_steps is 2.5; give an integer"),
        ({"max_steps": 1e6}, "give an integer, such as 1000000"),
        ({"max_steps": np.inf}, "max_steps is inf"),
        ({"max_steps": np.nan}, "max_steps is nan"),
        ({"max_steps": True}, "max_steps is True"),
        ({"done": np.zeros(2, bool)}, "keeps the mask 'done'; leave it out"),
        ({"inplace": "yes"}, "inplace is 'yes'; give True or False"),
        ({"progress": np.ones(2)}, "progress is .*; give True or False"),
        ({"in_place": True}, "did you mean 'inplace'"),
        ({"gaol": 1}, "did you mean 'goal'"),
        ({"goal": [1, 2, 3]}, "'goal' has 3 samples, but 'x' has 2"),
        ({"goal": 1j}, "'goal' is 1j"),
        ({"targets": ("numpy",)}, "option of eagle.deploy"),
    ],
)
def test_bad_arguments_are_refused_with_nothing_written(named, message):
    x = np.zeros(2)
    with pytest.raises(HawkError, match=message):
        simulate(climb, **{"x": x, "goal": 5, "max_steps": 3, "inplace": True, **named})
    assert not x.any()


def test_a_misspelt_max_steps_is_still_an_error_about_max_steps():
    with pytest.raises(TypeError, match="max_steps"):
        simulate(climb, [0], 1, max_step=3)


@pytest.mark.parametrize(
    ("model", "args", "message"),
    [
        ([], (), "list of kernels is empty"),
        (len, (), "decorate len with @hawk.kernel"),
        ([[climb]], (), "is not a kernel"),
        ([climb], (0,), "pass each argument by name"),
        (hawk.kernel("def f(x: Scalar): return x"), (), "'f' returns a value.*; assign it"),
        (
            [climb, hawk.kernel("def f(x: Mutable[Index]): x = 1")],
            (),
            r"'x' is Mutable\[Scalar\] in 'climb' and Mutable\[Index\] in 'f'; declare it alike",
        ),
        (
            [climb, hawk.kernel("def f(x: Mutable[Scalar], rate: Param = 2.0): x *= rate")],
            (),
            "missing the argument 'rate'",
        ),
        (
            [eagle.deploy(climb, scalar_type="float32"), eagle.deploy(tally, "numpy")],
            (),
            "differ in their targets or scalar_type; deploy the list in one call",
        ),
    ],
)
def test_bad_models_are_refused(model, args, message):
    with pytest.raises(HawkError, match=message):
        simulate(model, *args, goal=[1], max_steps=1)


def test_state_is_always_reachable_whatever_its_name():
    kernel = hawk.kernel(
        "def f(steps: Mutable[Index], n: Mutable[Index], θ: Mutable[Index]): n=θ=7"
    )
    result = simulate(kernel, samples=1, max_steps=2)
    assert (result.steps, result.n, result.θ.tolist()) == (2, 1, [7])
    assert (result.state["steps"].tolist(), result.state["n"].tolist()) == ([0], [7])


def test_a_result_describes_itself_suggests_names_and_pickles():
    result = simulate([climb, tally], goal=[1, 9], max_steps=3)
    assert repr(result) == (
        "<eagle.SimResult max_steps: 1 of 2 samples finished within 3 steps; state x, total>"
    )
    assert {"x", "total", "finished", "status"} <= set(dir(result))
    with pytest.raises(AttributeError, match="no 'totl'; did you mean 'total'"):
        _ = result.totl
    restored = pickle.loads(pickle.dumps(result))
    assert (repr(restored), restored.total.tolist()) == (repr(result), [0, 6])


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("wanted", "where", "patience", "is_shown"),
    [
        (True, "file", 1e9, True),
        (False, "terminal", 0, False),
        (None, "terminal", 0, True),
        (None, "notebook", 0, True),
        (None, "terminal", 1e9, False),
        (None, "file", 0, False),
    ],
)
def test_when_a_bar_is_shown(monkeypatch, wanted, where, patience, is_shown):
    stream = Terminal() if where == "terminal" else io.StringIO()
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(calls, "_PATIENCE", patience)
    if where == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", object())
    simulate(climb, goal=[1, 2, 99], max_steps=5, progress=wanted)
    last = stream.getvalue().rpartition("\r")[2]
    assert ("climb: 100%" in last and "3/3" in last) if is_shown else not stream.getvalue()


def test_a_closed_or_absent_stderr_is_no_terminal(monkeypatch):
    (closed := io.StringIO()).close()
    for stream in (closed, None):
        monkeypatch.setattr(sys, "stderr", stream)
        assert simulate(climb, goal=[2], max_steps=5).steps == 2
