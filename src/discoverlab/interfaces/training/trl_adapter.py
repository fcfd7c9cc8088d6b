"""The episode as TRL's `GRPOTrainer` wants it: a class whose methods are the tools."""

import asyncio
import copyreg
import json
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from discoverlab.core.chat import Reply, ToolCall
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.interfaces.training.episodes import (
    OPTIONS,
    Setup,
    Start,
    TrainingEpisode,
    random_stream,
    whole_number,
)
from discoverlab.interfaces.training.shared_lab import result_of, wait_for
from discoverlab.interfaces.training.world_source import Worlds

ENDED = "The episode has ended."


def trl_environment(
    worlds: Worlds = "generated", *, group_size: int | None = None, seed: int | None = None, **settings: Any
) -> type:
    """Makes the class to give `GRPOTrainer` as its `environment_factory`. It imports nothing of TRL.

    The rollouts of a group must play one world. Give the data set a column `world`, of ids, or `seed`, of
    numbers that each pick a world. Every rollout has its own noise, unless a column `noise_seed` fixes it.
    Set TRL's `max_completion_length` to hold a whole rollout with its results, such as 32,768 tokens.

    Args:
        worlds: As for `DiscoveryEnv`.
        group_size: Without such a column, so many resets in a row get the same world. Give TRL's
            `num_generations`; each process must then hold whole groups.
        seed: Fixes the noise, and the worlds that no column picks.
        **settings: As for `DiscoveryEnv`, but for `interface`.

    Returns:
        A class with `reset`, `get_reward` and the tools, each call of which is a round. It can be pickled.
        After `get_reward`, an instance's `info` is that of the episode's last step.

    Raises:
        UserError: An argument is not valid, or laws cannot be isolated.
    """
    if settings.pop("interface", "tools") != "tools":
        raise UserError("TRL plays by function calls; leave interface out.")
    size = None if group_size is None else whole_number("group_size", group_size, 1, 2**16)
    rng = random_stream(seed)
    return _environment_class(_Starts(Setup(worlds, interface="tools", **settings), rng, size))


@dataclass
class _Starts:
    """Chooses each rollout's world and noise."""

    setup: Setup
    rng: np.random.Generator
    group_size: int | None
    group_world: str = ""
    grouped: int = 0

    def for_row(self, row: Json) -> Start:
        chosen = self.setup.read_options({key: row.get(key) for key in OPTIONS})
        if row.get("seed") is not None:
            world = self.setup.worlds.draw(random_stream(row["seed"]))
        elif "world" in chosen or self.group_size or len(self.setup.worlds.ids) == 1:
            if self.grouped % (self.group_size or 1) == 0:
                self.group_world = self.setup.worlds.draw(self.rng)
            self.grouped += 1
            world = self.group_world
        else:
            raise UserError(
                "The rollouts of a group would play different worlds; give the data set a column 'world' or "
                "'seed', or give trl_environment group_size=num_generations."
            )
        return Start(world, int(self.rng.integers(2**32)))._replace(**chosen)


class _EnvironmentClass(type):
    """Pickle finds a class by its name, and ours are made as they are asked for. So it is told how."""

    _starts: _Starts


def _environment_class(starts: _Starts) -> _EnvironmentClass:
    tools = {"fit_tool": _FitTool, "python_tool": _PythonTool}
    optional = [tool for key, tool in tools.items() if starts.setup.condition.get(key)]
    return _EnvironmentClass("Discovery", (*optional, _Tools), {"_starts": starts})


copyreg.pickle(_EnvironmentClass, lambda made: (_environment_class, (made._starts,)))


class _Tools:
    """TRL shows the model these docstrings. The tools are coroutines, so that a batch's run side by side."""

    _starts: _Starts

    def __init__(self) -> None:
        self._episode = TrainingEpisode(self._starts.setup)
        self._turn = asyncio.Lock()
        self._calls = count(1)

    @property
    def info(self) -> Json:
        return self._episode.last.info

    def reset(self, **row: Any) -> str:
        return wait_for(self._episode.reset(self._starts.for_row(row))).text

    def get_reward(self) -> float:
        """A rollout that stopped early is scored as that of an agent that says no more."""
        while not self._episode.last.done:
            wait_for(self._episode.step(""))
        return self._episode.last.reward

    async def run_experiments(self, experiments: list[dict]) -> str:
        """Runs experiments, and gives their results in order.

        Args:
            experiments: Each holds the controls and the measurement times.
        """
        return await self._call("run_experiments", experiments=experiments)

    async def submit(self, law: str, explanation: str, probability: float | None = None) -> str:
        """Gives your final law, which ends your experiments.

        Args:
            law: Its text.
            explanation: The physics, in words.
            probability: That your answer passes, from 0 to 1, if you are asked for it.
        """
        stated = {"probability": probability} if self._starts.setup.protocol.asks_probability else {}
        return await self._call("submit", law=law, explanation=explanation, **stated)

    async def answer_form(self, answers: dict) -> str:
        """Hands in the form, if you get one after submit.

        Args:
            answers: One for each of its questions.
        """
        return await self._call("answer_form", answers=answers)

    async def _call(self, name: str, **arguments: Any) -> str:
        call = ToolCall(f"call_{next(self._calls)}", name, json.dumps(arguments))
        return await result_of(self._play(Reply("", tool_calls=(call,))))

    async def _play(self, reply: Reply) -> str:
        async with self._turn:  # TRL starts all the calls of one reply at once
            if self._episode.last.done:
                return ENDED
            step = await self._episode.step(reply)
        return f"{step.text}\n\n{ENDED}" if step.done else step.text


class _FitTool(_Tools):
    async def fit_law(self, source: str, experiments: list[int] | None = None) -> str:
        """Fits a law's parameters to your data.

        Args:
            source: The law's text.
            experiments: The numbers of those to fit. By default, all.
        """
        return await self._call("fit_law", source=source, experiments=experiments)


class _PythonTool(_Tools):
    async def run_python(self, code: str) -> str:
        """Runs Python with NumPy and SciPy, and gives what it prints.

        Args:
            code: Your data is in its variable `experiments`, a list of dicts with `input` and `output`.
        """
        return await self._call("run_python", code=code)
