"""The gradients in JAX."""

import jax
import jax.numpy as jnp

from benchmarks.workloads import (
    GRAVITY,
    PENDULUM_DT,
    PENDULUM_STEPS,
    POLICY_DT,
    POLICY_STEPS,
    SPEED_COST,
    TORQUE_COST,
)

jax.config.update("jax_enable_x64", True)


def _total(k, angle):
    def swing(state, _):
        x, v = state
        v = v - PENDULUM_DT * k * jnp.sin(x)
        return (x + PENDULUM_DT * v, v), None

    (x, _), _ = jax.lax.scan(swing, (angle, jnp.zeros_like(angle)), length=PENDULUM_STEPS)
    return x.sum(), x


def gradient(k, angle):
    k, angle = jnp.asarray(k), jnp.asarray(angle)
    both = jax.jit(jax.grad(_total, has_aux=True))
    return lambda: (jax.block_until_ready(both(k, angle))[::-1], PENDULUM_STEPS)


def _cost(network, angle, speed):
    """Of one pendulum."""

    @jax.checkpoint  # to recompute the layers is faster than to keep them
    def steer(state, _):
        angle, speed, cost = state
        height, side = jnp.cos(angle), jnp.sin(angle)
        x = jnp.tanh(network["w1"] @ jnp.stack([height, side, speed]) + network["b1"])
        x = jnp.tanh(network["w2"] @ x + network["b2"])
        torque = (network["w3"] @ x + network["b3"])[0]
        cost += POLICY_DT * (1 + height + SPEED_COST * speed**2 + TORQUE_COST * torque**2)
        speed += POLICY_DT * (torque - GRAVITY * side)
        return (angle + POLICY_DT * speed, speed, cost), None

    start = angle, speed, jnp.zeros_like(angle)
    return jax.lax.scan(steer, start, length=POLICY_STEPS)[0][2]


def _mean_cost(network, angle, speed):
    costs = jax.vmap(_cost, (None, 0, 0))(network, angle, speed)
    return costs.mean(), costs


def policy(network, angle, speed):
    arguments = jax.device_put((network, angle, speed))
    both = jax.jit(jax.grad(_mean_cost, has_aux=True))

    def run():
        gradients, costs = jax.block_until_ready(both(*arguments))
        return gradients | {"cost": costs}

    return run
