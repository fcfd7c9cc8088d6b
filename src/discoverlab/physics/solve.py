"""Integrates batches of scenes, in float64."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import jax
import numpy as np

from discoverlab.physics.law import Scene
from discoverlab.physics.layout import Block, System, lay_out, tabulate
from discoverlab.physics.program import STOPS, Program, build_program

UNTRACEABLE = (jax.errors.JAXTypeError, jax.errors.JAXIndexError)
"""What `solve` raises for a term that JAX cannot follow."""
PAIRS_PER_CALL = 1_000_000
"""Steps times pairs of bodies: some 10 ms. Other threads, and Ctrl-C, get their turn between calls."""


def solve(system: System, scenes: Sequence[Scene], steps: Sequence[Sequence[int]]) -> list[np.ndarray]:
    """For each scene, (x, y, vx, vy) after each of its sorted numbers of steps: times × bodies × 4."""
    return _solver(system, jax.default_backend()).solve(scenes, steps)


def compute_in_calling_threads() -> None:
    """For a process of our own, before it computes. In JAX's few threads, short runs wait for long."""
    jax.config.update("jax_cpu_enable_async_dispatch", False)


class Solver:
    def __init__(self, system: System, platform: str) -> None:
        self._system, self._platform = system, platform
        self._layout = layout = lay_out(system, platform)
        self._stride = max(PAIRS_PER_CALL // (layout.sources * len(layout.body) * layout.lanes), 256)
        self._program: Program | None = None
        self._compiling = threading.Lock()

    def solve(self, scenes: Sequence[Scene], steps: Sequence[Sequence[int]]) -> list[np.ndarray]:
        tables, paths = tabulate(scenes), {}
        for block in self._layout.blocks(tables, [row[-1] for row in steps]):
            paths.update(self._solve_block(self._layout.pack(tables, block), block, steps))
        return [paths[index] for index in range(len(scenes))]

    def _solve_block(
        self, table: np.ndarray, block: Block, steps: Sequence[Sequence[int]]
    ) -> dict[int, np.ndarray]:
        places = {index: (lane, seat) for lane, row in enumerate(block) for seat, index in enumerate(row)}
        counts = [len(steps[index]) for index in places]
        lanes, seats = np.array(list(places.values())).repeat(counts, axis=0).T
        wanted = np.array([step for index in places for step in steps[index]])
        readings = self._read(table, wanted, lanes, self._layout.columns[seats])
        bounds = pairwise(accumulate(counts, initial=0))
        return {index: readings[start:end] for index, (start, end) in zip(places, bounds, strict=True)}

    def _read(
        self, table: np.ndarray, steps: np.ndarray, lanes: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """Readings × bodies × 4. Each reading has a number of steps, a lane, and a column for each body."""
        stops = np.union1d(steps, np.arange(self._stride, steps.max(), self._stride))
        ranks, readings = stops.searchsorted(steps), np.empty((*columns.shape, 4))
        start = first = 0
        while first < len(stops):
            end = min(first + STOPS, int(stops.searchsorted(start + self._stride, "right")))
            saved = self._advance(table, start, stops[first:end])
            [now] = ((first <= ranks) & (ranks < end)).nonzero()
            readings[now] = saved[ranks[now, None] - first, :, columns[now], lanes[now, None]]
            table[:4], start, first = saved[end - first - 1], stops[end - 1], end
        return readings

    def _advance(self, table: np.ndarray, start: int, stops: np.ndarray) -> np.ndarray:
        padded = np.zeros(STOPS + 1)
        padded[0], padded[1 : len(stops) + 1] = start, stops
        with jax.enable_x64(True):  # for this thread only
            with self._compiling:
                self._program = self._program or build_program(self._system, self._layout, self._platform)
            return np.asarray(self._program(table, padded, np.int64(len(stops))))


_solver = lru_cache(maxsize=256)(Solver)
