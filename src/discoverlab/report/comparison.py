"""Is the gap real? Differences paired over tasks, between entries that one judge scored."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from discoverlab.core.benchmark import Benchmark, Rows
from discoverlab.core.errors import UserError, suggest
from discoverlab.core.views import Cell, Chart, Column, Series, Table, Traced, View, traced_table
from discoverlab.report.merge import Merged
from discoverlab.results.statistics import paired_difference
from discoverlab.results.tally import group_by, tally

SECTION = "Comparison"


@dataclass(frozen=True)
class _Side:
    model: str
    condition: str
    judge: str
    tasks: dict[str, dict[str, float | None]]
    """The metrics of each task whose trials have all finished."""
    trials: dict[str, list[str]]
    """Their ids, by task."""

    @property
    def name(self) -> str:
        return f"{self.model} ({self.condition})" if self.condition else self.model


def paired_views(benchmark: Benchmark, trials: Rows) -> list[View]:
    """Each two models under one condition, and each two conditions of one model."""
    sides = _sides(benchmark, trials)
    pairs = [(a, b) for a, b in combinations(sides, 2) if a.model == b.model or a.condition == b.condition]
    table = _table("paired_differences", "Paired differences", pairs, headline=False)
    return [table] if table.rows else []


def conflict_views(part: Merged) -> list[View]:
    """The trials that have different results in the joined runs."""
    found = {key: source for key, source in part.sources.items() if source.overruled}
    rows: list[list[Cell]] = [
        [s.trial.model, s.trial.task.id, s.trial.seed, s.conflict] for s in found.values()
    ]
    columns = [Column(name) for name in ("Model", "Task", "Seed", "Which counts")]
    title = "Trials with different results in different runs"
    table = Table("conflicts", title, columns, rows, section=SECTION, trials=[[key] for key in found])
    return [table] if rows else []


def compare_named(parts: Sequence[Merged], first: str, second: str) -> dict[str, list[View]]:
    """By benchmark: two models under each condition that both ran in, or two entries named in full."""
    sides = {part.name: _sides(part.benchmark, part.trials) for part in parts}
    known = {name for own in sides.values() for side in own for name in (side.model, side.name)}
    for name in (first, second):
        if name not in known:
            raise UserError(f"These runs have no model '{name}'; {suggest(name, known)}")
    views = {name: _compare(own, first, second) for name, own in sides.items()}
    if not any(views.values()):
        raise UserError(
            f"'{first}' and '{second}' have no finished task in common under one judge and condition; "
            "rescore one with the other's judge, or name each in full, as in 'baseline (rounds=2)'."
        )
    return views


def _compare(sides: list[_Side], first: str, second: str) -> list[View]:
    pairs = [
        (a, b)
        for a in sides
        for b in sides
        if (a.name, b.name) == (first, second)
        or (a.model, b.model, a.condition) == (first, second, b.condition)
    ]
    table = _table("compared", f"{first} minus {second}", pairs, headline=True)
    if not table.rows:
        return []
    metrics = dict.fromkeys(str(row[2]) for row in table.rows)
    return [table, *(_chart(number, metric, pairs) for number, metric in enumerate(metrics, 1))]


def _sides(benchmark: Benchmark, trials: Rows) -> list[_Side]:
    sides = []
    for (model, condition, judge), rows in sorted(group_by(trials, "model", "condition", "judge").items()):
        # A provider's outage must not pass for a gap between models.
        finished = {task: own for (task,), own in group_by(rows, "task").items() if tally(own).complete}
        metrics = {task: benchmark.task_metrics(own) for task, own in finished.items()}
        ids = {task: [row["trial_id"] for row in own] for task, own in finished.items()}
        sides.append(_Side(model, condition, judge, metrics, ids))
    return sides


def _paired(a: _Side, b: _Side) -> dict[str, dict[str, tuple[float, float]]]:
    """By metric, then by task."""
    paired: dict[str, dict[str, tuple[float, float]]] = {}
    for task in a.tasks if a.judge == b.judge else ():
        for metric, value in a.tasks[task].items():
            other = b.tasks.get(task, {}).get(metric)
            if value is not None and other is not None and math.isfinite(value - other):
                paired.setdefault(metric, {})[task] = value, other
    return paired


def _table(key: str, title: str, pairs: list[tuple[_Side, _Side]], headline: bool) -> Table:
    rows: list[list[Cell | Traced]] = []
    for a, b in pairs:
        for metric, tasks in _paired(a, b).items():
            gap = paired_difference(list(tasks.values()))
            # A Student interval knows no bounds, but a gap between percentages has them.
            most = 100.0 if metric.endswith("(%)") else math.inf
            ends = [end and max(-most, min(end, most)) for end in (gap.low, gap.high)]
            ids = _trials(a, b, tasks)
            above = Traced(
                gap.above, ids, _trials(a, b, (t for t, (x, y) in tasks.items() if round(x - y, 12) > 0))
            )
            below = Traced(
                gap.below, ids, _trials(a, b, (t for t, (x, y) in tasks.items() if round(x - y, 12) < 0))
            )
            rows.append([a.name, b.name, metric, gap.mean, *ends, gap.n, above, below, gap.p])
    columns = [
        *map(Column, ("A", "B", "Measure")),
        *(Column(name, "+.2f") for name in ("A − B", "95% low", "95% high")),
        *map(Column, ("Tasks", "A higher", "B higher")),
        Column("Sign test p", ".2g"),
    ]
    note = (
        "Student intervals over the tasks that both finished; one that holds 0 does not show a gap. "
        "Nothing is corrected for the number of comparisons."
    )
    return traced_table(key, title, columns, rows, note=note, headline=headline, section=SECTION)


def _trials(a: _Side, b: _Side, tasks: Iterable[str]) -> list[str]:
    return [id_ for task in tasks for id_ in (*a.trials[task], *b.trials[task])]


def _chart(number: int, metric: str, pairs: list[tuple[_Side, _Side]]) -> Chart:
    series = [
        Series(f"{a.name} − {b.name}", list(tasks), [x - y for x, y in tasks.values()])
        for a, b in pairs
        if (tasks := _paired(a, b).get(metric))
    ]
    return Chart(
        f"compared_{number}", f"Difference in {metric}, by task", "bar", series, "", metric, section=SECTION
    )
