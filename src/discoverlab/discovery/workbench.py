"""Runs an agent's experiments: checks each, keeps the budget, and adds the noise."""

from dataclasses import dataclass, field
from typing import Any

from discoverlab.core.chat import Message
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.core.lab import Lab
from discoverlab.discovery.observations import keyed_generator, observation_message, with_noise
from discoverlab.discovery.protocols import Protocol
from discoverlab.discovery.settings import Setting
from discoverlab.discovery.worlds import World


@dataclass
class Workbench:
    world: World
    protocol: Protocol
    setting: Setting
    seed: int
    lab: Lab
    used: tuple[int, int] = field(default=(0, 0), init=False)
    """Experiments and observations."""

    def used_with(self, experiments: list[Json]) -> tuple[int, int]:
        times = sum(len(experiment["measurement_times"]) for experiment in experiments)
        return self.used[0] + len(experiments), self.used[1] + times

    def charge(self, experiments: list[Json]) -> None:
        self.used = self.used_with(experiments)

    async def run(self, requested: list[Any], round_number: int) -> tuple[list[Json], Message]:
        """The experiments that gave data, and the message with one output or error for each request."""
        drawn = None
        if self.setting.experiments == "random":
            requested = drawn = [self._draw(round_number, index) for index in range(len(requested))]
        accepted, outputs = self._accept(requested)
        results = await self.lab.simulate(self.world, list(accepted.values()))
        sigmas = await self._sigmas()
        for index, result in zip(list(accepted), results, strict=True):
            if isinstance(result, dict):
                noise = keyed_generator("noise", self.seed, self.world.id, round_number, index)
                outputs[index] = with_noise(result, sigmas, noise)
            else:
                outputs[index] = {"error": result.message}
                del accepted[index]
        return list(accepted.values()), observation_message([outputs[i] for i in sorted(outputs)], drawn)

    def _draw(self, round_number: int, index: int) -> Json:
        generator = keyed_generator("experiment", self.seed, self.world.id, round_number, index)
        return self.world.apparatus.random_experiment(generator)

    def _accept(self, requested: list[Any]) -> tuple[dict[int, Json], dict[int, Json]]:
        accepted: dict[int, Json] = {}
        refused: dict[int, Json] = {}
        for index, raw in enumerate(requested):
            try:
                if index >= self.setting.experiments_per_round:
                    raise UserError(
                        f"Not run: the limit is {self.setting.experiments_per_round} experiments a round."
                    )
                experiment = self.world.apparatus.parse(raw)
                self.protocol.check(self.world.apparatus, experiment)
                self._check_budget(list(accepted.values()), experiment)
                accepted[index] = experiment
            except UserError as error:
                refused[index] = {"error": str(error)}
        return accepted, refused

    def _check_budget(self, accepted: list[Json], experiment: Json) -> None:
        experiments, observations = self.used_with(accepted)
        if self.protocol.max_experiments is not None and experiments >= self.protocol.max_experiments:
            raise UserError(
                f"Not run: your budget of {self.protocol.max_experiments} experiments is used up."
            )
        times = len(experiment["measurement_times"])
        if self.protocol.max_observations is not None and times > (
            left := self.protocol.max_observations - observations
        ):
            raise UserError(f"Not run: it has {times} measurement times, and {left} observations are left.")

    async def _sigmas(self) -> dict[str, float]:
        position, velocity = await self.protocol.noise_scales(self.world, self.lab, self.setting.noise)
        sigmas = dict.fromkeys(self.world.apparatus.position_fields, position)
        if self.setting.velocity_noise:
            sigmas |= dict.fromkeys(self.world.apparatus.velocity_fields, velocity)
        return sigmas
