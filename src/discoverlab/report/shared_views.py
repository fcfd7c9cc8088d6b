"""A benchmark's own views, with those that every benchmark gets."""

from collections.abc import Callable

from discoverlab.core.benchmark import Benchmark, Rows
from discoverlab.core.episode import Json
from discoverlab.core.views import Cell, Cells, Column, Table, Traced, View, count, table_of, trace
from discoverlab.report.attribution import attributed
from discoverlab.report.cautions import with_cautions
from discoverlab.report.comparison import conflict_views, paired_views, replication_views
from discoverlab.report.merge import Merged
from discoverlab.results.rows import STATUSES, entry_name
from discoverlab.results.tally import group_by, tally

_REPLIES = {"Replies cut off": "truncated_replies", "Empty replies": "empty_replies", "Refusals": "refusals"}


def all_views(benchmark: Benchmark, trials: Rows, scores: Rows) -> list[View]:
    own = with_cautions(benchmark.views(trials, scores), trials)
    return attributed([*paired_views(benchmark, trials), *own, _usage(trials)], trials)


def report_views(part: Merged) -> list[View]:
    return (
        all_views(part.benchmark, part.trials, part.scores) + replication_views(part) + conflict_views(part)
    )


def _usage(trials: Rows) -> Table:
    entries = sorted(group_by(trials, "model", "condition").items())
    rows = [_usage_cells(entry_name(*entry), own) for entry, own in entries]
    note = "A resume runs error, judge_error and pending again. A dash means unknown."
    if any(row.get("redone") for row in trials):
        note += " The costs leave out attempts that were set aside; discoverlab status has them."
    return table_of("status_and_cost", "Status, tokens and cost", rows, note=note)


def _usage_cells(name: str, rows: Rows) -> Cells:
    def has(status: str) -> Callable[[Json], bool]:
        return lambda row: row["status"] == status

    def summed(column: str) -> Traced:
        return trace(sum(row[column] for row in rows), rows, lambda row: row[column])

    total = tally(rows)
    counts: dict[str, Cell | Traced] = {
        "Planned": trace(total.trials, rows),
        **{status: count(rows, has(status)) for status in STATUSES},
        "Redone": count(rows, lambda row: row.get("redone")),
        **{name: summed(column) for name, column in _REPLIES.items()},
        "Outgrew context": count(rows, lambda row: row["dropped_observations"] + row["dropped_replies"]),
        "Input tokens": total.input_tokens,
        "Output tokens": total.output_tokens,
    }
    costs = {"Cost ($)": total.cost_usd, "Judges' cost ($)": total.judge_cost_usd}
    cells: Cells = {Column("Model"): name}
    cells |= {Column(heading, ","): cell for heading, cell in counts.items()}
    return cells | {Column(heading, ",.2f"): cost for heading, cost in costs.items()}
