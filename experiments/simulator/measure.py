"""Timings, errors and memory. A row of the table is measured in a process of its own."""

import asyncio
import multiprocessing
import resource
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from cases import draw_batch
from contenders import positions

SIZES = (1, 8, 256, 4096)
CHECKED = 4
"""How many experiments the errors are taken over."""


@dataclass
class Row:
    compile_s: float
    positions: np.ndarray
    ms: dict[int, float] = field(default_factory=dict)
    """For one experiment, by the size of its batch. A batch that would take too long is left out."""
    peak_mb: float = 0.0


def seconds(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def typical(run, budget=0.15):
    times = [seconds(run)]
    while sum(times) < budget:
        times.append(seconds(run))
    return statistics.median(times)


def in_turn(runs, rounds, repeats=1):
    """The median seconds of each. Taking turns shares a machine's moods out evenly."""
    times = [[[seconds(run) for _ in range(repeats)] for run in runs] for _ in range(rounds)]
    return np.median(times, axis=(0, 2))


def measure_row(contender, world, limit, compiles_each_shape=False):
    def start(size):
        run = contender(draw_batch(world, size))
        if compiles_each_shape or size == SIZES[1]:  # our wide block is a program of its own
            run()
        return run

    lone = draw_batch(world, 1)
    first, later = seconds(lambda: contender(lone)()), typical(contender(lone))
    row = Row(max(first - later, 0), positions(contender(draw_batch(world, CHECKED))()), {1: 1e3 * later})
    for size in SIZES[1:]:
        if size > 8 and size * row.ms[max(row.ms)] > 1e3 * limit:
            break
        row.ms[size] = 1e3 * typical(start(size)) / size
    row.peak_mb = peak_mb()
    return row


def peak_after(contender, world, size, duration):
    contender(draw_batch(world, size, duration))()
    return peak_mb()


def peak_mb(process="self"):
    """Of resident memory. Linux's `getrusage` would count the parent's too."""
    status = Path(f"/proc/{process}/status")
    if not status.exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20 if process == "self" else np.nan
    return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024


def apart(function, *args, imports=()):
    """Calls it in a new process, whose imports are not timed."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_call, imports, function, args).result()


def _call(imports, function, args):
    for module in imports:
        __import__(module)
    return function(*args)


class Served:
    """The simulator behind Ray Serve, as a sweep reaches it: parsed experiments in, and arrays out."""

    def __init__(self, lab):
        self._lab, self._loop = lab, asyncio.new_event_loop()
        self.empty()

    def __call__(self, batch):
        world, experiments = parsed(batch)
        return lambda: self._loop.run_until_complete(self._lab.simulate(world, experiments))

    def empty(self):
        return self._loop.run_until_complete(self._lab.simulate(None, []))

    def behind(self, long, short):
        """The seconds that the short batch takes when it is sent just after the long one."""

        async def race():
            task = asyncio.create_task(self._lab.simulate(*parsed(long)))
            await asyncio.sleep(0.02)
            start = time.perf_counter()
            await self._lab.simulate(*parsed(short))
            elapsed = time.perf_counter() - start
            await task
            return elapsed

        return self._loop.run_until_complete(race())

    def peak_mb(self):
        import psutil

        children = psutil.Process().children(recursive=True)
        return max(peak_mb(child.pid) for child in children if child.name().startswith("ray::ServeRepl"))


def parsed(batch):
    from discoverlab.discovery.catalogue import find_world

    world = find_world(batch.world)
    return world, [world.apparatus.parse(experiment) for experiment in batch.experiments]
