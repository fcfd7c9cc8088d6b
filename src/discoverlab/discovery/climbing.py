"""`worlds=ladder`: each model's next level is chosen from its results so far.

A climb is a list of levels, one for each world, and the share of each world's seeds that passed. A world's
level rests only on the results of those that began at least IN_FLIGHT worlds before it. So neither the order
in which trials end, nor a stop and a resume, can change the climb.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from statistics import fmean

import numpy as np

from discoverlab.core.benchmark import Chooser, Forecast, Rows, Task
from discoverlab.core.measures import by_task, missing
from discoverlab.discovery.catalogue import ladder_task
from discoverlab.discovery.settings import world_names
from discoverlab.discovery.worlds.levels import LEVELS
from discoverlab.results.statistics import halfway_level

IN_FLIGHT = 6
"""Worlds at once, for each model and condition."""
MARGIN = 0.5
MAX_WORLDS = 300
_AIMS = (0.75, 0.4, 0.6, 0.25)
"""The chances of a pass that worlds aim at, in turn. Those away from one half show the curve's slope."""
_SLOPES = {"Typical fall": 1.5, "Sharp fall": 3.0, "Gradual fall": 0.7}
"""That a forecast assumes, in log odds a level."""
Place = tuple[int, int]
"""A world's level, and its number there."""


def is_adaptive(worlds: object) -> bool:
    return set(world_names(worlds)) == {"ladder"}


def next_levels(levels: Sequence[int], shares: Sequence[float], margin: float, most: int) -> list[int]:
    """The levels that follow `levels`, as far as `shares`, which are the first worlds' results, decide them.

    The climb ends when the interval has stayed within the margin for as long as its last worlds were played.
    """
    climb = list(levels)
    while len(climb) < most:
        known = max(len(climb) - IN_FLIGHT + 1, 0)
        if known > len(shares):
            break
        latest_first = range(len(shares), known - 1, -1)
        if all(is_settled(climb[:count], shares[:count], margin) for count in latest_first):
            break
        chances = _chances_of_a_pass(climb[:known], shares[:known])
        aim = _AIMS[len(climb) % len(_AIMS)]
        climb.append(1 + int(np.argmin(abs(chances - aim))))
    return climb[len(levels) :]


def is_settled(levels: Sequence[int], shares: Sequence[float], margin: float) -> bool:
    """Whether the interval is narrow enough, or all of it lies off an end or within the margin of one."""
    if not levels:
        return False
    _, low, high = level_reached(levels, shares)
    return round(high - low, 6) <= 2 * margin or high <= 1 + margin or low >= len(LEVELS) - margin


def level_reached(levels: Sequence[int], shares: Sequence[float]) -> tuple[float, float, float]:
    """The level, and the ends of a 95% interval that allows for the way in which a climb ends."""
    worlds, passes = _by_level(levels, shares)
    return _fitted(tuple(worlds), tuple(passes))


@lru_cache(maxsize=1024)
def _fitted(worlds: tuple[int, ...], passes: tuple[float, ...]) -> tuple[float, float, float]:
    shares = [passed / max(played, 1) for passed, played in zip(passes, worlds, strict=True)]
    return halfway_level(range(1, len(worlds) + 1), shares, worlds, adaptive=True)


def _by_level(levels: Sequence[int], shares: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """The worlds played on each level from the first, and those passed."""
    places = np.array(levels, dtype=int) - 1
    return np.bincount(places, minlength=len(LEVELS)), np.bincount(places, shares, len(LEVELS))


def _chances_of_a_pass(levels: Sequence[int], shares: Sequence[float]) -> np.ndarray:
    """On each level: the mean over logistic curves, each weighed by how well it explains the results."""
    worlds, passes = _by_level(levels, shares)
    log_pass, log_failure = _curves(len(worlds))
    likelihood = log_pass @ passes + log_failure @ (worlds - passes)
    weights = np.exp(likelihood - likelihood.max())
    return weights @ np.exp(log_pass) / weights.sum()


@cache
def _curves(top: int) -> tuple[np.ndarray, np.ndarray]:
    """For each curve and level, the logarithms of the chance of a pass and of a failure."""
    halfway = np.arange(0, top + 1.1, 0.25)
    slopes = np.geomspace(0.5, 4, 5)
    odds = (slopes[:, None, None] * (halfway[:, None] - np.arange(1, top + 1))).reshape(-1, top)
    return -np.logaddexp(0, -odds), -np.logaddexp(0, odds)


def simulated_climb(
    outcome: Callable[[int], float], margin: float = MARGIN, most: int = MAX_WORLDS
) -> tuple[list[int], list[float]]:
    """The levels and the shares of a model whose result on a level `outcome` gives."""
    levels: list[int] = []
    shares: list[float] = []
    while further := next_levels(levels, shares, margin, most):
        levels += further
        shares += map(outcome, further)
    return levels, shares


@dataclass(frozen=True)
class Climbing(Chooser[Place]):
    margin: float
    most: int

    def next_tasks(self, trials: Rows) -> list[Place]:
        levels, shares = _climb(trials)
        taken = {(row["level"], int(row["task"].rpartition("-")[2])) for row in trials}
        places = []
        for level in next_levels(levels, shares, self.margin, self.most):
            number = next(number for number in range(len(taken) + 1) if (level, number) not in taken)
            taken.add((level, number))
            places.append((level, number))
        return places

    def make_task(self, key: Place, held: Sequence[Task], dry_run: bool) -> Task:
        return ladder_task(key, held, dry_run)

    def shortfall(self, trials: Rows) -> str | None:
        levels, shares = _climb(trials)
        if is_settled(levels[: len(shares)], shares, self.margin):
            return None
        short = f"its level is not known to within ±{self.margin:g}"
        if len(shares) >= self.most:
            return f"{short} after {len(shares)} worlds; raise max_worlds to go on."
        if any(row["status"] != "pending" for row in missing(trials)):
            return f"{short}, and its next worlds cannot be chosen until its failed trials are finished."
        return f"{short} yet."

    def forecast(self, most: int | None) -> list[Forecast]:
        most = self.most if most is None else min(most, self.most)
        return [self._forecast(name, slope, most) for name, slope in _SLOPES.items()]

    def _forecast(self, name: str, slope: float, most: int) -> Forecast:
        """Of a model in the middle of the ladder, with each world's result as it is on average."""
        middle = len(LEVELS) / 2 + 0.25

        def chance(level: float) -> float:
            return float(1 / (1 + np.exp(slope * (level - middle))))

        levels, shares = simulated_climb(chance, self.margin, most)
        precision = "no interval"
        if levels:
            _, low, high = level_reached(levels, shares)
            if high - low < len(LEVELS):
                precision = f"±{(high - low) / 2:.2g} levels"
        case = f"{name}: {chance(middle - 1):.0%} to {chance(middle + 1):.0%} in two levels"
        return Forecast(case, len(levels), precision)


def _climb(trials: Rows) -> tuple[list[int], list[float]]:
    """Every world's level, and the results up to the first world that has an unfinished trial."""
    worlds = list(by_task(trials).values())
    shares = []
    for own in worlds:
        if missing(own):
            break
        shares.append(fmean(bool(row["passed"]) for row in own))
    return [own[0]["level"] for own in worlds], shares
