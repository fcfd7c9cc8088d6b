"""What W&B is told, as plain data."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from discoverlab.config.schema import Wandb
from discoverlab.core.benchmark import ADAPTIVE, Rows, Trial
from discoverlab.core.digest import digest
from discoverlab.core.episode import Json
from discoverlab.core.views import View
from discoverlab.report.shared_views import all_views
from discoverlab.results.encoding import readable
from discoverlab.results.privacy import without_private
from discoverlab.results.rows import STATUSES, entry_name
from discoverlab.results.run import Run
from discoverlab.results.tally import group_by, tally

# Not a model's address or options, which may hold a key.
_MODEL_FIELDS = {"id", "agent", "temperature", "max_tokens", "reasoning_effort", "context_window"}


@dataclass(frozen=True)
class Opening:
    """One W&B run, as it stood at launch."""

    run_id: str
    name: str
    group: str
    config: Json
    history: list[Json]
    """Its metrics before each trial that had ended, and then after them all."""


@dataclass(frozen=True)
class RunResults:
    metrics: Json
    summary: Json
    curves: dict[str, list[Json]]
    """The summary's lists of points. The first two fields of a point are x and y."""
    trials: Rows


@dataclass(frozen=True)
class Results:
    sweep_id: str
    runs: dict[str, RunResults]
    views: list[View]
    files: dict[str, bytes]


class _Totals:
    """Over the latest row of each of a W&B run's trials, so that a retry or a resume counts none twice."""

    def __init__(self, planned: Iterable[Trial]) -> None:
        self._trials: dict[str, Json] = {trial.id: {} for trial in planned}
        self._sums: Counter[str] = Counter()

    def record(self, row: Json) -> None:
        tokens = tally([row]).tokens
        amounts = {
            row["status"]: 1,
            "passed": int(bool(row["passed"])),
            "tokens": tokens or 0,
            "uncounted": tokens is None,
            "cost": row["cost_usd"] or 0.0,
            "unpriced": row["cost_usd"] is None,
        }
        self._sums.subtract(self._trials.get(row["trial_id"], {}))
        self._sums.update(amounts)
        self._trials[row["trial_id"]] = amounts

    def metrics(self) -> Json:
        sums = self._sums
        ended = {f"progress/{status}": sums[status] for status in STATUSES if status != "pending"}
        done = sum(ended.values())
        return ended | {
            "progress/done": done,
            "progress/pending": len(self._trials) - done,
            "progress/passed": sums["passed"],
            "spend/tokens": None if sums["uncounted"] else sums["tokens"],
            "spend/cost_usd": None if sums["unpriced"] else round(float(sums["cost"]), 9),
        }


class Records:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._run_ids = {trial.id: self._run_id(trial) for trial in run.trials}
        self._planned: dict[str, list[Trial]] = {}
        for trial in run.trials:
            self._planned.setdefault(self._run_ids[trial.id], []).append(trial)
        self._totals = {run_id: _Totals(trials) for run_id, trials in self._planned.items()}

    def _run_id(self, trial: Trial) -> str:
        """The same on every resume, and another if the model's settings have changed."""
        return digest([self._run.id, trial.model, self._run.model_identities[trial.model], trial.condition])

    def record(self, row: Json) -> str:
        """Counts a trial as it now stands, and returns the id of its W&B run."""
        trial_id = row["trial_id"]
        if trial_id not in self._run_ids:  # an adaptive sweep has chosen it since
            self._run_ids[trial_id] = self._run_id(self._run.find_trial(trial_id))
        run_id = self._run_ids[trial_id]
        self._totals[run_id].record(row)
        return run_id

    def metrics(self, run_id: str) -> Json:
        return self._totals[run_id].metrics()

    def openings(self, target: Wandb) -> list[Opening]:
        run, config = self._run, self._run.config
        shared = {
            "benchmark": config.benchmark,
            "tasks": ADAPTIVE if run.plan.chooser else list(dict.fromkeys(t.task.id for t in run.trials)),
            "seeds": sorted({trial.seed for trial in run.trials}),
            "judges": [judge.name for judge in config.judges],
            "thresholds": config.thresholds,
            "budget_usd": config.budget.usd,
        }
        group = target.group or f"{run.path.resolve().name[-100:]}-{run.id}"
        openings = []
        for run_id, trials in self._planned.items():
            model, condition = trials[0].model, trials[0].condition
            name = entry_name(model, run.plan.label(condition))
            if target.name:
                name = target.name if len(self._planned) == 1 else f"{target.name}/{name}"
            settings = run.plan.models[model].model_dump(include=_MODEL_FIELDS, exclude_none=True)
            own = {"model": model, "model_settings": settings, **condition}
            openings.append(Opening(run_id, name, group, shared | own, self._history(run_id)))
        return openings

    def _history(self, run_id: str) -> list[Json]:
        history = []
        for trial in self._planned[run_id]:
            row = self._run.standing(trial).row
            if row["status"] != "pending":
                history.append(self.metrics(run_id))
            self.record(row)
        return [*history, self.metrics(run_id)]

    def results(self, trials: Rows, scores: Rows, include_private: bool) -> Results:
        from discoverlab.results.tables import arrow_tables, parquet_files

        benchmark = self._run.benchmark
        if not include_private:
            trials, scores = without_private(benchmark, trials), without_private(benchmark, scores)
        summary = benchmark.summarize(trials, scores)
        entries = {(entry["model"], entry["condition"]): entry for entry in summary}
        runs = {}
        for key, rows in group_by(trials, "model", "condition").items():
            entry = entries.get(key, {})
            curves = {name: value for name, value in entry.items() if _is_curve(value)}
            for row in rows:
                run_id = self.record(row)
            runs[run_id] = RunResults(self.metrics(run_id), dict(_flatten(entry)), curves, rows)
        documents = {"summary.json": {"results": summary}} | benchmark.exports(trials, scores)
        files = parquet_files(*arrow_tables(benchmark, trials, scores))
        files |= {name: readable(document).encode() for name, document in documents.items()}
        return Results(self._run.id, runs, all_views(benchmark, trials, scores), files)


def _is_curve(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(p, dict) and len(p) > 1 for p in value)


def _flatten(entry: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in entry.items():
        if _is_curve(value):
            value = {next(iter(point.values())): dict(list(point.items())[1:]) for point in value}
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}/")
        else:
            yield f"{prefix}{name}", value
