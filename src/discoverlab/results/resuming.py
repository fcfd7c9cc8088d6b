"""Fits a launch to what its run folder already holds."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from discoverlab.config.benchmarks import BUILT_IN, find_benchmark
from discoverlab.config.compose import Written
from discoverlab.config.resolve import resolve
from discoverlab.config.schema import ModelSpec, Sampling, SweepConfig
from discoverlab.core.benchmark import Trial
from discoverlab.core.digest import digest
from discoverlab.core.errors import UserError
from discoverlab.results import migrations
from discoverlab.results.backlog import find_backlog
from discoverlab.results.choosing import adaptive_plan
from discoverlab.results.plan import Plan, draft_plan, fixed_plan
from discoverlab.results.run import MANIFEST, Run
from discoverlab.results.store import Store

log = logging.getLogger(__name__)


def config_in(folder: str | Path | None, written: Written) -> SweepConfig:
    """What these keys mean in this folder. None is a new folder."""
    run = _stored(folder)
    keys = written.keys | {"run_dir": str(folder)} if folder else written.keys
    if run is None or run.plan.origin is None:
        return resolve(keys, written.folders)
    _require_benchmark(run, keys.get("benchmark") or "discovery")
    config = migrations.continued_config(run.path, run.plan, replace(written, keys=keys))
    log.warning(
        "%s began under an earlier release. It keeps its own settings where our defaults and sweeps "
        "have changed.",
        run.path,
    )
    return config


def plan_in(folder: Path, config: SweepConfig) -> Plan:
    """The trials that a config names. The private tasks that the folder holds are not made again."""
    run = _stored(folder)
    config = config.model_copy(update={"run_dir": str(folder)})
    if run:
        _require_benchmark(run, config.benchmark)
    if run and run.plan.origin:
        return _continued(run, config)
    held = [task for task in run.unsealed.tasks if task.private and task.data] if run else []
    stored = run.config.settings if run else {}
    settings = find_benchmark(config.benchmark).pin_settings(config.settings, stored)
    draft = draft_plan(config.model_copy(update={"settings": settings}))
    if draft.chooser:
        return adaptive_plan(folder, draft, run.unsealed if run else None)
    plan = fixed_plan(draft, held)
    if run and config.benchmark not in BUILT_IN:
        _require_settings_to_count(run, plan)
    return plan


def _require_settings_to_count(run: Run, plan: Plan) -> None:
    """A text may be the path of a file that has moved, so only numbers and switches are looked at."""
    stored = run.config.settings
    changed = [
        key
        for key, value in plan.config.settings.items()
        if isinstance(value, int | float) and stored.get(key, value) != value
    ]
    if changed and _setups(plan.trials) == _setups(run.plan.named):
        raise UserError(
            f"'{changed[0]}' has changed, but the trials in {run.path} would count for the new value; "
            "have the benchmark's conditions() return it, or name another run_dir."
        )


def _setups(trials: Sequence[Trial]) -> set[str]:
    return {
        digest([trial.task.id, trial.task.private or trial.task.data, trial.condition]) for trial in trials
    }


def _stored(folder: str | Path | None) -> Run | None:
    return Run(folder) if folder and (Path(folder).expanduser() / MANIFEST).exists() else None


def _require_benchmark(run: Run, name: str) -> None:
    if name != run.config.benchmark:
        raise UserError(
            f"{run.path} holds a run of the {run.config.benchmark} benchmark; name another run_dir."
        )


def _continued(run: Run, config: SweepConfig) -> Plan:
    """A folder of an earlier format stays in it, unless there is something to play or to score."""
    stored = run.plan
    trials = migrations.continued_trials(run.path, stored, config)
    plan = replace(stored, config=config, trials=trials, earlier_models={}, kept=0)
    backlog = find_backlog(Store(run.path, plan), play=True)
    if backlog.to_play or backlog.to_score:
        run.require_same_rules(to_play=bool(backlog.to_play))
        return plan.judged_by(config)
    if _scoring(plan) == _scoring(stored) and set(backlog.statuses) <= {trial.id for trial in stored.trials}:
        return replace(stored, config=stored.config.model_copy(update={"report": config.report}))
    return replace(plan, primary=plan.score_key(config.judges[0]))


def _scoring(plan: Plan) -> object:
    return [plan.judge_key(judge) for judge in plan.config.judges], plan.thresholds


def with_earlier_trials(folder: Path, plan: Plan) -> Plan:
    """Adds the finished trials of earlier launches, so that none leaves the folder's tables."""
    run = _stored(folder)
    if run is None:
        return plan
    planned = {trial.id for trial in plan.trials}
    earlier = [
        trial
        for trial in run.unsealed.trials
        if trial.id not in planned and (run.standing(trial).done or run.standing(trial).damage)
    ]
    if not earlier:
        return plan
    models = dict(plan.models)
    alike = {_setting(trial): trial for trial in plan.trials}
    conditions = [trial.condition for trial in alike.values()]
    seats = set(map(_seat, plan.trials))
    kept = []
    for trial in earlier:
        model = run.plan.models[trial.model]
        outdated = False
        if plan.origin is None and (today := alike.get(_setting(trial))):
            if plan.identify(model, today.task, today.condition, trial.seed) == trial.id:
                trial = replace(trial, task=today.task, condition=today.condition)
            else:  # its task, its prompts or its critic have changed
                outdated = trial.condition == today.condition
        elif plan.chooser and trial.task.data and trial.condition in conditions:  # its task may yet be chosen
            outdated = plan.identify(model, trial.task, trial.condition, trial.seed) != trial.id
        for name in _names(model, models.get(model.name, model), outdated):
            named = replace(trial, model=name)
            if models.setdefault(name, model).identity == model.identity and _seat(named) not in seats:
                break
        seats.add(_seat(named))
        kept.append(named)
    names = {trial.model for trial in kept} - {model.name for model in plan.config.models}
    earlier_models = {name: model for name, model in models.items() if name in names}
    return replace(plan, trials=[*plan.trials, *kept], earlier_models=earlier_models, kept=len(kept))


def _setting(trial: Trial) -> tuple[str, str]:
    return trial.task.id, digest(trial.condition | {"prompts": None})


def _seat(trial: Trial) -> tuple[str, str, str, int]:
    """Two trials in one seat would be pooled in the tables."""
    return trial.model, trial.task.id, digest(trial.condition), trial.seed


def _names(model: ModelSpec, today: ModelSpec, outdated: bool) -> Iterator[str]:
    """What the tables may call an earlier trial's model, best first."""
    if not outdated:
        yield model.name
    differing = [key for key in ("id", *Sampling.model_fields) if getattr(model, key) != getattr(today, key)]
    mark = ", ".join(f"{key}={getattr(model, key)}" for key in differing) or "earlier"
    yield f"{model.name} [{mark}]"
    yield from (f"{model.name} [{mark} {number}]" for number in itertools.count(2))
