"""Warns beside a model's score: of many unusable replies, of redone trials, or that it was not isolated."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from discoverlab.core.benchmark import Rows
from discoverlab.core.faults import CAUSES, Cause
from discoverlab.core.views import Cell, Column, Table, View
from discoverlab.report.attribution import trials_of_rows
from discoverlab.results.rows import entry_name
from discoverlab.results.tally import group_by

CAUTION = Column("Caution")
MANY = 0.1
"""The share of a model's replies, all causes together, from which its score is in doubt."""


def cautions(trials: Rows) -> list[str]:
    """A sentence for each model and cause, with the fix."""
    unisolated = dict.fromkeys(row["model"] for row in trials if not row["isolated"])
    unseen = "was not isolated: it could have read the truth, and its cost is unknown."
    found = [*(f"{model} {unseen}" for model in unisolated), *_redone(trials)]
    return found + [
        f"{share:.0%} of the replies of {entry_name(model, condition)} were {cause.words}, "
        f"so its score may not measure the model; {cause.fix}."
        for (model, condition), own in group_by(trials, "model", "condition").items()
        for cause, share in _shares(own)
    ]


def _redone(trials: Rows) -> Iterator[str]:
    for (model,), own in group_by(trials, "model").items():
        if redone := [row for row in own if row.get("redone")]:
            first = Counter(row["first_outcome"] for row in redone).most_common()
            again = sum(row["redone"] > 1 for row in redone)
            yield (
                f"{len(redone):,} of the {len(own):,} trials of {model} were redone"
                f"{f', {again:,} of them more than once' if again else ''}. At first: "
                f"{', '.join(f'{count:,} {name}' for name, count in first)}. "
                f"Now {sum(bool(row['passed']) for row in redone):,} of them have passed. "
                "Redoing failures can inflate a score."
            )


def with_cautions(views: Sequence[View], trials: Rows) -> list[View]:
    """Each headline table that lists such a model gains a last column that says so."""
    if not cautions(trials):
        return list(views)
    by_id = {row["trial_id"]: row for row in trials}

    def marked(table: Table) -> Table:
        marks: list[Cell] = []
        for ids in trials_of_rows(table, trials):
            own = [by_id[trial_id] for trial_id in ids if trial_id in by_id]
            doubts = [f"{share:.0%} {cause.words}" for cause, share in _shares(own)]
            if redone := sum(bool(row.get("redone")) for row in own):
                doubts.append(f"{redone:,} redone")
            if not all(row["isolated"] for row in own):
                doubts.append("not isolated")
            marks.append(", ".join(doubts))
        if not any(marks):
            return table
        rows = [[*cells, mark] for cells, mark in zip(table.rows, marks, strict=True)]
        return replace(table, columns=[*table.columns, CAUTION], rows=rows)

    return [marked(view) if isinstance(view, Table) and view.headline else view for view in views]


def _shares(rows: Rows) -> Iterator[tuple[Cause, float]]:
    replies = sum(row["calls"] + row["failed_calls"] for row in rows)
    counts = {cause: sum(row[cause.column] for row in rows) for cause in CAUSES.values()}
    if replies and sum(counts.values()) >= MANY * replies:
        yield from ((cause, count / replies) for cause, count in counts.items() if count >= replies / 100)
