"""A coarse integrator, for trying out many laws once each.

In a process that has loaded JAX it is a compiled program. Elsewhere, as in a judge's actor, NumPy takes the
same steps some 50 times more slowly, which still costs less than loading JAX for a world or two.
"""

import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from discoverlab.physics.forks import safe_in_forks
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


class Paths(NamedTuple):
    states: np.ndarray
    """At release and after each step: times × (x, y, vx, vy) × slots."""
    slots: np.ndarray
    """Where each body that was asked for is: bodies × scenes."""

    def positions(self) -> np.ndarray:
        """Times × 2 × bodies × scenes."""
        return self.states[:, :2].take(self.slots, axis=2)

    def read(self, steps: np.ndarray, scenes: np.ndarray) -> np.ndarray:
        """For each pair of a step and a scene, bodies × (x, y, vx, vy)."""
        return self.states[steps[..., None], :, self.slots.T[scenes]]


def sketch_paths(
    law: Law,
    scenes: Scene,
    rows: Sequence[int],
    step: float,
    ends: int | np.ndarray,
    substeps: int = 1,
    smooth: bool = False,
) -> Paths:
    """Of the bodies at `rows`. `ends` is the last step of all scenes or of each; later ones hold anything."""
    bodies, count = scenes.strengths.shape
    ends = np.broadcast_to(ends, count)
    if "discoverlab.physics.program" in sys.modules and (
        paths := _compiled_paths(law, scenes, list(rows), step, ends, substeps, smooth)
    ):
        return paths
    states = np.hstack(sketch(law, scenes, step, int(np.max(ends)), substeps, smooth))
    return Paths(
        states.reshape(len(states), 4, -1), np.arange(bodies * count).reshape(bodies, count)[list(rows)]
    )


@safe_in_forks
def _compiled_paths(*arguments: Any) -> Paths | None:
    from discoverlab.physics.compiled_sketch import compiled_sketch
    from discoverlab.physics.program import UNTRACEABLE

    with suppress(*UNTRACEABLE):  # the simulator will say what is wrong with such a term
        return Paths(*compiled_sketch(*arguments))
    return None


def load_compiled_sketch() -> None:
    """For a process that is about to try many laws."""
    import_module("discoverlab.physics.compiled_sketch")


def sketch(
    law: Law, scenes: Scene, step: float, steps: int, substeps: int = 1, smooth: bool = False
) -> tuple[Array, Array]:
    """In NumPy. Positions and velocities at release and after each step: times × 2 × bodies × scenes."""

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
