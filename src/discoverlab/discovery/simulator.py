"""Runs experiments in a world, without noise."""

from collections.abc import Sequence

import numpy as np

from discoverlab.discovery.apparatus import MAX_TIMES, Experiment, Output, SimulationFailure
from discoverlab.discovery.worlds import World
from discoverlab.physics.law import Scene
from discoverlab.physics.solve import solve

_FAILURE = SimulationFailure("The readings overflowed; use more moderate values or earlier times.")
_LARGEST = 1e100


def simulate(world: World, experiments: Sequence[Experiment]) -> list[Output | SimulationFailure]:
    """One result for each parsed experiment. It does not depend on the others in the batch."""
    width = 8 if len(world.bodies.sources) <= 2 else 1
    order = sorted(range(len(experiments)), key=lambda i: experiments[i]["measurement_times"][-1])
    results: dict[int, Output | SimulationFailure] = {}
    for start in range(0, len(order), width):
        chunk = order[start : start + width]
        results.update(zip(chunk, _run(world, [experiments[i] for i in chunk], width), strict=True))
    return [results[i] for i in range(len(experiments))]


def cost(world: World, experiment: Experiment) -> float:
    """Roughly how many milliseconds the experiment takes."""
    pairs = len(world.bodies.sources) * len(world.scene(experiment).positions)
    return 0.1 + experiment["measurement_times"][-1] / world.step * (2e-4 + 1e-5 * pairs)


def _run(world: World, experiments: list[Experiment], width: int) -> list[Output | SimulationFailure]:
    # One shape for every call means one compilation, and the same arithmetic alone as in a batch.
    padded = experiments + experiments[:1] * (width - len(experiments))
    scenes = [world.scene(experiment) for experiment in padded]
    times = [experiment["measurement_times"] for experiment in padded]
    steps = np.rint(np.array([row + row[-1:] * (MAX_TIMES - len(row)) for row in times]) / world.step)
    batch = Scene(*(np.stack(column) for column in zip(*scenes, strict=True)))
    positions, velocities = solve(world.law, world.solver, world.step, world.bodies.sources, batch, steps)
    results: list[Output | SimulationFailure] = []
    for experiment, scene, x, v in zip(experiments, scenes, positions, velocities, strict=False):
        seen = np.s_[: len(experiment["measurement_times"]), : world.bodies.visible]
        if np.all(abs(x[seen]) < _LARGEST) and np.all(abs(v[seen]) < _LARGEST):
            results.append(world.apparatus.report(experiment, scene, x[seen].copy(), v[seen].copy()))
        else:
            results.append(_FAILURE)
    return results
