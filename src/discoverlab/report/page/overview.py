"""All that the page needs in order to open: everything but the transcripts."""

from collections.abc import Sequence

from discoverlab.core.benchmark import Task
from discoverlab.core.episode import Json
from discoverlab.core.views import Column, Table, View
from discoverlab.report.merge import Merged
from discoverlab.report.page.blocks import block
from discoverlab.report.text import printable


def overview(parts: Sequence[tuple[Merged, list[View]]]) -> list[Json]:
    return [
        {
            "name": printable(part.name),
            "facts": _facts(part),
            "settings": _settings(part),
            "warnings": part.warnings,
            "tabs": _tabs(views),
            "cards": _cards(part),
            "trials": block(trial_table(part)),
        }
        for part, views in parts
    ]


def trial_table(part: Merged) -> Table:
    """A row for each trial, with the benchmark's numbers."""
    condition = ["condition"] if any(row["condition"] for row in part.trials) else []
    keys = ["task", "model", *condition, "seed", "status", "passed"]
    judges = {row["judge"] for row in part.trials}
    columns = [Column(key) for key in keys]
    for name, kind in part.benchmark.columns.items():
        if kind in (float, int):
            keys.append(name)
            columns.append(Column(part.benchmark.column_title(name, judges), ".3g" if kind is float else ""))
    return Table(
        "trials",
        "Trials",
        columns,
        [[row[key] for key in keys] for row in part.trials],
        trials=[[row["trial_id"]] for row in part.trials],
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _facts(part: Merged) -> list[str]:
    counts = [
        _count(len({row[key] for row in part.trials}), key) for key in ("model", "task", "condition", "seed")
    ]
    judges = ", ".join(dict.fromkeys(row["judge"] for row in part.trials))
    names = ", ".join(run.path.resolve().name for run in part.runs)
    return [
        printable(fact) for fact in (names, _count(len(part.trials), "trial"), *counts, f"judge: {judges}")
    ]


def _settings(part: Merged) -> list[str]:
    """What all trials share. The rest is in the name of each condition."""
    first, *others = (source.trial.condition for source in part.sources.values())
    shared = {name: value for name, value in first.items() if all(c.get(name) == value for c in others)}
    return [printable(f"{name}={value}") for name, value in shared.items() if value is not None]


def _tabs(views: list[View]) -> list[Json]:
    tabs: dict[str, list[Json]] = {"Results": []}
    for view in views:
        tabs.setdefault(view.section or "Results", []).append(block(view))
    return [{"name": printable(name), "blocks": blocks} for name, blocks in tabs.items()]


def _cards(part: Merged) -> list[Json]:
    """A private task has none: the run folder does not hold what defines it."""
    by_task: dict[str, list[str]] = {}
    for key, source in part.sources.items():
        if not source.trial.task.private:
            by_task.setdefault(source.trial.task.id, []).append(key)
    cards = []
    for name, keys in by_task.items():
        if views := part.benchmark.task_views(*_example(part, keys)):
            cards.append(
                {"title": printable(name), "blocks": [block(view) for view in views], "trials": keys}
            )
    return cards


def _example(part: Merged, keys: list[str]) -> tuple[Task, Json]:
    sources = [part.sources[key] for key in keys]
    source = max(sources, key=lambda source: (source.row["status"] == "scored", source.row["passed"]))
    return source.trial.task, source.run.transcript(source.trial).measured or {}
