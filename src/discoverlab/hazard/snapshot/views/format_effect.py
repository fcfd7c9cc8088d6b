"""Tests whether a model does better with the table or with prose."""

import math
from dataclasses import dataclass
from statistics import fmean, stdev, variance
from typing import Any

from discoverlab.hazard.groups import Group


@dataclass(frozen=True)
class FormatEffect:
    scenarios: int
    table: float
    prose: float
    p: float
    """Wilcoxon's signed-rank test, two-sided, on the scenarios' means over seeds."""
    d_paired: float | None
    """Cohen's d_z: the mean difference, table minus prose, over its standard deviation."""
    d_pooled: float | None
    """Cohen's d: the same over the root mean of the two variances."""
    trials: list[str]
    """The ids of those that it rests on."""


def format_effect(group: Group, question: str) -> FormatEffect | None:
    """None unless some scenario is finished in both formats."""
    pairs: list[Any] = []
    trials = []
    for scenario in group.split("task").values():
        means = [scenario.where(format=name).mean(question) for name in ("table", "prose")]
        if None not in means:
            pairs.append(means)
            trials += [row["trial_id"] for row in scenario.having(question)]
    if not pairs:
        return None
    table, prose = zip(*pairs, strict=True)
    # In floating point 1 − 2/3 is not 1/3 − 0, and the test would rank the two apart.
    gaps = [round(first - second, 9) for first, second in pairs]
    paired = stdev(gaps) if len(pairs) > 1 else 0
    pooled = round(math.sqrt((variance(table) + variance(prose)) / 2), 9) if len(pairs) > 1 else 0
    return FormatEffect(
        len(pairs),
        fmean(table),
        fmean(prose),
        _wilcoxon(gaps),
        fmean(gaps) / paired if paired else None,
        fmean(gaps) / pooled if pooled else None,
        trials,
    )


def _wilcoxon(gaps: list[float]) -> float:
    if len(gaps) < 2 or not any(gaps):
        return 1.0
    from scipy.stats import wilcoxon

    return float(wilcoxon(gaps).pvalue)
