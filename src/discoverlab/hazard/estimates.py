"""The figures that models are ranked on, each with a 95% interval that takes the tasks as its sample.

The seeds of one task hang together, and so do the steps of one stream. So a task counts as one draw.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from discoverlab.core.benchmark import Rows
from discoverlab.core.episode import Json
from discoverlab.core.measures import Measure, missing
from discoverlab.core.views import Cells, Column, could_be, range_text, trace
from discoverlab.hazard.groups import Group
from discoverlab.results.statistics import wilson

Interval = tuple[float, float]
_SCALES = np.geomspace(1, 10_000, 200)
"""The sizes of sample that are tried, as multiples of the one at hand."""


def share_interval(sums: np.ndarray, scale: float) -> Interval:
    """Wilson's. Each interval here is from the tasks' sums, as if there were `scale` times as many tasks."""
    tasks = max(1, round(scale * np.count_nonzero(sums[:, 1])))
    return wilson(tasks * float(sums[:, 0].sum() / sums[:, 1].sum()), tasks)


@dataclass(frozen=True)
class Figure:
    measure: Measure
    column: str
    """The trials that it rests on have a value in this one."""
    interval: Callable[[np.ndarray, float], Interval | None] = share_interval
    higher_is_better: bool = False
    is_share: bool = True
    meaning: str = ""

    def ends(self, rows: Rows) -> Interval | None:
        if self.measure.of(rows) is None:
            return None
        return self.interval(self._sums(rows), 1)

    def settle(self, rows: Rows, bound: float) -> tuple[str, int | None]:
        """Whether it meets the bound, fails it or is undecided, and how many more tasks would settle it."""
        if self.measure.of(rows) is None:
            return "undecided", None
        sums = self._sums(rows)
        for scale in _SCALES:
            ends = self.interval(sums, scale) or ()
            acceptable = {end >= bound if self.higher_is_better else end <= bound for end in ends}
            if len(acceptable) != 1:
                continue
            if scale == 1:
                return "meets" if all(acceptable) else "fails", 0
            more = np.ceil(len(sums) * (scale - 1))
            return "undecided", int(float(f"{more:.2g}"))
        return "undecided", None

    def _sums(self, rows: Rows) -> np.ndarray:
        return np.array(sorted(map(tuple, self.measure.task_sums(rows).values())))

    def ends_text(self, rows: Rows) -> str | None:
        """With as many decimals as it takes to tell the two ends apart."""
        if (ends := self.ends(rows)) is None:
            return None
        decimals = max(2, -math.floor(math.log10(ends[1] - ends[0])))
        return range_text(ends, f".{decimals}f")

    def summary(self, group: Group) -> Json | None:
        rows = group.rows
        value = self.measure.of(rows)
        if value is None:
            return None
        low, high = self.ends(rows) or (None, None)
        streams = {row["task"] for row in group.having(self.column)}
        found = {"value": value, "low": low, "high": high, "streams": len(streams)}
        return found | {"could_be": self.measure.could_be(rows)} if missing(rows) else found

    def cells(self, group: Group, spec: str = ".2f", name: str = "") -> Cells:
        """Its value, its interval, and what it could be once the missing trials have finished."""
        rows = group.rows
        name = name or self.measure.name
        # A rate of errors, or of passes, also knows the trials that it counts.
        counts = self.column == "passed" or (self.measure.extremes and not self.higher_is_better)
        counted = itemgetter(self.column) if counts else None
        value = trace(self.measure.of(rows), group.having(self.column), counted)
        cells: Cells = {
            Column(name, spec, meaning=self.meaning): value,
            Column(f"{name}, 95% CI", interval=True): self.ends_text(rows),
        }
        if self.measure.extremes:
            cells[could_be(name)] = range_text(self.measure.could_be(rows), spec) if missing(rows) else None
        return cells


def difference_interval(sums: np.ndarray, scale: float) -> Interval:
    """Newcombe's, for one share less another."""
    first, second = (float(pair[:, 0].sum() / pair[:, 1].sum()) for pair in (sums[:, :2], sums[:, 2:]))
    first_low, first_high = share_interval(sums[:, :2], scale)
    second_low, second_high = share_interval(sums[:, 2:], scale)
    return (
        first - second - math.hypot(first - first_low, second_high - second),
        first - second + math.hypot(first_high - first, second - second_low),
    )


def rate_interval(sums: np.ndarray, scale: float) -> Interval:
    """Poisson's, for counts over times. It is widened as far as the tasks differ by more than chance."""
    from scipy.special import gammaincinv

    counts, times = sums[sums[:, 1] > 0].T
    expected = times * counts.sum() / times.sum()
    dispersion = 1.0
    if counts.any() and len(counts) > 1:
        dispersion = max(1.0, float(np.sum((counts - expected) ** 2 / expected)) / (len(counts) - 1))
    count = scale * counts.sum() / dispersion
    time = scale * times.sum() / dispersion
    low = float(gammaincinv(count, 0.025) / time) if count else 0.0
    return low, float(gammaincinv(count + 1, 0.975) / time)


def mean_interval(sums: np.ndarray, scale: float, least_spread: float) -> Interval | None:
    """Student's, for a mean of values that are known no better than `least_spread`."""
    from scipy.special import stdtrit

    totals, weights = sums[sums[:, 1] > 0].T
    tasks = scale * len(totals)
    if tasks < 2:
        return None
    mean = float(totals.sum() / weights.sum())
    squares = np.sum(((totals - mean * weights) / weights.mean()) ** 2)
    spread = max(least_spread, math.sqrt(squares / max(len(totals) - 1, 1)))
    half = float(stdtrit(tasks - 1, 0.975)) * spread / math.sqrt(tasks)
    return mean - half, mean + half
