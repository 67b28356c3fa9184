"""An exception from a signal at any point of a launch leaves everything usable."""

import itertools
import sys
import time

import numpy as np
import pytest

import eagle
import hawk
from hawk import Index, Mutable, Param, Scalar
from hawk_host.runtime import team

CUBE = "def cube(x: Scalar, y: Mutable[Scalar]): y = x * x * x"


@hawk.kernel
def spin(count: Param[Index], gain: Param, x: Mutable[Scalar]):
    x = gain
    for _ in range(count):
        x = 0.5 * x + 0.5 * gain


def interrupted(call, *moments):
    """Raise KeyboardInterrupt at these calls and returns, where Python looks for signals."""
    events, hits = itertools.count(), []

    def hook(frame, event, _):
        if event in ("call", "c_return") and next(events) in moments:
            hits.append(event)
            raise KeyboardInterrupt

    def rearm(frame, event, _):  # Python drops a profile hook that raises
        sys.setprofile(hook)
        return rearm

    previous = sys.gettrace()
    try:
        sys.settrace(rearm)
        call()
    except KeyboardInterrupt:
        pass
    finally:
        moments = ()
        sys.settrace(previous)
        sys.setprofile(None)
    return bool(hits)


@pytest.fixture(autouse=True)
def default_threads():
    yield
    hawk.set_num_threads(None)


@pytest.mark.parametrize("second", [None, 1, 2, 3])
@pytest.mark.parametrize("count", [50, 2000], ids=["the caller works", "a worker leads"])
@pytest.mark.parametrize("in_graph", [False, True], ids=["alone", "in a graph"])
def test_the_next_launch_is_right_and_no_worker_is_lost(monkeypatch, in_graph, count, second):
    # An interrupt inside a generator that is being closed is only reported.
    monkeypatch.setattr(sys, "unraisablehook", id)
    x = np.zeros(60_000)
    bound = eagle.deploy(spin).bind(count, 0.0, x)
    launch = eagle.Graph().add(bound).add(int).build().launch if in_graph else bound.launch
    hawk.set_num_threads(2)
    launch()
    missing = len(team._living) - len(team._idle)
    for moment in itertools.count(0, 1 if second is None else 4):
        bound.rebind(gain=moment)
        was_hit = interrupted(launch, moment, moment + (second or 0))
        launch()
        assert (x == moment).all()
        if not was_hit:
            break
    assert moment > 10
    assert len(team._living) - len(team._idle) == missing


def test_no_opaque_node_starts_once_a_launch_is_cancelled():
    x, ran = np.zeros(60_000), []
    graph = eagle.Graph().add(eagle.deploy(spin).bind(2000, 1.0, x)).add(lambda: ran.append(1))
    wait = team.Worker.wait

    def wait_then_interrupt(worker, seconds):
        team.Worker.wait = wait
        while not x[-1]:
            time.sleep(0.01)
        time.sleep(0.05)
        raise KeyboardInterrupt

    team.Worker.wait = wait_then_interrupt
    try:
        with pytest.raises(KeyboardInterrupt):
            graph.launch()
    finally:
        team.Worker.wait = wait
    assert not ran


@pytest.mark.parametrize("call", ["decorate", "vjp", "compile", "build", "load", "save", "reload"])
def test_a_long_call_of_python_passes_an_interrupt_on_and_works_afterwards(
    monkeypatch, tmp_path, call
):
    monkeypatch.setattr(sys, "unraisablehook", lambda _: lost.append(moment))
    text = "def f(x: Scalar): return 3 * x if x > 0 else x"
    kernel, lost, path = hawk.kernel(text), [], tmp_path / "result.npz"
    result = eagle.simulate(spin, 1, 6.0, samples=1, max_steps=1)
    result.save(path), hawk.artifact.build(kernel, tmp_path, ["numpy"])

    def run(kernel, target="numpy", **more):
        return eagle.deploy(kernel, targets=[target]).run(x=[2.0], **more)

    def load():
        return run(hawk.load(tmp_path, "f"))

    work = {
        "decorate": lambda: run(hawk.kernel(text)),
        "vjp": lambda: run(hawk.diff.vjp(hawk.kernel(CUBE)), bar_y=0.5),
        "compile": lambda: run(hawk.kernel(text), "host"),
        "build": lambda: hawk.artifact.build(kernel, tmp_path, ["numpy"]) or load(),
        "load": load,
        "save": lambda: result.save(path) or eagle.SimResult.load(path).x,
        "reload": lambda: eagle.SimResult.load(path).x,
    }[call]
    files, ended = sorted(tmp_path.iterdir()), []
    work()
    for moment in (int(1.25**i) + i for i in itertools.count()):
        if not interrupted(lambda: ended.append(work()), moment):
            break
        assert not ended or moment in lost  # Python drops what a finaliser raises
        assert work().tolist() == [6] and sorted(tmp_path.iterdir()) == files
        ended.clear()
    assert moment > 100
