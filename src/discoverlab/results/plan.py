"""The plan of a sweep: every trial, each with an identity that covers all that shapes it."""

import json
from dataclasses import asdict, dataclass, replace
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
class Plan:
    config: SweepConfig
    prompts: dict[str, str]
    """The user's templates, so that the run can be scored again without their folder."""
    trials: list[Trial]
    primary: str
    """The key of the first judge."""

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

    def label(self, condition: Condition) -> str:
        return ", ".join(f"{key}={condition.get(key)}" for key in self.varying)

    def judge_key(self, judge: JudgeSpec) -> str:
        """A grade is reused only by a judge with the same key."""
        if judge.panel:
            return f"{judge.name}#{digest(sorted(map(self.judge_key, judge.panel)))}"
        if judge.model:
            prompt = self.benchmark.templates.digest(lambda name: name.startswith("judge"))
            return f"{judge.name}#{digest([judge.model.identity, prompt])}"
        return judge.name

    def judged_by(self, config: SweepConfig) -> "Plan":
        """The same trials under other judges or thresholds."""
        return replace(self, config=config, primary=self.judge_key(config.judges[0]))

    def to_json(self) -> Json:
        tasks = {id(trial.task): trial.task for trial in self.trials}
        place = {key: index for index, key in enumerate(tasks)}
        return {
            "config": self.config.model_dump(mode="json", exclude_unset=True),
            "prompts": self.prompts,
            "primary": self.primary,
            "tasks": [asdict(replace(task, data={}) if task.private else task) for task in tasks.values()],
            "trials": [vars(trial) | {"task": place[id(trial.task)]} for trial in self.trials],
        }

    @classmethod
    def from_json(cls, data: Json) -> "Plan":
        tasks = [Task(**task) for task in data["tasks"]]
        trials = [Trial(**trial | {"task": tasks[trial["task"]]}) for trial in data["trials"]]
        return cls(SweepConfig.model_validate(data["config"]), data["prompts"], trials, data["primary"])


def make_plan(config: SweepConfig) -> Plan:
    draft = Plan(config, _read_prompts(config.prompts), [], "")
    benchmark = draft.benchmark
    prompts = (
        f"{Path(config.prompts).resolve().name}@{digest(draft.prompts)[:6]}" if config.prompts else "default"
    )
    tasks = [
        (task, digest([task.id, task.data, benchmark.prompts_digest(task)])) for task in benchmark.tasks()
    ]
    conditions = benchmark.conditions()
    size = len(tasks) * len(conditions) * len(config.models) * len(config.seeds)
    if not 0 < size <= MAX_TRIALS:
        raise UserError(f"This sweep has {size:,} trials; give it between 1 and {MAX_TRIALS:,}.")
    trials = {}
    for model in config.models:
        for condition in conditions:
            asides = [spec.identity for name, spec in config.asides.items() if name in condition.values()]
            setting = digest([config.benchmark, model.identity, condition, asides])
            labelled = condition | {"prompts": prompts}
            for seed in config.seeds:
                for task, task_identity in tasks:
                    identity = digest([setting, task_identity, seed])
                    trials[identity] = Trial(identity, model.name, task, labelled, seed)
    return replace(draft, trials=list(trials.values()), primary=draft.judge_key(config.judges[0]))


def _read_prompts(folder: str | None) -> dict[str, str]:
    if folder is None:
        return {}
    templates = read_templates(Path(folder).expanduser())
    if not templates:
        raise UserError(f"There is no .j2 template in '{folder}'; set prompts to a folder that holds yours.")
    return templates
