"""Which loops get their lanes refilled, and that refilling keeps the lanes at work."""

import ctypes

import numpy as np

import hawk
from hawk import Index, Mutable, Param, Scalar, Terminated
from hawk.backend import Arguments, Cache, ControlBlock
from hawk.codegen import Analysis, analyse
from hawk.ir import Type
from hawk.library import routines
from hawk.passes.pipeline import lower
from hawk.passes.schedule import single_launch
from hawk_host.runtime.executable import HostExecutable


def lowered(function):
    return lower(hawk.kernel(function).program, Type.F64, frozenset(), routines)[0]


def own_count(x: Mutable[Scalar], count: Index):
    for _ in range(count):
        x += 1


def test_only_a_loop_whose_length_differs_between_samples_is_refilled():
    def shared_count(x: Mutable[Scalar], count: Param[Index]):
        for _ in range(count):
            x += 1

    assert Analysis(lowered(own_count)).refilled
    assert not Analysis(lowered(shared_count)).refilled


def test_a_loop_behind_guards_is_refilled_and_runs_only_for_those_who_pass():
    def guarded(x: Mutable[Scalar], done: Terminated):
        if x <= 0:
            return -1
        iterations = 0
        while x < 100:  # endless for a sample that should not be here
            x, iterations = 2 * x, iterations + 1
        return iterations

    program = lower(single_launch(hawk.kernel(guarded).program), Type.F64, frozenset(), routines)[0]
    assert analyse(program).refilled
    x = np.array([1.0, -1.0, 30.0, 0.0, 1.0])
    assert hawk.kernel(guarded)(x, np.arange(5) == 4).tolist() == [7, -1, 2, -1, 0]
    assert x.tolist() == [128, -1, 120, 0, 1]


def test_what_depends_only_on_params_is_computed_once_as_a_scalar():
    def step(x: Mutable[Scalar], a: Param):
        while x < 10:
            x += hawk.math.sqrt(a)

    analysis = Analysis(lowered(step))
    assert [op.name for op in analysis.shared] == ["load", "sqrt"]
    assert not analysis.varying & {op.results[0] for op in analysis.shared}


def test_no_lane_waits_for_a_slow_sample(monkeypatch):
    """The loop's clock counts its iterations, each of which steps all the lanes."""
    monkeypatch.setenv("HAWK_HOST_VECTORS", "4x2")
    monkeypatch.setenv("HAWK_NUM_THREADS", "1")
    count = np.where(np.arange(40_000) % 2000 == 0, 5000, 10)
    x, control = np.zeros(len(count)), ControlBlock()
    control.reset()
    executable = HostExecutable(lowered(own_count), Cache())
    task = executable.bind(Arguments({"x": x, "count": count}, len(x), 0, control))
    task.start(0, len(x))
    while not task.wait(1):
        pass
    assert np.array_equal(x, count)
    ticks = ctypes.c_int64.from_address(task.sweep.record.memory + task.dispatch.state + 8).value
    assert count.sum() / 8 <= ticks <= count.sum() / 8 + count.max()
