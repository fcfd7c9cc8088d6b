"""What W&B is told, as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from discoverlab.config.schema import Wandb
from discoverlab.core.benchmark import ADAPTIVE, Condition, Rows
from discoverlab.core.digest import digest
from discoverlab.core.episode import Json
from discoverlab.core.views import View
from discoverlab.report.shared_views import all_views
from discoverlab.results.encoding import readable
from discoverlab.results.privacy import without_private
from discoverlab.results.run import Run
from discoverlab.results.tally import group_by, tally

# Not a model's address or options, which may hold a key.
_MODEL_FIELDS = {"id", "agent", "temperature", "max_tokens", "reasoning_effort", "context_window"}


@dataclass(frozen=True)
class TrialState:
    """Where one trial stands. A later state of the same trial replaces it."""

    run_id: str
    trial_id: str
    status: str
    passed: bool
    tokens: int | None
    cost_usd: float | None


@dataclass(frozen=True)
class Opening:
    """One W&B run, with its trials as they stood at launch."""

    run_id: str
    name: str
    group: str
    config: Json
    states: list[TrialState]


@dataclass(frozen=True)
class RunResults:
    states: list[TrialState]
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


class Records:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._run_ids: dict[str, str] = {}
        self._find_runs()

    def _find_runs(self) -> None:
        for trial in self._run.trials:
            if trial.id not in self._run_ids:
                self._run_ids[trial.id] = self._run_id(trial.model, trial.condition)

    def _run_id(self, model: str, condition: Condition) -> str:
        """The same on every resume, and another if the model's settings have changed."""
        identity = self._run.plan.models[model].identity
        return digest([self._run.id, model, identity, condition])

    def state(self, row: Json) -> TrialState:
        tokens, trial = tally([row]).tokens, row["trial_id"]
        if trial not in self._run_ids:  # an adaptive sweep has chosen it since
            self._find_runs()
        return TrialState(
            self._run_ids[trial], trial, row["status"], bool(row["passed"]), tokens, row["cost_usd"]
        )

    def openings(self, target: Wandb) -> list[Opening]:
        run, config = self._run, self._run.config
        models = {
            name: spec.model_dump(include=_MODEL_FIELDS, exclude_none=True)
            for name, spec in run.plan.models.items()
        }
        shared = {
            "benchmark": config.benchmark,
            "tasks": ADAPTIVE if run.plan.chooser else list(dict.fromkeys(t.task.id for t in run.trials)),
            "seeds": sorted({trial.seed for trial in run.trials}),
            "judges": [judge.name for judge in config.judges],
            "thresholds": config.thresholds,
            "budget_usd": config.budget.usd,
        }
        group = target.group or f"{run.path.resolve().name[-100:]}-{run.id}"
        alone = len(set(self._run_ids.values())) == 1
        openings: dict[str, Opening] = {}
        for trial in run.trials:
            run_id = self._run_ids[trial.id]
            if run_id not in openings:
                label = run.plan.label(trial.condition)
                own = {"model": trial.model, "model_settings": models.get(trial.model, {}), **trial.condition}
                name = f"{trial.model} ({label})" if label else trial.model
                if target.name:
                    name = target.name if alone else f"{target.name}/{name}"
                openings[run_id] = Opening(run_id, name, group, shared | own, [])
            openings[run_id].states.append(self.state(run.standing(trial).row))
        return list(openings.values())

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
            states = [self.state(row) for row in rows]
            runs[states[0].run_id] = RunResults(states, dict(_flatten(entry)), curves, rows)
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
