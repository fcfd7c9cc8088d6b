"""The actor that plays all the trials of one model × seed."""

import asyncio
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from discoverlab.config.benchmarks import import_plugins
from discoverlab.config.schema import ModelSpec
from discoverlab.core.benchmark import Trial
from discoverlab.core.chat import Message, Reply
from discoverlab.core.episode import Dialogue, Episode, Turn, conversation
from discoverlab.core.plugins import load_plugin
from discoverlab.models.context import ask_within_context
from discoverlab.runtime.workers.kit import Kit


@dataclass
class _Play:
    trial: Trial
    episode: Episode
    dialogue: list[Turn | Reply]
    agent: Any = None


def computes(model: ModelSpec) -> bool:
    """Whether this agent keeps a core busy while it replies."""
    return model.agent is not None and not inspect.iscoroutinefunction(
        load_plugin(model.agent, "agent").reply
    )


class AgentActor:
    """Gives one entry of a dialogue at a time. The driver stores it before it asks for the next."""

    def __init__(self, kit: Kit, model: ModelSpec) -> None:
        import_plugins(kit.config.plugins)
        self._kit, self._model = kit, model
        self._plays: dict[str, _Play] = {}

    async def open(self, trial: Trial, dialogue: Dialogue) -> None:
        episode = self._kit.benchmark.episode(
            trial, self._kit.lab, [judge.name for judge in self._kit.config.judges]
        )
        for entry in dialogue:
            if isinstance(entry, Turn):
                episode.restore(entry)
        self._plays[trial.id] = _Play(trial, episode, list(dialogue))

    async def advance(self, trial_id: str, position: int) -> Turn | Reply | None:
        """The entry at `position`, or None if the trial must be opened again, as after a restart."""
        # Taken out while it works, so that a failure or a repeated call finds no half-changed episode.
        play = self._plays.pop(trial_id, None)
        if play is None or len(play.dialogue) != position:
            return None
        entry = await self._next(play)
        play.dialogue.append(entry)
        if not (isinstance(entry, Turn) and entry.done):
            self._plays.setdefault(trial_id, play)
        return entry

    async def _next(self, play: _Play) -> Turn | Reply:
        if not play.dialogue:
            return play.episode.start()
        last, call_id = play.dialogue[-1], f"{play.trial.id}/{len(play.dialogue)}"
        if isinstance(last, Reply):
            return await play.episode.step(last)
        if last.aside is not None:
            return await self._kit.ask(
                self._kit.config.asides[last.aside.model], call_id, last.aside.messages
            )
        if self._model.agent is not None:
            return await self._ask_program(play, self._model.agent)

        async def ask(messages: Sequence[Message], dropped: int) -> Reply:
            return await self._kit.ask(self._model, f"{call_id}/{dropped}", messages)

        return await ask_within_context(ask, self._model, play.dialogue)

    async def _ask_program(self, play: _Play, class_name: str) -> Reply:
        if play.agent is None:
            play.agent = load_plugin(class_name, "agent")(seed=play.trial.seed, **self._model.options)
        messages = conversation(play.dialogue)
        if computes(self._model):
            text = await asyncio.to_thread(play.agent.reply, messages)
        else:
            text = await play.agent.reply(messages)
        if not isinstance(text, str):
            raise TypeError(f"{class_name}.reply returned {type(text).__name__}; return a str")
        return Reply(text, model=self._model.name)
