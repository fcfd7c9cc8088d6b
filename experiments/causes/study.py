"""Scripted agents fail in each of five known ways on drawn worlds. How often is the right cause found?

python -m experiments.causes.study [WORLDS]
"""

import asyncio
import json
import sys
from collections import Counter

import numpy as np

from discoverlab.discovery.benchmark import Discovery
from discoverlab.discovery.causes import Cause
from discoverlab.discovery.generate.seeded import seeded_ladder_world, seeded_science_world, seeded_world
from discoverlab.discovery.generate.source import law_source
from discoverlab.discovery.worlds.apparatus.base import RANDOM_TIMES
from discoverlab.interfaces.python.local_trial import LocalTrial, episode_plan, trial_in
from discoverlab.runtime.local_lab import LocalLab

EXPERIMENTS = 24
WAYS = (Cause.no_answer, Cause.crash, Cause.weak_data, Cause.missing_part, Cause.wrong_constants)


def drawn_world(number, seed=0):
    """Two in five are from the ladder, two are of terms, and one is a system."""
    if number % 5 in (0, 2):
        return seeded_ladder_world(seed, level=1 + number // 5 % 8, index=number)
    return seeded_science_world(seed, number) if number % 5 == 4 else seeded_world(seed, number)


def script(world, way, rng):
    """The agent's replies. What it gets wrong is drawn, with no look at what the scorer makes of it."""
    law = world.hidden_law()
    budget = world.apparatus.budget
    count = min(EXPERIMENTS, budget.max_observations // RANDOM_TIMES) if budget else EXPERIMENTS
    experiments = [world.apparatus.random_experiment(rng) for _ in range(count)]
    if way == Cause.weak_data:  # it reads every experiment before anything has happened
        early = [1e-3 * time for time in world.apparatus.example["measurement_times"]]
        experiments = [each | {"measurement_times": early} for each in experiments]
    replies = [f"<run_experiment>{json.dumps(experiments)}</run_experiment>"]
    if way == Cause.no_answer:
        return replies
    if way == Cause.wrong_constants:
        source = law_source(world, {name: law.truth[name] * rng.choice([0.7, 1.4]) for name in law.constants})
    else:
        source = law_source(world, {law.parts[rng.integers(len(law.parts))].weight: 0.0})
    if way == Cause.crash:
        source += "\n\ndef solve_ivp(*arguments, **options):\n    return 1 / 0\n"
    return [*replies, f"<final_law>\n{source}\n</final_law><explanation>A guess.</explanation>"]


async def play(lab, world, replies):
    plan = episode_plan({"rounds": 2}, allow_unisolated=True)
    trial = LocalTrial(plan, lab, trial_in(world, plan, seed=0))
    await trial.advance(*replies)
    await trial.finish()
    return await trial.score()


async def study(lab, numbers):
    """Counts each pair of a way and the cause that was found. A law that still passes is left out."""
    found = Counter()
    for number in numbers:
        world = drawn_world(number)
        for way in WAYS:
            columns = await play(lab, world, script(world, way, np.random.default_rng(number)))
            if columns["trajectory_passed"] and columns["parts_found"] == 1:
                continue
            found[way, columns["cause"]] += 1
            if columns["cause"] != way:
                print(f"{world.id}: {way} was taken for {columns['cause']}", flush=True)
    return found


def main(worlds=100):
    with LocalLab(Discovery.simulator, allow_unisolated=True, workers=1) as lab:
        found = asyncio.run(study(lab, range(worlds)))
    for way in WAYS:
        failed = sum(count for (made, _), count in found.items() if made == way)
        print(f"{way}: the right cause in {found[way, way]} of the {failed} that failed")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
