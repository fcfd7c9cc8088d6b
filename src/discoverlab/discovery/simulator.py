"""Runs experiments in a world, without noise, and laws that agents write as formulas.

In a sweep this is what stands behind Ray Serve.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from discoverlab.core.errors import UserError
from discoverlab.discovery.formulas.jobs import Formulas, run_job
from discoverlab.discovery.protocols import Physics
from discoverlab.discovery.worlds.apparatus import Experiment, Output, SimulationFailure
from discoverlab.physics.forks import safe_in_forks
from discoverlab.physics.methods import CAUSES, Failure, Fixed
from discoverlab.physics.solve import padded, solve

_FAILURES = {
    failure: SimulationFailure(
        f"The motion could not be resolved, as {cause}. There are no readings; use earlier times, or gentler "
        "values.",
        cause,
    )
    for failure, cause in CAUSES.items()
}


def simulate(physics: Physics | Formulas, requests: Sequence[Any], gpu: bool | None = None) -> list[Any]:
    """One result for each parsed experiment, or each job for formulas. It does not depend on the others."""
    if isinstance(physics, Formulas):
        return [run_job(physics, job) for job in requests]
    return _run_experiments(physics, requests, gpu)


def _run_experiments(
    physics: Physics, experiments: Sequence[Experiment], gpu: bool | None
) -> list[Output | SimulationFailure]:
    if not experiments:
        return []
    world = physics.world
    law = physics.law
    times = [each["measurement_times"] for each in experiments]
    is_shipped = world.suite in ("public", "extended")  # its program will be used again, in any later run
    controls = law.controls(experiments)
    table = padded(times) / law.time_unit
    solution = solve(law.varying(), controls, table, physics.method, eager=is_shipped, gpu=gpu)
    starts = world.start(experiments)
    paths = law.bodies(solution.states, controls, table)[:, :, : world.bodies.visible]
    if law.readings:  # one may leave the real numbers although the state does not
        is_lost = (~np.isfinite(paths).all(axis=(2, 3)) & np.isfinite(table)).any(axis=1)
        solution.failures[is_lost & (solution.failures == Failure.NONE)] = Failure.DIVERGES
    results: list[Output | SimulationFailure] = []
    for index, failure in enumerate(solution.failures.tolist()):
        if failure:
            results.append(_FAILURES[failure])
        else:
            path = paths[index, : len(times[index])]
            results.append(world.apparatus.report(experiments[index], starts[index], path))
    return results


def cost(physics: Physics | Formulas, experiment: Experiment) -> float:
    """Roughly how many milliseconds the experiment takes alone."""
    if isinstance(physics, Formulas):
        return 1000.0  # too long ever to be run on the event loop
    bodies = physics.world.bodies
    step = (
        physics.method.step if isinstance(physics.method, Fixed) else 0.01 * physics.world.apparatus.time_unit
    )
    pairs = len(bodies.sources) * bodies.visible
    return 0.1 + experiment["measurement_times"][-1] / step * (1e-3 + 1e-5 * pairs)


def prepare() -> None:
    """So that the first experiment of a sweep does not wait for JAX."""
    from discoverlab.physics import devices

    devices.cpu()


@safe_in_forks
def require_gpu() -> None:
    from discoverlab.physics import devices

    if problem := devices.gpu_problem():
        raise UserError(
            f"scale.gpu is true, but JAX can use no GPU here ({problem:.200}); install discoverlab[cuda] and "
            "NVIDIA's driver, or leave the key out."
        )
