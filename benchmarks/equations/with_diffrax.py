"""The models in diffrax, under `jit` and `vmap`."""

import functools

import diffrax
import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)


def _method_for(model):
    return "Kvaerno5" if model.is_stiff else "Dopri8"


@functools.cache
def _compiled(f, method):
    """The tolerances are arguments, so that one compile serves them all."""
    term = diffrax.ODETerm(lambda t, y, _: jnp.stack(f(t, y)))

    def end(y0, t1, rtol, atol):
        solution = diffrax.diffeqsolve(
            term,
            getattr(diffrax, method)(),
            0.0,
            t1,
            None,
            y0,
            stepsize_controller=diffrax.PIDController(rtol, atol),
            adjoint=diffrax.ForwardMode(),  # a plain loop, with no checkpoints
            max_steps=100_000,
            throw=False,
        )
        return jnp.where(solution.result == diffrax.RESULTS.successful, solution.ys[0], jnp.nan)

    return jax.jit(jax.vmap(end, (1, None, None, None), 1))


def label(model):
    return f"diffrax {_method_for(model)}"


def solver(model, tolerance):
    ends, y0 = _compiled(model.f, _method_for(model)), jnp.asarray(model.y0)
    return lambda: np.asarray(ends(y0, float(model.t1), tolerance, model.floor * tolerance))
