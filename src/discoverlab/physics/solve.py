"""Integrates batches of scenes, in float64."""

import threading
from collections.abc import Sequence
from functools import lru_cache

import jax
import numpy as np

from discoverlab.physics.law import Scene
from discoverlab.physics.layout import QUANTITIES, Layout, System, lay_out
from discoverlab.physics.program import STOPS, Program, build_program


def solve(system: System, scenes: Sequence[Scene], steps: Sequence[Sequence[int]]) -> list[np.ndarray]:
    """For each scene, (x, y, vx, vy) after each of its sorted numbers of steps: times × bodies × 4."""
    solver = solver_for(system, jax.default_backend())
    return solver.solve(scenes, steps)


class Solver:
    def __init__(self, system: System, platform: str) -> None:
        self._system, self._platform = system, platform
        self._layout: Layout = lay_out(system, platform)
        self._program: Program | None = None
        self._compiling = threading.Lock()

    def solve(self, scenes: Sequence[Scene], steps: Sequence[Sequence[int]]) -> list[np.ndarray]:
        layout, tables = self._layout, _tabulate(scenes)
        paths: dict[int, np.ndarray] = {}
        for block in layout.blocks(tables, [row[-1] for row in steps]):
            members = [
                (index, lane, seat) for lane, row in enumerate(block) for seat, index in enumerate(row)
            ]
            counts = [len(steps[index]) for index, _, _ in members]
            _, lanes, seats = np.repeat(members, counts, axis=0).T
            wanted = np.array([step for index, _, _ in members for step in steps[index]])
            rows, end = self._read(layout.pack(tables, block), wanted, lanes, layout.columns[seats]), 0
            for (index, _, _), count in zip(members, counts, strict=True):
                paths[index], end = rows[end : end + count], end + count
        return [paths[index] for index in range(len(scenes))]

    def _read(
        self, table: np.ndarray, steps: np.ndarray, lanes: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """Readings × bodies × 4. Each reading has a number of steps, a lane, and a column for each body."""
        stops, places = np.unique(steps, return_inverse=True)
        stops = np.concatenate([[0.0], stops])
        readings = np.empty((*columns.shape, 4))
        for first in range(0, len(stops) - 1, STOPS):
            saved = self._advance(table, stops[first : first + STOPS + 1])
            now = np.flatnonzero(places // STOPS == first // STOPS)
            readings[now] = saved[places[now, None] - first, :, columns[now], lanes[now, None]]
            table = np.concatenate([saved[-1], table[4:]])
        return readings

    def _advance(self, table: np.ndarray, stops: np.ndarray) -> np.ndarray:
        padded = np.zeros(STOPS + 1)
        padded[: len(stops)] = stops
        with jax.enable_x64(True):  # for this thread only
            with self._compiling:
                self._program = self._program or build_program(self._system, self._layout, self._platform)
            return np.asarray(self._program(table, padded, np.int64(len(stops) - 1)))


solver_for = lru_cache(maxsize=256)(Solver)


def _tabulate(scenes: Sequence[Scene]) -> np.ndarray:
    """Scenes × quantities × bodies."""
    x, v, strengths, responses, _, clock = zip(*scenes, strict=True)
    tables = np.empty((len(scenes), QUANTITIES, len(strengths[0])))
    tables[:, :2], tables[:, 2:4] = np.array(x).swapaxes(1, 2), np.array(v).swapaxes(1, 2)
    tables[:, 4], tables[:, 5], tables[:, 6] = strengths, responses, np.array(clock)[:, None]
    return tables
