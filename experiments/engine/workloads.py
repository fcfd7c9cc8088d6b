"""Work that an earlier release can do too. Each runs in a process of its own, and prints its figures as JSON.

python workloads.py NAME [COUNT]
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import psutil

import discoverlab
from discoverlab.discovery.catalogue import fewest_worlds, find_world, named_worlds

WEAK_PULL = """
import numpy as np

def discovered_law(duration, **given):
    x = np.array(given.get("positions", given.get("pos2")), float)
    v = np.array(given.get("velocities", given.get("velocity2")), float)
    x = x + v * duration - 0.01 * duration**2 * x / np.sqrt(1 + np.sum(x * x, axis=-1, keepdims=True))
    return x if "positions" in given else (x, v)
"""
ANSWER = f"<final_law>{WEAK_PULL}</final_law><explanation>A pull.</explanation>"


def family():
    """This process and the sandbox's workers."""
    return [psutil.Process(), *psutil.Process().children(recursive=True)]


def cpu_seconds():
    return sum(sum(each.cpu_times()[:4]) for each in family())


def asking(opening, count):
    example = json.loads(opening.partition("<setup>")[2].partition("</setup>")[0])["example"]
    return f"<run_experiment>{json.dumps([example] * count)}</run_experiment>"


def in_milliseconds(seconds):
    return {f"{name}, CPU-ms": 1e3 * each for name, each in seconds.items()}


def ladder(count):
    """For each level, the mean of `count` worlds. Other worlds come first, so that nothing has to compile."""
    seconds = {}
    for file in Path(os.environ["XDG_CACHE_HOME"]).glob("discoverlab/worlds/*"):
        file.unlink()
    os.environ["DISCOVERLAB_SECRET"] = "warming up"
    named_worlds(["ladder:1:1", "ladder:4:1", "ladder:8:1"])
    os.environ["DISCOVERLAB_SECRET"] = "benchmark"
    # Each side's levels have 1, 2, 3, 4, 4, 5, 6, 7 and 8 parts, and the last five have a poor instrument.
    levels = range(1, 10) if fewest_worlds("ladder:1") == 9 else (1, 2, 3, 5, 7, 9, 11, 14, 16)
    for step, level in enumerate(levels, 1):
        start = time.process_time()
        named_worlds(f"ladder:{level}:{count}")
        seconds[f"Step {step}"] = (time.process_time() - start) / count
    return in_milliseconds(seconds | {"A ladder world, over the nine levels": np.mean([*seconds.values()])})


def generated(count):
    """A new world, one experiment in it, and the score of a wrong law. The first 40 are not timed."""
    seconds = []
    with discoverlab.DiscoveryEnv("generated", protocol="strict", rounds=2) as env:
        for seed in range(40 + count):
            start = cpu_seconds()
            opening, _ = env.reset(seed=seed)
            env.step(asking(opening, 1))
            done = env.step(ANSWER)[2]
            assert done or env.step("{}")[2]
            seconds.append(cpu_seconds() - start)
    name = "A new generated world, to its first score"
    timed = seconds[40:]
    return in_milliseconds({f"{name}: mean": np.mean(timed), f"{name}: median": np.median(timed)})


def episodes(count):
    """Episodes of 3 rounds of 8 experiments in `gravity`, all under way at once. The second lot is timed."""
    envs = discoverlab.DiscoveryVectorEnv(count, "gravity", protocol="strict", rounds=4)
    for seed in range(2):
        start = cpu_seconds()
        openings, _ = envs.reset(seed=seed)
        for reply in [*[asking(openings[0], 8)] * 3, ANSWER, "{}"]:
            done = envs.step([reply] * count)[2]
        assert all(done)
        seconds = cpu_seconds() - start
    megabytes = sum(each.memory_info().rss for each in family()) / 1e6
    envs.close()
    return in_milliseconds({"A training episode": seconds / count}) | {f"{count} at once, MB": megabytes}


def experiments(_):
    cases = [("published", name, 256) for name in ("gravity", "yukawa", "circle", "hubble", "three_species")]
    cases += [
        (protocol, name, 1) for protocol in ("published", "strict") for name in ("gravity", "three_species")
    ]
    cases.append(("strict", str(Path(__file__).parents[2] / "tests/fixtures/pool-1/ladder.jsonl"), 1))
    seconds = {}
    for protocol, name, count in cases:
        world = named_worlds(name)[1] if "/" in name else find_world(name)
        example = world.apparatus.example | {"measurement_times": np.linspace(0.8, 8, 10).tolist()}
        rng = np.random.default_rng(0)
        varied = [key for key in example if key != "measurement_times"]
        drawn = (world.apparatus.random_experiment(rng) for _ in range(count))
        batch = [example | {key: each[key] for key in varied} for each in drawn] if count > 1 else [example]
        times = []
        while len(times) < 4 or (sum(times[2:]) < 1 and len(times) < 300):
            start = time.process_time()
            discoverlab.simulate(world, batch, protocol)
            times.append(time.process_time() - start)
        size = "alone" if count == 1 else f"in a batch of {count}"
        title = "Level 4" if "/" in name else f"`{name}`"
        seconds[f"{title} under `{protocol}`, {size}"] = np.median(times[2:]) / count
    return in_milliseconds(seconds)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](int(sys.argv[2]))))
