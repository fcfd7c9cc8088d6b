"""What discovery's models are ranked and compared on."""

import math
from collections.abc import Collection
from functools import lru_cache
from statistics import fmean

from discoverlab.core.benchmark import Rows
from discoverlab.core.episode import Json
from discoverlab.core.measures import PASS_FAIL, PASSED, Measure, Sums, column_mean, task_mean
from discoverlab.discovery.worlds.levels import EDITION
from discoverlab.results.statistics import ERROR_FLOOR, chance_of_a_pass, halfway_level

QUESTIONNAIRE = "questionnaire"
PARTS = "parts"
"""The judge whose score is `parts_found`."""


def score_name(judge: str) -> str:
    return {QUESTIONNAIRE: "Questionnaire score", PARTS: "Parts score"}.get(judge, "Explanation score")


def column_title(name: str, judges: Collection[str]) -> str:
    if name != "explanation_score" or not {QUESTIONNAIRE, PARTS} & set(judges):
        return name
    return " or ".join(sorted({score_name(judge).lower() for judge in judges}))


def title_of(name: str) -> str:
    return name.replace("_", " ").capitalize()


def values_of(rows: Rows, column: str) -> list[float]:
    """The finite ones. A law that did not run has no error."""
    return [row[column] for row in rows if row.get(column) is not None and math.isfinite(row[column])]


def errors_with_failures(rows: Rows) -> list[float]:
    """A broken law, or no law, counts as the law of no force."""
    failed = [row for row in rows if not values_of([row], "norm_mse")]
    return values_of(rows, "norm_mse") + values_of(failed, "no_force_norm_mse")


def _log_error(rows: Rows) -> float | None:
    errors = errors_with_failures(rows)
    return fmean(math.log10(max(error, ERROR_FLOOR)) for error in errors) if errors else None


LOG_ERROR = task_mean("log10 norm_mse", _log_error)
PARTS_FOUND = column_mean("parts found", "parts_found")


def score_measure(judge: str) -> Measure:
    return column_mean(score_name(judge).lower(), "explanation_score")


def pass_measure(k: int) -> Measure:
    def of_world(rows: Rows) -> float | None:
        passes = sum(bool(row["passed"]) for row in rows)
        return 100 * chance_of_a_pass(len(rows), passes, k) if len(rows) >= k else None

    return task_mean(f"pass@{k} (%)", of_world, PASS_FAIL)


def edition_of(row: Json) -> int | None:
    """Of the ladder that its world is on. The first did not record it."""
    return None if row.get("level") is None else row.get("ladder") or 1


def level_measures(rows: Rows) -> list[Measure]:
    """One for each edition of the ladder that these rows are on."""
    editions = {edition for row in rows if (edition := edition_of(row))}
    return [_level_measure(rows, edition, len(editions) > 1) for edition in sorted(editions, reverse=True)]


def _level_measure(rows: Rows, edition: int, has_other: bool) -> Measure:
    """A level that lies off an end of those played counts as that end."""
    levels = sorted({row["level"] for row in rows if edition_of(row) == edition})

    def sums(own: Rows) -> Sums:
        """For each level, the worlds played; then for each level, the worlds passed."""
        own_level = own[0]["level"] if edition_of(own[0]) == edition else None
        played = [float(level == own_level) for level in levels]
        return played + [worlds * (PASSED.of(own) or 0) / 100 for worlds in played]

    def value(totals: Sums) -> float | None:
        rounded = [round(each, 9) for each in totals]
        counts = zip(levels, rounded[: len(levels)], rounded[len(levels) :], strict=True)
        return _level(tuple((level, worlds, passes) for level, worlds, passes in counts if worlds))

    name = "Level on the first ladder" if has_other and edition != EDITION else "Level"
    return Measure(f"{name} (within those played)", sums, value, PASS_FAIL, across_tasks=True)


@lru_cache(maxsize=4096)  # a paired difference asks for the same few fits many times
def _level(counts: tuple[tuple[int, float, float], ...]) -> float | None:
    if not counts:
        return None
    levels = [level for level, _, _ in counts]
    shares = [passes / worlds for _, worlds, passes in counts]
    found, _, _ = halfway_level(levels, shares, [worlds for _, worlds, _ in counts])
    return float(max(levels[0], min(found, levels[-1])))
