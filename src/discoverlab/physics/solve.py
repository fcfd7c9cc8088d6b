"""Integrates batches of scenes with diffrax, in float64."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import numpy as np

from discoverlab.physics.integrators import SOLVERS, State
from discoverlab.physics.law import Law, Scene, accelerate
from discoverlab.physics.terms import Array, Body


def solve(
    law: Law, integrator: str, step: float, sources: tuple[int, ...], scenes: Scene, steps: Array
) -> State:
    """Positions and velocities, scenes × times × bodies × 2, after each of a scene's sorted `steps`."""
    with jax.enable_x64(True):
        positions, velocities = _compiled(law, integrator, step, sources)(scenes, steps)
        return np.asarray(positions), np.asarray(velocities)


@lru_cache(maxsize=256)
def _compiled(law: Law, integrator: str, step: float, sources: tuple[int, ...]) -> Callable[..., State]:
    def derivative(n: Any, state: State, scene: Scene) -> State:
        x, v = state
        body = Body(scene.start_time + n * step, x[0], x[1], v[0], v[1], scene.responses)
        return v, scene.free * jnp.stack(accelerate(jnp, law, body, scene.strengths, np.array(sources)))

    def one(scene: Scene, steps: Array) -> State:
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(derivative),
            SOLVERS[integrator](step),
            t0=0.0,
            t1=jnp.maximum(steps[-1], 1.0),
            dt0=1.0,
            y0=(scene.positions.T, scene.velocities.T),
            args=scene,
            saveat=diffrax.SaveAt(ts=steps),
            adjoint=diffrax.ForwardMode(),
            max_steps=None,
            throw=False,
        )
        x, v = solution.ys
        return x.swapaxes(1, 2), v.swapaxes(1, 2)

    return jax.jit(jax.vmap(one))
