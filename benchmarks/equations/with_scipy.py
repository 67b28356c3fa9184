"""The models in SciPy's `solve_ivp`, one sample after another."""

import numpy as np
from scipy.integrate import solve_ivp


def _method_for(model):
    return "Radau" if model.is_stiff else "DOP853"


def _ends(model, method, rtol, atol):
    solutions = [
        solve_ivp(model.f, (0, model.t1), y0, method, rtol=rtol, atol=atol) for y0 in model.y0.T
    ]
    return np.transpose([one.y[:, -1] * (1 if one.success else np.nan) for one in solutions])


def label(model):
    return f"SciPy {_method_for(model)}"


def solver(model, tolerance):
    return lambda: _ends(model, _method_for(model), tolerance, model.floor * tolerance)


def reference(model):
    return _ends(model, "LSODA", 1e-13, 1e-25)
