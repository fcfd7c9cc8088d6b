"""A results folder: a run's scores and settings, with nothing that could give a private task away."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from discoverlab.core.benchmark import Trial
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.results.disk import replace_file
from discoverlab.results.encoding import decode, encode
from discoverlab.results.plan import Plan
from discoverlab.results.privacy import without_private
from discoverlab.results.rows import Standing, standing
from discoverlab.results.run import RESULTS, Run
from discoverlab.results.transcript import Transcript

RESULTS_FORMAT = 1
WITHHELD = "withheld"
_LOCAL = ("run_dir", "ray", "lab", "wandb", "report")
"""Keys of the config that name the user's machines and accounts."""
_OF_THE_MACHINE = ("base_url", "api_key_env", "reads")
_SECRET_ENDINGS = ("key", "token", "secret", "password", "credentials", "authorization", "headers", "url")


class PublishedRun(Run):
    """Reads a results folder as a run whose transcripts are empty."""

    published = True

    def __init__(self, path: Path) -> None:
        self.path = path
        self._standings = {}
        try:
            stored = decode((path / RESULTS).read_bytes())
            if stored["results_format"] > RESULTS_FORMAT:
                raise UserError(f"A later release wrote {path}; upgrade to read it.")
            self.id = str(stored["id"])
            self.plan = Plan.from_json(stored)
            self.model_identities = stored["model_identities"]
            self.task_prints = stored["task_prints"]
            self._results = {trial.id: stored["results"][trial.id] for trial in self.trials}
        except (OSError, ValueError, LookupError, TypeError):
            raise UserError(f"{path / RESULTS} is damaged, or not ours; export the run again.") from None

    def transcript(self, trial: Trial) -> Transcript:
        return Transcript()

    def standing(self, trial: Trial) -> Standing:
        unplayed = standing(self.plan, trial, Transcript())
        result = self._results[trial.id]
        later_columns = dict.fromkeys(self.benchmark.columns)
        return replace(
            unplayed,
            row=unplayed.row | result["row"],
            scores=[later_columns | score for score in result["scores"]],
            answer=result["answer"],
            answered_at=result["answered_at"],
        )


def open_run(path: str | Path) -> Run:
    """A run folder, or a results folder."""
    folder = Path(path).expanduser()
    return PublishedRun(folder) if (folder / RESULTS).exists() else Run(folder)


def write_published(run: Run, trials: Sequence[Trial], folder: Path) -> PublishedRun:
    """Only what is named here is written. The tables are then made from the folder, and not from the run."""
    from discoverlab.results.tables import save_tables

    models = {trial.model for trial in trials}
    document = {
        "results_format": RESULTS_FORMAT,
        "id": run.id,
        "discoverlab": run.release,
        "exported_by": version("discoverlab"),
        **_plan(run.plan, trials),
        "model_identities": {name: run.model_identities[name] for name in sorted(models)},
        "task_prints": run.task_prints,
        "results": {trial.id: _result(run, trial) for trial in trials},
    }
    replace_file(folder / RESULTS, encode(document).encode())
    published = PublishedRun(folder)
    save_tables(published, *published.rows())
    return published


def _plan(plan: Plan, trials: Sequence[Trial]) -> Json:
    """No task keeps its data. The noise key goes too, as it is made from the user's secret."""
    models = {trial.model for trial in trials}
    stored = replace(plan, trials=list(trials), kept=0).to_json()
    config = {key: value for key, value in stored["config"].items() if key not in _LOCAL}
    config["settings"] = {key: value for key, value in plan.config.settings.items() if key != "noise_key"}
    config["models"] = [_model(model) for model in config["models"] if model["name"] in models]
    config["judges"] = [_judge(judge) for judge in config["judges"]]
    config["asides"] = {name: _model(model) for name, model in config.get("asides", {}).items()}
    return stored | {
        "format_version": plan.format,
        "config": config,
        "earlier_models": {
            name: _model(model) for name, model in stored["earlier_models"].items() if name in models
        },
        "tasks": [task | {"data": {}} for task in stored["tasks"]],
        "private_tasks": None,
    }


def _judge(judge: Json) -> Json:
    model = judge.get("model") and _model(judge["model"])
    return judge | {"model": model, "panel": [_judge(member) for member in judge.get("panel", ())]}


def _model(model: Json) -> Json:
    """Less its address, and less whatever may hold a key."""
    kept = {key: value for key, value in model.items() if key not in _OF_THE_MACHINE}
    if model.get("command"):
        kept["command"] = [Path(model["command"][0]).name]
        kept["env"] = dict.fromkeys(model.get("env", ()), WITHHELD)
        kept["files"] = dict.fromkeys(model.get("files", ()), WITHHELD)
    return kept | {"options": _without_keys(model.get("options", {}))}


def _without_keys(option: Any) -> Any:
    if isinstance(option, list):
        return [_without_keys(item) for item in option]
    if not isinstance(option, dict):
        return option
    return {
        name: WITHHELD if name.lower().endswith(_SECRET_ENDINGS) else _without_keys(value)
        for name, value in option.items()
    }


def _result(run: Run, trial: Trial) -> Json:
    """Every `error` goes, as even a public trial's may quote a private one, a path or a server's address."""
    found = run.standing(trial)
    rows = without_private(run.benchmark, [found.row, *found.scores])
    row, *scores = map(run.benchmark.publishable, rows) if trial.task.private else rows
    return {
        "row": row | {"error": None},
        "scores": [score | {"error": None} for score in scores],
        "answer": found.answer,
        "answered_at": found.answered_at,
    }
