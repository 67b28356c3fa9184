"""A solve has the same bits however the host runs it, and Ctrl-C stops it."""

import os
import signal
import threading

import numpy as np
import pytest

import hawk
from eagle.ode import solve, solvers


def swing(t, y, k):
    return y[1], -k * np.sin(y[0]) + (t > 1)


def bits(**options):
    k, times = np.geomspace(0.1, 50, 700), np.linspace(0, 2, 5)
    options |= {"t_eval": times, "tstops": [1], "until": lambda t, y, k: y[0] + 0.5, "rtol": 1e-4}
    found = solve(swing, (0, 2), [1, 0], (k,), **options)
    assert set(found.status) == {0, 1}
    return [
        np.nan_to_num(a).tobytes() for a in (found.y, found.y_final, found.t_final, found.steps)
    ]


def test_every_shape_and_team_has_the_interpreters_bits(monkeypatch):
    expected = bits(targets=("numpy",))
    for shape, threads in [("1x1", 1), ("4x2", 5), ("8x4", 2)]:
        monkeypatch.setenv("HAWK_HOST_VECTORS", shape)
        hawk.set_num_threads(threads)
        solvers.solver_for.cache_clear()
        assert bits() == expected, shape


def test_ctrl_c_stops_an_endless_solve():
    def run(t1):
        return solve(swing, (0, t1), [1, 0], (9,), "rk4", dt=1e-3, max_steps=2**70)

    before = run(1)
    timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        run(np.inf)
    timer.join()
    assert np.array_equal(run(1).y_final, before.y_final)
