"""The plan of a sweep: every trial, each with an identity that covers all that shapes it."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from discoverlab.config.benchmarks import build_benchmark
from discoverlab.config.schema import JudgeSpec, ModelSpec, SweepConfig
from discoverlab.core.benchmark import Benchmark, Chooser, Condition, Task, Trial
from discoverlab.core.digest import digest
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.core.templates import read_templates
from discoverlab.results.migrations import Origin, benchmark_to_read

FORMAT_VERSION = 3
MAX_TRIALS = 500_000


@dataclass(frozen=True)
class Versions:
    """Of what computes a run's stored values."""

    measure: int = 1
    score: int = 1
    rules: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, benchmark: Benchmark) -> "Versions":
        rules = {name: version for name, version in benchmark.rule_versions.items() if version != 1}
        return cls(benchmark.measure_version, benchmark.score_version, rules)


@dataclass(frozen=True)
class Plan:
    config: SweepConfig
    prompts: dict[str, str]
    """The user's templates, so that the run can be scored again without their folder."""
    trials: list[Trial]
    primary: str
    """The key of the first judge's scores."""
    versions: Versions = field(default_factory=Versions)
    judge_prompts: str = ""
    """A digest of those that its judge models are given."""
    earlier_models: dict[str, ModelSpec] = field(default_factory=dict)
    """Those that only earlier launches named, by what the tables call them."""
    kept: int = 0
    """So many trials, at the end, are finished ones of earlier launches."""
    sealed: str | None = None
    """The data of its private tasks, encrypted, as it was read from the folder."""
    format: int = FORMAT_VERSION
    origin: Origin | None = None

    @cached_property
    def benchmark(self) -> Benchmark:
        build = benchmark_to_read if self.origin else build_benchmark
        return build(self.config.benchmark, self.config.settings, self.prompts)

    @cached_property
    def models(self) -> dict[str, ModelSpec]:
        """Of every trial, by the trial's `model`."""
        return {model.name: model for model in self.config.models} | self.earlier_models

    @cached_property
    def chooser(self) -> Chooser[Any] | None:
        """Of an adaptive sweep. No earlier release had one."""
        return None if self.origin else self.benchmark.chooser()

    @property
    def named(self) -> list[Trial]:
        """The trials that its config names, and not those that are kept from earlier launches."""
        return self.trials[: len(self.trials) - self.kept]

    @cached_property
    def players(self) -> list[tuple[ModelSpec, Condition]]:
        """Each of the config's models, under each condition as it plays it."""
        folder = self.config.prompts
        label = f"{Path(folder).resolve().name}@{digest(self.prompts)[:6]}" if folder else "default"
        players = {}
        for model, given in itertools.product(self.config.models, self.benchmark.conditions()):
            condition = self.benchmark.outside_condition(given) if model.plays_outside else given
            condition = self.benchmark.enforced_condition(condition, model.is_metered) | {"prompts": label}
            players[model.name, digest(condition)] = model, condition  # two may have become one
        return list(players.values())

    @cached_property
    def tasks(self) -> list[Task]:
        return list({id(trial.task): trial.task for trial in self.trials}.values())

    @cached_property
    def private_trials(self) -> set[str]:
        return {trial.id for trial in self.trials if trial.task.private}

    @cached_property
    def thresholds(self) -> str:
        """As JSON text, which is how a scoring is named."""
        return json.dumps(self.config.thresholds, sort_keys=True)

    @cached_property
    def varying(self) -> list[str]:
        """The condition's settings that differ between trials."""
        keys = dict.fromkeys(key for trial in self.trials for key in trial.condition)
        return [key for key in keys if len({trial.condition.get(key) for trial in self.trials}) > 1]

    @cached_property
    def imported(self) -> set[str]:
        """The models whose trials came from another harness."""
        return {name for name, m in self.models.items() if not (m.id or m.agent or m.plays_outside)}

    def label(self, condition: Condition) -> str:
        return ", ".join(f"{key}={condition.get(key)}" for key in self.varying)

    def identify(self, model: ModelSpec, task: Task, condition: Condition, seed: int) -> str:
        return digest([self.setting_digest(model, condition), self.task_digest(task, condition), seed])

    def setting_digest(self, model: ModelSpec, condition: Condition) -> str:
        """The prompts count by their text, in the task's digest, and not by their folder's name."""
        asides = [spec.identity for name, spec in self.config.asides.items() if name in condition.values()]
        return digest([self.config.benchmark, model.identity, condition | {"prompts": None}, asides])

    def task_digest(self, task: Task, condition: Condition) -> str:
        return digest([task.id, task.data, self.benchmark.wording(task, condition)])

    def judge_key(self, judge: JudgeSpec) -> str:
        """A grade is reused only by a judge with the same key."""
        if self.origin and (stored := self.origin.judge_key(judge)):
            return stored
        if judge.panel:
            return f"{judge.name}#{digest(sorted(map(self.judge_key, judge.panel)))}"
        if judge.model:
            rule = [self.judge_key(JudgeSpec(name=judge.after))] if judge.after else []
            return f"{judge.name}#{digest([judge.model.identity, self.judge_prompts, *rule])}"
        version = self.versions.rules.get(judge.name)
        return f"{judge.name}#v{version}" if version else judge.name

    def score_key(self, judge: JudgeSpec) -> str:
        measure, score = self.versions.measure, self.versions.score
        return self.judge_key(judge) + ("" if measure == score == 1 else f"#measure{measure}.score{score}")

    def judged_by(self, config: SweepConfig) -> "Plan":
        """The same trials under these judges and thresholds, and this release's scorers."""
        versions = Versions.of(self.benchmark)
        mended = [
            name for name, version in versions.rules.items() if version != self.versions.rules.get(name)
        ]
        plan = replace(
            self,
            config=config,
            versions=versions,
            judge_prompts=digest(self.benchmark.judge_wording()),
            format=FORMAT_VERSION,
            origin=self.origin and self.origin.without_rules(mended),
        )
        return replace(plan, primary=plan.score_key(config.judges[0]))

    def with_tasks(self, tasks: Sequence[Task]) -> "Plan":
        """With these in place of `tasks`, one for one."""
        new = {id(old): task for old, task in zip(self.tasks, tasks, strict=True)}
        return replace(self, trials=[replace(trial, task=new[id(trial.task)]) for trial in self.trials])

    def to_json(self) -> Json:
        place = {id(task): index for index, task in enumerate(self.tasks)}
        earlier = {
            name: model.model_dump(mode="json", exclude_unset=True)
            for name, model in self.earlier_models.items()
        }
        return {
            "config": self.config.model_dump(mode="json", exclude_unset=True),
            "earlier_models": earlier,
            "kept": self.kept,
            "prompts": self.prompts,
            "primary": self.primary,
            "versions": asdict(self.versions),
            "judge_prompts": self.judge_prompts,
            "origin": self.origin and asdict(self.origin),
            "tasks": [asdict(replace(task, data={}) if task.private else task) for task in self.tasks],
            "trials": [vars(trial) | {"task": place[id(trial.task)]} for trial in self.trials],
        }

    @classmethod
    def from_json(cls, data: Json) -> "Plan":
        tasks = [Task(**task) for task in data["tasks"]]
        return cls(
            config=SweepConfig.model_validate(data["config"]),
            prompts=data["prompts"],
            trials=[Trial(**trial | {"task": tasks[trial["task"]]}) for trial in data["trials"]],
            primary=data["primary"],
            versions=Versions(**data["versions"]),
            judge_prompts=data["judge_prompts"],
            earlier_models={name: ModelSpec(**model) for name, model in data["earlier_models"].items()},
            kept=data["kept"],
            sealed=data["private_tasks"],
            format=data["format_version"],
            origin=data["origin"] and Origin(**data["origin"]),
        )


def draft_plan(config: SweepConfig) -> Plan:
    """It has no trials yet."""
    draft = Plan(config, _read_prompts(config.prompts), [], "")
    if (least := draft.benchmark.fewest_tasks() * _for_each_task(draft)) > MAX_TRIALS:
        raise UserError(
            f"This sweep has at least {least:,} trials, and the limit is {MAX_TRIALS:,}; "
            "ask for fewer tasks, conditions, models or seeds."
        )
    return draft.judged_by(config)


def _for_each_task(draft: Plan) -> int:
    return len(draft.benchmark.conditions()) * len(draft.config.models) * len(draft.config.seeds)


def fixed_plan(draft: Plan, held: Sequence[Task] = ()) -> Plan:
    """Every model plays every task. `held` are the private tasks that the run folder has already."""
    config = draft.config
    tasks = draft.benchmark.tasks_beside(held, config.dry_run)
    size = len(tasks) * _for_each_task(draft)
    if not 0 < size <= MAX_TRIALS:
        raise UserError(f"This sweep has {size:,} trials; give it between 1 and {MAX_TRIALS:,}.")
    trials = {}
    task_digests: dict[str, list[str]] = {}  # by condition, as all models share them
    for model, condition in draft.players:
        setting = draft.setting_digest(model, condition)
        if (key := digest(condition)) not in task_digests:
            task_digests[key] = [draft.task_digest(task, condition) for task in tasks]
        for seed, (task, task_digest) in itertools.product(
            config.seeds, zip(tasks, task_digests[key], strict=True)
        ):
            identity = digest([setting, task_digest, seed])
            trials[identity] = Trial(identity, model.name, task, condition, seed)
    return replace(draft, trials=list(trials.values()))


def make_plan(config: SweepConfig) -> Plan:
    """For trials that have no run folder."""
    return fixed_plan(draft_plan(config))


def _read_prompts(folder: str | None) -> dict[str, str]:
    if folder is None:
        return {}
    templates = read_templates(Path(folder).expanduser())
    if not templates:
        raise UserError(f"There is no .j2 template in '{folder}'; set prompts to a folder that holds yours.")
    return templates
