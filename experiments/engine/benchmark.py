"""The engine's speed against heyoka and against an earlier release, and its memory over many worlds.

pip install --only-binary :all: heyoka
python -m experiments.engine.benchmark --release ../release/.venv/bin/python
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil

import discoverlab
from discoverlab.discovery.generate.drawing import Dice
from discoverlab.discovery.generate.grammar import forms
from discoverlab.discovery.generate.private import compose, draw_apparatus
from discoverlab.discovery.worlds import World
from discoverlab.discovery.worlds.bench import Bench
from experiments.engine import peers

PARTS = ("peers", "experiments", "ladder", "generated", "episodes", "memory")


def against_peers(with_diffrax):
    print(
        "| World | Error | heyoka's tolerance | heyoka, µs | Arrays | `simulate` | As data | diffrax's loop |"
    )
    for name, world in peers.worlds().items():
        peers.compare(name, world, with_diffrax)


def against_release(release, cache, workload, count):
    def measure(python, folder):
        command = [python, Path(__file__).with_name("workloads.py"), workload, str(count)]
        environment = os.environ | {"XDG_CACHE_HOME": str(cache / folder), "OPENBLAS_NUM_THREADS": "1"}
        return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])

    theirs = measure(release, "release")
    ours = measure(sys.executable, "ours")
    for name, each in ours.items():
        print(f"| {name} | {theirs[name]:.4g} | {each:.4g} | {each / theirs[name]:.2f}× |", flush=True)


def memory(count):
    """Each world is drawn but not audited. It runs an experiment, and again with a constant changed."""
    for index in range(1, count + 1):
        dice = Dice(str(index).encode())
        if index % 2:
            apparatus = draw_apparatus(dice)
            law = compose(dice, apparatus)
        else:
            apparatus = "chamber"
            some = enumerate(dice.pick(forms()) for _ in range(index // 2 % 8 + 1))
            law = {"parts": [form.part(place, form.draw(dice.state) | {"a": 0.2}) for place, form in some]}
        world = World.model_validate({"id": f"w{index}", "suite": "private", "apparatus": apparatus, **law})
        experiment = world.apparatus.random_experiment(np.random.default_rng(index))
        experiment["measurement_times"] = [1.0, 2.0]
        discoverlab.simulate(world, experiment)
        Bench(world.hidden_law(), [experiment]).positions([{"weight 0": 0.5}])
        if index % (count // 5) == 0:
            print(f"| {index:,} worlds | {psutil.Process().memory_info().rss / 1e6:.0f} MB |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"Any of {', '.join(PARTS)}.")
    parser.add_argument("--release", help="The Python of a checkout of 7b7fe34.")
    parser.add_argument("--cache", type=Path, help="Keeps both sides' compiled programs between runs.")
    parser.add_argument("--no-diffrax", action="store_true", help="Leave out diffrax's own loop.")
    parser.add_argument("--ladder", type=int, default=2, help="Worlds on each level.")
    parser.add_argument("--generated", type=int, default=100)
    arguments = parser.parse_args()
    counts = {"experiments": 0, "episodes": 256, "ladder": arguments.ladder, "generated": arguments.generated}
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.parts:
            if part == "peers":
                against_peers(not arguments.no_diffrax)
            elif part == "memory":
                memory(5000)
            else:
                print("| Work | Release | Now | Ratio |")
                against_release(arguments.release, arguments.cache or Path(scratch), part, counts[part])


if __name__ == "__main__":
    main()
