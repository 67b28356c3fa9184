"""`"auto"`: each sample is explicit until it proves stiff."""

import numpy as np
import pytest

import eagle
from eagle.ode import Event, solve, solvers

RATES = np.array([0.5, 3, 1e4, 1e7, 1e10])


def follow(t, y, rate):
    return rate * (np.sin(t) - y)


def followed(t, rate):
    return rate * (rate * np.sin(t) - np.cos(t) + np.exp(-rate * t)) / (1 + rate**2)


def test_a_sweep_with_no_stiff_sample_never_compiles_the_stiff_method(monkeypatch):
    couplings, plain = [], solvers.equations_of

    def noted(functions, mass, own, **options):
        couplings.append(len(own))
        return plain(functions, mass, own, **options)

    def f(t, y, rate):
        return follow(t, y, rate)

    monkeypatch.setattr(solvers, "equations_of", noted)
    mild = solve(f, (0, 10), [0], (RATES[:2],), "auto")
    assert couplings == [0]
    mixed = solve(f, (0, 10), [0], (RATES,), "auto")
    assert couplings == [0, 1]

    explicit = solve(f, (0, 10), [0], (RATES[:2],), "tsit5")
    assert mild.y_final.tolist() == mixed.y_final[:, :2].tolist() == explicit.y_final.tolist()
    np.testing.assert_allclose(mixed.y_final[0], followed(10, RATES), rtol=1e-5)
    assert mixed.steps.max() < 400


@pytest.mark.slow
def test_saved_states_events_and_gradients_go_on_across_the_change():
    times, rise = np.linspace(0, 10, 41), Event(lambda t, y, rate: y[0] - 0.25, direction=1)
    options = {"t_eval": times, "events": rise, "rtol": 1e-8, "atol": 1e-10, "record": True}
    found = solve(follow, (0, 10), [0], (RATES,), "LSODA", **options)
    np.testing.assert_allclose(found.y[0], followed(times[:, None], RATES), atol=1e-7)
    assert found.event_counts[0].tolist() == [2] * 5
    np.testing.assert_allclose(followed(found.t_events[0], RATES), 0.25, atol=1e-7)

    exact = followed(10, RATES + 1e-30j).imag * 1e30
    by = eagle.diff.reverse(found.record, {"y_final": np.ones((1, 5))})
    np.testing.assert_allclose(RATES * by["rate"], RATES * exact, rtol=1e-6, atol=1e-9)


@pytest.mark.slow
def test_a_sample_may_become_stiff_late():
    def flame(t, y):
        return y**2 - y**3

    start = np.array([[0.1, 1e-3, 1e-5]])
    found = solve(flame, (0, 1e7), start, method="auto", until=lambda t, y: y[0] - 2)
    assert (found.status == 0).all()
    np.testing.assert_allclose(found.y_final, 1, rtol=1e-6)
    assert found.steps.max() < 200


@pytest.mark.slow
def test_a_tangent_may_be_stiff_where_its_state_is_at_rest():
    found = solve(lambda t, y, k, u: k * (u - y), (0, 10), [1], (1e9, 1.0), "auto", record=True)
    np.testing.assert_allclose(eagle.diff.jacobian(found.record, "y_final", "u"), 1, rtol=1e-6)


@pytest.mark.slow
def test_a_blow_up_is_still_a_failure():
    with pytest.warns(RuntimeWarning, match="too small a step"):
        found = solve(lambda t, y: y**2, (0, 2), [[1, 0.25]], method="auto")
    assert found.status.tolist() == [-1, 0]
    np.testing.assert_allclose(found.t_final, [1, 2], rtol=1e-5)
