"""Is the gap real? Differences paired over tasks, between entries that one judge scored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

from discoverlab.core.benchmark import ADAPTIVE, Benchmark, Rows
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError, suggest
from discoverlab.core.measures import Measure, Sums, by_task, finished, missing
from discoverlab.core.views import (
    MISSING,
    Cell,
    Cells,
    Chart,
    Column,
    Series,
    Table,
    Traced,
    View,
    could_be,
    range_text,
    table_of,
)
from discoverlab.report.merge import Merged
from discoverlab.results.rows import entry_name
from discoverlab.results.statistics import Difference, holm, paired_difference
from discoverlab.results.tally import group_by

SECTION = "Comparison"
_NOTE = (
    "Each gap is over the tasks that both have finished a trial of. Its interval and p are for that gap "
    "alone. Holm p allows for every comparison in this table, and below 0.05 it establishes the gap."
)
_ADAPTIVE_NOTE = "Where tasks were chosen for each model, a gap is over all the tasks that either played."


@dataclass(frozen=True)
class _Side:
    model: str
    condition: str
    judge: str
    tasks: dict[str, list[Json]]
    """Every planned trial."""
    measures: list[Measure]

    @cached_property
    def sums(self) -> dict[str, dict[str, Sums]]:
        """By measure, then by task."""
        return {measure.name: measure.task_sums(self.rows(self.tasks)) for measure in self.measures}

    def rows(self, tasks: Iterable[str]) -> list[Json]:
        return [row for task in tasks for row in self.tasks.get(task, ())]

    @cached_property
    def is_adaptive(self) -> bool:
        return any(row.get(ADAPTIVE) for row in self.rows(self.tasks))

    @property
    def name(self) -> str:
        return entry_name(self.model, self.condition)


@dataclass(frozen=True)
class _Gap:
    a: _Side
    b: _Side
    measure: Measure
    tasks: list[str]
    difference: Difference

    @property
    def is_adaptive(self) -> bool:
        return self.a.is_adaptive or self.b.is_adaptive


def paired_views(benchmark: Benchmark, trials: Rows) -> list[View]:
    """Each two models under one condition, and each two conditions of one model."""
    sides = _sides(benchmark, trials)
    pairs = [(a, b) for a, b in combinations(sides, 2) if a.model == b.model or a.condition == b.condition]
    if not (gaps := _gaps(pairs)):
        return []
    return [_table("paired_differences", "Paired differences", gaps, headline=False)]


def replication_views(part: Merged) -> list[View]:
    """Each replication minus what it replicates."""
    if not part.replications:
        return []
    pairs = product(_sides(part.benchmark, part.trials), repeat=2)
    gaps = _gaps(
        (a, b) for a, b in pairs if part.replications.get(a.model) == b.model and a.condition == b.condition
    )
    return [_table("replications", "Replications", gaps, headline=True)] if gaps else []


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
        for a, b in product(sides, repeat=2)
        if (a.name, b.name) == (first, second)
        or (a.model, b.model, a.condition) == (first, second, b.condition)
    ]
    if not (gaps := _gaps(pairs)):
        return []
    table = _table("compared", f"{first} minus {second}", gaps, headline=True)
    names = dict.fromkeys(gap.measure.name for gap in gaps)
    charts = [_chart(number, name, gaps) for number, name in enumerate(names, 1)]
    # One task alone has no Level, for example.
    return [table, *(chart for chart in charts if any(y for series in chart.series for y in series.y))]


def _sides(benchmark: Benchmark, trials: Rows) -> list[_Side]:
    measures = {judge: benchmark.measures(rows) for (judge,), rows in group_by(trials, "judge").items()}
    trials = [row | {"condition": benchmark.compared_as(row["condition"])} for row in trials]
    return [
        _Side(model, condition, judge, by_task(rows), measures[judge])
        for (model, condition, judge), rows in sorted(group_by(trials, "model", "condition", "judge").items())
    ]


def _gaps(pairs: Iterable[tuple[_Side, _Side]]) -> list[_Gap]:
    gaps = []
    for a, b in pairs:
        for measure in a.measures if a.judge == b.judge else ():
            first, second = a.sums[measure.name], b.sums[measure.name]
            if a.is_adaptive or b.is_adaptive:
                if not measure.across_tasks:
                    continue
                first, second = _padded(first, second), _padded(second, first)
            tasks = sorted(
                task for task in first.keys() & second.keys() if any(first[task]) or any(second[task])
            )
            sums = [(first[task], second[task]) for task in tasks]
            if difference := paired_difference(sums, measure.value):
                gaps.append(_Gap(a, b, measure, tasks, difference))
    return gaps


def _padded(own: dict[str, Sums], other: dict[str, Sums]) -> dict[str, Sums]:
    """With sums of zero for the tasks that only the other side played."""
    return {task: [0.0] * len(sums) for task, sums in other.items()} | own


def _table(key: str, title: str, gaps: list[_Gap], headline: bool) -> Table:
    incomplete = any(missing(side.rows(side.tasks)) for gap in gaps for side in (gap.a, gap.b))
    corrected = holm([gap.difference.p for gap in gaps])
    rows = [_cells(gap, p, incomplete) for gap, p in zip(gaps, corrected, strict=True)]
    note = f"{_NOTE} {_ADAPTIVE_NOTE}" if any(gap.is_adaptive for gap in gaps) else _NOTE
    return table_of(key, title, rows, note=note, headline=headline, section=SECTION)


def _cells(gap: _Gap, corrected: float, incomplete: bool) -> Cells:
    a, b, found = gap.a, gap.b, gap.difference

    def trials(tasks: list[str]) -> list[str]:
        return [row["trial_id"] for row in finished(a.rows(tasks) + b.rows(tasks))]

    def favouring(places: list[int]) -> Traced:
        played_by_both = a.sums[gap.measure.name].keys() & b.sums[gap.measure.name].keys()
        tasks = [gap.tasks[place] for place in places if gap.tasks[place] in played_by_both]
        return Traced(len(tasks), trials(gap.tasks), trials(tasks))

    cells: Cells = {
        Column("A"): a.name,
        Column("B"): b.name,
        Column("Measure"): gap.measure.name,
        Column("A − B", "+.2f"): found.gap,
    }
    if incomplete:
        shared = a.tasks.keys() | b.tasks.keys() if gap.is_adaptive else a.tasks.keys() & b.tasks.keys()
        absent = len(missing(a.rows(shared) + b.rows(shared)))
        first, second = (gap.measure.could_be(side.rows(shared)) for side in (a, b))
        ends = (first[0] - second[1], first[1] - second[0]) if absent and first and second else None
        cells[could_be("Gap")] = range_text(ends, "+.2f")
        cells[MISSING] = absent
    return cells | {
        Column("95% low", "+.2f"): _within_reach(found.low, gap),
        Column("95% high", "+.2f"): _within_reach(found.high, gap),
        Column("Tasks"): len(gap.tasks),
        Column("A higher"): favouring(found.above),
        Column("B higher"): favouring(found.below),
        Column("p", ".2g"): found.p,
        Column("Holm p", ".2g"): corrected,
    }


def _within_reach(end: float | None, gap: _Gap) -> float | None:
    """A Student interval knows no bounds, but a gap between bounded figures has them."""
    examples = by_task(gap.a.rows(gap.tasks) + gap.b.rows(gap.tasks)).values()
    reach = gap.measure.could_be([rows[0] | {"status": "pending"} for rows in examples])
    if end is None or reach is None:
        return end
    widest = reach[1] - reach[0]
    return max(-widest, min(end, widest))


def _chart(number: int, name: str, gaps: list[_Gap]) -> Chart:
    def in_task(gap: _Gap, task: str) -> float | None:
        first, second = (gap.measure.value(side.sums[name][task]) for side in (gap.a, gap.b))
        return None if first is None or second is None else first - second

    series = [
        Series(f"{gap.a.name} − {gap.b.name}", gap.tasks, [in_task(gap, task) for task in gap.tasks])
        for gap in gaps
        if gap.measure.name == name and not gap.is_adaptive
    ]
    title = f"Difference in {name}, by task"
    return Chart(f"compared_{number}", title, "bar", series, "", name, section=SECTION)
