"""Makes a pool of worlds, in several processes or on Ray."""

import asyncio
import multiprocessing
import operator
import os
import signal
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import track

from discoverlab.config.benchmarks import import_plugins
from discoverlab.core.errors import UserError, suggest
from discoverlab.discovery.benchmark import Discovery
from discoverlab.discovery.catalogue import named_worlds, shipped
from discoverlab.discovery.generate.audit import audit
from discoverlab.discovery.protocols import STRICT
from discoverlab.discovery.scoring.held_out import with_cases
from discoverlab.discovery.worlds import World
from discoverlab.discovery.worlds.levels import HIGHEST
from discoverlab.discovery.worlds.pools import expanded, is_pool, kinds_of, known_kinds, write_pool
from discoverlab.interfaces.training.world_source import is_series, refuse_test_ids, series
from discoverlab.runtime.local_lab import LocalLab, local_cores

MAX_WORLDS = 200_000
WORLDS_PER_PROCESS = 4
"""Fewer are not worth starting one."""

Recipe = World | Callable[[], World]
"""A world, or how any process can make it."""


@dataclass(frozen=True)
class Split:
    """Which worlds to keep. Those with some kinds and those without them make up the whole."""

    levels: Sequence[int] = ()
    with_kinds: Sequence[str] = ()
    without_kinds: Sequence[str] = ()

    def __post_init__(self) -> None:
        if wrong := [level for level in self.levels if not 1 <= level <= HIGHEST]:
            raise UserError(f"The ladder has no level {wrong[0]}; give one from 1 to {HIGHEST}.")
        for kind in (*self.with_kinds, *self.without_kinds):
            if kind not in known_kinds():
                raise UserError(f"There is no kind of part '{kind:.40}'; {suggest(kind[:40], known_kinds())}")

    def keeps(self, world: World) -> bool:
        kinds = set(kinds_of(world))
        return (
            (not self.levels or world.level in self.levels)
            and (not self.with_kinds or not kinds.isdisjoint(self.with_kinds))
            and kinds.isdisjoint(self.without_kinds)
        )


def find_recipes(names: Sequence[str], seed: int | None, split: Split) -> list[Recipe]:
    """New worlds come from the seed, whatever they are called, and never from a secret."""
    names = list(dict.fromkeys(name.strip() for name in names))
    drawn = [name for name in names if is_series(name)]
    if seed is not None and not drawn:
        raise UserError("--seed is for new worlds, and none is named; add generated:N, or leave it out.")
    recipes = [recipe for name in drawn for recipe in series(name, seed or 0, MAX_WORLDS, split.levels)]
    if len(recipes) > MAX_WORLDS:
        raise UserError(
            f"A pool holds at most {MAX_WORLDS:,} worlds; make several, each with its own --seed."
        )
    others = [name for name in names if name not in drawn]
    refuse_test_ids(others)
    audited = {
        world for name in others if is_pool(expanded(name.partition("#")[0])) for world in named_worlds(name)
    }
    audited |= set(shipped().values())
    given = named_worlds(others) if others else []
    refuse_test_ids(world.id for world in given)
    return [
        *(world if world in audited else partial(_audited, world) for world in given),
        *recipes,
    ]


def make_pool(
    recipes: Sequence[Recipe],
    path: Path,
    split: Split,
    workers: int | None,
    ray: bool,
    address: str | None,
    plugins: Sequence[str],
) -> list[str]:
    """Gives the ids of the worlds that were saved. The file is the same however the work is shared."""
    work = [partial(_make, recipe, plugins) for recipe in recipes if not isinstance(recipe, World)]
    if ray or address:
        from discoverlab.runtime.ray_cluster.tasks import run_on_ray

        made = run_on_ray(work, address, workers)
    else:
        made = _run_here(work, workers or max(min(local_cores(), len(work) // WORLDS_PER_PROCESS), 1))
    with closing(made):
        worlds: Iterable[World] = (recipe if isinstance(recipe, World) else next(made) for recipe in recipes)
        if sys.stderr.isatty():
            worlds = track(
                worlds, "Making worlds", len(recipes), console=Console(stderr=True), transient=True
            )
        return write_pool(filter(split.keeps, _each_once(worlds)), path)


def _audited(world: World) -> World:
    """A user's own world. The generator has audited those that it makes."""
    world = with_cases(world)
    with LocalLab(Discovery.simulator, allow_unisolated=True, workers=1) as lab:  # the laws are our own
        checks = asyncio.run(audit(world, STRICT, lab))
    if not all(check.passes() for check in checks):
        raise UserError(f"'{world.id}' fails the audit; run `discoverlab audit` on its file to see why.")
    return world


def _make(recipe: Callable[[], World], plugins: Sequence[str]) -> World:
    import_plugins(plugins)
    return recipe()


def _run_here(work: Sequence[Callable[[], World]], workers: int) -> Generator[World, None, None]:
    if workers == 1:
        yield from map(operator.call, work)
        return
    # JAX does not survive a fork.
    processes = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _prepare_process)
    try:
        yield from processes.map(operator.call, work)
    finally:
        processes.shutdown(cancel_futures=True)


def _prepare_process() -> None:
    os.environ["JAX_PLATFORMS"] = "cpu"
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops the work


def _each_once(worlds: Iterable[World]) -> Iterator[World]:
    seen: dict[str, int] = {}
    for world in worlds:
        if world.id not in seen:
            seen[world.id] = hash(world)
            yield world
        elif seen[world.id] != hash(world):
            raise UserError(f"Two different worlds have the id '{world.id}'; change the 'id' in one file.")
