"""Warns beside a model's score, if many of its replies were cut off or unusable, or it was not isolated."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from discoverlab.core.benchmark import Rows
from discoverlab.core.faults import CAUSES, Cause
from discoverlab.core.views import Cell, Column, Table, View
from discoverlab.results.tally import group_by

MANY = 0.1
"""The share of a model's replies, all causes together, from which its score is in doubt."""


def cautions(trials: Rows) -> list[str]:
    """A sentence for each model and cause, with the fix."""
    unisolated = dict.fromkeys(row["model"] for row in trials if not row["isolated"])
    unseen = "was not isolated: it could have read the truth, and its cost is unknown."
    return [f"{model} {unseen}" for model in unisolated] + [
        f"{share:.0%} of the replies of {model}{f' ({condition})' if condition else ''} were {cause.words}, "
        f"so its score may not measure the model; {cause.fix}."
        for (model, condition), own in group_by(trials, "model", "condition").items()
        for cause, share in _shares(own)
    ]


def with_cautions(views: Sequence[View], trials: Rows) -> list[View]:
    """Each headline table that lists such a model gains a last column that says so."""
    if not cautions(trials):
        return list(views)
    by_id, by_model = {row["trial_id"]: row for row in trials}, group_by(trials, "model")

    def marked(table: Table) -> Table:
        marks: list[Cell] = []
        for place, cells in enumerate(table.rows):
            if table.trials:
                own = [by_id[trial_id] for trial_id in table.trials[place] if trial_id in by_id]
            else:
                own = [row for (model,), rows in by_model.items() if _names(cells, model) for row in rows]
            doubts = [f"{share:.0%} {cause.words}" for cause, share in _shares(own)]
            marks.append(", ".join(doubts + ["not isolated"] * any(not row["isolated"] for row in own)))
        if not any(marks):
            return table
        rows = [[*cells, mark] for cells, mark in zip(table.rows, marks, strict=True)]
        return replace(table, columns=[*table.columns, Column("Caution")], rows=rows)

    return [marked(view) if isinstance(view, Table) and view.headline else view for view in views]


def _names(cells: Sequence[Cell], model: str) -> bool:
    return any(
        isinstance(cell, str) and (cell == model or cell.startswith(f"{model} (")) for cell in cells[:2]
    )


def _shares(rows: Rows) -> Iterator[tuple[Cause, float]]:
    replies = sum(row["calls"] + row["failed_calls"] for row in rows)
    counts = {cause: sum(row[cause.column] for row in rows) for cause in CAUSES.values()}
    if replies and sum(counts.values()) >= MANY * replies:
        yield from ((cause, count / replies) for cause, count in counts.items() if count >= replies / 100)
