"""A small call that reuses a kept launch answers exactly as the checker's way does."""

import gc
import os
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import eagle
import hawk
from hawk import (
    Bool,
    Index,
    Int32,
    Mutable,
    Param,
    Scalar,
    Series,
    Table,
    Terminated,
    UInt32,
    Vector,
)
from hawk.math import rng, step_index
from hawk.running import spares
from hawk.running.deployment import Deployment
from hawk.running.job import Job


@hawk.kernel
def echo(x: Scalar, v: Vector[2], p: Param, i: Index, j: Int32, u: Param[UInt32], b: Bool):
    return x, v, p, i, j, u, b


@hawk.kernel
def grow(rate: Scalar, x: Mutable[Scalar], done: Terminated):
    assert rate > 0
    x += rate
    done = x > 2


@hawk.kernel
def wander(
    goal: Index,
    x: Mutable[Vector[2]],
    seen: Mutable[Series[Scalar]],
    hits: Mutable[Table[Index]],
    done: Terminated,
):
    x += rng(1).random()
    seen[step_index() % len(seen)] += x[0]
    hits[goal % 2] += 1
    done = step_index() >= goal


@pytest.fixture
def loads(monkeypatch):
    """Grows by one whenever a kept launch is taken."""
    calls, load = [], spares._Spare.load
    monkeypatch.setattr(spares._Spare, "load", lambda *args: calls.append(1) or load(*args))
    return calls


def outcome(call, *args, **named):
    try:
        answer = call(*args, **named)
    except hawk.HawkError as error:
        return type(error), str(error)
    if isinstance(answer, eagle.SimResult):
        answer = (
            *answer.state.values(),
            *answer.saved.values(),
            answer.sample_steps,
            answer.finished,
        )
    return [(a.dtype, a.shape, a.tobytes()) for a in answer]


def checked(call, *args, **named):
    """The outcome with no launch kept."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spares.Spares, "take", lambda *_: None)
        patch.setattr(spares.Spares, "make", lambda _, form, *parts: Job.of(*parts[:2]))
        patch.setattr(spares.Spares, "keep", lambda *_: None)
        return outcome(call, *args, **named)


TIE = 2**60 + 2**36 + 1  # by way of float64 it rounds to another float32
SIGNALLING = np.array([0x7FA00000] * 3, np.uint32).view(np.float32)
CHANGES = [
    ("x", np.ones(3), np.arange(9.0)[::-3]),
    ("x", np.ones(3), np.broadcast_to(1e300, 3)),
    ("x", np.ones(3, ">f8"), np.array([1, 2, 1e300], ">f8")),
    ("x", np.ones(3, np.float32), SIGNALLING),
    ("x", np.ones(3, np.longdouble), np.full(3, np.finfo(np.longdouble).max)),
    ("x", np.ones(3, np.uint64), np.full(3, TIE, np.uint64)),
    ("x", np.array(1.0), np.array(-0.0)),
    *(("x", 1, value) for value in (TIE, 2**64 + 1, 10**400)),
    *(("x", [1, 2, 3], [value, -1, 0]) for value in (TIE, 2**63, 10**400)),
    ("v", (1.0, 2), (1e300, TIE)),
    ("v", np.ones(2), np.array([3.0, 4.0])),
    ("v", np.ones((2, 3)), np.arange(6.0).reshape(3, 2).T),
    ("p", 1.0, 1e300),
    ("p", 1, TIE),
    *(("i", 1, value) for value in (-(2**63), 2**63)),
    ("i", [1, 2, 3], [1, 2, 2**63]),
    ("i", np.ones(3, np.int8), np.full(3, -128, np.int8)),
    *(("j", 1, value) for value in (-(2**31), 2**31)),
    *(("u", 1, value) for value in (2**32 - 1, 2**32, -1)),
    ("b", False, True),
]
#: Whether these fit depends on their values, so no launch may be kept for them.
UNSAFE = [
    ("i", np.ones(3, np.uint64), np.full(3, 2**63, np.uint64)),
    ("j", np.ones(3, np.int64), np.full(3, 2**31)),
    ("j", [1, 2, 3], [1, 2, 2**31]),
    ("b", 1, 2),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_new_values_convert_or_are_refused_as_the_checker_has_it(precision, loads):
    run = eagle.deploy(echo, scalar_type=precision).run
    usual = {"x": 0.5, "v": 0.0, "p": 0.0, "i": 0, "j": 0, "u": 0, "b": False, "samples": 3}
    for cases, reuses in (CHANGES, 1), (UNSAFE, 0):
        for name, first, later in cases:
            for _ in range(2):
                run(**usual | {name: first})
            loads.clear()
            given = usual | {name: later}
            assert outcome(run, **given) == checked(run, **given), (name, later)
            assert len(loads) == reuses, (name, later)


def test_omitted_state_starts_afresh_and_results_belong_to_the_caller(loads):
    results = [grow(np.full(3, rate)) for rate in (1.0, 2.0, 3.0, 4.0, 5.0)]
    assert [result[0] for result in results] == [1, 2, 3, 4, 5]
    assert len(loads) >= 3


def test_what_is_given_to_be_written_is_written_in_place():
    x, done = np.zeros(3), np.zeros(3, bool)
    for _ in range(3):
        assert grow(np.ones(3), x) is x
        grow(np.full(3, 3.0), done=done)
        assert done.all()
        done[:] = False
    eagle.simulate(grow, 1.0, x, max_steps=0)
    for _ in range(3):
        eagle.simulate(grow, 1.0, x, max_steps=1, inplace=True)
    assert x.tolist() == [6, 6, 6]


@pytest.mark.parametrize("resumes", [False, True])
def test_simulations_with_tables_series_and_frames(resumes, loads):
    for seed in range(12):
        draw = np.random.default_rng(seed)
        given = {
            "goal": draw.integers(9, size=5),
            "x": draw.random(2),
            "seen": draw.random((3, 5)),
            "hits": draw.integers(9, size=2),
            "max_steps": 4 + (seed > 2),
            "save_every": 1 + (seed > 5),
            "first_sample": 7 * (seed > 8),
        }
        if resumes:
            given["resume"] = eagle.simulate(wander, **given | {"max_steps": 1})
        before = given["seen"].copy()
        assert outcome(eagle.simulate, wander, **given) == checked(eagle.simulate, wander, **given)
        assert np.array_equal(given["seen"], before)
    assert len(loads) == 4 + 6 * resumes  # each form's calls but its first two


def test_a_fault_or_an_interrupt_leaves_nothing_behind(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    for _ in range(3):
        grow([1.0, 1.0])
    with pytest.raises(AssertionError, match="sample 1"):
        grow([1.0, -1.0])
    assert [grow([1.0, 2.0]).tolist() for _ in range(3)] == [[1, 2]] * 3
    with monkeypatch.context() as patch:
        patch.setattr(spares._Spare, "output", interrupt)
        with pytest.raises(KeyboardInterrupt):
            grow([7.0, 7.0])
    assert [grow([3.0, 4.0]).tolist() for _ in range(3)] == [[3, 4]] * 3


def test_a_launch_in_use_serves_no_other_call(monkeypatch):
    """The inner call comes as a signal handler's would."""
    output, inner = spares._Spare.output, [[5.0, 6.0]]

    def reenter(*args):
        while inner:
            assert grow(inner.pop()).tolist() == [5, 6]
        return output(*args)

    for _ in range(2):
        grow([1.0, 1.0])
    monkeypatch.setattr(spares._Spare, "output", reenter)
    assert grow([1.0, 2.0]).tolist() == [1, 2]
    assert not inner


def test_threads_get_their_own_answers():
    barrier = threading.Barrier(4)

    def calls(rate):
        barrier.wait()
        return all((grow(np.full(50, rate + i)) == rate + i).all() for i in range(200))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(calls, [1e3, 2e3, 3e3, 4e3]))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_uses_the_launch_that_its_parent_kept(loads):
    def steps(rate):
        return eagle.simulate(grow, np.full(99, rate), max_steps=10**9).sample_steps[0]

    assert [steps(1.0) for _ in range(2)] == [3, 3]
    loads.clear()
    if not (child := os.fork()):
        try:
            os._exit(steps(0.5) + 10 * len(loads))
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 15


def test_few_small_launches_are_kept_and_nothing_of_the_callers():
    references = []
    for n in (*range(1, 20), 100_000):
        for _ in range(3):
            rate = np.ones(n)
            references += weakref.ref(rate), weakref.ref(grow(rate))
    del rate
    gc.collect()
    assert not any(reference() is not None for reference in references)
    kept = Deployment.of(grow).spares._kept.values()
    assert [one and one.arguments.samples for one in kept] == [17, 18, 19, None]
