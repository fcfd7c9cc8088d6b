"""Runs experiments in a world, without noise."""

from collections.abc import Sequence

import numpy as np

from discoverlab.core.errors import UserError
from discoverlab.discovery.apparatus import Experiment, Output, SimulationFailure
from discoverlab.discovery.apparatus.kinds import PROBES
from discoverlab.discovery.worlds import World
from discoverlab.physics.law import Scene
from discoverlab.physics.layout import System
from discoverlab.physics.solve import UNTRACEABLE, compute_in_calling_threads, solve

_FAILURE = SimulationFailure("The readings overflowed; use more moderate values or earlier times.")
_LARGEST = 1e100


def prepare() -> None:
    compute_in_calling_threads()


def simulate(world: World, experiments: Sequence[Experiment]) -> list[Output | SimulationFailure]:
    """One result for each parsed experiment. It does not depend on the others in the batch."""
    if not experiments:
        return []
    scenes, step = [world.scene(experiment) for experiment in experiments], world.step
    steps = [[round(time / step) for time in experiment["measurement_times"]] for experiment in experiments]
    try:
        paths = solve(_system(world, scenes[0]), scenes, steps)
    except UNTRACEABLE as error:
        raise UserError(
            f"A term of '{world.id}' cannot be compiled ({type(error).__name__}); write its `apply` with xp "
            "in place of np and math, and xp.where in place of if."
        ) from error
    return [_report(world, *each) for each in zip(experiments, scenes, paths, strict=True)]


def cost(world: World, experiment: Experiment) -> float:
    """Roughly how many milliseconds the experiment takes alone."""
    pairs = len(world.bodies.sources) * world.bodies.visible
    return 0.1 + experiment["measurement_times"][-1] / world.step * (3e-4 + 1e-5 * pairs)


def _system(world: World, scene: Scene) -> System:
    visible, held = world.bodies.visible, tuple(np.flatnonzero(scene.free == 0).tolist())
    probes = tuple(range(visible - PROBES, visible)) if "probe_positions" in world.apparatus.sample else ()
    bodies = len(scene.free), world.bodies.sources, held, probes
    return System(world.law, world.solver, world.step, *bodies, private=world.suite == "private")


def _report(
    world: World, experiment: Experiment, scene: Scene, path: np.ndarray
) -> Output | SimulationFailure:
    seen = path[:, : world.bodies.visible]
    if not abs(seen).max() < _LARGEST:
        return _FAILURE
    return world.apparatus.report(experiment, scene, seen[..., :2].copy(), seen[..., 2:].copy())
