"""The discovery episode as a Gymnasium environment."""

from typing import Any

import gymnasium

from discoverlab.core.chat import Reply
from discoverlab.core.episode import Json
from discoverlab.interfaces.training.episodes import Setup, Step, TrainingEpisode
from discoverlab.interfaces.training.shared_lab import wait_for
from discoverlab.interfaces.training.text_space import AnyText
from discoverlab.interfaces.training.world_source import Worlds


class DiscoveryEnv(gymnasium.Env[str, str]):
    """The discovery episode for training. An observation is what the lab says, and an action a whole reply.

    All environments of a process share one simulator and one pool of sandboxes, and each may have a thread.

    Args:
        worlds: As in a sweep, or a pool's file; each reset picks one. "generated" makes a new one each time.
        **settings: Those of `play`, such as `protocol`, `rounds` and `allow_unisolated`, and these:
            `reward_weights` has other weights for some of `trajectory`, `parts`, `form` and `closeness`.
            `ray=True` runs the simulator and the sandboxes on this program's Ray, or on one of its own, and
            an address such as "auto" joins that cluster.
            `scale` has a sweep's keys `sandboxes` and `gpu`, and on Ray `simulators`.

    Raises:
        UserError: A world or a setting is not valid, or laws cannot be isolated.
    """

    def __init__(self, worlds: Worlds = "public", **settings: Any) -> None:
        self._setup = Setup(worlds, **settings)
        self._episode = TrainingEpisode(self._setup)
        self.observation_space = AnyText()
        self.action_space = AnyText()

    @property
    def world_ids(self) -> list[str]:
        """The worlds that a reset picks from. It is empty for "generated"."""
        return list(self._setup.worlds.ids)

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[str, Json]:
        """Begins an episode.

        Args:
            seed: Fixes the worlds and the noise from here on.
            options: For this episode only, `world`, the id of one of the worlds, and `noise_seed`.

        Returns:
            The opening, and an `info` with `world`, `noise_seed` and `messages`, the same words with their
            roles. Under `interface="tools"` it also has `tools`, in the form that chat templates take.

        Raises:
            UserError: An option is not valid.
        """
        chosen = self._setup.read_options(options)
        super().reset(seed=seed)
        opening = wait_for(self._episode.reset(self._setup.draw(self.np_random)._replace(**chosen)))
        return opening.text, opening.info

    def step(self, action: str | Reply) -> Step:
        """Plays the agent's reply: its text, or a `Reply` with tool calls.

        Returns:
            Gymnasium's five values. The reward is 0 until the last step. Then it is from 0 to 1, and `info`
            also holds `reward_components` and the trial's columns.

        Raises:
            UserError: No episode is under way, or `action` is no reply.
        """
        return wait_for(self._episode.step(action))

    def close(self) -> None:
        """Stops the sandbox's workers, unless another environment still uses them."""
        self._setup.close()
