"""One discovery episode at a time, driven by the caller in this process."""

from collections.abc import Mapping
from typing import Any, Self

from discoverlab.config.validation import validate
from discoverlab.core.benchmark import Trial
from discoverlab.core.chat import Agent, Reply
from discoverlab.core.episode import Json, Turn
from discoverlab.core.errors import UserError, suggest
from discoverlab.core.plugins import load_plugin
from discoverlab.core.templates import Templates
from discoverlab.discovery.benchmark import QUESTIONNAIRE, Discovery, as_task
from discoverlab.discovery.settings import DiscoverySettings
from discoverlab.discovery.worlds import World
from discoverlab.runtime.local_lab import LocalLab
from discoverlab.sandbox import isolation_problem


def built_in_agent(name: str, seed: int) -> Agent:
    if name not in Discovery.agents:
        raise UserError(f"There is no built-in agent '{name}'; {suggest(name, Discovery.agents)}")
    return load_plugin(Discovery.agents[name], "agent")(seed=seed)


class Solo:
    def __init__(self, settings: Mapping[str, Any], allow_unisolated: bool) -> None:
        checked = validate(DiscoverySettings, settings, "the episode's settings")
        self._benchmark = Discovery(checked, Templates(Discovery.prompt_folder))
        if len(checked.conditions()) > 1 or self._benchmark.aside_models():
            raise UserError(
                "One episode takes one value for each setting, and no critic; use run_sweep for those."
            )
        if not allow_unisolated and (problem := isolation_problem()):
            raise UserError(
                f"A law cannot be isolated here ({problem}); accept the risk with allow_unisolated=True."
            )
        [self._condition] = checked.conditions()
        self._lab = LocalLab(Discovery.simulator, allow_unisolated, workers=1)
        self.dialogue: list[Turn | Reply] = []

    def start(self, world: World, seed: int) -> Turn:
        self._trial = Trial("solo", "agent", as_task(world), self._condition, seed)
        self._episode = self._benchmark.episode(self._trial, self._lab, [QUESTIONNAIRE])
        self._last = self._episode.start()
        self.dialogue = [self._last]
        return self._last

    async def step(self, text: str) -> Turn:
        if not self.dialogue or self._last.done:
            raise UserError("No episode is under way; start one first.")
        if not isinstance(text, str):
            raise UserError(f"A reply must be text, not {type(text).__name__}.")
        self._last = await self._episode.step(Reply(text))
        self.dialogue += [Reply(text), self._last]
        return self._last

    async def score(self) -> Json:
        """A finished episode's columns, and the `threshold` of its protocol."""
        trial, answer = self._trial, self._last.answer
        measured = await self._benchmark.measure(trial, self.dialogue, answer, self._lab)
        grade = answer and self._benchmark.grade(trial, answer, QUESTIONNAIRE)
        columns = self._benchmark.score(trial, answer, measured, grade, dict(Discovery.thresholds))
        return columns | {"threshold": measured["threshold"]}

    def close(self) -> None:
        self._lab.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
