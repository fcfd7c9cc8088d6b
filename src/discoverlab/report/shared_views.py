"""A benchmark's own views, with those that every benchmark gets."""

from discoverlab.core.benchmark import Benchmark, Rows
from discoverlab.core.views import Cell, Column, Table, View
from discoverlab.report.cautions import with_cautions
from discoverlab.report.comparison import paired_views
from discoverlab.results.rows import STATUSES
from discoverlab.results.tally import group_by, tally


def all_views(benchmark: Benchmark, trials: Rows, scores: Rows) -> list[View]:
    return [
        *paired_views(benchmark, trials),
        *with_cautions(benchmark.views(trials, scores), trials),
        _usage(trials),
    ]


def _usage(trials: Rows) -> Table:
    groups = dict(sorted(group_by(trials, "model", "condition").items()))
    rows: list[list[Cell]] = []
    for (model, condition), own in groups.items():
        total = tally(own)
        cut = (
            *(sum(row[name] for row in own) for name in ("truncated_replies", "empty_replies", "refusals")),
            sum(row["dropped_observations"] + row["dropped_replies"] > 0 for row in own),
        )
        spend = total.input_tokens, total.output_tokens, total.cost_usd, total.judge_cost_usd
        name = f"{model} ({condition})" if condition else model
        rows.append([name, total.trials, *(total.statuses[status] for status in STATUSES), *cut, *spend])
    counts = (
        "Planned",
        *STATUSES,
        "Replies cut off",
        "Empty replies",
        "Refusals",
        "Outgrew context",
        "Input tokens",
        "Output tokens",
    )
    return Table(
        "status_and_cost",
        "Status, tokens and cost",
        [
            Column("Model"),
            *(Column(name, ",") for name in counts),
            *(Column(name, ",.2f") for name in ("Cost ($)", "Judges' cost ($)")),
        ],
        rows,
        note="error, judge_error and pending are not the agent's fault; a resume runs them again. "
        "A dash means that the price is unknown.",
        trials=[[row["trial_id"] for row in own] for own in groups.values()],
    )
