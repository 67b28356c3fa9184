"""Ensembles of ordinary differential equations: SciPy's `solve_ivp`, for `n` problems at once."""

from eagle.ode.events import Event, Schedule
from eagle.ode.solutions import Solution
from eagle.ode.solving import solve

__all__ = ["Event", "Schedule", "Solution", "solve"]
