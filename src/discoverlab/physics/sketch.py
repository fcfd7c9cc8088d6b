"""A coarse integrator in NumPy. It needs no compilation, so it suits trying out many laws once each."""

from collections.abc import Sequence

import numpy as np

from discoverlab.physics.law import Law, Scene, accelerate
from discoverlab.physics.runge_kutta import runge_kutta_step
from discoverlab.physics.terms import Array, Body


def stack(scenes: Sequence[Scene]) -> Scene:
    """With the scenes along the last axis. Positions and velocities are 2 × bodies × scenes."""
    return Scene(*(np.ascontiguousarray(np.array(column).T) for column in zip(*scenes, strict=True)))


def accelerations(law: Law, scenes: Scene, t: Array, x: Array, v: Array, smooth: bool = False) -> Array:
    """At t after release. Like x and v, 2 × bodies × scenes."""
    sources = np.flatnonzero(scenes.strengths.any(axis=1))
    body = Body(scenes.start_time + t, x[0], x[1], v[0], v[1], scenes.responses)
    return scenes.free * np.array(accelerate(np, law, body, scenes.strengths, sources, smooth))


def sketch(
    law: Law, scenes: Scene, step: float, steps: int, substeps: int = 1, smooth: bool = False
) -> tuple[Array, Array]:
    """Positions and velocities at release and after each step: times × 2 × bodies × scenes."""

    def derivative(n: float, x: Array, v: Array) -> Array:
        return accelerations(law, scenes, n * step / substeps, x, v, smooth)

    state = scenes.positions, scenes.velocities
    states = [state]
    with np.errstate(all="ignore"):
        for n in range(steps * substeps):
            state = runge_kutta_step(derivative, n, *state, step / substeps)
            if (n + 1) % substeps == 0:
                states.append(state)
    x, v = zip(*states, strict=True)
    return np.array(x), np.array(v)
