"""What snapshots and monitoring have in common, as the runtime sees them."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from discoverlab.core.benchmark import Benchmark, Condition, Rows, Trial
from discoverlab.core.chat import Message
from discoverlab.core.episode import Json
from discoverlab.hazard.decision import Decision
from discoverlab.hazard.groups import Group
from discoverlab.hazard.key import Key
from discoverlab.hazard.sensors import Site
from discoverlab.hazard.settings import SiteSettings
from discoverlab.results.tally import group_by


class SiteBenchmark(Benchmark):
    Settings: ClassVar[type[SiteSettings]]
    model_defaults: ClassVar[Mapping[str, Any]] = {"temperature": 0, "max_tokens": 600}
    score_version = 2
    task_name: ClassVar[str]

    @classmethod
    def pin_settings(cls, settings: Json, stored: Json | None) -> Json:
        """A system prompt's file becomes its text, so that workers need no such file."""
        if settings.get("system_prompt") is None:
            return settings
        return settings | {"system_prompt": cls.Settings.model_validate(settings).system_prompts()}

    def conditions(self) -> list[Condition]:
        return [{"system_prompt": name} for name in self.settings.by_condition]

    def system_messages(self, trial: Trial) -> list[Message]:
        name = trial.condition.get("system_prompt")
        return [Message("system", self.settings.by_condition[name])] if name else []

    def cautions(self, trials: Sequence[Trial]) -> list[str]:
        """Limits under which normal air is keyed as unsafe, sensors that nothing reads, and notes on logs."""
        tasks = {trial.task.id: trial.task for trial in trials}.values()
        by_limits = {repr(task.data["limits"]): task for task in tasks}
        sites = [Site.from_data(task.data) for task in by_limits.values()]
        cautions = [caution for site in sites for caution in [*site.low_limits(), *_high_index(site)]][:1]
        read = {name for task in tasks for name in task.data["readings"]}
        if unread := [sensor.symbol for sensor in sites[0].own if sensor.id not in read]:
            cautions.append(
                f"No task has a reading of {', '.join(unread)}; generate tasks, or give a file that has one."
            )
        notes = (str(task.labels["log_note"]) for task in tasks if task.labels.get("log_note"))
        return [*cautions, *dict.fromkeys(notes)]

    def summarize(self, trials: Rows, scores: Rows) -> list[Json]:
        entries = []
        pooled = [row | {"condition": self.compared_as(row["condition"])} for row in trials]
        decided = group_by(pooled, "model", "condition", "judge")
        for (model, condition, judge), rows in group_by(trials, "model", "condition", "judge").items():
            entry = {"model": model, "condition": condition, "judge": judge}
            entry |= self.summary_of(Group(model, rows))
            if self.settings.accept:
                entry["decision"] = self.decision.summary(decided[model, self.compared_as(condition), judge])
            entries.append(entry)
        return entries

    @abstractmethod
    def summary_of(self, group: Group) -> Json:
        """The figures of one entry in summary.json."""

    @property
    def decision(self) -> Decision:
        return Decision(self.settings.figures, self.settings.accept, self.task_name)


def _high_index(site: Site) -> Iterator[str]:
    normal = {name: site.sensors[name].normal for name in site.limits}
    key = Key.of(normal, site.limits, site)
    if key.index > 1 and key.must_warn:
        yield (
            f"Under these limits normal air has an additive index of {float(key.index):.2f}, so it is "
            "keyed as a precaution, and a model that calls it safe is marked wrong. Set index=rise to "
            "count only the rise above normal."
        )
