"""Episodes for training. The environments and the adapters are thin faces of these."""

import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, cast

import numpy as np
from gymnasium.utils.seeding import np_random

from discoverlab.config.schema import Ray, SandboxOptions, Scale, SweepConfig
from discoverlab.config.validation import validate
from discoverlab.core.chat import Reply, as_chat, as_function
from discoverlab.core.episode import Json, Turn
from discoverlab.core.errors import UserError, suggest
from discoverlab.core.lab import Lab
from discoverlab.discovery.benchmark import Discovery
from discoverlab.discovery.play.notes import notes_of
from discoverlab.discovery.scoring.reward import read_weights, reward, trajectory_score
from discoverlab.discovery.settings import Setting
from discoverlab.discovery.worlds.tasks import world_of
from discoverlab.interfaces.python.local_trial import LocalTrial, episode_plan, trial_in
from discoverlab.interfaces.training.shared_lab import local_lab
from discoverlab.interfaces.training.world_source import NamedWorlds, Worlds, world_source
from discoverlab.runtime.ray_cluster.connection import ray_backend
from discoverlab.sandbox import Job, JobResult

OPTIONS = ("world", "noise_seed")
MAX_SEED = 2**128


class Step(NamedTuple):
    """Gymnasium's five values. A reset gives them too, with no reward."""

    text: str
    reward: float
    done: bool
    truncated: bool
    info: Json


class Start(NamedTuple):
    """What an episode begins from."""

    world: str
    """In the words of the world source."""
    noise_seed: int


class Setup:
    """What the episodes of an environment have in common: the worlds, the rules, the reward and the lab."""

    def __init__(self, worlds: Worlds, **settings: Any) -> None:
        self._again = partial(Setup, worlds, **settings)
        allow_unisolated = settings.pop("allow_unisolated", False)
        weights = settings.pop("reward_weights", None)
        self._config = _lab_config(settings.pop("ray", False), settings.pop("scale", None), allow_unisolated)
        self.plan = episode_plan(settings, allow_unisolated, worlds)
        cast(Discovery, self.plan.benchmark).scores_only = True
        [self.condition] = self.plan.benchmark.conditions()
        self.protocol = Setting.model_validate(self.condition).rules
        self.weights = read_weights(weights, self.protocol)
        self.worlds = world_source(worlds)
        if isinstance(self.worlds, NamedWorlds):
            self.protocol.admit(self.worlds.first())
        self._forget_lab()
        if self._config.ray.enabled or self._config.scale.gpu:
            self.lab()  # so that a cluster or a GPU that is not there shows now

    def __reduce__(self) -> tuple[Any, ...]:
        """A trainer may send it to another process, which opens a lab of its own."""
        return self._again, ()

    def _forked(self) -> bool:
        return self._process != os.getpid()

    def _forget_lab(self) -> None:
        self._lab: Lab | None = None
        self._exits = ExitStack()
        self._process = os.getpid()
        self._opening = threading.Lock()

    def lab(self) -> Lab:
        """It opens at its first use, and again after `close` or a fork."""
        if self._forked():
            self._forget_lab()
        with self._opening:
            if self._lab is None and self._config.ray.enabled:
                backend = ray_backend(
                    self._config, self.plan.benchmark, self._config.sandbox.allow_unisolated
                )
                self._lab = self._exits.enter_context(backend).lab
            elif self._lab is None:
                self._lab = self._exits.enter_context(local_lab(self._config))
            return self._lab

    async def simulate(self, world: Any, experiments: Sequence[Any]) -> list[Any]:
        return await self.lab().simulate(world, experiments)

    async def run_law(self, job: Job) -> JobResult:
        return await self.lab().run_law(replace(job, overtakes=True))

    def close(self) -> None:
        if not self._forked():
            self._lab = None
            self._exits.close()

    def read_options(self, options: Mapping[str, Any] | None) -> Json:
        """Those that are set, as fields of `Start`."""
        if not isinstance(options, Mapping | None):
            raise UserError("options must be a dict, such as {'world': 'gravity', 'noise_seed': 1}.")
        for key in options or ():
            if key not in OPTIONS:
                raise UserError(f"reset has no option '{key!s:.40}'; {suggest(str(key)[:40], OPTIONS)}")
        given = {key: value for key, value in (options or {}).items() if value is not None}
        if "world" in given:
            given["world"] = self.worlds.find(str(given["world"]))
        if "noise_seed" in given:
            given["noise_seed"] = whole_number("noise_seed", given["noise_seed"], 0, 2**63 - 1)
        return given

    def draw(self, rng: np.random.Generator) -> Start:
        return Start(self.worlds.draw(rng), int(rng.integers(2**32)))


class TrainingEpisode:
    """One episode after another. Its coroutines must run on the shared loop."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._trial: LocalTrial | None = None
        self._stepping = False
        self.last = Step("", 0.0, False, False, {})
        """What its latest reset or step gave."""

    @property
    def under_way(self) -> bool:
        return self._trial is not None and not self.last.done

    async def reset(self, start: Start) -> Step:
        self._trial = None
        world = await self._setup.worlds.load(start.world)
        self._setup.protocol.admit(world)
        trial = LocalTrial(self._setup.plan, self._setup, trial_in(world, self._setup.plan, start.noise_seed))
        opening = _observed(await trial.advance())
        opening.info.update(_origin(trial))
        self._trial = trial
        self.last = opening
        return opening

    async def step(self, action: str | Reply) -> Step:
        trial = self._trial
        if trial is None or self.last.done:
            raise UserError("No episode is under way; start one first.")
        if self._stepping:
            raise UserError("This episode's last step has not returned yet; wait for it.")
        self._stepping = True
        try:
            step = _observed(await trial.advance(action))
            if step.done:
                step = await self._rewarded(trial, step)
        finally:
            self._stepping = False
        if trial is self._trial:  # a reset may have come meanwhile
            self.last = step
        return step

    async def _rewarded(self, trial: LocalTrial, step: Step) -> Step:
        columns = await trial.score()
        turns = (entry for entry in trial.transcript.dialogue if isinstance(entry, Turn))
        ran = [experiment for each in turns for experiment in notes_of(each).get("experiments", ())]
        informative = {"experiments_run": sum(each["measurement_times"][-1] > 0 for each in ran)}
        total, components = reward(
            columns | informative,
            self._setup.protocol,
            self._setup.weights,
            has_form=world_of(trial.trial.task).apparatus.has_questionnaire,
        )
        scores = {"trajectory_score": trajectory_score(columns), "reward_components": components}
        return step._replace(reward=total, info=step.info | columns | _origin(trial) | scores)


def random_stream(seed: Any) -> np.random.Generator:
    """The one that Gymnasium makes from this seed. None gives a new one each time."""
    return np_random(None if seed is None else whole_number("seed", seed, 0, MAX_SEED))[0]


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise UserError(f"{name} is {value!r:.40}; give a whole number from {least:,} to {most:,}.")
    return int(value)


def _lab_config(ray: bool | str, scale: Mapping[str, Any] | None, allow_unisolated: bool) -> SweepConfig:
    if not isinstance(ray, bool | str) or ray == "":
        raise UserError(f"ray is {ray!r:.40}; give True, False, or a cluster's address such as 'auto'.")
    checked = validate(Scale, {} if scale is None else scale, "scale")
    usable = ("sandboxes", "gpu", "simulators") if ray else ("sandboxes", "gpu")
    if unused := sorted(checked.model_fields_set - set(usable)):
        raise UserError(f"scale.{unused[0]} has no effect here; give only {', '.join(usable)}.")
    return SweepConfig(
        ray=Ray(enabled=bool(ray), address=ray if isinstance(ray, str) else None),
        scale=checked,
        sandbox=SandboxOptions(allow_unisolated=allow_unisolated),
    )


def _observed(turn: Turn) -> Step:
    info: Json = {"messages": tuple(map(as_chat, turn.messages))}
    if turn.tools:
        info["tools"] = tuple(map(as_function, turn.tools))
    return Step("\n\n".join(message.content for message in turn.messages), 0.0, turn.done, False, info)


def _origin(trial: LocalTrial) -> Json:
    """The options with which a reset begins this episode again."""
    return {"world": trial.trial.task.id, "noise_seed": trial.trial.seed}
