"""Plays every level of the ladder with the searcher, and with two scientists that lack one of its strengths.

    DISCOVERLAB_SECRET=fresh OPENBLAS_NUM_THREADS=1 python experiments/ladder/study.py results.jsonl

Each result is added to the file as it comes, and a second run goes on from there.
"""

import argparse
import asyncio
import json
import time
from functools import partial
from pathlib import Path
from statistics import mean, median

from flexible import flexible_error

import discoverlab
from discoverlab.core.secret import read_secret
from discoverlab.discovery.catalogue import find_world
from discoverlab.discovery.generate.audit import audit
from discoverlab.discovery.generate.ladder import ladder_id
from discoverlab.discovery.protocols import STRICT
from discoverlab.discovery.worlds import levels
from discoverlab.runtime.local_lab import LocalLab

FIRST_HIDDEN = next(number for number, level in enumerate(levels.LEVELS, 1) if level.hidden)


def searcher(world, **settings):
    started = time.process_time()
    scores = discoverlab.play(world.id, "searcher", **settings).scores
    result = {key: scores[key] for key in ("passed", "norm_mse", "parts_found", "observations_used")}
    return result | {"seconds": time.process_time() - started, "reads": world.chamber.reads}


def flexible(world):
    """Its error alone decides, although a pass also needs every part."""
    error = flexible_error(world)
    return {"passed": error < STRICT.threshold, "norm_mse": error}


def audited(world):
    with LocalLab("discoverlab.discovery.simulator", workers=1) as lab:
        checks = asyncio.run(audit(world, STRICT, lab))
    return {"passed": all(check.passes() for check in checks)}


def run(options):
    for index in range(options.worlds):
        for level in options.levels:
            steps = {"searcher": searcher, "flexible": flexible}
            if index < options.random and FIRST_HIDDEN - 1 <= level <= len(levels.LEVELS):
                steps["random"] = partial(searcher, experiments="random")
            if index < options.audited:
                steps["audit"] = audited
            done = {row["step"] for row in read(options.results, level=level, index=index)}
            for step in [each for each in steps if each not in done]:
                result = steps[step](find_world(ladder_id(read_secret(), level, index)))
                with options.results.open("a") as file:
                    print(json.dumps({"step": step, "level": level, "index": index} | result), file=file)


def read(path, **wanted):
    rows = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return [row for row in rows if wanted.items() <= row.items()]


def passes(outcomes):
    return f"{sum(outcomes)} of {len(outcomes)}" if outcomes else ""


def tabulate(path):
    for level in sorted({row["level"] for row in read(path)}):
        guided = read(path, level=level, step="searcher")
        seconds = [row["seconds"] for row in guided]
        fits = read(path, level=level, step="flexible")
        cells = [
            level,
            f"{median(row['observations_used'] for row in guided):.0f}",
            passes([row["passed"] for row in guided]),
            f"{median(seconds):.0f}, {max(seconds):.0f}",
            passes([row["passed"] for row in read(path, level=level, step="random")]),
            passes([row["passed"] for row in fits]),
            f"{median(row['norm_mse'] for row in fits):.2g}",
        ]
        print("|", " | ".join(map(str, cells)), "|")
    for reads in ("range", "bearing"):
        if rows := read(path, step="searcher", reads=reads):
            outcomes = passes([row["passed"] for row in rows])
            print(f"By {reads}: {outcomes}, on level {mean(row['level'] for row in rows):.1f} on average")
    print("Pass the audit:", passes([row["passed"] for row in read(path, step="audit")]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path)
    parser.add_argument("--levels", type=int, nargs="+", default=range(1, len(levels.LEVELS) + 2))
    parser.add_argument("--worlds", type=int, default=10, help="on each level")
    parser.add_argument("--random", type=int, default=10, help="of those, to play with random experiments")
    parser.add_argument("--audited", type=int, default=1, help="of those, for the audit in the sandbox")
    arguments = parser.parse_args()
    run(arguments)
    tabulate(arguments.results)
