"""Groups trials into the leaderboard's entries, and ranks together those that are comparable."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from discoverlab.core.allowance import ALLOWANCE
from discoverlab.core.benchmark import ADAPTIVE, Rows
from discoverlab.core.episode import Json
from discoverlab.core.measures import Measure, by_task, finished
from discoverlab.core.views import (
    MISSING,
    Cells,
    Chart,
    Column,
    Series,
    Table,
    could_be,
    count,
    range_text,
    table_of,
    trace,
)
from discoverlab.discovery.views.measures import (
    PARTS_FOUND,
    QUESTIONNAIRE,
    edition_of,
    errors_with_failures,
    level_measures,
    pass_measure,
    score_measure,
    score_name,
    values_of,
)
from discoverlab.discovery.worlds import levels as ladder
from discoverlab.discovery.worlds.tasks import is_open_level
from discoverlab.results.statistics import (
    GeometricMean,
    Mean,
    PassAtK,
    clustered_mean,
    geometric_mean,
    pass_at_k,
)
from discoverlab.results.tally import Tally, group_by, tally

TERMS = ("judge", "protocol", "thresholds", "worlds", "CPU allowance")
"""Entries that differ in any of these took different tests, and are not ranked together."""
_SECRET = re.compile(r"(?:ladder|private)-([0-9a-f]{8})-")
_POOLED = ("norm_mse", "norm_mse_with_failures", "parts_found", "parts_found_could_be")
"""With pass@k and the score, the figures that say nothing where each model met other levels."""


def is_open(row: Json) -> bool:
    """Whether nothing shows that worlds of its level can be solved."""
    return edition_of(row) == ladder.EDITION and is_open_level(row["level"])


def level_name(row: Json) -> int | str:
    return f"{row['level']} (open)" if is_open(row) else int(row["level"])


def is_blind_pass(row: Json) -> bool:
    """Found anew, since older scores lack the column."""
    return bool(row["passed"]) and row.get("experiments_run") == 0


@dataclass(frozen=True)
class Entry:
    """One model under one condition and one judge. Its figures are from its finished trials."""

    model: str
    condition: str
    judge: str
    rows: Rows
    """Every planned trial."""

    @cached_property
    def finished(self) -> list[Json]:
        return finished(self.rows)

    @cached_property
    def worlds(self) -> dict[str, list[Json]]:
        """The finished trials of each world that has any."""
        return by_task(self.finished)

    @cached_property
    def levels(self) -> dict[int, "Entry"]:
        on_ladder = group_by([row for row in self.rows if row.get("level") is not None], "level")
        return {level: replace(self, rows=rows) for (level,), rows in sorted(on_ladder.items())}

    @cached_property
    def is_adaptive(self) -> bool:
        return any(row.get(ADAPTIVE) for row in self.rows)

    @cached_property
    def secrets(self) -> list[str]:
        """The fingerprints of those that its worlds were made from."""
        return sorted({found[1] for world in by_task(self.rows) if (found := _SECRET.match(world))})

    @cached_property
    def curve(self) -> list[PassAtK]:
        return pass_at_k([bool(row["passed"]) for row in rows] for rows in self.worlds.values())

    @cached_property
    def score(self) -> Mean:
        return clustered_mean((values_of(rows, "explanation_score") for rows in self.worlds.values()), True)

    @cached_property
    def error(self) -> GeometricMean:
        return geometric_mean(values_of(rows, "norm_mse") for rows in self.worlds.values())

    @cached_property
    def error_with_failures(self) -> GeometricMean:
        return geometric_mean(map(errors_with_failures, self.worlds.values()), equally=True)

    @cached_property
    def tally(self) -> Tally:
        return tally(self.rows)

    @cached_property
    def terms(self) -> dict[str, object]:
        first = self.rows[0]
        return {
            "judge": self.judge,
            "protocol": f"{first.get('protocol')}@{first.get('protocol_version') or 1}",
            # Joined runs that were scored by different thresholds say so in their conditions.
            "thresholds": ", ".join(part for part in self.condition.split(", ") if " threshold=" in part),
            "worlds": (ADAPTIVE, *self.secrets) if self.is_adaptive else frozenset(by_task(self.rows)),
            "CPU allowance": f"{first[ALLOWANCE]} s" if first.get(ALLOWANCE) else "none set",
        }

    def having(self, column: str) -> list[Json]:
        return [row for row in self.finished if values_of([row], column)]

    def summary(self) -> Json:
        def with_range(figure: Mean | PassAtK, measure: Measure) -> Json:
            return asdict(figure) | {"could_be": measure.could_be(self.rows)}

        score = with_range(self.score, score_measure(self.judge))
        score_key = score_name(self.judge).lower().replace(" ", "_")
        summary = {
            "model": self.model,
            "condition": self.condition,
            "judge": self.judge,
            "worlds": len(self.worlds),
            "passed": sum(bool(row["passed"]) for row in self.finished),
            **asdict(self.tally),
            "missing": self.tally.unfinished,
            "pass_at_k": [with_range(point, pass_measure(point.k)) for point in self.curve],
            score_key: score,
            "norm_mse": asdict(self.error),
            "norm_mse_with_failures": asdict(self.error_with_failures),
            "parts_found": PARTS_FOUND.of(self.rows),
            "parts_found_could_be": PARTS_FOUND.could_be(self.rows) if self.having("parts_found") else None,
            "fits_ran_out": sum(bool(row.get("fit_ran_out")) for row in self.finished),
            "blind_passes": sum(map(is_blind_pass, self.finished)),
        }
        if self.is_adaptive:
            summary |= {"pass_at_k": [], **dict.fromkeys((score_key, *_POOLED))}
        return summary


@dataclass(frozen=True)
class Board:
    """Entries that took the same test, best first."""

    entries: list[Entry]
    k: int
    """The largest k that every entry with a result has."""
    number: int
    differences: dict[str, str]
    """Its own value of each of the TERMS in which the boards differ."""

    @property
    def judge(self) -> str:
        return self.entries[0].judge

    @property
    def is_adaptive(self) -> bool:
        return self.entries[0].is_adaptive

    @cached_property
    def finished(self) -> list[Json]:
        return [row for entry in self.entries for row in entry.finished]

    @cached_property
    def has_conditions(self) -> bool:
        return len({entry.condition for entry in self.entries}) > 1

    @cached_property
    def tally(self) -> Tally:
        return tally([row for entry in self.entries for row in entry.rows])

    def name(self, entry: Entry) -> str:
        return f"{entry.model} ({entry.condition})" if self.has_conditions else entry.model

    def key(self, stem: str) -> str:
        return f"{stem}_{self.number}" if self.number > 1 else stem

    def title(self, text: str) -> str:
        remarks = [f"{term}: {value}" for term, value in self.differences.items()]
        if self.tally.unfinished:
            remarks.append(f"{self.tally.unfinished:,} of {self.tally.trials:,} trials missing")
        return f"{text} ({'; '.join(remarks)})" if remarks else text

    def table(self, stem: str, title: str, rows: Sequence[Cells], **more: Any) -> Table:
        return table_of(self.key(stem), self.title(title), rows, **more)

    def entry_table(self, stem: str, title: str, cells_of: Callable[[Entry], Cells], **more: Any) -> Table:
        """A row for each entry, between its name and any missing trials."""
        rows = [
            {Column("Model"): self.name(entry), **cells_of(entry), **self.missing(entry)}
            for entry in self.entries
        ]
        return self.table(stem, title, rows, **more)

    def chart(self, stem: str, title: str, series: list[Series], x: str, y: str, **more: Any) -> Chart:
        """By default, lines of a percentage."""
        options: dict[str, Any] = {"kind": "line", "y_range": (0, 100), "x_label": x, "y_label": y} | more
        return Chart(self.key(stem), self.title(title), series=series, **options)

    def figure(self, entry: Entry, column: Column, measure: Measure, interval: Cells | None = None) -> Cells:
        """A figure, any interval of it, and where trials are missing the range that it could still take."""
        of_passes = bool(measure.extremes and "passed" in measure.extremes[0])
        counts = (lambda row: row["passed"]) if of_passes else None
        cells: Cells = {column: trace(measure.of(entry.rows), entry.finished, counts), **(interval or {})}
        if self.tally.unfinished:
            ends = measure.could_be(entry.rows) if entry.tally.unfinished else None
            cells[could_be(column.name)] = range_text(ends, column.format)
        return cells

    def missing(self, entry: Entry) -> Cells:
        return {MISSING: count(entry.rows, lambda row: not finished([row]))} if self.tally.unfinished else {}


def rank_entries(trials: Rows, terms: Sequence[str] = TERMS) -> list[Board]:
    """One board for each set of entries that agree in these terms. The widest test comes first."""
    groups: dict[tuple[object, ...], list[Entry]] = {}
    for (model, condition, judge), rows in sorted(group_by(trials, "model", "condition", "judge").items()):
        for own in _apart(rows):
            entry = Entry(model, condition, judge, own)
            groups.setdefault(tuple(entry.terms[term] for term in terms), []).append(entry)

    def place(entries: list[Entry]) -> tuple[bool, int, str]:
        return entries[0].judge == QUESTIONNAIRE, -len(by_task(entries[0].rows)), entries[0].judge

    tests = sorted(groups.values(), key=place)
    differing = [term for term in terms if len({entries[0].terms[term] for entries in tests}) > 1]
    everywhere = set.intersection(*(set(by_task(entries[0].rows)) for entries in tests)) if tests else set()
    boards = []
    for number, entries in enumerate(tests, 1):
        words = entries[0].terms | {"worlds": _in_words(entries[0], everywhere)}
        k = min((len(entry.curve) for entry in entries if entry.curve), default=1)
        boards.append(Board(_ranked(entries, k), k, number, {term: str(words[term]) for term in differing}))
    return boards


def _apart(rows: Rows) -> list[Rows]:
    """Today's ladder is never pooled with the first, nor an adaptive climb with any other worlds."""
    if not any(edition_of(row) == 1 or row.get(ADAPTIVE) for row in rows):
        return [rows]
    others = [row for row in rows if edition_of(row) != ladder.EDITION]
    on_ladder = [row for row in rows if edition_of(row) == ladder.EDITION]
    return [own for own in (others, on_ladder) if own]


def _in_words(entry: Entry, everywhere: set[str]) -> str:
    """Its worlds, by what tells them from those of the other boards."""
    worlds = sorted(by_task(entry.rows))
    words = ["chosen for each model" if entry.is_adaptive else f"{len(worlds)} in all"]
    if entry.levels and not entry.is_adaptive:
        firsts = [own.rows[0] for own in entry.levels.values()]
        edition = "" if edition_of(firsts[0]) == ladder.EDITION else " of the first ladder"
        words.append(f"at level {', '.join(str(level_name(row)) for row in firsts)}{edition}")
    if entry.secrets:
        words.append(f"from the secret with fingerprint {' and '.join(entry.secrets)}")
    if own := [world for world in worlds if world not in everywhere and not _SECRET.match(world)]:
        words.append(f"with {', '.join(own[:3])}{' and more' if own[3:] else ''}")
    return ", ".join(words)


def _ranked(entries: list[Entry], k: int) -> list[Entry]:
    def merit(entry: Entry) -> tuple[float, ...]:
        if not entry.curve:
            return (math.inf,)
        level = next((measure.of(entry.rows) for measure in level_measures(entry.rows)), None) or 0
        higher_is_better = level, entry.curve[k - 1].exact, entry.curve[0].exact, entry.score.mean or 0
        return *(-round(each, 9) for each in higher_is_better), entry.error_with_failures.mean or math.inf

    return sorted(entries, key=merit)
