"""Systematic resampling, and setting a count of launches back."""

import numpy as np
import pytest
from scipy import stats

import eagle
import hawk
from eagle.nodes import resample
from hawk import Index, Mutable, Param, Scalar, Table
from hawk.errors import BadData, BadValue
from hawk.math import rng, step_index

LOGS = np.random.default_rng(0).normal(size=1000) * 3 - 1e4


@hawk.kernel
def noise(seed: Param[Index], u: Mutable[Scalar]):
    u = rng(seed).random() + step_index()


def chosen(logs, seed=1, dtype=np.int64):
    resample(logs, ancestors := np.zeros(len(logs), dtype), seed).launch()
    return ancestors


@pytest.mark.parametrize(("real", "whole"), [(np.float64, np.int64), (np.float32, np.uint32)])
def test_each_particle_is_chosen_its_share_of_times_rounded_either_way(real, whole):
    logs = np.where(np.arange(1000) % 7 == 5, -np.inf, LOGS).astype(real)[::-1]
    ancestors = chosen(logs, dtype=whole).astype(int)
    weights = np.exp(logs.astype(float) - logs.max())
    counts = np.bincount(ancestors, minlength=1000)
    assert (np.diff(ancestors) >= 0).all()
    assert (abs(counts - 1000 * weights / weights.sum()) < 1).all()
    assert not counts[weights == 0].any()


def test_each_launch_has_a_new_uniform_shift():
    node = resample(np.log([0.15, 0.85]), ancestors := np.zeros(2, np.int64), 2**64 - 1)
    firsts = sum(node.launch() and ancestors[0] == 0 for _ in range(2000))
    assert stats.binomtest(int(firsts), 2000, 0.3).pvalue > 1e-3


def test_two_nodes_with_one_seed_draw_apart():
    a, b = np.zeros((2, 1000), np.int64)
    eagle.Graph().add(resample(LOGS, a, 1)).add(resample(LOGS, b, 1)).launch()
    assert np.array_equal(a, chosen(LOGS))
    assert not np.array_equal(a, b)


def test_a_limit_gives_what_the_slice_does():
    ancestors, limit = np.full(1000, -1), np.zeros(1, np.int32)
    graph = eagle.Graph().add(resample(LOGS, ancestors, 1).limit(limit))
    for limit[0] in (0, 1, 300, 5000):
        graph.reset().launch()
        assert np.array_equal(ancestors[: limit[0]], chosen(LOGS[: limit[0]]))
        assert (ancestors[limit[0] :] == -1).all()


def test_the_interpreter_chooses_the_same():
    ancestors, bound = np.zeros(1000, np.int64), eagle.deploy(noise, ["numpy"]).bind(1, np.zeros(1))
    eagle.Graph().add(bound).add(resample(LOGS, ancestors, 1)).launch()
    assert np.array_equal(ancestors, chosen(LOGS))


@pytest.mark.parametrize("logs", [[0, np.nan], [0, np.inf], [-np.inf, -np.inf]])
def test_weights_that_are_no_distribution_are_a_fault(logs):
    with pytest.raises(hawk.Fault, match=r"node 'resample'.*keep one finite"):
        chosen(np.array(logs))


def test_a_gradient_reaches_the_chosen_particles():
    @hawk.kernel
    def inherit(ancestor: Index, levels: Table[Scalar], heir: Mutable[Scalar]):
        heir = levels[ancestor]

    ancestors, levels, heirs = np.zeros(1000, np.int64), LOGS.copy(), np.zeros(1000)
    graph = eagle.Graph().add(resample(levels, ancestors, 1))
    graph.add(eagle.deploy(inherit).bind(ancestors, levels, heirs)).build(record=True).launch()
    slopes = eagle.diff.reverse(graph.record, {"heir": np.ones(1000)})
    assert np.array_equal(slopes["levels"], np.bincount(chosen(LOGS), minlength=1000))


def test_bad_arrays_are_refused_by_name():
    with pytest.raises(BadValue, match="one item for each particle"):
        resample(LOGS, np.zeros(3, np.int64), 1)
    with pytest.raises(BadData, match="'ancestors' is float64"):
        resample(LOGS, np.zeros(1000), 1)
    with pytest.raises(BadData, match="'log_weights' is int64"):
        resample(np.arange(3), np.zeros(3, np.int64), 1)


def test_a_reset_repeats_the_launches_of_a_kernel_and_of_a_graph():
    u, ancestors = np.zeros(1000), np.zeros(1000, np.int64)
    bound = eagle.deploy(noise).bind(3, u)
    first = bound.launch().copy()
    assert np.array_equal(bound.reset().launch(), first)
    inner = eagle.skippable(
        [bound, resample(u, ancestors, 3)], eagle.SkipGuard.nonzero(np.ones(1, int))
    )
    graph = eagle.Graph().add(inner).reset().launch(times=3)
    third = u.copy(), ancestors.copy()
    graph.launch().reset().launch(times=3)
    assert np.array_equal([u, ancestors], third)
    assert (u // 1 == 2).all()


def test_a_reset_forgets_which_samples_had_which_items():
    @hawk.kernel
    def swap(i: Index, t: Mutable[Table[Scalar]]):
        t[i], t[i + 1] = t[i + 1], t[i]

    places, table = np.array([0, 2]), np.arange(4.0)
    bound = eagle.deploy(swap).bind(places, table)
    bound.launch()
    places[:] = 2, 0
    assert bound.reset().launch().tolist() == [0, 1, 2, 3]
