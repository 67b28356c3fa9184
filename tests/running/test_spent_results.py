"""A result whose state has been written by a later run is not taken for what it was."""

import copy
import dataclasses
import gc

import numpy as np
import pytest

import eagle
import hawk
from eagle.simulation import overwrites
from hawk import Mutable, Param, Scalar


@hawk.kernel
def count(x: Mutable[Scalar], top: Param = 1e9):
    x += 1
    assert x < top


def assert_spent(result, folder):
    for use in (
        lambda: eagle.simulate(count, resume=result, max_steps=1),
        lambda: result.save(folder / "spent.npz"),
        result.plot,
    ):
        with pytest.raises(ValueError, match="a later run with inplace=True has written"):
            use()
    assert not (folder / "spent.npz").exists()


def test_resuming_in_place_spends_the_earlier_result_and_its_copies(backend, tmp_path):
    first = backend.simulate(count, backend.array(np.zeros(2)), max_steps=4)
    twins = copy.copy(first), dataclasses.replace(first, record=None)
    second = backend.simulate(count, resume=first, max_steps=4, inplace=True)
    for result in (first, *twins, copy.copy(first)):
        assert_spent(result, tmp_path)
    third = backend.simulate(count, resume=second, max_steps=4, inplace=True)
    assert (backend.get(third.x).tolist(), third.steps) == ([12, 12], 12)


def test_so_does_any_run_in_place_on_a_part_of_its_state(tmp_path):
    x = np.zeros(6)
    evens, odds = (eagle.simulate(count, x[i::2], max_steps=4, inplace=True) for i in (0, 1))
    eagle.simulate(count, x[4:5], max_steps=1, inplace=True)
    assert_spent(evens, tmp_path)
    assert eagle.simulate(count, resume=odds, max_steps=1).x.tolist() == [5, 5, 5]


def test_a_run_that_is_stopped_spends_it_too(tmp_path, monkeypatch):
    faulted, interrupted = (eagle.simulate(count, [0, 5], max_steps=4) for _ in range(2))
    with pytest.raises(hawk.Fault):
        eagle.simulate(count, top=10, resume=faulted, max_steps=4, inplace=True)
    assert_spent(faulted, tmp_path)

    def interrupt(*args, **named):
        raise KeyboardInterrupt

    monkeypatch.setattr("eagle.simulation.calls.run_job", interrupt)
    with pytest.raises(KeyboardInterrupt):
        eagle.simulate(count, resume=interrupted, max_steps=4, inplace=True)
    assert_spent(interrupted, tmp_path)


def test_a_refused_run_a_copying_run_and_the_users_own_change_spend_nothing():
    first = eagle.simulate(count, np.zeros(2), max_steps=4)
    with pytest.raises(hawk.HawkError, match="'top'"):
        eagle.simulate(count, top="high", resume=first, max_steps=4, inplace=True)
    eagle.simulate(count, resume=first, max_steps=4)
    first.x[0] = 100
    assert eagle.simulate(count, resume=first, max_steps=1).x.tolist() == [101, 5]


def test_results_that_have_died_are_forgotten():
    gc.collect()
    before = len(overwrites._index._holders)
    result = eagle.simulate(count, np.zeros(2), max_steps=1)
    for _ in range(3 * before + 500):
        result = eagle.simulate(count, resume=result, max_steps=1, inplace=True)
    assert len(overwrites._index._holders) < 2 * before + 100


def test_a_result_that_was_given_other_arrays_is_spent_too():
    step = hawk.kernel("def step(x: Mutable[Scalar]): x += 1")
    result = eagle.simulate(step, np.zeros(2), max_steps=2)
    eagle.simulate(step, np.zeros(2), max_steps=1, inplace=True)
    result.state["x"] = result.x.copy()
    eagle.simulate(step, max_steps=1, resume=result, inplace=True)
    with pytest.raises(ValueError, match="inplace=True has written"):
        eagle.simulate(step, max_steps=1, resume=result)
