"""The models in heyoka, by Taylor's method on batches of samples."""

import heyoka
import numpy as np

from benchmarks.equations.models import GRAVITY, MASSES, attraction

_BATCH = 8

# Or its compile would be a look-up.
heyoka.llvm_state.set_diskcache_enabled(False)


def _system(model):
    if model.f is attraction:
        return heyoka.model.nbody(len(MASSES), masses=MASSES, Gconst=GRAVITY)
    state = heyoka.make_vars(*(f"y{i}" for i in range(len(model.y0))))
    system = list(zip(state, model.f(heyoka.time, state), strict=True))
    return heyoka.var_ode_sys(system, heyoka.var_args.vars) if model.with_transition else system


def _starts(model):
    """With the identity after each, where the transition is asked for."""
    if not model.with_transition:
        return model.y0
    width, samples = model.y0.shape
    return np.vstack([model.y0, np.tile(np.eye(width).reshape(-1, 1), samples)])


def label(model):
    return "heyoka"


def solver(model, tolerance):
    starts = _starts(model)
    taylor = heyoka.taylor_adaptive_batch(
        _system(model), starts[:, :_BATCH].copy(), tol=tolerance, fast_math=True, force_avx512=True
    )

    def run():
        ends = np.empty_like(starts)
        for i in range(0, starts.shape[1], _BATCH):
            taylor.set_time(0.0)
            taylor.state[:] = starts[:, i : i + _BATCH]
            taylor.propagate_until(float(model.t1))
            ends[:, i : i + _BATCH] = taylor.state
        return ends

    return run


def reference(model):
    """In extended precision, to the last digit of that."""
    wide = np.longdouble
    starts = _starts(model).astype(wide)
    taylor = heyoka.taylor_adaptive(
        _system(model), starts[:, 0].copy(), fp_type=wide, compact_mode=True
    )
    ends = np.empty(starts.shape)
    for i in range(starts.shape[1]):
        taylor.time, taylor.state[:] = wide(0), starts[:, i]
        taylor.propagate_until(wide(model.t1))
        ends[:, i] = taylor.state
    return ends
