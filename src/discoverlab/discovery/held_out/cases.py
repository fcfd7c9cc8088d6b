"""The strict protocol's held-out cases: a seeded draw, amended until every wrong law shows."""

import asyncio
import json
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from discoverlab.core.digest import digest
from discoverlab.core.errors import UserError
from discoverlab.discovery.apparatus import Experiment
from discoverlab.discovery.chamber import cases as chamber_cases
from discoverlab.discovery.held_out.candidates import STEP, Pool, draw_pool, scored_rows
from discoverlab.discovery.held_out.variants import Variant, ablations, power_law, true_law
from discoverlab.discovery.protocols import Protocol
from discoverlab.discovery.worlds.world import World
from discoverlab.physics import Field
from discoverlab.physics.sketch import accelerations

STORED = Path(__file__).with_name("strict_cases.json")
"""What `choose_cases` gives for the shipped worlds, kept so that no run waits for it."""
TARGET = 0.06
"""The estimated `norm_mse` that every wrong law is pushed to, if the pool allows."""
_NODES = 20


async def held_out_cases(world: World, protocol: Protocol) -> list[Experiment]:
    """The cases that a law is scored on. Choosing them for a user's world takes seconds, off the loop."""
    if world.cases and not protocol.strict:
        return [json.loads(case) for case in world.cases]
    return await asyncio.to_thread(strict_cases, world)


def strict_cases(world: World) -> list[Experiment]:
    if world.strict_cases:
        return [json.loads(case) for case in world.strict_cases]
    cases = _stored().get(physics_digest(world)) or _chosen(world)
    return [world.apparatus.parse(case) for case in cases]


def physics_digest(world: World) -> str:
    return digest(world.model_dump(mode="json", include={"apparatus", "bodies", "law", "parts"}))


def with_cases(world: World, rng: np.random.RandomState | None = None) -> World:
    """The world with its strict cases written in, so that no other machine has to choose them."""
    return world.changed(strict_cases=choose_cases(world, rng) if rng else strict_cases(world))


def choose_cases(world: World, rng: np.random.RandomState | None = None) -> list[Experiment]:
    # RandomState's stream is frozen, where a Generator's may change with NumPy's version.
    rng = rng or np.random.RandomState(int(physics_digest(world)[:8], 16))
    if world.parts:
        return chamber_cases.choose_cases(world.parts, world.chamber, rng)
    count = 12 if world.bodies.visible == 2 else 5
    pool = draw_pool(world, rng)
    late = np.flatnonzero(pool.late & (pool.ends > 0))[:1]
    usable = np.concatenate([late, np.flatnonzero(~pool.late & (pool.ends > 0))])
    if len(usable) < count:
        raise UserError(
            f"'{world.id}' has no held-out cases, as nearly every experiment is chaotic, overflows, hits a "
            "source or feels no force; change its strengths, or list 'strict_cases' in its file."
        )
    chosen = _amend(_estimator(world, pool, usable), count, len(usable), keep=len(late))
    return [
        pool.experiments[i]
        | {"measurement_times": [round(k * int(pool.ends[i]) * STEP / 5, 2) for k in range(1, 6)]}
        for i in usable[chosen].tolist()
    ]


_chosen = lru_cache(maxsize=256)(choose_cases)


@cache
def _stored() -> dict[str, Any]:
    entries = json.loads(STORED.read_text(encoding="utf-8"))
    return {entry["physics"]: entry["cases"] for entry in entries.values()}


def _amend(estimate: Callable[[np.ndarray], np.ndarray], count: int, size: int, keep: int) -> np.ndarray:
    """Starts with the first cases drawn, and makes the best swap until none is needed or none helps."""

    def shortfall(sets: np.ndarray) -> np.ndarray:
        # Rounded, so that the last digits of another machine's arithmetic do not break a tie differently.
        return np.sum(np.maximum(TARGET / np.maximum(estimate(sets), 1e-9) - 1, 0) ** 2, axis=0).round(6)

    chosen = np.arange(count)
    for _ in range(2 * count):
        others = np.setdiff1d(np.arange(size), chosen)
        sets = np.tile(chosen, (1 + (count - keep) * len(others), 1))
        slots = np.repeat(np.arange(keep, count), len(others))
        sets[np.arange(1, len(sets)), slots] = np.tile(others, count - keep)
        if (best := np.argmin(shortfall(sets))) == 0:
            break
        chosen = sets[best]
    return chosen


def _estimator(world: World, pool: Pool, usable: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From sets of cases to each wrong law's `norm_mse`, with its strength refitted: laws × sets.

    To first order, a law displaces a body by the double integral of its acceleration along the true path.
    That is linear in the strength, so the best strength for any set follows from three sums.
    """
    experiments = [pool.experiments[i] for i in usable]
    nodes = np.arange(_NODES + 1)[:, None] * pool.ends[usable] // _NODES
    x, v = (path[nodes, :, :, usable].transpose(0, 2, 3, 1) for path in (pool.x, pool.v))

    def displacement(variant: Variant) -> np.ndarray:
        scenes = variant.scenes(world, experiments)
        states = zip(STEP * nodes, x, v, strict=True)
        values = np.array([accelerations(variant.law, scenes, *state) for state in states])
        values = values[:, :, scored_rows(world)]
        for _ in range(2):
            areas = (values[1:] + values[:-1]) / 2 * STEP * np.diff(nodes, axis=0)[:, None, None]
            values = np.concatenate([0 * values[:1], np.cumsum(areas, axis=0)])
        return values[_NODES // 5 :: _NODES // 5].reshape(-1, len(usable))

    def sums(variant: Variant) -> np.ndarray:
        fields = tuple(term for term in variant.law if isinstance(term, Field))
        fixed = displacement(Variant("", fields, variant.bodies)) if fields else 0.0
        wanted, pulled = truth - fixed, displacement(variant) - fixed
        return np.sum([wanted * wanted, wanted * pulled, pulled * pulled], axis=1)

    truth = displacement(true_law(world))
    powers = [power_law(world, 1.0, exponent) for exponent in np.arange(-1, 4.1, 0.2)]
    families = [[variant] for variant in ablations(world)] + [[power for power in powers if power]]
    tables = [np.array([sums(variant) for variant in family]) for family in families if family]
    no_force = np.sum(truth * truth, axis=0)

    def estimate(sets: np.ndarray) -> np.ndarray:
        members = np.zeros((len(usable), len(sets)))
        members[sets.T, np.arange(len(sets))] = 1
        errors = []
        for table in tables:
            ww, wp, pp = (table @ members).swapaxes(0, 1)
            errors.append(np.min(ww - wp**2 / np.maximum(pp, 1e-300), axis=0))
        return np.reshape(errors, (-1, len(sets))) / np.maximum(no_force @ members, 1e-300)

    return estimate
