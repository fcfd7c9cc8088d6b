"""The plan of a sweep: every trial, each with an identity that covers all that shapes it."""

import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path

from discoverlab.config.benchmarks import build_benchmark
from discoverlab.config.schema import JudgeSpec, SweepConfig
from discoverlab.core.benchmark import Benchmark, Condition, Task, Trial
from discoverlab.core.digest import digest
from discoverlab.core.episode import Json
from discoverlab.core.errors import UserError
from discoverlab.core.templates import read_templates

MAX_TRIALS = 500_000


@dataclass(frozen=True)
class Versions:
    """Of what computes a run's stored values. Format 1 had none, which reads as 1 for each."""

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

    @cached_property
    def benchmark(self) -> Benchmark:
        return build_benchmark(self.config.benchmark, self.config.settings, self.prompts)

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
        return {m.name for m in self.config.models if not (m.id or m.agent or m.plays_outside)}

    def label(self, condition: Condition) -> str:
        return ", ".join(f"{key}={condition.get(key)}" for key in self.varying)

    def judge_key(self, judge: JudgeSpec) -> str:
        """A grade is reused only by a judge with the same key."""
        if judge.panel:
            return f"{judge.name}#{digest(sorted(map(self.judge_key, judge.panel)))}"
        if judge.model:
            rule = [self.judge_key(JudgeSpec(name=judge.after))] if judge.after else []
            return f"{judge.name}#{digest([judge.model.identity, self._judge_prompts, *rule])}"
        version = self.versions.rules.get(judge.name)
        return f"{judge.name}#v{version}" if version else judge.name

    def score_key(self, judge: JudgeSpec) -> str:
        measure, score = self.versions.measure, self.versions.score
        return self.judge_key(judge) + ("" if measure == score == 1 else f"#measure{measure}.score{score}")

    @cached_property
    def _judge_prompts(self) -> str:
        return self.benchmark.templates.digest(lambda name: name.startswith("judge"))

    def judged_by(self, config: SweepConfig) -> "Plan":
        """The same trials under these judges and thresholds, and this release's scorers."""
        plan = replace(self, config=config, versions=Versions.of(self.benchmark))
        return replace(plan, primary=plan.score_key(config.judges[0]))

    def to_json(self) -> Json:
        tasks = {id(trial.task): trial.task for trial in self.trials}
        place = {key: index for index, key in enumerate(tasks)}
        return {
            "config": self.config.model_dump(mode="json", exclude_unset=True),
            "prompts": self.prompts,
            "primary": self.primary,
            "versions": asdict(self.versions),
            "tasks": [asdict(replace(task, data={}) if task.private else task) for task in tasks.values()],
            "trials": [vars(trial) | {"task": place[id(trial.task)]} for trial in self.trials],
        }

    @classmethod
    def from_json(cls, data: Json) -> "Plan":
        tasks = [Task(**task) for task in data["tasks"]]
        trials = [Trial(**trial | {"task": tasks[trial["task"]]}) for trial in data["trials"]]
        config, versions = SweepConfig.model_validate(data["config"]), Versions(**data.get("versions", {}))
        return cls(config, data["prompts"], trials, data["primary"], versions)


def make_plan(config: SweepConfig) -> Plan:
    draft = Plan(config, _read_prompts(config.prompts), [], "")
    benchmark = draft.benchmark
    prompts = (
        f"{Path(config.prompts).resolve().name}@{digest(draft.prompts)[:6]}" if config.prompts else "default"
    )
    conditions = benchmark.conditions()
    for_each_task = len(conditions) * len(config.models) * len(config.seeds)
    if (least := benchmark.fewest_tasks() * for_each_task) > MAX_TRIALS:
        raise UserError(
            f"This sweep has at least {least:,} trials, and the limit is {MAX_TRIALS:,}; "
            "ask for fewer tasks, conditions, models or seeds."
        )
    tasks = [
        (task, digest([task.id, task.data, benchmark.prompts_digest(task)])) for task in benchmark.tasks()
    ]
    size = len(tasks) * for_each_task
    if not 0 < size <= MAX_TRIALS:
        raise UserError(f"This sweep has {size:,} trials; give it between 1 and {MAX_TRIALS:,}.")
    trials = {}
    own = {
        model.name: [
            benchmark.outside_condition(each) if model.plays_outside else each for each in conditions
        ]
        for model in config.models
    }
    stated = {key for each in own.values() for condition in each for key in condition}
    implied = {key: value for key, value in benchmark.implied_condition.items() if key in stated}
    for model in config.models:
        for condition in own[model.name]:
            asides = [spec.identity for name, spec in config.asides.items() if name in condition.values()]
            setting = digest([config.benchmark, model.identity, condition, asides])
            labelled = implied | condition | {"prompts": prompts}
            for seed in config.seeds:
                for task, task_identity in tasks:
                    identity = digest([setting, task_identity, seed])
                    trials[identity] = Trial(identity, model.name, task, labelled, seed)
    return replace(draft, trials=list(trials.values())).judged_by(config)


def _read_prompts(folder: str | None) -> dict[str, str]:
    if folder is None:
        return {}
    templates = read_templates(Path(folder).expanduser())
    if not templates:
        raise UserError(f"There is no .j2 template in '{folder}'; set prompts to a folder that holds yours.")
    return templates
