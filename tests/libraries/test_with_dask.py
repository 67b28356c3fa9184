"""Lazy ensembles on Dask: in this process, and on a cluster of processes."""

import os
import pickle
import signal
import time
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from libraries.library_models import (
    BLEND,
    COMPLEX_ARRAYS,
    COMPLEX_WAYS,
    FLAG,
    GRAVITY,
    KICKS,
    SCALE,
    TALLY,
    WAYS,
    dropped,
    events_of,
    pendulum,
    scale,
    sink,
    wander,
)
from numpy.testing import assert_array_equal

import eagle
import hawk
from eagle.simulation.calls import Simulation

RATE = np.linspace(0.1, 1, 100)


def test_a_refined_stop_has_the_bits_of_one_machine():
    lazy, whole = (
        eagle.simulate(sink, 1.0, heights, max_steps=20, refine_stop=True)
        for heights in (da.from_array(30 * RATE, 30), 30 * RATE)
    )
    assert_array_equal(pickle.loads(pickle.dumps(lazy.stop_steps)).compute(), whole.stop_steps)


@pytest.fixture
def runs(monkeypatch):
    """The number of samples of each run that has any, and the threads that it may use."""
    seen, run = [], Simulation.run

    def watched(call):
        if samples := call.options.get("samples"):
            seen.append((samples, hawk.get_num_threads()))
        return run(call)

    monkeypatch.setattr(Simulation, "run", watched)
    return seen


def assert_same(lazy, expected, compute=dask.compute):
    pairs = [(lazy.r, expected.r), (lazy.finished, expected.finished)]
    pairs += [(lazy.sample_steps, expected.sample_steps)]
    pairs += [(lazy.saved[name], frames) for name, frames in expected.saved.items()]
    for found, (promised, wanted) in zip(compute(*(p[0] for p in pairs)), pairs, strict=True):
        assert (promised.shape, promised.dtype) == (wanted.shape, wanted.dtype)
        assert_array_equal(found, wanted, strict=True)


def test_nothing_is_computed_until_asked_and_then_each_chunk_once(runs, monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("something was computed")

    monkeypatch.setenv("HAWK_NUM_THREADS", "4")
    rate = da.from_array(RATE, ((60, 30, 10),))
    with dask.config.set(scheduler=refuse):
        result = eagle.simulate(wander, rate, max_steps=5, save_every=5)
        solution = eagle.ode.solve(pendulum, (0, 1), [1, 0], (rate,), t_eval=da.ones(1))
        assert "100 samples, not yet computed" in repr(result)
        assert "100 samples, not yet computed" in repr(solution)
    assert result.r.chunks == ((2,), (60, 30, 10))
    assert not runs
    dask.compute(result.r[0] + result.sample_steps, result.finished.sum(), result.saved["r"])
    assert sorted(runs) == [(10, 1), (30, 1), (60, 1)]


@pytest.mark.parametrize(
    ("rates", "starts"),
    [(100, 100), (1, 100), (33, 7), ((0, 99, 0, 1), 50), (None, 13), (13, None)],
    ids=str,
)
def test_any_chunking_gives_the_bits_of_one_machine(rates, starts):
    start, options = np.stack([RATE, -RATE]), {"max_steps": 30, "save_every": 9, "first_sample": 5}
    expected = eagle.simulate(wander, RATE, start, **options)
    assert 0 < expected.finished.sum() < 100
    rate = da.from_array(RATE, (rates,)) if rates else RATE
    r = da.from_array(start, (2, starts)) if starts else start
    assert_same(eagle.simulate(wander, rate, r, **options), expected)


@pytest.mark.parametrize("way", WAYS)
def test_planes_series_tables_and_params_may_all_be_lazy(way):
    run, arrays = WAYS[way]
    lazy = [da.from_array(x, (*x.shape[:-1], 2)[: x.ndim]) for x in arrays]
    for found, expected in zip(dask.compute(*run(*lazy)), run(*arrays), strict=True):
        assert_array_equal(found, expected, strict=True)


def test_a_run_resumes_lazily_or_from_one_machine():
    rate, whole = da.from_array(RATE, 30), eagle.simulate(wander, RATE, max_steps=20)
    for first in (rate, RATE):
        half = eagle.simulate(wander, first, max_steps=8)
        assert_same(eagle.simulate(wander, rate, max_steps=12, resume=half), whole)


def test_events_and_schedules_have_known_shapes_and_the_bits_of_one_machine():
    kicks = np.array([[0.25, 0.1, 0.3], [9, 0.2, np.nan]])
    lazy = events_of(dropped(da.from_array(GRAVITY, 1), da.from_array(kicks, 2)))
    expected = events_of(dropped(GRAVITY, kicks))
    assert [(x.shape, x.dtype) for x in lazy] == [(x.shape, x.dtype) for x in expected]
    for found, wanted in zip(dask.compute(*lazy), expected, strict=True):
        assert_array_equal(found, wanted, strict=True)
    # A lazy schedule has a row for each of its times, whether any sample reaches it or not.
    times = dropped(da.from_array(GRAVITY, 2), KICKS).t_events[1]
    assert_array_equal(times.compute(), [[0.25] * 3, [np.nan] * 3])


def test_an_event_without_keep_is_refused_by_name():
    with pytest.raises(ValueError, match=r"events\[0\] has no keep"):
        dropped(da.from_array(GRAVITY, 2), KICKS, keep=None)


def test_a_whole_result_computes_at_once():
    (found,) = dask.compute(eagle.simulate(wander, da.from_array(RATE, 30), max_steps=9))
    assert repr(found) == repr(eagle.simulate(wander, RATE, max_steps=9))


def test_saving_and_plotting_each_make_one_pass(runs, tmp_path):
    rate, options = da.from_array(RATE, 50), {"max_steps": 9, "save_every": 3}
    result = eagle.simulate(wander, rate, **options)
    solution = eagle.ode.solve(pendulum, (0, 1), [1, 0], (rate,), t_eval=[0.5, 1])
    passes = []

    def counting(graph, keys, **_):
        passes.append(keys)
        return dask.get(graph, keys)

    with dask.config.set(scheduler=counting):
        result.save(tmp_path / "run.npz")
        assert (len(passes), len(runs)) == (1, 2)
        assert result.plot("r").axes and solution.plot().axes
    assert len(passes) == 3
    loaded = eagle.SimResult.load(tmp_path / "run.npz")
    assert_same(loaded, eagle.simulate(wander, RATE, **options))


def test_small_cases_are_as_on_one_machine():
    x = da.ones(4, chunks=3, dtype=np.float32)
    assert SCALE.run(da.ones(0), 1.0).compute().shape == (0,)
    assert SCALE.run(2.0, x[0], samples=3).compute().tolist() == [2, 2, 2]
    found = SCALE.run([1, 2, 3, 0.5], 1.0, x)
    assert_array_equal(found.compute(), np.float32([2, 3, 4, 1.5]), strict=True)
    assert found.dtype == np.float32


def test_other_arguments_are_read_now_and_never_written():
    x, y, table = [1.0, 2.0], np.ones(2), [5.0]
    scaled = SCALE.run(x, da.ones(()), y)
    blended = BLEND.run(da.ones(2), [1, 1], np.pi / 2, table, [0, 0], 0)[0]
    x[0] = y[0] = table[0] = 100
    assert [scaled.compute().tolist() for _ in range(2)] == [[2, 3]] * 2
    assert blended.compute().tolist() == [[5, 5], [5, 5]]
    assert y.tolist() == [100, 1]


def test_a_fault_names_its_sample_in_the_whole_ensemble():
    i = da.from_array(np.arange(10) == 7, 3).astype(int)
    with pytest.raises(hawk.Fault, match="in sample 7 of 'blend'"):
        BLEND.run(1.0, [1, 1], 1.0, [1], [0, 0], i)[1].compute()


X = da.ones(4, chunks=2)


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (lambda: TALLY.run(0, X, np.zeros(2)), "scatters to 'bins'"),
        (
            lambda: eagle.simulate(wander, 1.0, da.ones((2, 4), chunks=1), max_steps=1),
            r"'r' has chunks that split.*r\.rechunk\(\{0: -1\}\)",
        ),
        (
            lambda: eagle.simulate(wander, 1.0, da.ones((4, 2), chunks=2), max_steps=1),
            r"'r' has the shape \(4, 2\).*moveaxis",
        ),
        (
            lambda: eagle.simulate(wander, X, np.ones((4, 2)), max_steps=1),
            r"'r' has the shape \(4, 2\).*moveaxis",
        ),
        (lambda: SCALE.run(X[X > 0], 1.0), "'x' has chunks of unknown size"),
        (lambda: SCALE.run(X, 1.0, np.ones(3)), "'x' has 4, 'y' has 3"),
        (lambda: SCALE.run(X, 1.0, samples=3), "'x' has 4, samples= has 3"),
        (lambda: SCALE.run(1.0, X[0]), "no argument has an axis of samples"),
        (lambda: SCALE.run(X * 1j, 1.0), "'x' holds complex"),
        (lambda: SCALE.run(X, 1.0, np.ma.ones(4)), "'y' is a masked array"),
        (lambda: SCALE.run(da.ma.masked_less(X, 2), 1.0).compute(), "'x' is a masked array"),
        (lambda: SCALE.run(X), "is missing the argument 'a'"),
        (lambda: SCALE.run(X, 1.0, first_sample=-1), "first_sample is -1"),
        (lambda: FLAG.run(X, np.zeros(4, bool)), "would write the mask 'done'"),
        (lambda: eagle.simulate(scale, X, 1.0, X, max_steps=1, inplace=True), "never written"),
        (lambda: eagle.simulate(scale, X, 1.0, max_steps=1, record=True), "leaves no record"),
        (lambda: SCALE.bind(X, 1.0, np.ones(4)), "'x' is no plain array"),
        (lambda: scale(np.ones(4), 1.0, X), "'y' is written in place, which this Array cannot"),
    ],
)
def test_refusals(run, words):
    with pytest.raises(hawk.HawkError, match=words):
        run()


MEMORY_LIMIT, DEADLINE = 300e6, 600


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Its workers have the plainest CPU, a cache of their own, and leave to use eight threads."""
    folder = tmp_path_factory.mktemp("cluster")
    settings = {"HAWK_HOST_CPU": "generic", "HAWK_NUM_THREADS": "8", "HAWK_CACHE_DIR": str(folder)}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=MEMORY_LIMIT,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=str(folder),
            env=settings,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.folder = folder
        yield client


def on(client, *arrays):
    """`dask.compute` with a deadline.

    The client stays out of Dask's settings, which a nanny pickles to restart its worker.
    """
    return [future.result(timeout=DEADLINE) for future in client.compute(arrays)]


def test_a_worker_needs_neither_the_source_nor_the_same_cpu(client, tmp_path):
    source = tmp_path / "gone.py"
    source.write_text(
        "import hawk\nfrom hawk import Scalar\nfrom hawk.math import exp, rng\n"
        "def slope(t, y, k): return -exp(k) * y\n"
        "@hawk.kernel\ndef noisy(x: Scalar): return exp(x) * rng(3).normal() + x\n"
    )
    names = {"__name__": "gone"}
    exec(compile(source.read_text(), source, "exec"), names)

    def both(x):
        solution = eagle.ode.solve(names["slope"], (0, 1), [1], (x,), t_eval=[0.5])
        return eagle.deploy(names["noisy"]).run(x), solution.y

    lazy, expected = both(da.from_array(RATE, 30)), both(RATE)
    source.unlink()
    for found, wanted in zip(on(client, *lazy), expected, strict=True):
        assert_array_equal(found, wanted, strict=True)
    assert set(client.run(os.getenv, "HAWK_HOST_CPU").values()) == {"generic"}
    assert any(path.is_file() and "dask" not in str(path) for path in client.folder.rglob("*"))


def test_an_ensemble_beyond_the_workers_memory_reduces_to_its_mean(client):
    n = 40_000_000
    result = eagle.simulate(wander, da.full(n, 0.1, chunks=500_000), max_steps=1)
    assert result.r.nbytes + result.sample_steps.nbytes > 3 * MEMORY_LIMIT
    workers = client.run(os.getpid)
    mean, steps = on(client, result.r.mean(axis=1), result.sample_steps.sum())
    assert steps == n
    assert (abs(mean - [0, 0.5]) < 5 * np.array([0.1, 12**-0.5]) / n**0.5).all()
    assert client.run(os.getpid) == workers


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="counts threads as Linux does")
def test_a_worker_starts_no_threads_of_ours(client):
    def native_threads():
        import threading

        time.sleep(0.1)
        return len(os.listdir("/proc/self/task")) - threading.active_count()

    def directly(kernel):
        eagle.simulate(kernel, np.full(100_000, 0.1), max_steps=50)

    on(client, eagle.simulate(wander, da.full(400_000, 0.1, chunks=100_000), max_steps=50).r.sum())
    after_tasks = client.run(native_threads)
    client.run(directly, wander)
    grown = [count - after_tasks[worker] for worker, count in client.run(native_threads).items()]
    assert grown == [7, 7]  # so the tasks had started none of the team


def test_a_killed_worker_changes_no_bit(client, tmp_path):
    def killing(block, block_id=None):
        mark = tmp_path / "killed"
        if block_id == (5,) and not mark.exists():
            mark.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    rate = da.from_array(RATE, 10).map_blocks(killing, meta=RATE[:0])
    lazy, expected = (eagle.simulate(wander, x, max_steps=30) for x in (rate, RATE))
    assert_same(lazy, expected, partial(on, client))
    client.wait_for_workers(2, timeout=DEADLINE)
    assert int((tmp_path / "killed").read_text()) not in client.run(os.getpid).values()


@pytest.mark.parametrize("chunks", [1, 3])
def test_a_masked_array_is_refused(chunks):
    masked = da.from_array(np.ma.masked_equal([1.0, -999.0, 3.0], -999), chunks)
    # Its chunks are masked, though it does not say so.
    unannounced = masked.map_blocks(lambda block: block, meta=np.empty(0))
    for attempt in (
        lambda: SCALE.run(masked, 1.0),
        lambda: SCALE.run(unannounced, 1.0).compute(),
        lambda: SCALE.kernel(masked, 1.0),
        lambda: BLEND.run(1.0, [masked, masked], 1.0, [1.0], np.ones((2, 3)), 0),
        lambda: BLEND.run(np.ones(3), 1.0, 1.0, unannounced, np.ones((2, 3)), 0)[0].compute(),
    ):
        with pytest.raises(ValueError, match="is a masked array"):
            attempt()


def test_labels_are_checked_before_the_arrays_are_cut():
    rows = pd.Series([1.0, 2.0], index=[0, 1])
    with pytest.raises(ValueError, match="different labels"):
        BLEND.run(da.ones(2), [rows, rows[::-1]], 1.0, [1.0], np.ones((2, 2)), 0)


@pytest.mark.parametrize("way", COMPLEX_WAYS)
def test_complex_arrays_and_objects_stay_lazy(way):
    z, *drive = COMPLEX_ARRAYS
    found = COMPLEX_WAYS[way](da.from_array(z, 1), *drive)
    assert isinstance(found, da.Array)
    assert_array_equal(found.compute(), COMPLEX_WAYS[way](z, *drive), strict=True)
