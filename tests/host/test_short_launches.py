"""What a launch skips when it is short, and how the team behaves when it is large or cut short."""

import itertools
import os
import sys
import threading
import time

import numpy as np
import pytest

import eagle
import hawk
from eagle.graph import graph as graphs
from eagle.graph import lowering
from hawk import Index, Mutable, Param, Scalar
from hawk.math import sin, step_index
from hawk_host.runtime import executable, team


@hawk.kernel
def bump(x: Mutable[Scalar], by: Param):
    x += by + 1000 * step_index()


@hawk.kernel
def count_up(x: Mutable[Scalar], count: Index):
    for _ in range(count):
        x += 1


@pytest.fixture
def short():
    """A graph that has added 1 to `x`, and whose next launch is one call."""
    bound = eagle.deploy(bump).bind(x := np.zeros(9), 1.0)
    graph = eagle.Graph().add(bound).launch()
    assert graph._built.at_once
    return graph, bound, x


def test_a_short_graph_counts_its_steps_and_follows_rebind(short, monkeypatch):
    graph, bound, x = short
    bound.rebind(by=2.0)
    graph.launch()
    hawk.set_num_threads(5)
    monkeypatch.setattr(lowering, "drive", lambda *_: pytest.fail("it took the long way"))
    graph.launch().launch()
    assert x.tolist() == [1 + 1002 + 2002 + 3002] * 9


def test_a_short_graph_is_still_busy_and_still_checks_times(short):
    graph, _, x = short
    with pytest.raises(eagle.Busy):
        graph._exclusively("build", graph.launch)
    for times in (1.0, True):
        with pytest.raises(hawk.HawkError, match="give an integer"):
            graph.launch(times)
    assert x[0] == 1


def test_a_short_graph_runs_after_an_interrupt(short, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    graph, _, x = short
    with monkeypatch.context() as patch:
        patch.setattr(graph._built._replay, "start", interrupt)
        with pytest.raises(KeyboardInterrupt):
            graph.launch(2)
    graph.launch()
    assert x[0] == 1002


def test_a_child_of_fork_does_not_call_into_a_replay_that_it_has_dropped(short):
    graph, _, x = short
    graph._caller[None] = ["build"]  # as another thread would leave it
    graphs._end_calls()
    assert graph._built.at_once is None
    graph.launch().launch()
    assert x[0] == 3003


def test_a_short_graph_that_records_or_may_fault_takes_the_long_way(short):
    graph, _, _ = short
    records = [graph.build(record=True).launch().record for _ in range(3)]
    assert len(set(map(id, records))) == 3

    check = hawk.kernel("def check(x: Mutable[Scalar]):\n    x += 1\n    assert x < 3")
    graph = eagle.Graph().add(eagle.deploy(check).bind(np.zeros(4))).launch().launch()
    with pytest.raises(AssertionError):
        graph.launch()


def test_few_samples_call_the_reserve_only_when_they_are_long(monkeypatch):
    hawk.set_num_threads(3)
    called, call = [], executable.HostTask._call
    monkeypatch.setattr(
        executable.HostTask,
        "_call",
        lambda s, ranks, **o: called.append(ranks) or call(s, ranks, **o),
    )
    count = np.full(500, 1_000_000)
    assert np.array_equal(count_up(count=count), count)
    assert called == [range(1), range(1, 3)]


def test_a_kept_plan_follows_the_team_and_64_threads_change_no_bit():
    @hawk.kernel
    def wave(x: Scalar, iterations: Param[Index], y: Mutable[Scalar]):
        y = x
        for _ in range(iterations):
            y = sin(y)

    x, count = np.linspace(0, 1, 20_011), np.arange(20_011) % 97
    bound = eagle.deploy(wave).bind(x, 1, y := np.zeros_like(x))
    record, used, results = bound._binding.job.task.record, [], set()
    for threads, iterations in (1, 400), (64, 400), (64, 0), (3, 400):
        hawk.set_num_threads(threads)
        bound.rebind(iterations=iterations)
        bound.launch()
        used.append(record.threads)
        results.add((iterations, y.tobytes()))
        assert np.array_equal(count_up(count=count), count)
    assert used == [1, 64, 1, 3]
    assert len(results) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_an_interrupt_as_workers_start_or_end_loses_none():
    """Python raises KeyboardInterrupt on entering a function, and after a call."""

    def strays():
        return len(os.listdir("/proc/self/task")) - threading.active_count() - len(team._idle)

    def launch(threads):
        hawk.set_num_threads(threads)
        count_up(count=np.ones(2000, int))

    def interrupt(frame, event, _):
        is_ours = frame.f_code.co_filename == team.__file__ and event != "c_call"
        if is_ours and next(events) == chosen:
            raise KeyboardInterrupt

    launch(1)
    time.sleep(0.1)  # a thread is listed for a moment after its end
    before, living = strays(), set(team._living)
    for chosen in itertools.count():
        events = itertools.count()
        sys.setprofile(interrupt)
        try:
            launch(3), launch(1)
        except KeyboardInterrupt:
            continue
        finally:
            sys.setprofile(None)
            launch(1)
        if next(events) <= chosen:
            break
    assert chosen > 20
    deadline = time.monotonic() + 60  # against a hang
    while strays() > before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert strays() <= before
    team._living &= living | {
        *team._idle
    }  # the mailboxes of threads that never began, or have ended
