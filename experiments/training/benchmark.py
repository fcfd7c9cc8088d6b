"""Training's speed and memory, beside a released commit's in the same run. Each figure has a new process."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


def measure(tree, *arguments):
    environment = os.environ | {"PYTHONPATH": str(tree / "src")}
    command = [sys.executable, HERE / "episodes.py", *map(str, arguments)]
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def row(name, released, now, target):
    print(f"| {name} | {released} | {now} | {target} | {os.getloadavg()[0]:.1f} |", flush=True)


def new_worlds(old, count):
    def shown(seconds):
        return f"{seconds['mean']:.3f} (median {seconds['median']:.3f})"

    before, now = (measure(tree, "new_worlds", count) for tree in (old, ROOT))
    row(f"A new world to its first score, CPU-s, of {count}", shown(before), shown(now), "0.28: a tenth")
    pool = old / "pool.jsonl"
    command = [Path(sys.executable).with_name("discoverlab"), "pool", "generated:60", "--workers", "1"]
    subprocess.run([*command, "--to", pool], check=True, stderr=subprocess.DEVNULL)
    row("… from a pool, of 60", "", shown(measure(ROOT, "pooled_worlds", pool)), "0.03")


def known_world(old, *_):
    before, now = (measure(tree, "known_world", 100)["rate"] for tree in (old, ROOT))
    row("Episodes in a known world, a CPU-second", f"{before:.1f}", f"{now:.1f}", "60: 3.2 times")


def rollouts(old, *_):
    def shown(tree, worlds):
        threads, series = (measure(tree, "rollouts", count, worlds)["mean"] for count in (8, 1))
        return f"{threads:.2f}, and {series:.2f} in series"

    row(
        "8 rollouts on a new world in threads, CPU-s", shown(old, 1), shown(ROOT, 8), "No more than in series"
    )


def memory(old, *_):
    few, more, now = measure(old, "memory", 2), measure(old, "memory", 10), measure(ROOT, "memory", 256)
    each = f"{(more['mb'] - few['mb']) / 8:.0f} more for each, from 2 to 10"
    row("256 episodes at once, MB", each, f"{now['mb']:.0f}, in {now['processes']} processes", "2,048")


def simulator(*_):
    sys.path.append(str(ROOT / "experiments" / "simulator"))
    from cases import draw_batch
    from contenders import c_loop, in_process, kernels
    from measure import in_turn

    for world, size, turns, target in (
        ("gravity", 1, 21, "3"),
        ("gravity", 256, 41, "0.25"),
        ("three_species", 256, 1, "0.25"),
    ):
        few = (
            min(size, 16) if world == "three_species" else size
        )  # C takes one at a time, so a sample will do
        runs = [
            in_process(draw_batch(world, size)),
            kernels(draw_batch(world, size)),
            c_loop(draw_batch(world, few)),
        ]
        in_turn(runs, 1)
        public, inner, loop = in_turn(runs, turns, 25 if size == 1 else 3) * (1, 1, size / few)
        shown = f"{public / loop:.3f} (the kernels alone, {inner / loop:.3f})"
        row(f"{world}, {size} at once: wall time to the C loop's {1e3 * loop:.3g} ms", "", shown, target)


PARTS = {part.__name__: part for part in (new_worlds, known_world, rollouts, memory, simulator)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--released", default="3fe6855", help="The commit to compare with.")
    parser.add_argument("--worlds", type=int, default=20, help="How many new worlds each side makes.")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    print("| | Released | Now | Target | Load |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(
            ["git", "archive", arguments.released], cwd=ROOT, stdout=subprocess.PIPE, check=True
        )
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        for name in arguments.only:
            PARTS[name](Path(folder), arguments.worlds)


if __name__ == "__main__":
    main()
