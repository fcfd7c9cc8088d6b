"""The episode as an OpenEnv server, which trainers in other Python environments reach by its address."""

import json
import math
from concurrent.futures import Future, wait
from typing import Any

from discoverlab.core.chat import Reply, ToolCall
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.interfaces.training.episodes import Setup, Step, TrainingEpisode, random_stream, whole_number
from discoverlab.interfaces.training.shared_lab import submit
from discoverlab.interfaces.training.world_source import Worlds

PATIENCE_SECONDS = 45.0
"""OpenEnv's client drops its connection, and so the episode, after 60 s without an answer."""
STILL_WORKING = "The lab is still working. Send any message to wait for its answer; it will not be read."


def openenv_app(worlds: Worlds = "generated", *, max_sessions: int = 256, **settings: Any) -> Any:
    """Makes an OpenEnv server, to run with uvicorn. Each WebSocket session plays its own episodes.

    A reset takes `seed`, `world` and `noise_seed`. An action is `{"message": TEXT}`, and under
    `interface="tools"` may hold `tool_calls`, each with a `name` and `arguments`. An observation has the
    `text` and the `info` of `DiscoveryEnv`. The server asks for no password.

    Every request is answered within 45 s. If its work takes longer, `info` has `pending`, and the next step
    ignores its action and waits on, at no cost in rounds.

    Args:
        worlds: As for `DiscoveryEnv`.
        max_sessions: How many may be open at once. They share one simulator and one pool of sandboxes.
        **settings: As for `DiscoveryEnv`.

    Returns:
        A FastAPI application.

    Raises:
        UserError: The `openenv` extra is not installed, an argument is not valid, or laws cannot be isolated.
    """
    try:
        from openenv.core import env_server
    except ImportError as error:
        raise UserError(
            f"The server needs OpenEnv ({error}); run pip install 'discoverlab[openenv]'."
        ) from None
    sessions = whole_number("max_sessions", max_sessions, 1, 2**16)
    setup = Setup(worlds, **settings)

    class Action(env_server.Action):
        message: str = ""
        tool_calls: list[Json] = []  # noqa: RUF012 (pydantic copies it)

    class Observation(env_server.Observation):
        text: str
        info: Json

    class Discovery(env_server.Environment):
        SUPPORTS_CONCURRENT_SESSIONS = True

        def __init__(self) -> None:
            super().__init__()
            self._episode = TrainingEpisode(setup)
            self._rng = random_stream(None)
            self._state = env_server.State()
            self._work: Future[Step] | None = None

        @property
        def state(self) -> Any:
            return self._state

        def reset(
            self, seed: int | None = None, episode_id: str | None = None, **options: Any
        ) -> Observation:
            chosen = setup.read_options(options)
            if seed is not None:
                self._rng = random_stream(seed)
            self.close()
            self._episode = TrainingEpisode(setup)
            self._state = env_server.State(episode_id=episode_id)
            self._work = submit(self._episode.reset(setup.draw(self._rng)._replace(**chosen)))
            observation = self._answer(self._work)
            observation.reward = None
            return observation

        def step(self, action: Action, timeout_s: float | None = None, **_: Any) -> Observation:
            if self._work:
                return self._answer(self._work)
            calls = tuple(_tool_call(self._state.step_count, *each) for each in enumerate(action.tool_calls))
            if calls and setup.condition.get("interface") != "tools":
                raise UserError(
                    "This server plays by tags; send a message, or start it with interface=tools."
                )
            self._work = submit(self._episode.step(Reply(action.message, tool_calls=calls)))
            observation = self._answer(self._work)
            self._state.step_count += 1
            return observation

        def close(self) -> None:
            if self._work:
                self._work.cancel()

        def _answer(self, work: Future[Step]) -> Observation:
            if wait([work], PATIENCE_SECONDS).not_done:
                return Observation(text=STILL_WORKING, info={"pending": True}, reward=0.0)
            self._work = None
            text, reward, done, _, info = work.result()
            return Observation(text=text, info=_finite(info), reward=reward, done=done)

    return env_server.create_app(Discovery, Action, Observation, "discoverlab", max_concurrent_envs=sessions)


def _tool_call(step: int, place: int, call: Json) -> ToolCall:
    """From a plain call, or one as OpenAI's API gives it."""
    function = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = function.get("arguments", {})
    return ToolCall(
        str(call.get("id") or f"call_{step}_{place}"),
        str(function.get("name", "")),
        arguments if isinstance(arguments, str) else json.dumps(arguments),
    )


def _finite(info: Json) -> Json:
    """JSON has no infinity, which is the error of a law that fails."""
    return {key: None if isinstance(v, float) and not math.isfinite(v) else v for key, v in info.items()}
