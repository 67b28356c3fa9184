"""Cases: `simulate`, and calls, as a user makes them."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from eagle.simulation.results import SimResult
from eagle.simulation.simulating import simulate
from eagle.testing.plans import faulting, plan
from hawk.testing import Case, Subject, kernels


def _note(on: Subject, result: SimResult) -> None:
    """Has a result's state, mask and step counts compared."""
    planes = {**result.state, "finished": result.finished, "sample_steps": result.sample_steps}
    for name, plane in planes.items():
        on.note(f"result.{name}", plane)


def _descent(dtype: type[np.floating], on: Subject) -> None:
    """Simulates with arrays in main memory, then with the backend's own, and then in place."""
    rng, n, fall = np.random.default_rng(1), 300, plan(on, kernels.fall)
    drag, r = rng.uniform(0, 1e-3, n).astype(dtype), rng.uniform(1, 500, (2, n)).astype(dtype)
    _note(on, simulate(fall, drag, 0.5, r, [90, 0], max_steps=15, progress=False))
    drag, r, v = on.put(drag), on.put(r), on.put(np.zeros_like(r))
    for inplace in (False, True):
        _note(on, simulate(fall, drag, 0.5, r, v, max_steps=15, inplace=inplace))
        on.note("the array given as r", r)


def _shards(on: Subject) -> None:
    """Simulates a shard of a larger ensemble, with kernels that draw, a series and a table."""
    model = [plan(on, kernels.wander), plan(on, kernels.trace)]
    given = {"seed": 5, "path": on.put(np.zeros((12, 150))), "visits": on.put(np.zeros(2, int))}
    _note(on, simulate(model, max_steps=12, first_sample=2**40, **given))
    with faulting(on):
        simulate(model, max_steps=13, first_sample=2**40, **given)


def _conversions(on: Subject) -> None:
    """Checks that a call converts an input, and copies one that partly overlaps its output."""
    shift, y = plan(on, kernels.shift), on.put(np.arange(100.0))
    on.note("a result", shift.run(on.put(np.arange(50, dtype=np.int32)), 0.1))
    shift.run(y[:-1], 3.0, y[1:])
    on.note("y", y)


def cases() -> Iterator[Case]:
    yield Case("simulate/descent/f64", partial(_descent, np.float64), quick=True)
    yield Case("simulate/descent/f32", partial(_descent, np.float32))
    yield Case("simulate/shards", _shards)
    yield Case("simulate/conversions", _conversions)
