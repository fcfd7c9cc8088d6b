"""The estimates behind every table.

Tasks are the independent units: the seeds of one task are alike, so they form a cluster.
Random draws are seeded and inputs are sorted, so that the order in which trials finished changes nothing.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist, fmean

import numpy as np

from discoverlab.core.errors import UserError
from discoverlab.core.measures import Sums, ratio, total

ALPHA = 0.05
DRAWS = 1000
ERROR_FLOOR = 1e-12
_Z = NormalDist().inv_cdf(1 - ALPHA / 2)
_ADAPTIVE_Z = NormalDist().inv_cdf(1 - ALPHA / 5)
"""A sweep that stops once its interval is narrow favours luckily narrow ones, so it needs a wider one."""
_SLOPES = np.geomspace(0.05, 4, 40)
"""Of the logistic curves that are tried, in log odds a level. A higher level is never the easier."""


@dataclass(frozen=True)
class PassAtK:
    """The percentage of tasks with a pass among k seeds."""

    k: int
    exact: float
    low: float
    """With `high`, the 95% Wilson interval of `exact` over tasks."""
    high: float
    se: float | None
    """Over tasks. One task has none."""
    mean: float
    """The same figure from Monte Carlo draws, as the published leaderboard estimates it."""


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
    """One figure minus another, over the same tasks."""

    gap: float
    low: float | None
    """With `high`, its 95% interval. None where the tasks show no spread to estimate it from."""
    high: float | None
    p: float
    """Two-sided, and not yet corrected for other comparisons."""
    above: list[int]
    """The places of the tasks that favour the first, and below those that favour the second."""
    below: list[int]


def chance_of_a_pass(seeds: int, passes: int, k: int) -> float:
    """That at least one passed, of k seeds that are drawn without replacement from these."""
    return 1 - math.comb(seeds - passes, k) / math.comb(seeds, k)


def pass_at_k(tasks: Iterable[Sequence[bool]]) -> list[PassAtK]:
    """The percentage of tasks with a pass among k seeds, with its interval.

    Args:
        tasks: For each task, whether each of its finished trials passed.

    Returns:
        A point for every k from 1 up to the fewest seeds that a task has.
    """
    tasks = list(tasks)
    if not all(len(outcomes) and all(each in (0, 1) for each in outcomes) for outcomes in tasks):
        raise UserError("Give each task a list of True or False; leave out the trials that are unfinished.")
    counts = sorted((len(outcomes), int(sum(outcomes))) for outcomes in tasks)
    if not counts:
        return []
    random = np.random.default_rng(0)
    first_pass = np.array([_first_pass(seeds, passes, random) for seeds, passes in counts])
    curve = []
    for k in range(1, counts[0][0] + 1):
        chances = [chance_of_a_pass(seeds, passes, k) for seeds, passes in counts]
        low, high = wilson(math.fsum(chances), len(chances))
        se = clustered_mean([100 * chance] for chance in chances).se
        drawn = float((first_pass < k).mean())
        curve.append(PassAtK(k, 100 * fmean(chances), 100 * low, 100 * high, se, 100 * drawn))
    return curve


def _first_pass(seeds: int, passes: int, random: np.random.Generator) -> np.ndarray:
    """For each shuffle of a task's seeds, how many come before the first that passed."""
    if passes == 0:
        return np.full(DRAWS, seeds)
    return random.permuted(np.tile(np.arange(seeds) < passes, (DRAWS, 1)), axis=1).argmax(axis=1)


def halfway_level(
    levels: Sequence[int],
    shares: Sequence[float],
    weights: Sequence[float] | None = None,
    adaptive: bool = False,
) -> tuple[float, float, float]:
    """The level at which a logistic curve gives one half, with the ends of its 95% interval.

    Each world has a level and the share of its seeds that passed. It counts as one trial, or as its weight,
    however many seeds it has, so this profile-likelihood interval is over worlds. Any of the three may lie
    off either end of the levels.

    Args:
        levels: Each world's level.
        shares: For each world, the share of its seeds that passed, from 0 to 1.
        weights: How many worlds each stands for. By default, one.
        adaptive: The worlds were played until the interval was narrow, as under `worlds=ladder`.
    """
    if not 0 < len(levels) == len(shares) or not all(0 <= share <= 1 + 1e-6 for share in shares):
        raise UserError("Give a level for each world, and a share of passes from 0 to 1 for each.")
    played, places = np.unique(levels, return_inverse=True)
    counts = np.ones(len(levels)) if weights is None else np.asarray(weights)
    passes = np.bincount(places, counts * shares)
    failures = np.bincount(places, counts) - passes
    grid, of_a_pass, of_a_failure = _logistic_curves(tuple(played.tolist()))
    deviance = (np.tensordot(passes, of_a_pass, 1) + np.tensordot(failures, of_a_failure, 1)).min(axis=0)
    likely = grid[deviance <= deviance.min() + (_ADAPTIVE_Z if adaptive else _Z) ** 2]
    return float(grid[np.argmin(deviance)]), float(likely[0]), float(likely[-1])


def likeliest_slope(levels: Sequence[int], shares: Sequence[float], halfway: float) -> float:
    """Of the curve that `halfway_level` found, in log odds a level."""
    odds = _SLOPES[:, None] * (halfway - np.array(levels))
    passes = np.array(shares)
    deviance = np.logaddexp(0, -odds) @ passes + np.logaddexp(0, odds) @ (1 - passes)
    return float(_SLOPES[np.argmin(deviance)])


@lru_cache(maxsize=8)
def _logistic_curves(levels: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The halfway levels that are tried, and the deviance of a pass and of a failure under each curve."""
    beyond = np.geomspace(0.02, 1000, 100)
    inside = np.linspace(levels[0], levels[-1], 100 * int(levels[-1] - levels[0]) + 1)
    grid = np.concatenate([levels[0] - beyond[::-1], inside, levels[-1] + beyond])
    odds = _SLOPES[:, None] * (grid - np.array(levels)[:, None, None])
    return grid, 2 * np.logaddexp(0, -odds), 2 * np.logaddexp(0, odds)


def wilson(successes: float, n: int) -> tuple[float, float]:
    """The 95% Wilson interval of a share. `successes` may be an expected number."""
    centre = (successes + _Z**2 / 2) / (n + _Z**2)
    half = _Z * math.sqrt(max(successes * (n - successes), 0) / n + _Z**2 / 4) / (n + _Z**2)
    return 0.0 if successes <= 0 else centre - half, 1.0 if successes >= n else centre + half


def clustered_mean(clusters: Iterable[Sequence[float]], equally: bool = False) -> Mean:
    """The mean of all values, with a standard error that takes each cluster as one independent draw.

    With `equally`, each cluster weighs the same however many values it has.
    """
    filled = [values for values in clusters if values]
    n = sum(map(len, filled))
    sums = sorted((fmean(values), 1) if equally else (math.fsum(values), len(values)) for values in filled)
    weight = sum(size for _, size in sums)
    if n == 0:
        return Mean(None, None, 0)
    mean = math.fsum(own for own, _ in sums) / weight
    if len(sums) == 1:
        return Mean(mean, None, n)
    squares = math.fsum((own - mean * size) ** 2 for own, size in sums)
    return Mean(mean, round(math.sqrt(squares * len(sums) / (len(sums) - 1)) / weight, 12), n)


def geometric_mean(clusters: Iterable[Sequence[float]], equally: bool = False) -> GeometricMean:
    """Of finite errors, each at least ERROR_FLOOR, so that one exact law does not make it zero."""
    logs = clustered_mean(([math.log(max(value, ERROR_FLOOR)) for value in own] for own in clusters), equally)
    if logs.mean is None:
        return GeometricMean(None, None, None, 0)
    mean = math.exp(logs.mean)
    if logs.se is None:
        return GeometricMean(mean, None, None, logs.n)
    upper = math.exp(min(logs.mean + logs.se, 709))  # a diverged law's error may be near the largest float
    return GeometricMean(mean, max(upper - mean, 0.0), -mean * math.expm1(-logs.se) + 0.0, logs.n)


def paired_difference(
    pairs: Sequence[tuple[Sums, Sums]], value: Callable[[Sums], float | None] = ratio
) -> Difference | None:
    """First minus second, from each task's sums for both, as a `Measure` gives them.

    The standard error is the jackknife's, which leaves out one task at a time. For a mean over tasks, that
    makes this Student's paired t-test. The result is None if either figure is undefined.
    """
    from scipy.special import stdtr, stdtrit

    def gap_of(first: Sums, second: Sums) -> float | None:
        a, b = value(first), value(second)
        return None if a is None or b is None else a - b

    if not pairs:
        return None
    first, second = (np.array(total(side)) for side in zip(*pairs, strict=True))
    gap = gap_of(first.tolist(), second.tolist())
    if gap is None:
        return None
    # A task favours the first if giving it the second's results there would lower the first's figure.
    # Rounding keeps sums taken in another order from breaking a tie.
    leans = [round(gap_of(first.tolist(), (first - a + b).tolist()) or 0, 10) for a, b in pairs]
    above = [place for place, lean in enumerate(leans) if lean > 0]
    below = [place for place, lean in enumerate(leans) if lean < 0]
    differing = sum(not np.allclose(a, b, rtol=0, atol=1e-12) for a, b in pairs)
    by_chance = min(1.0, 2.0 ** (1 - differing))  # that all the tasks which differ favour one side
    se = _jackknife([gap_of((first - a).tolist(), (second - b).tolist()) for a, b in pairs])
    gap = round(gap, 12) + 0.0
    if not se:
        return Difference(gap, None, None, by_chance if gap else 1.0, above, below)
    half = float(stdtrit(len(pairs) - 1, 1 - ALPHA / 2)) * se
    p = 2 * float(stdtr(len(pairs) - 1, -abs(gap) / se))
    if by_chance > ALPHA:  # so few tasks cannot show a gap, however well they agree
        return Difference(gap, min(gap - half, 0.0), max(gap + half, 0.0), max(p, by_chance), above, below)
    return Difference(gap, gap - half, gap + half, p, above, below)


def _jackknife(without_each: Sequence[float | None]) -> float | None:
    values = [value for value in without_each if value is not None]
    if len(values) < max(len(without_each), 2):
        return None
    mean = fmean(values)
    squares = math.fsum((value - mean) ** 2 for value in values)
    return round(math.sqrt(squares * (len(values) - 1) / len(values)), 10)


def holm(p_values: Sequence[float]) -> list[float]:
    """Each p-value corrected for all the others by Holm's step-down method, in the order given."""
    corrected = [1.0] * len(p_values)
    highest = 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[place])
        corrected[place] = min(highest, 1.0)
    return corrected


def cohens_kappa(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    """Two raters' agreement beyond chance. None if both always say the same one thing."""
    first, second = Counter(a for a, _ in pairs), Counter(b for _, b in pairs)
    chance = sum(first[label] * second[label] for label in first) / len(pairs) ** 2
    return None if chance == 1 else (fmean(a == b for a, b in pairs) - chance) / (1 - chance)
