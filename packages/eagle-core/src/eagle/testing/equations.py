"""Cases: `ode.solve` and its derivatives, with events, a schedule, switches and a failed sample."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from eagle.diff import forward
from eagle.ode import Event, Schedule, solve
from eagle.testing.gradients import note_gradients
from hawk.testing import Case, Subject

_N = 11


def _swing(t: Any, y: Any, k: Any) -> Any:
    """The equations of a nonlinear spring, with a force that jumps at t = 0.25."""
    return y[1], (0.5 if t > 0.25 else t) - k * y[0] * abs(y[0])


def _upright(t: Any, y: Any, k: Any) -> Any:
    """The event: the spring passes through zero."""
    return y[0]


def _solve(method: str, dtype: type[np.floating], on: Subject) -> None:
    """Solves with a stop, saved times, an event and a NaN sample. dopri5 is reversed too."""
    k = np.geomspace(0.5, 20, _N).astype(dtype)
    k[3] = np.nan
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        solution = solve(
            _swing,
            (0, 1),
            on.put(np.array([np.linspace(0.5, 1, _N), np.zeros(_N)], dtype)),
            (on.put(k),),
            method,
            rtol=1e-2,
            atol=1e-2,
            t_eval=[0, 0.3, 0.9],
            tstops=[0.25],
            until=_upright,
            record=True,
            progress=False,
            targets=(on.backend.target,),
        )
    for name in ("t_final", "y_final", "y", "steps", "event", "status"):
        on.note(f"solution.{name}", getattr(solution, name))
    if method == "dopri5":
        seeds = {"t_final": np.ones(_N), "y": np.ones((2, 3, _N))}
        note_gradients(on, solution.record, seeds)


def _fill(t: Any, y: Any, rate: Any) -> Any:
    """The equation of a tank, which fills faster above a level."""
    return rate if y[0] < 0.5 else 2 * rate


def _actions(on: Subject) -> None:
    """Solves with a switch, a recorded event that acts, and a schedule. Takes tangents too."""
    spill = Event(lambda t, y, rate: y[0] - 1, action=lambda t, y, rate: 0.6 * y)
    solution = solve(
        _fill,
        (0, 0.75),
        [0],
        (on.put(np.array([1, 1.1])),),
        "rk4",
        dt=1,
        events=[spill, Schedule([0], lambda t, y, k, rate: y + rate / 8)],
        record=True,
        progress=False,
        targets=(on.backend.target,),
    )
    for name in ("t_events", "y_events", "event_counts"):
        for place, array in enumerate(getattr(solution, name)):
            on.note(f"solution.{name}[{place}]", array)
    for name, dot in forward(solution.record, {"rate": [1, 2], "events[1].times": [1]}).items():
        on.note(f"the tangent of {name}", dot)


def _adjoint(on: Subject) -> None:
    """Reverses by so many times that the gradient is not made of tangents, as `_solve`'s is."""
    solution = solve(
        lambda t, y: -y * y,
        (0, 1),
        on.put(np.array([[1.0, 2.0]])),
        method="rk4",
        dt=0.5,
        events=Schedule(np.arange(1, 10) / 2, lambda t, y, k: y + t),
        record=True,
        progress=False,
        targets=(on.backend.target,),
    )
    note_gradients(on, solution.record, {"y_final": np.ones((1, 2))})


def _tank(t: Any, y: Any) -> Any:
    """The equations of a level, and of the flow that it fixes."""
    return -y[1], y[0] - y[1] * y[1]


def _ring(t: Any, y: Any) -> Any:
    """The equations of cells that exchange with their neighbours, and decay."""
    return np.roll(y, 1) + np.roll(y, -1) - y * (2 + y)


def _implicit(f: Any, y0: Any, method: str, mass: Any, on: Subject) -> None:
    """Makes a few stiff steps."""
    options: dict[str, Any] = {"mass": mass, "progress": False, "targets": (on.backend.target,)}
    solution = solve(f, (0, 0.5), on.put(y0), (), method, 0.1, 0.1, dt=0.25, **options)
    for name in ("y_final", "steps", "status"):
        on.note(f"solution.{name}", getattr(solution, name))


def cases() -> Iterator[Case]:
    yield Case("ode/dopri5/f64", partial(_solve, "dopri5", np.float64))
    yield Case("ode/rosenbrock/f32", partial(_solve, "rosenbrock", np.float32))
    yield Case("ode/actions", _actions)
    yield Case("ode/adjoint", _adjoint)
    levels, cells = np.array([[1.0, 2], [1.5, 1]]), np.linspace(0, 1, 18).reshape(9, 2)
    yield Case("ode/constraint", partial(_implicit, _tank, levels, "radau", np.diag([1, 0])))
    yield Case("ode/sparse", partial(_implicit, _ring, cells, "rosenbrock", None))
