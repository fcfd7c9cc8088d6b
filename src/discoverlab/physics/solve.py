"""Integrates batches of scenes with a fixed step, in float64, on whichever device is quicker for each."""

import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, pairwise

import jax
import numpy as np

from discoverlab.physics import devices
from discoverlab.physics.caching import shared_cache
from discoverlab.physics.constants import separate
from discoverlab.physics.law import Scene
from discoverlab.physics.layout import Block, System, few, lay_out, tabulate
from discoverlab.physics.program import STOPS, Program, build_program
from discoverlab.physics.terms import Array

PAIRS_PER_CALL = 1_000_000
"""Steps times pairs of bodies: some 10 ms. Other threads, and Ctrl-C, get their turn between calls."""
TIMED_STEPS = 256

Steps = Sequence[Sequence[int]]


def solve(system: System, scenes: Sequence[Scene], steps: Steps, gpu: bool = True) -> list[np.ndarray]:
    """For each scene, (x, y, vx, vy) after each of its sorted numbers of steps: times × bodies × 4."""
    solvers = [_solver(system, "few" if len(scenes) <= few(system) else "cpu", devices.cpu())]
    if gpu and (device := devices.gpu()):
        solvers.append(_solver(system, "gpu", device))
    return quickest(solvers, scenes, steps).solve(scenes, steps)


def quickest(solvers: Sequence["Solver"], scenes: Sequence[Scene], steps: Steps) -> "Solver":
    """A GPU takes as long for one scene as for thousands, so where it begins to pay is measured."""
    return solvers[0] if len(solvers) == 1 else min(solvers, key=lambda each: each.seconds(scenes, steps))


class Solver:
    """`platform` chooses the layout and the way of reading. Those of a GPU also run on a CPU, for tests."""

    def __init__(self, system: System, platform: str, device: devices.Device | None = None) -> None:
        self._platform, self._device = platform, device or devices.cpu()
        self._layout = layout = lay_out(system, platform)
        self._stride = max(PAIRS_PER_CALL // (layout.sources * len(layout.body) * layout.lanes), 256)
        self._threads = 1 if platform == "gpu" else devices.cores()
        law, self._constants = separate(system.law)
        self._structure = _Structure((law, replace(system, law=())), system)
        self._program: Program | None = None
        self._seconds_a_step: float | None = None

    def solve(self, scenes: Sequence[Scene], steps: Steps) -> list[np.ndarray]:
        tables, paths = tabulate(scenes), {}
        if len(scenes) == 1:
            return [self._solve_alone(tables, steps[0])]
        blocks = list(self._layout.blocks(tables, [row[-1] for row in steps]))
        solve_block = partial(self._solve_block, tables, steps)
        for solved in devices.in_threads(solve_block, blocks[::-1], self._threads):  # the longest first
            paths.update(solved)
        return [paths[index] for index in range(len(scenes))]

    def seconds(self, scenes: Sequence[Scene], steps: Steps) -> float:
        """About how long `solve` would take. The first call times a block."""
        if self._seconds_a_step is None:
            times = []
            for _ in range(3):  # the first compiles
                start = time.perf_counter()
                self.solve(scenes[:1], [[TIMED_STEPS]])
                times.append(time.perf_counter() - start)
            self._seconds_a_step = min(times) / TIMED_STEPS
        ends = [row[-1] for row in steps]
        blocks = self._layout.blocks(tabulate(scenes), ends)
        lengths = [max(ends[index] for lane in block for index in lane) for block in blocks]
        return self._seconds_a_step * max(*lengths, sum(lengths) / self._threads)

    def _solve_alone(self, tables: np.ndarray, steps: Sequence[int]) -> np.ndarray:
        """Most of a short run's time would go to sorting stops and picking readings."""
        if self._platform == "gpu" or steps[-1] > self._stride or len(steps) > STOPS:
            return self._solve_block(tables, [steps], [[0]])[0]
        table = tables[0].take(self._layout.body, axis=1)[..., None].repeat(self._layout.lanes, axis=2)
        with jax.enable_x64(True):
            saved = np.asarray(self._advance(table, 0, steps))
        return saved[: len(steps), :, :, 0].take(self._layout.columns[0], axis=2).swapaxes(1, 2)

    def _solve_block(self, tables: np.ndarray, steps: Steps, block: Block) -> dict[int, np.ndarray]:
        places = {index: (lane, seat) for lane, row in enumerate(block) for seat, index in enumerate(row)}
        counts = [len(steps[index]) for index in places]
        lanes, seats = np.array(list(places.values())).repeat(counts, axis=0).T
        wanted = np.array([step for index in places for step in steps[index]])
        with jax.enable_x64(True):  # for this thread only
            readings = self._read(
                self._layout.pack(tables, block), wanted, lanes, self._layout.columns[seats]
            )
        bounds = pairwise(accumulate(counts, initial=0))
        return {index: readings[start:end] for index, (start, end) in zip(places, bounds, strict=True)}

    def _read(self, table: Array, steps: np.ndarray, lanes: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Readings × bodies × 4. Each reading has a number of steps, a lane, and a column for each body."""
        stops = np.union1d(steps, np.arange(self._stride, steps.max(), self._stride))
        ranks, readings = stops.searchsorted(steps), np.empty((*columns.shape, 4))
        pick = _pick_on_device if self._platform == "gpu" else _pick_in_place
        start = first = 0
        while first < len(stops):
            end = min(first + STOPS, int(stops.searchsorted(start + self._stride, "right")))
            saved = self._advance(table, start, stops[first:end])
            [now] = ((first <= ranks) & (ranks < end)).nonzero()
            where = ranks[now, None] - first, columns[now], lanes[now, None]
            readings[now], table = pick(saved, table, end - first - 1, where)
            start, first = stops[end - 1], end
        return readings

    def _advance(self, table: Array, start: int, stops: Sequence[int] | np.ndarray) -> Array:
        padded = np.zeros(STOPS + 1)
        padded[0], padded[1 : len(stops) + 1] = start, stops
        self._program = self._program or _program(self._structure, self._platform, self._device)
        return self._program(self._constants, table, padded, np.int64(len(stops)))


@dataclass(frozen=True)
class _Structure:
    """A system, compared by what its program depends on."""

    key: Hashable
    system: System = field(compare=False)


@shared_cache(256)
def _program(structure: _Structure, platform: str, device: devices.Device) -> Program:
    return build_program(structure.system, lay_out(structure.system, platform), platform, device)


_solver = shared_cache(256)(Solver)


def _pick_in_place(saved: Array, table: Array, last: int, where: tuple[Array, ...]) -> tuple[Array, Array]:
    """The readings at these stops, columns and lanes, and the table at the last stop."""
    saved = np.asarray(saved)
    table[:4] = saved[last]
    columns, lanes = saved.shape[2:]
    places = (4 * columns * where[0] + where[1]) * lanes + where[2]
    return saved.take(places[..., None] + columns * lanes * np.arange(4)), table  # quicker than indexing


def _pick_on_device(saved: Array, table: Array, last: int, where: tuple[Array, ...]) -> tuple[Array, Array]:
    """Only the readings cross to the host. Their number is rounded up, so that few shapes compile."""
    count = len(where[0])
    padding = (1 << max(count - 1, 0).bit_length()) - count
    picked, table = _gather(saved, table, last, *(np.pad(each, ((0, padding), (0, 0))) for each in where))
    return (jax.device_get(picked)[:count] if count else np.empty((0, *picked.shape[1:]))), table


@jax.jit
def _gather(saved: Array, table: Array, last: Array, *where: Array) -> tuple[Array, Array]:
    return saved[where[0], :, where[1], where[2]], table.at[:4].set(saved[last])
