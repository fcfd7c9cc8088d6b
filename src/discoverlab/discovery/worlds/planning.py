"""Chooses the experiments in the chamber that would most narrow a law's predictions, to first order."""

from collections.abc import Iterator, Sequence

import numpy as np

from discoverlab.discovery.worlds.apparatus import Experiment
from discoverlab.discovery.worlds.apparatus.chamber import Chamber
from discoverlab.discovery.worlds.bench import Bench
from discoverlab.discovery.worlds.evidence import Evidence
from discoverlab.physics.fit import Values

ORDINARY = 32
AIMED = 8
"""Of the experiments that stand for the test, so many are ordinary, and so many aimed at each window."""
CALM = 0.85
"""The share of experiments that is used. The touchiest are too far from linear."""


class Plan:
    """What is known of the unknowns, each by its spread, as more experiments are counted in."""

    def __init__(
        self, chamber: Chamber, evidence: Evidence, values: Values, rng: np.random.RandomState
    ) -> None:
        """It begins with the prior alone."""
        self._chamber = chamber
        self._evidence = evidence
        self._values = values
        self._rng = rng
        self._covariance = np.eye(len(evidence.unknowns))
        self._stakes = self._find_stakes()

    @property
    def expected_error(self) -> float:
        """The `norm_mse` that a fit would have, were the law's form right."""
        return float(np.sum(self._covariance * self._stakes))

    def count_in(self, slopes: np.ndarray) -> None:
        """Those of experiments that were run."""
        rows = slopes.reshape(-1, len(self._covariance))
        self._covariance = np.linalg.inv(np.linalg.inv(self._covariance) + rows.T @ rows)

    def experiments(self, times: int, choices: int) -> Iterator[Experiment]:
        """The most telling first, out of about `choices` times as many as stand for the test."""
        candidates: list[Experiment] = []
        tables = []
        for group in self._groups(choices, times, beyond=False):
            slopes = self._evidence.of(group).slopes(self._values)
            calm = _calmest(slopes)
            candidates += [group[index] for index in calm]
            tables.append(slopes[calm])
        slopes = np.concatenate(tables)
        while candidates:
            # By Woodbury's identity, an experiment takes shared.mT @ gains from the covariance.
            shared = slopes @ self._covariance
            gains = np.linalg.solve(np.eye(slopes.shape[1]) + shared @ slopes.mT, shared)
            best = int(np.argmax(np.sum(gains * (shared @ self._stakes), axis=(1, 2))))
            self._covariance = self._covariance - shared[best].T @ gains[best]
            slopes = np.delete(slopes, best, axis=0)
            yield candidates.pop(best)

    def _groups(self, choices: int, times: int, beyond: bool) -> list[list[Experiment]]:
        groups = [self._chamber.draw_experiments(self._rng, choices * ORDINARY, times, beyond)]
        for window in self._evidence.law.windows(self._values):
            groups.append(self._chamber.draw_experiments(self._rng, choices * AIMED, times, window=window))
        return groups

    def _find_stakes(self) -> np.ndarray:
        """The matrix that turns errors in the unknowns into `norm_mse`."""
        unknowns = self._evidence.unknowns
        spreads = [each.spread for each in unknowns.values()]
        stakes = np.zeros_like(self._covariance)
        bend = 1e-12
        for tests in self._groups(1, 3, beyond=True):
            bench = Bench(self._evidence.law, tests)
            tables = bench.scored(bench.with_slopes(self._values, list(unknowns)))
            slopes = np.nan_to_num(np.moveaxis(tables[1:], 0, -1)) * spreads
            slopes = slopes.reshape(len(tests), -1, len(spreads))
            calm = _calmest(slopes)
            rows = slopes[calm].reshape(-1, len(spreads))
            stakes += rows.T @ rows
            bends = np.nan_to_num(bench.errors(tables[0], bench.coasting), posinf=0)
            bend += bends[calm].sum() * bench.times.shape[1]
        return stakes / bend


def _calmest(slopes: np.ndarray) -> Sequence[int]:
    return np.argsort(np.sum(slopes**2, axis=(1, 2)))[: int(CALM * len(slopes))].tolist()
