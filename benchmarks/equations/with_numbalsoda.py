"""The models in LSODA, by numbalsoda. Numba compiles `f` and the loop over the samples."""

import dataclasses
import functools

import numba
import numpy as np
from numbalsoda import lsoda, lsoda_sig

from benchmarks.equations.models import DIFFUSION, reacting_line

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}}


def _in_place_line(cells):
    """`reacting_line`, with no array to allocate."""
    rate = DIFFUSION * (cells + 1) ** 2

    def write(t, y, slope, data):
        for i in range(cells):
            u, v = y[2 * i], y[2 * i + 1]
            left_u, left_v = (y[2 * i - 2], y[2 * i - 1]) if i > 0 else (1.0, 3.0)
            right_u, right_v = (y[2 * i + 2], y[2 * i + 3]) if i < cells - 1 else (1.0, 3.0)
            slope[2 * i] = 1 + u * u * v - 4 * u + rate * (left_u - 2 * u + right_u)
            slope[2 * i + 1] = 3 * u - u * u * v + rate * (left_v - 2 * v + right_v)

    return write


def _in_place(f, width):
    """For an `f` that gives a tuple, which stays in registers."""
    inlined = numba.njit(f, inline="always", **_OPTIONS)

    def write(t, y, slope, data):
        found = inlined(t, numba.carray(y, width))
        for i in range(width):
            slope[i] = found[i]

    return write


@functools.cache
def _compiled(f, width):
    write = _in_place_line(width // 2) if f is reacting_line else _in_place(f, width)
    return numba.cfunc(lsoda_sig, **_OPTIONS)(write)


@numba.njit
def _each(address, starts, times, rtol, atol):
    ends, no_data = np.empty_like(starts), np.zeros(1)
    for i in range(len(starts)):
        # It would overwrite the start.
        states, is_solved = lsoda(address, starts[i].copy(), times, no_data, rtol, atol, 10**6)
        ends[i] = states[-1]
        if not is_solved:
            ends[i] = np.nan
    return ends.T


def label(model):
    return "LSODA"


def solver(model, tolerance):
    address = _compiled(model.f, len(model.y0)).address
    starts, times = model.y0.T.copy(), np.array([0.0, model.t1])
    return lambda: _each(address, starts, times, tolerance, model.floor * tolerance)


def reference(model):
    """The tiny `atol` makes it see the fastest species. Without that it may never turn stiff."""
    return solver(dataclasses.replace(model, floor=1e-12), 1e-12)()
