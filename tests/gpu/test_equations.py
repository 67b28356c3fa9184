"""Solves that are too large for the stand-in driver have the host's bits."""

import numpy as np
import pytest
from benchmarks.equations import models
from benchmarks.ivp_set import DAES

import eagle
from eagle.ode import solve


def same_on_both(run):
    far, near = run(("cuda",)), run(("host",))
    assert (near.status == 0).all()
    assert np.array_equal(far.y_final, near.y_final) and np.array_equal(far.steps, near.steps)
    return far, near


@pytest.mark.parametrize(
    ("name", "method"),
    [
        *(("pollution", "rosenbrock"), ("pollution", "radau"), ("pollution", "auto")),
        *(("brusselator", "rosenbrock"), ("brusselator", "radau"), ("planets", "vern9")),
    ],
)
def test_the_benchmarks_models(name, method):
    model = getattr(models, name)()
    same_on_both(lambda on: solve(model.f, (0, model.t1), model.y0, (), method, targets=on))


@pytest.mark.parametrize("method", ["rosenbrock", "radau"])
@pytest.mark.parametrize("name", DAES)
def test_constraints_and_their_derivatives(name, method):
    one = DAES[name]
    options = {"method": method, "mass": one.mass, "record": True}
    both = same_on_both(lambda on: solve(one.f, (0, one.t1 / 10), one.y0, targets=on, **options))
    far, near = (eagle.diff.forward(x.record, {"y0": np.ones(len(one.y0))}) for x in both)
    assert np.array_equal(far["y_final"], near["y_final"])
