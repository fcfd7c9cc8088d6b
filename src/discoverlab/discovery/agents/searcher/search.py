"""Searches for the theory that explains the data best, by changing one part at a time."""

import math
from typing import NamedTuple

import numpy as np

from discoverlab.discovery.agents.searcher.ranking import Ranking, price
from discoverlab.discovery.agents.searcher.response import Response
from discoverlab.discovery.agents.searcher.theory import Data, Theory

MOST_CHANGES = 24
"""In one descent. Effort is counted and never timed, so a busy machine changes nothing."""
SLIGHT_GAIN = 3.0
CLEAR_GAIN = 30.0
"""A change that lowers the cost by so much is taken without trying the rest."""
OUTLIER = 8.0
"""The deviance makes light of one experiment that is missed badly. But that is how a hidden part shows."""


class Outcome(NamedTuple):
    theory: Theory
    deviance: float
    readings: int
    worst: float
    """The largest mean square of one experiment's misses, in units of the noise."""

    @property
    def cost(self) -> float:
        return self.deviance + sum(map(price, self.theory.parts))

    @property
    def is_settled(self) -> bool:
        """Whether its misses are no more than noise."""
        return self.deviance < self.readings + 3 * math.sqrt(2 * self.readings) and self.worst < OUTLIER


def search(data: Data, theory: Theory, rng: np.random.RandomState, restarts: int) -> Outcome:
    """While a misfit is left, it starts again from its best theory with some parts taken out."""
    best = _descend(data, theory, rng)
    for _ in range(restarts):
        if best.is_settled:
            break
        dropped = [number for number in best.theory.parts[1:] if rng.uniform() < 0.35]
        other = _descend(data, best.theory.changed(dropped), rng)
        if other.cost < best.cost:
            best = other
    return best


def _descend(data: Data, theory: Theory, rng: np.random.RandomState) -> Outcome:
    for _ in range(MOST_CHANGES):
        evidence = data.evidence(theory)
        response = Response(evidence, theory.values)
        now = _polished(data, theory, response)
        ranking = Ranking(now.theory, evidence, response, rng)
        best = now
        for change in ranking.changes():
            if (now.is_settled and change.promise < -SLIGHT_GAIN) or best.cost < now.cost - CLEAR_GAIN:
                break
            other = _fitted(data, change.theory, response, ranking.whiten)
            if other.cost < best.cost:
                best = other
        if best.cost > now.cost - SLIGHT_GAIN:
            break
        theory = best.theory
    return best


def _polished(data: Data, theory: Theory, response: Response) -> Outcome:
    """As the misses shrink, the readings are trusted more, so it is fitted again."""
    for _ in range(4):
        misses = data.evidence(theory).expand(theory.values)[0]
        outcome = _fitted(data, theory, response, response.whitening(misses))
        theory = outcome.theory
        if outcome.deviance > response.deviance(misses) - 10:
            break
    return outcome


def _fitted(data: Data, theory: Theory, response: Response, whiten: np.ndarray) -> Outcome:
    evidence = data.evidence(theory)
    values = evidence.fit(theory.values, 7, whiten=whiten).values
    misses = evidence.expand(values)[0]
    counts = evidence.is_read.sum(axis=1)
    worst = np.max(np.sum(response.beyond_release(misses) ** 2, axis=1) / counts)
    return Outcome(Theory(theory.parts, values), response.deviance(misses), int(counts.sum()), float(worst))
