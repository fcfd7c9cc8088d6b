"""The discovery episode as a Gymnasium environment."""

import math
import string
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium

from discoverlab.core.chat import Reply
from discoverlab.core.episode import Dialogue, Json, Turn
from discoverlab.core.errors import UserError
from discoverlab.discovery.catalogue import select_worlds
from discoverlab.discovery.generator.private import generate_world
from discoverlab.discovery.worlds import World
from discoverlab.library.local_trial import LocalTrial, plan_and_lab
from discoverlab.runtime.blocking import run_blocking
from discoverlab.trials.rollout import program_reply

GENERATED = "generated"
SAMPLED_CHARACTERS = 80


class AnyText(gymnasium.spaces.Text):
    """Every string. The finite alphabet that Gymnasium asks for serves only for sampling."""

    def __init__(self) -> None:
        super().__init__(SAMPLED_CHARACTERS, min_length=0, charset=string.printable)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)

    @property
    def is_np_flattenable(self) -> bool:
        return False


class DiscoveryEnv(gymnasium.Env[str, str]):
    """The discovery episode for training. An observation is what the lab says, and an action a whole reply.

    Args:
        worlds: As in a sweep, and each reset picks one. "generated" makes a new world at each reset.
        protocol: The rules to play and score by.
        allow_unisolated: Run submitted laws even where the sandbox cannot isolate them.
        **settings: As for `play`.

    Raises:
        UserError: A world or a setting is not valid, or laws cannot be isolated.
    """

    def __init__(
        self,
        worlds: str | Path | Sequence[str | Path] = "public",
        *,
        protocol: str = "strict",
        allow_unisolated: bool = False,
        **settings: Any,
    ) -> None:
        names = [worlds] if isinstance(worlds, str | Path) else worlds
        self._worlds = None if worlds == GENERATED else select_worlds([str(name) for name in names])
        self._plan, self._lab = plan_and_lab(settings | {"protocol": protocol}, allow_unisolated)
        self._trial: LocalTrial | None = None
        self.observation_space, self.action_space = AnyText(), AnyText()

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[str, Json]:
        """Begins an episode. `seed` fixes the worlds and the noise from here on, and `options` must be empty.

        Returns:
            The opening, and an `info` whose `messages` holds the same words with their roles.
        """
        if options:
            raise UserError("reset takes no options; give the settings to DiscoveryEnv.")
        super().reset(seed=seed)
        self._world = self._draw_world()
        self._trial = LocalTrial(self._plan, self._lab, self._world, int(self.np_random.integers(2**32)))
        return _observation(run_blocking(_advance(self._trial, [])))

    def step(self, action: str) -> tuple[str, float, bool, bool, Json]:
        """Plays the agent's reply.

        Returns:
            Gymnasium's five values. The reward is 0 until the last step. Then it is the mean of the
            trajectory and questionnaire scores, and `info` also holds the trial's columns.

        Raises:
            UserError: No episode is under way, or `action` is not text.
        """
        if self._trial is None or self._trial.transcript.done:
            raise UserError("No episode is under way; start one first.")
        turn = run_blocking(_advance(self._trial, [action]))
        text, info = _observation(turn)
        if not turn.done:
            return text, 0.0, False, False, info
        columns = run_blocking(self._trial.score())
        trajectory = trajectory_score(columns)
        info |= columns | {"world": self._world.id, "trajectory_score": trajectory}
        return text, (trajectory + columns["explanation_score"]) / 2, True, False, info

    def close(self) -> None:
        """Stops the sandbox's workers."""
        self._lab.close()

    def _draw_world(self) -> World:
        if self._worlds is None:
            # Its own secret, so that training never sees the private worlds that a model is tested on.
            return generate_world(self.np_random.bytes(16).hex(), 0)
        return self._worlds[self.np_random.integers(len(self._worlds))]


async def _advance(trial: LocalTrial, actions: list[str]) -> Turn:
    """Plays until the episode wants a reply beyond these."""

    async def policy(dialogue: Dialogue) -> Reply | None:
        return await program_reply(actions.pop()) if actions else None

    dialogue = trial.transcript.dialogue
    if dialogue and isinstance(dialogue[-1], Reply):  # its step raised, and the caller has moved on
        dialogue.pop()
    await trial.play(policy)
    assert isinstance(dialogue[-1], Turn)
    return dialogue[-1]


def trajectory_score(columns: Json) -> float:
    """0 for no force or worse, 1 for a law that passes the gate, and linear in log error between them."""
    error, no_force = columns["norm_mse"], columns["no_force_norm_mse"]
    if columns["trajectory_passed"]:
        return 1.0
    if error is None or error >= no_force:
        return 0.0
    return math.log(no_force / error) / math.log(no_force / columns["threshold"])


def _observation(turn: Turn) -> tuple[str, Json]:
    messages = tuple({"role": message.role, "content": message.content} for message in turn.messages)
    return "\n\n".join(message.content for message in turn.messages), {"messages": messages}
