"""Random piecewise-linear systems against their closed forms: states, event times and gradients.

A closed form goes from one change to the next. It takes complex numbers, which gives its slopes.
"""

import cmath
import functools
import math
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from eagle.diff import forward, reverse
from eagle.ode import Event, Schedule, derivatives, solve
from hawk import Scalar, Series

slow = pytest.mark.slow
N, END, KEEP, TINY = 300, 6.0, 4, 1e-30
SAVED = np.linspace(0.5, 5.5, 4)


def neuron(t, y, leak, drive, onset, boost, knee, extra, level, reset, kicks: Series[Scalar]):
    return drive - leak * y + (boost if t > onset else 0) + (extra if y[0] > knee else 0)


def excess(t, y, leak, drive, onset, boost, knee, extra, level, reset, kicks):
    return y[0] - level


def fire(t, y, leak, drive, onset, boost, knee, extra, level, reset, kicks):
    return reset * y


def kick(t, y, k, leak, drive, onset, boost, knee, extra, level, reset, kicks):
    return y - kicks[k]


def draw_neurons(uniform):
    """Each rises all the time, so that it never slides along its knee."""
    return {
        "y0": uniform(-1, 0.9, (1, N)),
        "leak": uniform(0.1, 1, N),
        "drive": uniform(2.2, 3, N),
        "onset": uniform(-1, 7, N),
        "boost": uniform(-0.3, 2, N),
        "knee": uniform(0, 1.2, N),
        "extra": uniform(-0.3, 2, N),
        "level": uniform(1, 1.4, N),
        "reset": uniform(-1, 0.6, N),
        "kicks": uniform(0, 1, (3, N)),
        "events[1].times": np.sort(uniform(0, 7, (3, N)), 0),
    }


def solve_neurons(given, **options):
    y0, *args, times = given.values()
    events = Event(excess, 1, fire, keep=KEEP), Schedule(times, kick)
    return solve(neuron, (0, END), y0, args, t_eval=SAVED, events=events, **options)


def exact_neuron(y0, leak, drive, onset, boost, knee, extra, level, reset, kicks, times):
    t, y, saved, spikes, clearance = 0.0, y0[0], [], [], math.inf
    marks = [(onset, "onset", 0), (END, "end", 0), *((time, "save", 0) for time in SAVED)]
    marks += [(time, "kick", size) for time, size in zip(times, kicks, strict=True)]
    marks = sorted((mark for mark in marks if mark[0].real > 0), key=lambda mark: mark[0].real)
    is_on, is_high = onset.real < 0, y.real > knee.real
    while True:
        rest = (drive + boost * is_on + extra * is_high) / leak
        is_spike = is_high or knee.real > level.real
        target = level if is_spike else knee
        arrival = t + cmath.log((rest - y) / (rest - target)) / leak
        time, what, size = marks[0]
        clearance = min(clearance, abs(arrival - time))
        if arrival.real < time.real:
            t, y, is_high = arrival, target, True
            if is_spike:
                spikes.append(t)
                y = reset * y
                is_high = y.real > knee.real
            continue
        t, y = time, rest + (y - rest) * cmath.exp(-leak * (time - t))
        del marks[0]
        if what == "end":
            return [y], [saved], spikes, clearance
        if what == "save":
            saved.append(y)
        elif what == "onset":
            is_on = True
        else:
            y -= size
            is_high = y.real > knee.real


def rattle(t, y, rate, knee, shift, wall, bounce):
    return y[1], -rate * rate * (y[0] - (shift if y[0] > knee else 0))


IMPACT = Event(
    lambda t, y, rate, knee, shift, wall, bounce: y[0] - wall,
    action=lambda t, y, rate, knee, shift, wall, bounce: (y[0], -bounce * y[1]),
    keep=KEEP,
)


def draw_rattles(uniform):
    """A spring whose rest jumps at a knee, and which some throw against a wall."""
    return {
        "y0": uniform(-0.5, 1, (2, N)),
        "rate": uniform(1, 4, N),
        "knee": uniform(-0.5, 0.8, N),
        "shift": uniform(-0.3, 0.3, N),
        "wall": uniform(-0.9, -0.5, N),
        "bounce": uniform(0.8, 1.1, N),
    }


def solve_rattles(given, **options):
    y0, *args = given.values()
    return solve(rattle, (0, END), y0, args, t_eval=SAVED, events=IMPACT, **options)


def exact_rattle(y0, rate, knee, shift, wall, bounce):
    t, (x, v), states, impacts, clearance = 0.0, y0, [], [], math.inf
    is_high = x.real > knee.real
    while len(states) <= len(SAVED):
        rest, time = shift * is_high, [*SAVED, END][len(states)]
        a, b = x - rest, -v / rate
        radius = cmath.sqrt(a * a + b * b)
        phase = (
            math.atan2(b.real, a.real) + 1j * (a.real * b.imag - b.real * a.imag) / abs(radius) ** 2
        )
        arrivals = []
        for level, way in [(knee, -1)] if is_high else [(knee, 1), (wall, -1)]:
            cosine = (level - rest) / radius
            clearance = min(clearance, abs(abs(cosine) - 1))
            if abs(cosine) < 1:
                angle = -way * cmath.acos(cosine) - phase
                arrivals.append((t + (angle.real % math.tau + 1j * angle.imag) / rate, level))
        arrival, level = min(arrivals, key=lambda pair: pair[0].real, default=(math.inf, None))
        clearance = min(clearance, abs(arrival - time))
        later = min(arrival, time, key=lambda z: z.real)
        t, phase = later, phase + rate * (later - t)
        x, v = rest + radius * cmath.cos(phase), -rate * radius * cmath.sin(phase)
        if arrival.real > time:
            states.append((x, v))
        elif level is wall:
            impacts.append(t)
            v *= -bounce
        else:
            is_high = not is_high
    return states[-1], np.transpose(states[:-1]), impacts, clearance


SYSTEMS = {
    "neuron": (draw_neurons, solve_neurons, exact_neuron),
    "rattle": (draw_rattles, solve_rattles, exact_rattle),
}


class Family(NamedTuple):
    given: dict
    #: A random tangent of the inputs.
    dots: dict
    #: By output, its value plus `TINY * 1j` times its tangent.
    exact: dict
    counts: np.ndarray


@functools.cache
def family(system):
    """Draws systems. Leaves out the few that nearly graze, where no tolerance bounds the error."""
    (draw, _, closed_form), random = SYSTEMS[system], np.random.default_rng(0)
    given = draw(random.uniform)
    dots = {name: random.normal(size=x.shape) for name, x in given.items()}
    moved = [(given[name] + 1j * TINY * dots[name]).T.tolist() for name in given]
    finals, saved, times, clearances = zip(*map(closed_form, *moved), strict=True)
    kept = [[*row, *[np.nan] * KEEP][:KEEP] for row in times]
    exact = {"y_final": finals, "y": saved, "t_events[0]": kept}
    exact = {name: np.moveaxis(np.array(x), 0, -1) for name, x in exact.items()}
    is_clear, counts = np.array(clearances) > 2e-3, np.array([*map(len, times)])
    assert is_clear.mean() > 0.8 and len({*counts}) > 4
    parts = ({name: x[..., is_clear] for name, x in part.items()} for part in (given, dots, exact))
    return Family(*parts, counts[is_clear])


def sensitivity(exact):
    """By how much each sample magnifies a small error, as its tangents show."""
    rows = np.vstack([x.imag.reshape(-1, x.shape[-1]) for x in exact.values()])
    return 1 + abs(rows).max(0) / TINY


def solved(system, method, tolerance, **options):
    options |= {"method": method, "rtol": tolerance, "atol": tolerance}
    return SYSTEMS[system][1](family(system).given, **options)


TOLERANCES = 1e-6, 1e-10


@pytest.mark.parametrize(
    ("system", "method"),
    [
        ("neuron", "dopri5"),
        ("rattle", "dopri5"),
        pytest.param("neuron", "rosenbrock", marks=slow),
        pytest.param("rattle", "dop853", marks=slow),
    ],
)
def test_states_and_event_times_keep_the_tolerance(system, method):
    _, _, exact, counts = family(system)
    for tolerance in TOLERANCES:
        solution = solved(system, method, tolerance)
        assert not solution.status.any()
        assert_array_equal(solution.event_counts[0], counts)
        outputs = solution.y_final, solution.y, solution.t_events[0]
        for found, (name, expected) in zip(outputs, exact.items(), strict=True):
            assert_array_equal(np.isnan(found), np.isnan(expected))
            errors = abs(found - expected.real) / sensitivity(exact)
            assert np.nanmax(errors) < 30 * tolerance, name


@pytest.mark.parametrize("system", ["neuron", pytest.param("rattle", marks=slow)])
def test_tangents_keep_the_tolerance(system):
    _, dots, exact, _ = family(system)
    for tolerance in TOLERANCES:
        found = forward(solved(system, "dopri5", tolerance, record=True).record, dots)
        for name, expected in exact.items():
            errors = abs(found[name] - expected.imag / TINY) / sensitivity(exact) ** 2
            assert errors[~np.isnan(expected)].max() < 100 * tolerance, name


def dot(left, right):
    products = [left[name] * x for name, x in right.items()]
    return np.vstack([x.reshape(-1, x.shape[-1]) for x in products]).sum(0)


@slow
def test_the_gradients_of_an_adjoint_keep_the_tolerance(monkeypatch):
    monkeypatch.setattr(derivatives, "_FEW", 0)
    (_, dots, exact, _), random = family("neuron"), np.random.default_rng(1)
    seeds = {name: random.uniform(-1, 1, x.shape) * ~np.isnan(x) for name, x in exact.items()}
    expected = dot(seeds, {name: x.imag / TINY for name, x in exact.items()})
    for tolerance in TOLERANCES:
        found = reverse(solved("neuron", "dopri5", tolerance, record=True).record, seeds, [*dots])
        assert (abs(dot(found, dots) - expected) / sensitivity(exact) ** 2).max() < 100 * tolerance
