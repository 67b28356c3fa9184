"""The task that runs a blocking call on a thread."""

import itertools
import sys
import threading
import time

import pytest

from hawk.backend import ControlBlock, ThreadedTask
from hawk.backend.driving import drive


def test_it_waits_in_slices_and_runs_again():
    go, calls = threading.Event(), []
    task = ThreadedTask(lambda *start: go.wait(60) and calls.append(start), ControlBlock())
    assert task.wait(0)
    task.start(1, 10)
    assert not task.wait(0.01)
    go.set()
    assert task.wait(60)
    assert task.wait(60)
    task.start(2, 20)
    assert task.wait(60)
    assert calls == [(1, 10), (2, 20)]


def test_an_error_reaches_the_caller_and_the_next_run_is_clean():
    control = ControlBlock()
    task = ThreadedTask(lambda step, count: 1 / count, control)
    with pytest.raises(ZeroDivisionError):
        drive(task, (0, 0), control)
    drive(task, (0, 1), control)


def test_after_ctrl_c_at_any_moment_no_run_goes_on_or_begins():
    control, begun, ended = ControlBlock(), [], []

    def run(step, count):
        begun.append(step)
        time.sleep(0.005)
        ended.append(step)

    def interrupt(frame, event, _):
        is_ours = frame.f_globals["__name__"] == ThreadedTask.__module__
        if is_ours and event in ("call", "c_return") and next(events) == moment:
            raise KeyboardInterrupt

    task = ThreadedTask(run, control)
    for moment in itertools.count():
        events = itertools.count()
        try:
            sys.setprofile(interrupt)
            drive(task, (moment, 1), control)
            break
        except KeyboardInterrupt:
            seen = ended.copy()
        finally:
            sys.setprofile(None)
        time.sleep(0.02)
        assert begun == ended == seen
    assert moment > 4
    assert ended[-1] == moment
