"""The rules that a trial is played and scored by."""

import asyncio
import json
from dataclasses import dataclass

import numpy as np

from discoverlab.core.errors import UserError, suggest
from discoverlab.core.lab import Lab
from discoverlab.discovery.apparatus import MAX_TIME, Apparatus, Experiment, SimulationFailure
from discoverlab.discovery.worlds import World

KEPT_SPREADS = 512

_spreads: dict[World, tuple[float, float]] = {}


@dataclass(frozen=True)
class Protocol:
    name: str
    version: str
    """Changes whenever a constant here, the choice of held-out cases, or the generator of worlds does."""
    threshold: float
    """A law passes when its `norm_mse` is below this."""
    strict: bool = False
    max_experiments: int | None = None
    """In an episode. None is no limit."""
    max_observations: int | None = None
    """In an episode. An observation is one measurement time of one experiment."""
    max_time: float = MAX_TIME

    @property
    def noisy_velocities(self) -> bool:
        return self.strict

    def check(self, apparatus: Apparatus, experiment: Experiment) -> None:
        """Refuses a parsed experiment that is outside the ranges, where these are enforced."""
        if not self.strict:
            return
        for name, (low, high) in (apparatus.controls | {"measurement_times": (0, self.max_time)}).items():
            for value in np.ravel(experiment[name]):
                if not low <= value <= high:
                    raise UserError(f"'{name}' holds {value:g}; keep it from {low:g} to {high:g}.")

    async def held_out(self, world: World, lab: Lab | None = None) -> list[Experiment]:
        """The cases that a law is scored on. Choosing them for a user's world takes seconds, off the loop."""
        if world.cases and not self.strict:
            return [json.loads(case) for case in world.cases]
        from discoverlab.discovery.audit.cases import strict_cases

        return await asyncio.to_thread(strict_cases, world)

    def normaliser(self, variance: float, no_force_mse: float) -> float:
        """What `mse` is divided by to give `norm_mse`."""
        return no_force_mse if self.strict else variance

    async def noise_scales(self, world: World, lab: Lab, noise: float) -> tuple[float, float]:
        """The standard deviations for positions, and for velocities where those are noisy.

        Each is `noise` times the spread of that quantity in the published cases, under either protocol.
        """
        if world not in _spreads:
            outputs = await lab.simulate(world, await PUBLISHED.held_out(world))
            if any(isinstance(output, SimulationFailure) for output in outputs):
                raise UserError(
                    f"A held-out case of '{world.id}' overflows; weaken its law or change the case."
                )
            position, velocity = (
                float(np.concatenate([read(output).ravel() for output in outputs]).std())
                for read in (world.apparatus.positions, world.apparatus.velocities)
            )
            if len(_spreads) >= KEPT_SPREADS:
                del _spreads[next(iter(_spreads))]
            _spreads[world] = position, velocity
        position, velocity = _spreads[world]
        return noise * position, noise * velocity


PUBLISHED = Protocol("published", "1", threshold=0.1)
# The threshold lies midway, in logarithm, between the worst right law and the best wrong one of the audit.
STRICT = Protocol("strict", "1", 0.01, strict=True, max_experiments=64, max_observations=640, max_time=20.0)


def find_protocol(name: str) -> Protocol:
    protocols = {protocol.name: protocol for protocol in (PUBLISHED, STRICT)}
    if name not in protocols:
        raise UserError(f"There is no protocol '{name:.40}'; {suggest(name, protocols)}")
    return protocols[name]
