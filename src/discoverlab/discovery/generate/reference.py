"""The reference scientist, which shows how much data a world needs when there is nothing to search for.

It is told the true law. With that it plans the fewest experiments that would determine the constants, runs
them in an ordinary session, and fits the constants to its noisy readings.
"""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from discoverlab.discovery import simulator
from discoverlab.discovery.play.session import Session
from discoverlab.discovery.protocols import STRICT
from discoverlab.discovery.settings import Setting
from discoverlab.discovery.worlds import World
from discoverlab.discovery.worlds.apparatus import Experiment
from discoverlab.discovery.worlds.evidence import Evidence
from discoverlab.discovery.worlds.planning import Plan
from discoverlab.physics.fit import Fitted

SEED = 2**32 - 1
"""Of the session that an audit plays. No sweep that counts its seeds from 0 has this noise."""
SETTING = Setting(protocol=STRICT.name, protocol_version=STRICT.version, velocity_noise=True)
TIMES = 4
"""Of each of its experiments."""
CONFIDENCE = 25.0
"""It stops when it expects an error this many times under the threshold."""


@dataclass(frozen=True)
class Findings:
    evidence: Evidence
    fitted: Fitted

    @property
    def observations(self) -> int:
        return TIMES * len(self.evidence.experiments)


class PlainLab:
    """Simulates in the calling thread, and runs no law."""

    async def simulate(self, world: Any, experiments: Sequence[Any]) -> list[Any]:
        return simulator.simulate(world, experiments)

    async def run_law(self, job: Any) -> Any:
        raise NotImplementedError("the reference uses neither the fit tool nor the Python tool")


def reference_findings(world: World) -> Findings | None:
    """None if no experiment gave data."""
    session = Session(world, SETTING, SEED, PlainLab())
    with ThreadPoolExecutor(1) as thread:  # the caller's may have a loop of its own
        return thread.submit(asyncio.run, play_reference(session)).result()


async def play_reference(session: Session) -> Findings | None:
    world = session.world
    await session.run_experiments(_planned(world, np.random.RandomState(session.seed)))
    if not session.data:
        return None
    experiments = [each.experiment for each in session.data]
    observed = [world.chamber.readings(each.output) for each in session.data]
    evidence = Evidence(
        world.hidden_law(), world.distortion, world.chamber.instrument(), experiments, observed
    )
    return Findings(evidence, evidence.fit(evidence.truth, 12))


def _planned(world: World, rng: np.random.RandomState) -> list[Experiment]:
    chamber = world.chamber
    evidence = Evidence(world.hidden_law(), world.distortion, chamber.instrument(), [chamber.example])
    plan = Plan(chamber, evidence, evidence.truth, rng)
    most = min(chamber.experiments, chamber.observations // TIMES)
    planned = []
    for experiment in plan.experiments(TIMES, choices=3):
        planned.append(experiment)
        if len(planned) >= most or plan.expected_error * CONFIDENCE < STRICT.threshold:
            break
    return planned
