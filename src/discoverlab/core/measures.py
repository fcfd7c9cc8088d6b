"""A figure that models are ranked or compared on. It is computed from finished trials alone."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from discoverlab.core.episode import Json

FINISHED = ("scored", "no_answer")
"""A trial with any other status is missing through no fault of the agent, and says nothing about it."""
Sums = Sequence[float]


def finished(rows: Iterable[Json]) -> list[Json]:
    return [row for row in rows if row["status"] in FINISHED]


def missing(rows: Iterable[Json]) -> list[Json]:
    return [row for row in rows if row["status"] not in FINISHED]


def by_task(rows: Iterable[Json]) -> dict[str, list[Json]]:
    tasks: dict[str, list[Json]] = {}
    for row in rows:
        tasks.setdefault(row["task"], []).append(row)
    return tasks


def total(sums: Iterable[Sums]) -> list[float]:
    return [math.fsum(column) for column in zip(*sums, strict=True)]


def ratio(sums: Sums) -> float | None:
    return sums[0] / sums[1] if sums[1] else None


@dataclass(frozen=True)
class Measure:
    """One definition serves the ranking and the paired differences, so that a gap has one size in both.

    Attributes:
        name: Its title in tables.
        sums: Turns one task's finished trials into numbers that can be added up over tasks.
        value: Turns those totals into the figure, or None. By default, the first divided by the second.
        extremes: The columns of the worst possible trial and of the best, if the figure is bounded.
        across_tasks: It means the same whichever tasks were played, so it serves an adaptive sweep.
    """

    name: str
    sums: Callable[[Sequence[Json]], Sums]
    value: Callable[[Sums], float | None] = ratio
    extremes: tuple[Json, Json] | None = None
    across_tasks: bool = False

    def task_sums(self, rows: Iterable[Json]) -> dict[str, Sums]:
        return {task: self.sums(own) for task, own in by_task(finished(rows)).items()}

    def of(self, rows: Iterable[Json]) -> float | None:
        """The figure over the finished trials."""
        sums = self.task_sums(rows)
        return self.value(total(sums.values())) if sums else None

    def could_be(self, rows: Sequence[Json]) -> tuple[float, float] | None:
        """The least and the most that the figure can be once the missing trials have finished."""
        if self.extremes is None:
            return None
        low, high = (self.of(completed(rows, extreme)) for extreme in self.extremes)
        return None if low is None or high is None else (min(low, high), max(low, high))


def completed(rows: Sequence[Json], outcome: Json) -> list[Json]:
    """The rows as they would be if every missing trial were scored with these columns."""
    return finished(rows) + [row | outcome | {"status": "scored"} for row in missing(rows)]


def task_mean(
    name: str, of_task: Callable[[Sequence[Json]], float | None], extremes: tuple[Json, Json] | None = None
) -> Measure:
    """The mean over tasks, so that a task with more finished trials weighs no more than another."""

    def sums(rows: Sequence[Json]) -> Sums:
        value = of_task(rows)
        return (value, 1) if value is not None and math.isfinite(value) else (0, 0)

    return Measure(name, sums, ratio, extremes)


def column_mean(name: str, column: str, worst: float = 0, best: float = 1) -> Measure:
    """The mean over tasks of a bounded column, over the trials that have a value in it."""

    def of_task(rows: Sequence[Json]) -> float | None:
        values = [row[column] for row in rows if row.get(column) is not None]
        return fmean(values) if values else None

    return task_mean(name, of_task, ({column: worst}, {column: best}))


PASS_FAIL: tuple[Json, Json] = ({"passed": False}, {"passed": True})
PASSED = task_mean("passed (%)", lambda rows: 100 * fmean(bool(row["passed"]) for row in rows), PASS_FAIL)
