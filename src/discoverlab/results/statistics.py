"""The estimates behind every table.

Random draws are seeded and inputs are sorted, so that the order in which trials finished changes nothing.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, stdev

import numpy as np

DRAWS = 1000
RESAMPLES = 5000
ERROR_FLOOR = 1e-12
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class PassAtK:
    """The percentage of tasks with a pass among k seeds."""

    k: int
    mean: float
    """Over the Monte Carlo draws."""
    se: float
    """The noise of those draws alone. It says nothing about other tasks or seeds."""
    exact: float
    low: float
    """With `high`, the 95% Wilson interval of `exact` over tasks."""
    high: float


@dataclass(frozen=True)
class Mean:
    mean: float | None
    se: float | None
    n: int


@dataclass(frozen=True)
class GeometricMean:
    mean: float | None
    up: float | None
    """One standard error in log space reaches from `mean - down` to `mean + up`."""
    down: float | None
    n: int


@dataclass(frozen=True)
class Difference:
    """The mean of paired differences."""

    mean: float
    low: float | None
    """With `high`, its 95% Student interval. None for a single pair."""
    high: float | None
    above: int
    below: int
    n: int
    p: float
    """From the two-sided sign test, which holds even where the interval has no width."""


def pass_at_k(tasks: Iterable[Sequence[bool]]) -> list[PassAtK]:
    """From each task's outcomes, for every k up to the fewest seeds that a task has."""
    counts = sorted((len(outcomes), sum(outcomes)) for outcomes in tasks)
    if not counts:
        return []
    random = np.random.default_rng(0)
    first_pass = np.array([_first_pass(seeds, passes, random) for seeds, passes in counts])
    curve = []
    for k in range(1, counts[0][0] + 1):
        solved = (first_pass < k).sum(axis=0)
        expected = math.fsum(1 - math.comb(n - passes, k) / math.comb(n, k) for n, passes in counts)
        low, high = wilson(expected, len(counts))
        mean = 100 * float(solved.mean()) / len(counts)
        se = 100 * float(solved.std(ddof=1)) / math.sqrt(DRAWS) / len(counts)
        curve.append(PassAtK(k, mean, se, 100 * expected / len(counts), 100 * low, 100 * high))
    return curve


def _first_pass(seeds: int, passes: int, random: np.random.Generator) -> np.ndarray:
    """For each shuffle of a task's seeds, how many come before the first that passed."""
    if passes == 0:
        return np.full(DRAWS, seeds)
    return random.permuted(np.tile(np.arange(seeds) < passes, (DRAWS, 1)), axis=1).argmax(axis=1)


def wilson(successes: float, n: int) -> tuple[float, float]:
    """The 95% Wilson interval of a share. `successes` may be an expected number."""
    centre = (successes + _Z**2 / 2) / (n + _Z**2)
    half = _Z * math.sqrt(max(successes * (n - successes), 0) / n + _Z**2 / 4) / (n + _Z**2)
    return 0.0 if successes <= 0 else centre - half, 1.0 if successes >= n else centre + half


def bootstrap_mean(values: Iterable[float]) -> Mean:
    """The mean with its bootstrap standard error, which one value does not have."""
    data = np.sort(np.fromiter(values, float))
    n = len(data)
    if n == 0:
        return Mean(None, None, 0)
    if data[0] == data[-1]:
        return Mean(float(data[0]), 0.0 if n > 1 else None, n)
    random = np.random.default_rng(0)
    blocks = 1 if n <= 200 else 50  # bounds the memory
    means = [data[random.integers(n, size=(RESAMPLES // blocks, n))].mean(axis=1) for _ in range(blocks)]
    return Mean(fmean(data), float(np.std(means, ddof=1)), n)


def geometric_mean(values: Iterable[float]) -> GeometricMean:
    """Of finite errors, each at least ERROR_FLOOR, so that one exact law does not make it zero."""
    logs = bootstrap_mean(math.log(max(value, ERROR_FLOOR)) for value in values)
    if logs.mean is None:
        return GeometricMean(None, None, None, 0)
    mean = math.exp(logs.mean)
    if logs.se is None:
        return GeometricMean(mean, None, None, logs.n)
    upper = math.exp(min(logs.mean + logs.se, 709))  # a diverged law's error may be near the largest float
    return GeometricMean(mean, max(upper - mean, 0.0), -mean * math.expm1(-logs.se) + 0.0, logs.n)


def paired_difference(pairs: Sequence[tuple[float, float]]) -> Difference:
    """First minus second, over at least one pair."""
    from scipy.special import bdtr, stdtrit

    # Rounding keeps sums taken in another order from breaking a tie.
    gaps = sorted(round(first - second, 12) for first, second in pairs)
    n, mean = len(gaps), fmean(gaps)
    above, below = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
    p = min(1.0, 2 * float(bdtr(min(above, below), above + below, 0.5)))
    if n == 1:
        return Difference(mean, None, None, above, below, n, p)
    half = float(stdtrit(n - 1, 0.975)) * stdev(gaps) / math.sqrt(n)
    return Difference(mean, mean - half, mean + half, above, below, n, p)


def cohens_kappa(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    """Two raters' agreement beyond chance. None if both always say the same one thing."""
    first, second = Counter(a for a, _ in pairs), Counter(b for _, b in pairs)
    chance = sum(first[label] * second[label] for label in first) / len(pairs) ** 2
    return None if chance == 1 else (fmean(a == b for a, b in pairs) - chance) / (1 - chance)
