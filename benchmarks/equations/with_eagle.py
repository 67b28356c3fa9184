"""The models in eagle."""

import warnings

import numpy as np

import eagle
from eagle.ode.methods import METHODS
from hawk.errors import HawkError

_MAX_STEPS = 1_000_000


class Unsolved(Exception):
    """The method refused the model, or failed for some sample."""


def methods(model):
    """The adaptive methods for the model's kind, each by its first name."""
    names = {}
    for name, (method, *later) in METHODS.items():
        if method.controller.is_adaptive and bool(method.couplings) == model.is_stiff and not later:
            names.setdefault(id(method), name)
    return [*names.values()]


def solution(model, tolerance, method):
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            solved = eagle.ode.solve(
                model.f,
                (0, model.t1),
                model.y0,
                method=method,
                rtol=tolerance,
                atol=model.floor * tolerance,
                max_steps=_MAX_STEPS,
                record=model.with_transition,
                progress=False,
            )
    except HawkError as refusal:
        raise Unsolved(f"refused: {refusal}") from None
    if not solved.success.all():
        raise Unsolved(f"failed at the tolerance {tolerance:.1e}: {solved.message}")
    return solved


def solver(model, tolerance, method):
    def run():
        solved = solution(model, tolerance, method)
        if not model.with_transition:
            return solved.y_final
        return np.vstack([solved.y_final, *eagle.diff.jacobian(solved.record, "y_final", "y0")])

    return run
