"""`deploy`, `Plan.run`, and bound plans."""

import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import eagle
import hawk
from hawk import HawkError, Index, Mutable, Param, Scalar, Terminated, Vector
from hawk.math import sample_index, step_index
from hawk.running import deployment


@hawk.kernel
def add(x: Scalar, a: Param, y: Mutable[Scalar], b: Param = 0.0):
    y += a * x + b


@hawk.kernel
def tick(k: Mutable[Index], goal: Index, done: Terminated):
    k += 1
    done = k >= goal


@hawk.kernel
def where_and_when():
    return sample_index(), step_index()


@pytest.fixture
def compilations(monkeypatch):
    """The names of the programs compiled so far."""
    names, compile = [], deployment.compile_program

    def counting(program, *rest):
        names.append(program.name)
        return compile(program, *rest)

    monkeypatch.setattr(deployment, "compile_program", counting)
    return names


def test_deploy_gives_a_plan_or_a_tuple_in_order():
    assert isinstance(eagle.deploy(add), eagle.Plan)
    assert [plan.kernel for plan in eagle.deploy([add, tick])] == [add, tick]
    assert [type(eagle.deploy(kernels)) for kernels in ([add], (add,), [])] == [tuple] * 3
    assert repr(eagle.deploy(add, "numpy")) == "<eagle.Plan add for numpy>"


def test_run_is_a_call():
    plan, y = eagle.deploy(add), np.ones(2)
    assert plan.run([1, 2], 2, y, b=10) is y
    assert y.tolist() == [13, 15]
    assert plan.run(1, 2, samples=1).tolist() == [2]
    with pytest.raises(TypeError, match="missing the argument 'a'"):
        plan.run([1])


def test_named_targets_compile_at_once_and_values_never_recompile(compilations):
    eagle.deploy(add)
    assert compilations == []
    plan = eagle.deploy(add, targets=("numpy",))
    assert compilations == ["add"]
    plan.run([1], 2)
    plan.run(np.ones(9)[::2], 3, b=4)
    plan.bind(np.ones(2), 5, np.ones(2)).rebind(a=6).launch()
    assert compilations == ["add"]
    plan.run(np.ones(2, "f4"), 2)
    assert compilations == ["add", "add"]


@pytest.mark.parametrize("single", ["float32", np.float32, np.dtype("f4")])
def test_scalar_type_decides_the_precision(single):
    plan = eagle.deploy(add, scalar_type=single)
    assert_array_equal(plan.run(np.array([0.1]), 1), np.array([0.1], "f4"), strict=True)
    with pytest.raises(HawkError, match="float32 because scalar_type says so"):
        plan.run([1], 1, np.zeros(1))
    assert eagle.deploy(add, scalar_type="float64").run(np.ones(1, "f4"), 1).dtype == np.float64


@pytest.mark.parametrize(
    ("kernels", "options", "message"),
    [
        (len, {}, "'len' is not a kernel; decorate len with @hawk.kernel"),
        ([add, None], {}, "None is not a kernel; pass"),
        (eagle.deploy(add), {}, "deployed already; pass its .kernel"),
        (add, {"targets": ()}, "targets is .*; give names of backends"),
        (add, {"targets": [1]}, "targets is"),
        (add, {"targets": np.array(1)}, "targets is"),
        (add, {"targets": ("nunpy",)}, "did you mean 'numpy'"),
        (add, {"targets": ("numpy", "warp drive")}, "'warp drive'; install its package"),
        (add, {"scalar_type": "float16"}, "scalar_type is 'float16'; give"),
        (add, {"scalar_type": "f4,("}, "scalar_type is"),
        (add, {"scalar_type": np.ones(2)}, "scalar_type is"),
        (add, {"scalar_type": int}, "scalar_type is"),
        (add, {"cache_dir": 7}, "cache_dir is 7; give"),
    ],
)
def test_deploy_refuses(kernels, options, message):
    with pytest.raises(HawkError, match=message):
        eagle.deploy(kernels, **options)


def test_a_plan_pickles_with_its_choices(tmp_path):
    plan = eagle.deploy(add, ("numpy",), tmp_path, "float32")
    restored = pickle.loads(pickle.dumps(plan))
    assert repr(restored) == repr(plan)
    assert_array_equal(restored.run([1], 2), np.array([2], "f4"), strict=True)


def test_bind_writes_nothing_and_each_launch_sees_the_arrays_as_they_are():
    x, y = np.ones(2), np.zeros(2)
    bound = eagle.deploy(add).bind(x, 2, y)
    assert not y.any()
    assert bound.launch() is y
    x[1] = 10
    assert bound.launch().tolist() == [4, 22]
    assert repr(bound) == "<eagle.Bound add on 2 samples>"


def test_a_shared_vector_is_held_if_an_array_and_a_value_if_a_sequence():
    plan = eagle.deploy(hawk.kernel("def total(v: Vector[2]): return v[0] + v[1]"))
    array, sequence = np.ones(2), [1, 1]
    bounds = plan.bind(array, samples=1), plan.bind(sequence, samples=1)
    array[0] = sequence[0] = 5
    assert [bound.launch().tolist() for bound in bounds] == [[6], [2]]
    assert [bound.rebind(samples=2).launch().tolist() for bound in bounds] == [[6, 6], [2, 2]]


def test_the_caller_may_drop_every_reference_after_bind():
    x, y = np.arange(50_000.0), np.ones(50_000)
    watched = weakref.ref(x)
    bound = eagle.deploy(copy.deepcopy(add)).bind(x[::-1], 2, y)
    del x, y
    gc.collect()
    litter = [np.full(50_000, np.nan) for _ in range(4)]
    assert_array_equal(bound.launch(), 2 * np.arange(50_000.0)[::-1] + 1)
    del bound
    gc.collect()
    assert watched() is None


BOTH = np.zeros(3)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"x": [1.0, 2.0]}, r"'x' is no plain array.*; pass np.asarray\(x, np.float64\)"),
        ({"x": np.arange(2)}, "'x' holds int64, and bind keeps your arrays"),
        ({"x": np.ones(2, ">f8")}, "'x' holds >f8"),
        ({"x": np.ones(2, "f4")}, "'x' holds float32"),
        ({"x": np.ones(2, object)}, "'x' is no plain array"),
        ({"x": BOTH[:2], "y": BOTH[1:]}, "'x' partly overlaps the output 'y'.*; bind separate"),
        ({"y": 0.0}, "'y' is written in place.*; pass an array"),
        ({"a": "much"}, "'a' is 'much'"),
        ({"a": 5, "b": [1, 2]}, "'b' has the shape"),
        ({"a": 5, "x": np.ones(3)}, "'y' has 2 samples, but 'x' has 3"),
        ({"c": 1}, "no parameter 'c'"),
    ],
)
def test_bind_and_rebind_refuse_alike_and_change_nothing(bad, message):
    plan, good = eagle.deploy(add), {"x": np.ones(2), "a": 2, "y": np.zeros(2)}
    with pytest.raises(HawkError, match=message):
        plan.bind(**{**good, **bad})
    bound = plan.bind(**good)
    with pytest.raises(HawkError, match=message):
        bound.rebind(**bad)
    assert bound.launch().tolist() == [2, 2]
    assert bound.rebind(x=np.ones(2)).launch().tolist() == [4, 4]


def test_bind_needs_every_mutable_and_takes_one_view_as_input_and_output():
    with pytest.raises(TypeError, match="missing the argument 'y'"):
        eagle.deploy(add).bind(np.ones(2), 1)
    y = np.ones(2)
    assert eagle.deploy(add).bind(y[:], 2, y).launch().tolist() == [3, 3]


def test_rebind_replaces_some_arguments_and_keeps_the_rest():
    first, second = np.zeros(1), np.zeros(2)
    bound = eagle.deploy(add).bind(np.ones(1), 1, first, b=100)
    assert bound.rebind(a=2) is bound
    bound.launch()
    bound.rebind(x=np.array([1.0, 2.0]), y=second).launch()
    assert (first.tolist(), second.tolist()) == ([102], [102, 104])


def test_a_param_is_read_when_it_is_passed_and_no_later():
    @hawk.kernel
    def total(g: Param[Vector[2]], a: Param, y: Mutable[Scalar]):
        y = g[0] + g[1] + a

    g, a = np.ones(2), np.array(1.0)
    bound = eagle.deploy(total).bind(g, a, np.zeros(1))
    g[0] = a[()] = 100
    assert bound.launch().tolist() == bound.rebind(y=np.zeros(1)).launch().tolist() == [3]
    assert bound.rebind(g=g).launch().tolist() == [102]
    assert bound.rebind(g=2).launch().tolist() == [5]
    assert g.tolist() == [100, 1]


def test_an_omitted_mask_lasts_across_launches_and_rebinds():
    bound = eagle.deploy(tick).bind(np.zeros(2, int), np.array([1, 9]))
    assert [bound.launch().tolist() for _ in range(2)] == [[1, 1], [1, 2]]
    assert bound.rebind(goal=np.array([9, 9])).launch().tolist() == [1, 3]
    assert bound.rebind(done=False).launch().tolist() == [2, 4]


def test_the_step_counts_earlier_launches():
    bound = eagle.deploy(where_and_when).bind(samples=1, first_sample=7)
    assert [np.ravel(bound.launch()).tolist() for _ in range(2)] == [[7, 0], [7, 1]]
    assert np.ravel(bound.rebind(first_sample=8).launch()).tolist() == [8, 2]


def test_a_bound_plan_launches_again_after_a_fault():
    d = np.array([1, 0])
    bound = eagle.deploy(hawk.kernel("def divide(d: Index): return 6 // d")).bind(d)
    with pytest.raises(hawk.Fault, match="sample 1"):
        bound.launch()
    d[1] = 2
    assert bound.launch().tolist() == [6, 3]


def test_threads_take_turns_at_one_bound_plan():
    y = np.zeros(20_000)
    bound = eagle.deploy(add).bind(1, 0, y, b=1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: bound.launch(), range(40)))
    assert (y == 40).all()


def test_a_bound_plan_does_not_pickle():
    with pytest.raises(HawkError, match="send the plan, and bind it there"):
        pickle.dumps(eagle.deploy(add).bind(1, 1, np.zeros(1)))
