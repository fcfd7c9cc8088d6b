"""Many discovery episodes at once, as a Gymnasium vector environment."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from discoverlab.core.chat import Reply
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.discovery.benchmark import Discovery
from discoverlab.interfaces.training.episodes import (
    MAX_SEED,
    Setup,
    Start,
    Step,
    TrainingEpisode,
    random_stream,
    whole_number,
)
from discoverlab.interfaces.training.shared_lab import result_of, wait_for
from discoverlab.interfaces.training.text_space import AnyText
from discoverlab.interfaces.training.world_source import Worlds

MAX_ENVS = 65_536
_MODES = {mode.name.lower(): mode for mode in AutoresetMode} | {
    mode.value.lower(): mode for mode in AutoresetMode
}
_NUMBERS = [name for name, kind in Discovery.columns.items() if kind is float]


class DiscoveryVectorEnv(VectorEnv):
    """Many episodes on one simulator and one pool of sandboxes, stepped together or each at its own pace.

    Args:
        num_envs: How many episodes are under way at once.
        worlds: As for `DiscoveryEnv`.
        group_size: So many neighbours play the same world, each with its own noise.
        autoreset_mode: Gymnasium's `next_step`, `same_step` or `disabled`. With the last, an episode that has
            ended ignores its actions until it is reset.
        **settings: As for `DiscoveryEnv`.

    Raises:
        UserError: An argument is not valid, laws cannot be isolated, or the cluster or the GPU is not there.
    """

    def __init__(
        self,
        num_envs: int,
        worlds: Worlds = "public",
        *,
        group_size: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **settings: Any,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_ENVS)
        self.group_size = whole_number("group_size", group_size, 1, self.num_envs)
        if self.num_envs % self.group_size:
            raise UserError(f"{num_envs} episodes make no groups of {group_size}; give a multiple of it.")
        if (mode := _MODES.get(str(getattr(autoreset_mode, "name", autoreset_mode)).lower())) is None:
            raise UserError(
                f"autoreset_mode is {autoreset_mode!r:.40}; give next_step, same_step or disabled."
            )
        self.metadata = {"autoreset_mode": mode}
        self.single_observation_space = AnyText()
        self.single_action_space = AnyText()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._setup = Setup(worlds, **settings)
        self._episodes = [TrainingEpisode(self._setup) for _ in range(self.num_envs)]
        self._streams: dict[int, tuple[np.random.Generator, np.random.Generator]] = {}
        """For each episode, what it draws its worlds from, and its noise."""
        self._seed_all(range(self.num_envs), np_random()[1])

    @property
    def world_ids(self) -> list[str]:
        """The worlds that a reset picks from. It is empty for "generated"."""
        return list(self._setup.worlds.ids)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Json | None = None
    ) -> tuple[tuple[str, ...], Json]:
        """Begins an episode in every place.

        Args:
            seed: Place i is seeded with `seed + i`, as in Gymnasium, or with the i-th of a list. A group's
                worlds follow the seed of its first place.
            options: `world` and `noise_seed`, each one value for all or a list with one for each place; and
                Gymnasium's `reset_mask`, which says which places to reset.

        Returns:
            The openings, and the `info` of `DiscoveryEnv`, batched as in Gymnasium.

        Raises:
            UserError: A seed or an option is not valid. Nothing is reset then.
        """
        if not isinstance(options, Mapping | None):
            raise UserError("options must be a dict, such as {'world': 'gravity', 'noise_seed': 1}.")
        spread = {key: self._for_each(key, value) for key, value in (options or {}).items()}
        mask = spread.pop("reset_mask", [True] * self.num_envs)
        if not all(isinstance(each, bool | np.bool_) for each in mask):
            raise UserError("reset_mask must hold True or False for each episode.")
        places = np.flatnonzero(mask).tolist()
        chosen = [self._setup.read_options({key: each[i] for key, each in spread.items()}) for i in places]
        self._seed_all(places, seed)
        for place in places:  # a member that was reset alone draws with its group again
            if mask[first := place - place % self.group_size] and first != place:
                self._streams[place] = deepcopy(self._streams[first][0]), self._streams[place][1]
        openings = wait_for(_together([self._reset(*each) for each in zip(places, chosen, strict=True)]))
        return tuple(episode.last.text for episode in self._episodes), self._batch(places, openings)

    def step(self, actions: Sequence[str | Reply]) -> tuple[Any, Any, Any, Any, Json]:
        """Plays one reply in every episode, and waits for all.

        Returns:
            Gymnasium's five values, batched: a tuple of texts, three arrays and the `info`.

        Raises:
            UserError: There is not one reply for each episode, or one has not begun. Nothing is played then.
        """
        if isinstance(actions, str) or not hasattr(actions, "__len__") or len(actions) != self.num_envs:
            raise UserError(f"step takes a list of {self.num_envs} replies, one for each episode.")
        for place, (episode, action) in enumerate(zip(self._episodes, actions, strict=True)):
            if not episode.under_way and not episode.last.done:
                raise UserError("No episode is under way; start one first.")
            if episode.under_way and not isinstance(action, str | Reply):
                raise UserError(
                    f"Reply {place} must be text, not {type(action).__name__}; give a str or a Reply."
                )
        steps = wait_for(_together([self._step_or_reset(*each) for each in enumerate(actions)]))
        texts, rewards, ended, cut, _ = zip(*steps, strict=True)
        infos = self._batch(range(self.num_envs), steps)
        return texts, np.array(rewards), np.array(ended), np.array(cut), infos

    async def async_reset(
        self, index: int, *, seed: int | None = None, options: Json | None = None
    ) -> tuple[str, Json]:
        """`DiscoveryEnv.reset` for one place, from any event loop. A seed is that place's alone."""
        place = whole_number("index", index, 0, self.num_envs - 1)
        chosen = self._setup.read_options(options)
        if seed is not None:
            self._streams[place] = random_stream(seed), random_stream(seed)
        opening = await result_of(self._reset(place, chosen))
        return opening.text, opening.info

    async def async_step(self, index: int, action: str | Reply) -> Step:
        """`DiscoveryEnv.step` for one place, from any event loop. It waits for no other episode.

        An episode that has ended stays so until it is reset.
        """
        place = whole_number("index", index, 0, self.num_envs - 1)
        return await result_of(self._episodes[place].step(action))

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_setup"):
            self._setup.close()

    def __enter__(self) -> "DiscoveryVectorEnv":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _for_each(self, name: str, value: Any) -> list[Any]:
        value = value.tolist() if isinstance(value, np.ndarray) else value
        if not isinstance(value, list | tuple):
            return [value] * self.num_envs
        if len(value) != self.num_envs:
            raise UserError(
                f"{name} has {len(value)} values; give one, or one for each of {self.num_envs} episodes."
            )
        return list(value)

    def _seed_all(self, places: Sequence[int], seed: Any) -> None:
        seeds = [
            each if each is None else whole_number("seed", each, 0, MAX_SEED)
            for each in self._for_each("seed", seed)
        ]
        if seed is not None and np.ndim(seed) == 0:
            super().reset(seed=int(seed))
            seeds = list(range(int(seed), int(seed) + self.num_envs))
        for place in places:
            if (own := seeds[place]) is not None:
                first = seeds[place - place % self.group_size]
                self._streams[place] = random_stream(own if first is None else first), random_stream(own)

    async def _reset(self, place: int, chosen: Json) -> Step:
        shared, own = map(self._setup.draw, self._streams[place])
        return await self._episodes[place].reset(Start(shared.world, own.noise_seed)._replace(**chosen))

    async def _step_or_reset(self, place: int, action: str | Reply) -> Step:
        mode = self.metadata["autoreset_mode"]
        if self._episodes[place].last.done:
            if mode is AutoresetMode.DISABLED:
                return Step("", 0.0, True, False, {})
            return await self._reset(place, {})
        step = await self._episodes[place].step(action)
        if not step.done:
            return step
        info = _batchable(step.info)
        if mode is not AutoresetMode.SAME_STEP:
            return step._replace(info=info)
        opening = await self._reset(place, {})
        final = {"final_obs": step.text, "final_info": info}
        return step._replace(text=opening.text, info=opening.info | final)

    def _batch(self, places: Sequence[int], steps: Sequence[Step]) -> Json:
        infos: Json = {}
        for place, step in zip(places, steps, strict=True):
            infos = self._add_info(infos, step.info, place)
        return infos


async def _together(work: Sequence[Awaitable[Step]]) -> list[Step]:
    """If one fails, the others are finished first, so that none goes on unseen."""
    tasks = [asyncio.ensure_future(each) for each in work]
    await asyncio.gather(*tasks, return_exceptions=True)
    return [task.result() for task in tasks]


def _batchable(info: Json) -> Json:
    """Gymnasium gives each array the type of its first value. So each number is a float, and NaN if empty."""
    return info | {name: np.nan if info[name] is None else float(info[name]) for name in _NUMBERS}
