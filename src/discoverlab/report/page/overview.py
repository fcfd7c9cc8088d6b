"""All that the page needs in order to open: everything but the transcripts."""

from enum import EnumType

from discoverlab.core.episode import Json
from discoverlab.core.views import Column, Table, View
from discoverlab.report.merge import Merged, id_suffix
from discoverlab.report.page.blocks import TrialSets, block, number_columns
from discoverlab.report.text import counted, printable
from discoverlab.results.rows import outcome
from discoverlab.results.run import Run

MAX_WORD = 20
"""A label or a benchmark's column of text is in the list of trials if no value is longer."""

Cards = dict[tuple[Run, str, str, str], list[Json]]
"""The cards that are already drawn, by the trial that each was drawn from and its status."""


def overview(part: Merged, views: list[View], drawn: Cards) -> Json:
    sets = TrialSets([row["trial_id"] for row in part.trials])
    return {
        "name": printable(part.name),
        "facts": _facts(part),
        "settings": _settings(part),
        "warnings": list(map(printable, part.warnings)),
        "tabs": _tabs(views, sets),
        "cards": _cards(part, sets, drawn),
        "trials": _trial_list(part),
        "runs": [_trials_of(run, part, sets) for run in part.runs],
        "sets": sets.packed(),
    }


def _trials_of(run: Run, part: Merged, sets: TrialSets) -> dict[str, int]:
    """By model, under the names that the run's own progress uses."""
    suffix = id_suffix(run, part.runs)
    models: dict[str, list[str]] = {}
    for trial in run.trials:
        models.setdefault(printable(trial.model), []).append(trial.id + suffix)
    return {model: sets.add(ids) for model, ids in models.items()}


def _trial_list(part: Merged) -> Json:
    """A row for each trial, with its task's labels and the benchmark's numbers and short words."""
    rows, judges = part.trials, {row["judge"] for row in part.trials}
    condition = ["condition"] if any(row["condition"] for row in rows) else []
    columns = {key: Column(key) for key in ("task", "model", *condition, "seed", "outcome")}

    def fits(name: str) -> bool:
        values = {row.get(name) for row in rows}
        short = (not isinstance(value, float) and len(str(value)) <= MAX_WORD for value in values)
        return len(values) > 1 and all(short)

    labels = dict.fromkeys(name for source in part.sources.values() for name in source.trial.task.labels)
    words = [
        name for name, kind in part.benchmark.columns.items() if kind is str or isinstance(kind, EnumType)
    ]
    labelling = [name for name in (*labels, *words, "redone") if name not in columns and fits(name)]
    columns |= {name: Column(name) for name in labelling}
    for name, column in number_columns(part.benchmark, judges).items():
        if any(row[name] is not None for row in rows):
            columns.setdefault(name, column)
    cells = [[outcome(row) if key == "outcome" else row.get(key) for key in columns] for row in rows]
    return block(Table("trials", "Trials", list(columns.values()), cells)) | {
        "ids": [row["trial_id"] for row in rows],
        "filters": ["model", "task", *condition, "outcome", *map(printable, labelling)],
    }


def _facts(part: Merged) -> list[str]:
    counts = [
        counted(len({row[key] for row in part.trials}), key) for key in ("model", "task", "condition", "seed")
    ]
    judges = ", ".join(dict.fromkeys(row["judge"] for row in part.trials))
    names = ", ".join(run.path.resolve().name for run in part.runs)
    return [
        printable(fact) for fact in (names, counted(len(part.trials), "trial"), *counts, f"judge: {judges}")
    ]


def _settings(part: Merged) -> list[str]:
    """What all trials share. The rest is in the name of each condition."""
    first, *others = (source.trial.condition for source in part.sources.values())
    shared = {name: value for name, value in first.items() if all(c.get(name) == value for c in others)}
    return [printable(f"{name}={value}") for name, value in shared.items() if value is not None]


def _tabs(views: list[View], sets: TrialSets) -> list[Json]:
    tabs: dict[str, list[Json]] = {"Results": []}
    for view in views:
        tabs.setdefault(view.section or "Results", []).append(block(view, sets))
    return [{"name": printable(name), "blocks": blocks} for name, blocks in tabs.items()]


def _cards(part: Merged, sets: TrialSets, drawn: Cards) -> list[Json]:
    """A private task has none, and nor has one from a results folder: what defines it is not at hand."""
    by_task: dict[str, list[str]] = {}
    for row in part.trials:
        if not row["private"] and not part.sources[row["trial_id"]].run.published:
            by_task.setdefault(row["task"], []).append(row["trial_id"])
    cards = []
    for name, keys in by_task.items():
        sources = (part.sources[key] for key in keys)
        source = max(sources, key=lambda source: (source.row["status"] == "scored", source.row["passed"]))
        if (example := (source.run, name, source.trial.id, source.row["status"])) not in drawn:
            views = part.benchmark.task_views(source.trial.task, source.transcript().measured or {})
            drawn[example] = [block(view) for view in views]
        if drawn[example]:
            cards.append({"title": printable(name), "blocks": drawn[example], "set": sets.add(keys)})
    return cards
