"""The cases that a law is tested on: a seeded draw, from which those are chosen that show every wrong law."""

import asyncio
import json
from functools import cache, lru_cache
from typing import Any

import numpy as np

from discoverlab.core.digest import digest
from discoverlab.core.errors import UserError
from discoverlab.discovery.protocols import Protocol
from discoverlab.discovery.worlds.apparatus import Experiment
from discoverlab.discovery.worlds.apparatus.candidates import TEST_READINGS, Candidates
from discoverlab.discovery.worlds.apparatus.chamber import AIMED_CASES
from discoverlab.discovery.worlds.apparatus.system import significant
from discoverlab.discovery.worlds.bench import Bench, squared_gaps
from discoverlab.discovery.worlds.law import STRENGTH, Law
from discoverlab.discovery.worlds.world import LIBRARY, World
from discoverlab.physics.formulas import Value, names_in
from discoverlab.physics.methods import CAUSES, Failure

STORED = LIBRARY / "strict_cases.json"
"""The cases of the shipped worlds, which stay the same whatever becomes of the choice below."""
TARGET = 0.1
"""The estimated `norm_mse` that every wrong law is pushed to, if the candidates allow."""
GRID = 0.5
"""Candidates are looked at this often, and end at such a time."""
SHORTEST = 1.5
MOST_USABLE = 96
CLEARANCE = 0.4
"""How near a body that the agent places may come to a sharp source."""
REACH = 4.0
"""A case ends once its bodies are this far from their straight paths, so that no case outweighs the rest."""
ROOM = 1.5
"""It also ends where they leave this multiple of the region that an agent may place them in."""
SENSITIVITY = 0.004
"""The most that a near miss may cost in one case, as a share of the no-force error. It rules out chaos."""
SHORTENINGS = 16
_NO_USE = "nearly every experiment is chaotic, overflows, hits a source or changes nothing"


async def held_out_cases(world: World, protocol: Protocol) -> list[Experiment]:
    """The cases that a law is scored on. Choosing them for a user's world takes a while, off the loop."""
    if world.cases and not protocol.chosen_cases:
        return [json.loads(case) for case in world.cases]
    return strict_cases(world) if world.strict_cases else await asyncio.to_thread(strict_cases, world)


def strict_cases(world: World) -> list[Experiment]:
    if world.strict_cases:
        return [json.loads(case) for case in world.strict_cases]
    cases = _stored().get(physics_digest(world)) or _chosen(world)
    return [world.apparatus.parse(case) for case in cases]


def physics_digest(world: World) -> str:
    physics = world.model_dump(mode="json", include={"apparatus", "bodies", "law", "parts", "system"})
    physics.pop("description", None)
    return digest(physics)


def with_cases(world: World, rng: np.random.RandomState | None = None) -> World:
    """The world with its strict cases written in, so that no other machine has to choose them."""
    cases = choose_cases(world, rng) if rng else strict_cases(world)
    return world.model_copy(
        update={"strict_cases": tuple(json.dumps(world.apparatus.parse(each)) for each in cases)}
    )


def choose_cases(world: World, rng: np.random.RandomState | None = None) -> list[Experiment]:
    # RandomState's stream is frozen, where a Generator's may change with NumPy's version.
    rng = rng or np.random.RandomState(int(physics_digest(world)[:8], 16))
    law = world.hidden_law()
    drawn = world.apparatus.draw_candidates(rng, law.cycle)
    has_times = "measurement_times" in drawn.experiments[0]
    usable = _calmest(law, _before_chaos(law, drawn), rng) if has_times else _cut_short(world, law, drawn)
    count = world.apparatus.cases
    if np.count_nonzero(~usable.special) < count - min(usable.special.sum(), usable.special_cases):
        tried = [{"measurement_times": [world.apparatus.test_time]} | each for each in drawn.experiments]
        trouble = Bench(law, tried).trouble()
        cause = f"in most experiments {trouble}" if trouble and len(usable.experiments) < 2 else _NO_USE
        fix = "change its constants, or list 'strict_cases' in its file"
        if trouble == CAUSES[Failure.STIFF]:
            fix = "slow its quickest rate, or write that variable's settled value under 'let'"
        raise UserError(f"'{world.id}' has no held-out cases, as {cause}; {fix}.")
    aimed = [case for window in law.windows({}) for case in _aimed(world, law, window, rng)]
    return aimed + [usable.experiments[index] for index in _most_telling(law, usable, count - len(aimed))]


def _aimed(world: World, law: Law, window: Value, rng: np.random.RandomState) -> list[Experiment]:
    """The cases in a hidden part's window."""
    experiments = world.chamber.draw_experiments(rng, 3 * AIMED_CASES, TEST_READINGS, window=window)
    usable = _calmest(law, Candidates(experiments, np.zeros(len(experiments), bool), 0), rng)
    return usable.experiments[: min(AIMED_CASES, 2 * AIMED_CASES // len(law.windows({})))]


_chosen = lru_cache(maxsize=256)(choose_cases)


@cache
def _stored() -> dict[str, Any]:
    entries = json.loads(STORED.read_text(encoding="utf-8"))
    return {entry["physics"]: entry["cases"] for entry in entries.values()}


def _keeping(candidates: Candidates, kept: np.ndarray) -> Candidates:
    experiments = [candidates.experiments[index] for index in kept]
    return Candidates(experiments, candidates.special[kept], candidates.special_cases)


def _before_chaos(law: Law, drawn: Candidates) -> Candidates:
    """Each candidate's times shrink until the truth can be followed, and the near misses stay near it."""
    if not law.near_misses:
        return drawn
    experiments = list(drawn.experiments)
    if np.mean(Bench(law, experiments).failures({}) == Failure.STIFF) > 0.5:
        return _keeping(drawn, np.arange(0))  # shorter cases would hide all the slow motion
    for _ in range(SHORTENINGS):
        bench = Bench(law, experiments)
        misses = bench.errors(bench.positions([each.values for each in law.near_misses]), bench.truth)
        bends = np.where(np.isfinite(bench.bends), bench.bends, 0)
        is_calm = misses.max(axis=0) <= SENSITIVITY * np.maximum(bends, np.median(bends))
        if is_calm.all():
            break
        for index in np.flatnonzero(~is_calm):
            times = significant(0.75 * bench.times[index], 4).tolist()
            experiments[index] = experiments[index] | {"measurement_times": times}
    return _keeping(drawn._replace(experiments=experiments), np.flatnonzero(is_calm))


def _calmest(law: Law, drawn: Candidates, rng: np.random.RandomState) -> Candidates:
    """No case may be near chaos, or outweigh the rest."""
    if not drawn.experiments:
        return drawn
    bench = Bench(law, drawn.experiments)
    tuning = names_in(part.window for part in law.parts)  # a narrow window is touchy on purpose
    nudged = [
        {
            name: law.truth[name] + rng.normal(0, 0.005) * (high - low)
            for name, (low, high) in law.ranges.items()
            if name not in tuning
        }
        for _ in range(2)
    ]
    touchiness = bench.errors(bench.positions(nudged), bench.truth).mean(axis=0)
    is_calm = touchiness <= np.quantile(touchiness, 0.8, method="lower")
    is_typical = (bench.bends > 1e-12) & (bench.bends < 4 * np.median(bench.bends))
    return _keeping(drawn, np.flatnonzero(is_calm & is_typical & np.isfinite(touchiness)))


def _cut_short(world: World, law: Law, drawn: Candidates) -> Candidates:
    """Each candidate ends at the last time at which it is well behaved."""
    grid = np.arange(GRID, world.apparatus.test_time + GRID / 2, GRID)
    bench = Bench(law, [each | {"measurement_times": grid} for each in drawn.experiments])
    bodies = bench.bodies([{}])[0]
    truth = bench.scored(bodies)
    region = max(knob.high for knob in world.apparatus.knobs if "pos" in knob.name or "radius" in knob.name)
    with np.errstate(all="ignore"):
        bends = squared_gaps(bench.coasting, truth)
        sound = (abs(truth[:, :, -5:]).max(axis=(2, 3)) <= ROOM * region) & (bends <= REACH**2)
        sound &= law.clearance(bodies, GRID) >= CLEARANCE
    lengths = np.logical_and.accumulate(sound, axis=1).sum(axis=1)
    # Cases that hardly bend would carry no weight.
    sizes = np.where(
        grid[lengths - 1] * (lengths > 0) >= SHORTEST, bends[np.arange(len(bends)), lengths - 1], 0
    )
    floor = np.clip(np.quantile(sizes, 0.9), 1e-20, REACH**2) / 8
    kept = np.flatnonzero(sizes >= floor)[:MOST_USABLE]
    if not kept.size:
        return _keeping(drawn, kept)

    bench = Bench(
        law, [drawn.experiments[each] | {"measurement_times": grid[: lengths[each]]} for each in kept]
    )
    longest = lengths[kept].max()
    bends = bends[kept, :longest]
    with np.errstate(all="ignore"):
        misses = squared_gaps(
            bench.positions([each.values for each in law.near_misses]), truth[kept, :longest]
        )
        # An error in a period grows with the clock, and only one late case is used, so it may cost more.
        allowed = SENSITIVITY * np.where(drawn.special[kept, None], 6, 1) * bends.cumsum(axis=1)
        can_end = (misses.cumsum(axis=2).max(axis=0) <= allowed) & (bends >= floor)
    ends = np.where(can_end & bench.is_read, grid[:longest], 0).max(axis=1)
    for index, end in zip(kept, ends, strict=True):
        times = end * np.arange(1, TEST_READINGS + 1) / TEST_READINGS
        drawn.experiments[index]["measurement_times"] = times.round(2).tolist()
    return _keeping(drawn, kept[ends >= SHORTEST])


def _most_telling(law: Law, usable: Candidates, count: int) -> list[int]:
    """A quarter are taken as drawn. Each further one does most for the wrong laws that show least."""
    bench = Bench(law, usable.experiments)
    few = Bench(law, usable.experiments[:count])
    products = np.array([_products(bench, each) for each in _with_nudges(few, bench)])
    special_cases = min(usable.special.sum(), usable.special_cases, count - count // 4)
    chosen = np.flatnonzero(~usable.special)[: count // 4].tolist()
    while len(chosen) < count:
        is_open = usable.special == (usable.special[chosen].sum() < special_cases)
        is_open[chosen] = False
        others = np.flatnonzero(is_open)
        totals = products[:, chosen].sum(axis=1, keepdims=True) + products[:, others]
        errors = _refitted(totals) / (bench.bends[chosen].sum() + bench.bends[others])
        # Rounded, so that the last digits of another machine's arithmetic do not break a tie differently.
        shortfall = np.sum(np.maximum(TARGET / (abs(errors) + 1e-9) - 1, 0) ** 2, axis=0).round(6)
        chosen.append(int(others[np.argmin(shortfall)]))
    return sorted(chosen)


def _with_nudges(few: Bench, bench: Bench) -> np.ndarray:
    """For each wrong law, its paths, and those with its strength and any free exponent a little off."""
    variants = []
    for wrong in bench.law.wrong_laws:
        if wrong.part is not None and bench.law.parts[wrong.part].window is not None:
            continue  # it has cases of its own
        values = few.fitted(wrong)
        variants += [values, values | {STRENGTH: 1.1}]
        exponent = list(wrong.free)[-1:]
        variants.append(values | {name: values[name] + 0.05 for name in exponent})
    distinct = [each for index, each in enumerate(variants) if each not in variants[:index]]
    paths = bench.positions(distinct)[[distinct.index(each) for each in variants]]
    return paths.reshape(-1, 3, *paths.shape[1:])


def _products(bench: Bench, paths: np.ndarray) -> np.ndarray:
    """For each candidate, the mean products of a wrong law's misses and of their changes with each nudge."""
    vectors = np.nan_to_num([paths[0] - bench.truth, *(paths[1:] - paths[0])]).clip(-1e6, 1e6)
    vectors = vectors.reshape(3, len(bench.bends), -1).swapaxes(0, 1)
    products = vectors @ vectors.mT * paths.shape[-1] / vectors.shape[-1]
    # A law that runs away in one case shows there no more than the law of no force does.
    most = np.minimum(bench.bends, np.median(bench.bends))
    return products * np.minimum(most / (products[:, 0, 0] + 1e-300), 1)[:, None, None]


def _refitted(products: np.ndarray) -> np.ndarray:
    """The squared misses that are left at the best of each nudged value, to first order."""
    for _ in range(2):
        last = products[..., -1:]
        products = (products - last @ last.mT / (last[..., -1:, :] + 1e-300))[..., :-1, :-1]
    return products[..., 0, 0]
